# Functions that R computes, but that need not see a whole column: they stream batch by batch.

distributions <- c(
  c("norm", "logis", "exp", "unif", "gamma", "beta", "t", "chisq", "f", "binom", "pois"),
  c("lnorm", "weibull", "cauchy", "geom", "nbinom")
)
distribution_parameters <- c(
  c("x", "q", "p", "mean", "sd", "location", "scale", "rate", "min", "max", "shape", "shape1"),
  c("shape2", "df", "df1", "df2", "size", "prob", "lambda", "meanlog", "sdlog", "mu")
)

elementwise("stats", outer(c("d", "p", "q"), distributions, paste0), distribution_parameters)
elementwise("base", c("gamma", "lgamma", "digamma", "trigamma", "factorial", "lfactorial"), "x")
elementwise("base", c("asinh", "acosh", "atanh", "cospi", "sinpi", "tanpi"), "x")
elementwise("base", c("beta", "lbeta", "bitwAnd", "bitwOr", "bitwXor"), c("a", "b"))
elementwise("base", c("choose", "lchoose"), c("n", "k"))
elementwise("base", "atan2", c("y", "x"))
elementwise("base", c("sprintf", "gettextf"), c("fmt", "..."))
elementwise("base", c("findInterval", "chartr", "strtoi"), "x")
elementwise("base", c("basename", "dirname"), "path")
