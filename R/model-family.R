# A pass over the table for a family: in the engine for stats' families, or else with R's help.

as_family <- function(family, env) {
  if (is_string(family)) {
    family <- get0(family, env, mode = "function")
  }
  if (is.function(family)) {
    family <- family()
  }
  if (!is.list(family) || !is.function(family$variance) || !is.function(family$linkinv)) {
    mill_abort("{.arg family} must be a family, such as {.code binomial()}.", "argument")
  }
  family
}

family_variances <- c(
  gaussian = "constant",
  binomial = "mu(1-mu)",
  quasibinomial = "mu(1-mu)",
  poisson = "mu",
  quasipoisson = "mu",
  Gamma = "mu^2",
  inverse.gaussian = "mu^3"
)
native_links <- c(
  c("identity", "log", "logit", "probit", "cauchit", "cloglog"),
  c("sqrt", "inverse", "1/mu^2")
)

# The engine's description of `family`, if every part of it is stats' own.
native_family <- function(family) {
  name <- family$family
  quasi <- identical(name, "quasi")
  variance <- if (quasi) family$varfun else unname(family_variances[name])
  lambda <- if (is_closure(family$linkfun)) environment(family$linkfun)[["lambda"]]
  power <- is_bare_numeric(lambda, 1) && startsWith(family$link, "mu^")
  if (!isTRUE(variance %in% family_variances) || !(power || family$link %in% native_links)) {
    return(NULL)
  }
  link <- if (power) stats::power(lambda) else stats::make.link(family$link)
  own <- do.call(asNamespace("stats")[[name]], c(quote(link), variance = if (quasi) variance))
  code <- function(x) deparse(if (is.function(x)) body(x) else x)
  parts <- c("linkfun", "linkinv", "mu.eta", "valideta", "variance", "dev.resids", "aic", "validmu")
  parts <- c(parts, "initialize")
  if (identical(lapply(family[parts], code), lapply(own[parts], code))) {
    link <- if (power) "power" else family$link
    list(variance = variance, quasi = quasi, link = link, lambda = lambda)
  }
}

# A function that makes one pass, and returns the engine's totals (see totals.rs) with the reduced
# `matrix`. Its arguments are those of `Pass` in pass.rs.
pass_runner <- function(design, family) {
  frame <- design$frame
  native <- native_family(family)
  if (is.null(native)) {
    check_fallback(list(frame = frame), family$family, "it is not one of stats' families")
  }
  columns <- design$spec
  function(...) {
    request <- list(...)
    pass <- \(frame) one_pass(list(frame = frame, spec = columns), family, native, request)
    passes <- map_partitions(new_scope(frame), pass, heavy = FALSE, in_order = FALSE)
    Reduce(\(a, b) merge_passes(a, b, isTRUE(request$triangular)), passes)
  }
}

one_pass <- function(design, family, native, request) {
  frame <- design$frame
  host <- if (is.null(native)) host_family(family, request, design)
  spec <- c(design$spec, request, list(family = native %||% host$callback))
  plan <- frame_plan(frame)
  result <- engine(.Call(wrap__rust_model_pass, plan, query_settings(frame), spec), frame$run)
  totals <- set_names(result$totals, result$names)
  totals[names(host$sums)] <- host$sums
  size <- sqrt(length(result$matrix))
  c(as.list(totals), list(matrix = matrix(result$matrix, size, size), once = host$once %||% 0))
}

# The totals of two partitions add up. Triangular factors are stacked, which keeps their least
# squares.
merge_passes <- function(a, b, triangular) {
  matrix <- if (triangular) rbind(a$matrix, b$matrix) else a$matrix + b$matrix
  totals <- setdiff(names(a), c("matrix", "once"))
  a[totals] <- Map(`+`, a[totals], b[totals])
  a$log_likelihood <- a$log_likelihood - b$once
  replace(a, "matrix", list(matrix))
}

# An environment with the `callback` that applies `family` to each batch, and the `sums` so far.
host_family <- function(family, request, design) {
  host <- new_environment()
  host$callback <- function(batch) {
    if (batch$rows == 0) {
      return(NULL)
    }
    result <- with_distinct_warnings(run = design$frame$run, {
      withCallingHandlers(
        {
          rows <- family_rows(family, batch$columns, request, design)
          if (is.null(request$review)) {
            reweight_rows(family, rows)
          } else {
            review_rows(family, rows, request$review, host)
          }
        },
        error = function(cnd) udf_abort(cnd, "The family")
      )
    })
    host$sums <- (host$sums %||% 0) + result$sums
    list(rows = batch$rows, columns = as.list(result$columns))
  }
  host
}

# The rows of a batch as the family's own `initialize` leaves them, with `eta` and `previous`.
family_rows <- function(family, columns, request, design) {
  rows <- list(
    y = if (length(design$spec$y) == 2) cbind(columns[[1]], columns[[2]]) else columns[[1]],
    weights = columns[[3]],
    offset = columns[[4]],
    nobs = length(columns[[1]]),
    start = request$coefficients,
    etastart = NULL,
    mustart = NULL,
    n = NULL,
    family = family
  )
  rows <- new_environment(rows, asNamespace("stats"))
  eval(family$initialize, rows)
  first <- function() family$linkfun(rows$mustart)
  rows$eta <- if (is.null(request$coefficients)) first() else columns[[5]]
  if (!is.null(request$review)) {
    rows$previous <- if (is.null(request$review$previous)) first() else columns[[6]]
  }
  rows
}

reweight_rows <- function(family, rows) {
  weights <- rows$weights
  mu <- family$linkinv(rows$eta)
  slope <- family$mu.eta(rows$eta)
  accepts <- function(test, x) is.null(test) || isTRUE(test(x))
  valid <- accepts(family$valideta, rows$eta) && accepts(family$validmu, mu)
  informs <- valid & weights > 0 & slope != 0
  sums <- c(
    deviance = if (valid) sum(family$dev.resids(rows$y, mu, weights)) else NaN,
    invalid = !valid,
    rows = length(mu),
    weighted_rows = sum(weights != 0),
    weight = sum(weights),
    weighted_y = sum(weights * rows$y),
    negative_weights = sum(weights < 0)
  )
  root <- sqrt(ifelse(informs, weights * slope^2 / family$variance(mu), 0))
  z <- ifelse(informs, rows$eta - rows$offset + (rows$y - mu) / slope, 0)
  list(sums = sums, columns = list(root, z))
}

review_rows <- function(family, rows, review, host) {
  y <- rows$y
  weights <- rows$weights
  mu <- family$linkinv(rows$eta)
  null_mean <- rep_len(review$null_mean %||% family$linkinv(rows$offset), length(mu))
  before <- family$linkinv(rows$previous)
  residual <- (y - mu) / family$mu.eta(rows$eta) * family$mu.eta(rows$previous)
  margin <- function(mu) switch(family$family, binomial = pmin(mu, 1 - mu), poisson = mu, Inf)
  # `aic()` adds a constant, which must count once. It is what does not double with the rows.
  share <- review$scale * if (identical(family$family, "gaussian")) length(y) else sum(weights)
  aic <- function(k) family$aic(rep(y, k), rep(rows$n, k), rep(mu, k), rep(weights, k), share * k)
  value <- aic(1)
  if (is.null(host$constant)) {
    host$constant <- if (is.finite(value)) 2 * value - aic(2) else 0
    host$once <- fits_dispersion(family) - host$constant / 2
    value <- value - 2 * host$once
  }
  sums <- c(
    deviance = sum(family$dev.resids(y, mu, weights)),
    null_deviance = sum(family$dev.resids(y, null_mean, weights)),
    log_likelihood = (host$constant - value) / 2,
    pearson = sum((weights * residual^2 / family$variance(before))[weights > 0]),
    extreme = sum(margin(mu) < 10 * .Machine$double.eps),
    receding = sum(weights > 0 & margin(mu) < pmin(margin(before) / 1.5, 1e-3))
  )
  list(sums = sums)
}

# Whether the likelihood has a parameter for the dispersion.
fits_dispersion <- function(family) {
  if (is.null(family$dispersion)) {
    return(family$family %in% c("gaussian", "Gamma", "inverse.gaussian"))
  }
  is.na(family$dispersion)
}

# `NA` if it has to be estimated.
fixed_dispersion <- function(family) {
  family$dispersion %||% if (family$family %in% c("binomial", "poisson")) 1 else NA
}
