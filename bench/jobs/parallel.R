# A model for each of a few large groups, on workers that are already up.

source("bench/harness.R")

rows <- scaled(1.2e6)
set.seed(1)
data <- tibble(g = sample(48L, rows, TRUE), a = rnorm(rows), b = rnorm(rows), c = runif(rows))
data$y <- rbinom(rows, 1, plogis(0.5 * data$a - data$b + data$c * data$g / 48))
lazy <- compute(as_mill(data))

fit <- function(d) as.list(coef(glm(y ~ a + b + c, binomial(), d)))

# The peers get one BLAS thread for each process, as their best user would give them.
invisible(.Call(millrace:::wrap__rust_swap_threads, 1L))
Sys.setenv(OMP_NUM_THREADS = 1, OPENBLAS_NUM_THREADS = 1)
mirai::daemons(cores)
invisible(mill_times(cores, identity, .parallel = TRUE))

by_group <- function(map) {
  groups <- vctrs::vec_split(data, data["g"])
  bind_cols(groups$key, bind_rows(map(groups$val, fit)))
}

race(
  "parallel",
  by_group(lapply),
  millrace = \() collect(mill_apply(lazy, fit, .by = "g", .parallel = TRUE)),
  mirai = \() by_group(\(x, f) mirai::mirai_map(x, f)[]),
  mclapply = \() by_group(\(x, f) parallel::mclapply(x, f, mc.cores = cores)),
  one_process = \() by_group(lapply)
)
mirai::daemons(0)
finish("parallel", bar = 1.05)
