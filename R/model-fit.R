# Iteratively reweighted least squares. The engine reduces the rows; R solves the small system.

# Below this many rows the slower, more exact reduction costs nothing.
few_model_rows <- 20000

# Rounds of reweighting on the first `fitted` columns, from the coefficients `start` or else from
# the responses. Returns the last `solution`, the `previous` coefficients that gave its weights,
# the `deviance`, and the `survey` of the responses.
reweight <- function(run_pass, fitted, start, control, triangular, check = identity) {
  pass <- function(coefficients, survey = FALSE) {
    run_pass(coefficients = coefficients, fitted = fitted, triangular = triangular, survey = survey)
  }
  valid <- function(state) is.finite(state$deviance) && state$invalid == 0
  survey <- state <- pass(start, survey = TRUE)
  check(survey)
  if (!valid(state)) {
    mill_abort("Can't find valid starting values. Give some as {.arg start}.", "model")
  }
  coefficients <- start
  for (iter in seq_len(control$maxit)) {
    show_round(the$progress, iter)
    solution <- solve_squares(state$matrix, triangular, control$tolerance)
    if (is.null(solution)) {
      triangular <- TRUE
      solution <- solve_squares(pass(coefficients)$matrix, TRUE, control$tolerance)
    }
    previous <- coefficients
    coefficients <- solution$coefficients
    before <- state$deviance
    if (isTRUE(control$linear)) {
      return(list(solution = solution, coefficients = coefficients, survey = survey))
    }
    state <- pass(coefficients)
    halvings <- 0
    while (!valid(state)) {
      halvings <- halvings + 1
      if (length(previous) != fitted || halvings > control$maxit) {
        mill_abort("Found no valid coefficients. Give some as {.arg start}.", "model")
      }
      model_warning("A step was cut short, as it went out of bounds.", halvings == 1)
      coefficients <- (coefficients + previous) / 2
      state <- pass(coefficients)
    }
    if (control$trace) {
      cat("Deviance = ", state$deviance, " Iterations - ", iter, "\n", sep = "")
    }
    converged <- abs(state$deviance - before) / (0.1 + abs(state$deviance)) < control$epsilon
    if (converged) {
      break
    }
  }
  list(
    solution = solution,
    coefficients = coefficients,
    previous = previous,
    deviance = state$deviance,
    survey = survey,
    iter = iter,
    converged = converged,
    boundary = halvings > 0
  )
}

model_warning <- function(message, when = TRUE) {
  if (when) {
    warn(message, class = c("millrace_model_warning", "millrace_warning"))
  }
}

# Least squares of the last column on the others, from their cross products or their `triangular`
# factor. Gives the `coefficients`, 0 where `aliased`, and the `unscaled` covariance of the rest;
# or `NULL` if cross products would lose too many digits.
solve_squares <- function(matrix, triangular, tolerance) {
  if (!all(is.finite(matrix))) {
    if (!triangular) {
      return(NULL)
    }
    mill_abort("A variable of the model, or a weight, has infinite values.", "model")
  }
  x <- seq_len(ncol(matrix) - 1)
  if (length(x) == 0) {
    return(list(coefficients = double(), aliased = logical(), unscaled = matrix[0, 0]))
  }
  if (triangular) {
    response <- matrix[, ncol(matrix)]
    matrix <- matrix[, x, drop = FALSE]
  } else {
    scale <- sqrt(diag(matrix)[x])
    root <- tryCatch(chol(matrix[x, x] / outer(scale, scale)), error = function(cnd) NULL)
    if (is.null(root) || !isTRUE(rcond(root, triangular = TRUE) > 5e-4)) {
      return(NULL)
    }
    response <- backsolve(root, matrix[x, ncol(matrix)] / scale, transpose = TRUE)
    matrix <- root * rep(scale, each = length(x))
  }
  # The same pivoting as `lm()`'s, so that the same columns are found to be aliased.
  qr <- qr(matrix, tolerance)
  coefficients <- qr.coef(qr, response)
  aliased <- is.na(coefficients)
  coefficients[aliased] <- 0
  unscaled <- if (qr$rank > 0) chol2inv(qr$qr, qr$rank) else matrix[0, 0]
  list(coefficients = coefficients, aliased = aliased, unscaled = unscaled)
}

check_responses <- function(survey, family) {
  if (survey$negative_weights > 0) {
    mill_abort("{.arg weights} can't be negative.", "model")
  }
  if (survey$bad_responses > 0) {
    message <- "The response has {survey$bad_responses} value{?s} that the"
    mill_abort(paste(message, "{family$family} family does not allow."), "model")
  }
  if (survey$weighted_rows == 0) {
    mill_abort("There are no rows with a weight to fit.", "model")
  }
  counts <- family$family %in% c("binomial", "poisson")
  model_warning("The response has non-integer counts.", counts && survey$fractional > 0)
}

check_response_shape <- function(design, family) {
  native <- native_family(family)
  binomial <- is.null(native) || family$family %in% c("binomial", "quasibinomial")
  if (length(design$spec$y) > 1 + binomial || (design$factor_response && !binomial)) {
    message <- "The response must be one numeric column; for a binomial model it may also be"
    mill_abort(paste(message, "a factor, or successes and failures."), "model")
  }
}

# The parts of a fitted model, under the names that `glm()` gives them. A `linear` one is solved in
# one round.
fit_model <- function(design, family, start, control) {
  check_response_shape(design, family)
  names <- design$model$names
  if (!is.null(start) && !(is.numeric(start) && length(start) == length(names))) {
    mill_abort("{.arg start} must have a number for each of {.code {names}}.", "argument")
  }
  run_pass <- pass_runner(design, family)
  triangular <- design$rows < few_model_rows
  start <- if (!is.null(start) || length(names) == 0) as.double(start)
  check <- function(survey) check_responses(survey, family)
  fit <- reweight(run_pass, length(names), start, control, triangular, check)
  survey <- fit$survey
  intercept <- attr(design$model$terms, "intercept") == 1
  size <- if (identical(family$family, "gaussian")) survey$rows else survey$weight
  review <- list(
    previous = fit$previous,
    null_mean = if (intercept) survey$weighted_y / survey$weight,
    scale = (fit$deviance %||% size) / size,
    grouped = survey$grouped > 0,
    pearson = is.na(fixed_dispersion(family))
  )
  final <- run_pass(coefficients = fit$coefficients, fitted = 0, review = review)
  if (isTRUE(control$linear)) {
    # The variance was not known yet, so the likelihood was taken at one.
    final$log_likelihood <- final$log_likelihood - size / 2 * log(final$deviance / size)
  } else {
    warn_of_fit(fit, final, family)
  }
  if (intercept && length(design$spec$offsets) > 0) {
    control$linear <- control$trace <- FALSE
    null <- reweight(run_pass, 1, fit$coefficients, control, triangular)
    model_warning("The fit for the null deviance did not converge.", !null$converged)
    final$null_deviance <- null$deviance
  }
  aliased <- fit$solution$aliased
  rank <- sum(!aliased)
  rows <- as_count(survey$weighted_rows)
  # A quasi-likelihood has no AIC.
  unlikely <- startsWith(family$family, "quasi")
  parameters <- rank + fits_dispersion(family)
  parts <- list(
    coefficients = set_names(replace(fit$coefficients, aliased, NA), names),
    cov.unscaled = structure(fit$solution$unscaled, dimnames = rep(list(names[!aliased]), 2)),
    rank = rank,
    family = family,
    deviance = final$deviance,
    null.deviance = final$null_deviance,
    aic = if (unlikely) NA_real_ else 2 * parameters - 2 * final$log_likelihood,
    pearson = final$pearson,
    df.residual = rows - rank,
    df.null = rows - intercept,
    nobs = rows,
    rows = as_count(survey$rows),
    omitted = design$omitted
  )
  rounds <- fit[intersect(c("iter", "converged", "boundary"), names(fit))]
  c(parts, rounds, design$model[names(design$model) != "names"])
}

as_count <- function(x) {
  if (x <= .Machine$integer.max) as.integer(x) else x
}

warn_of_fit <- function(fit, final, family) {
  model_warning(sprintf("The fit did not converge in %d rounds.", fit$iter), !fit$converged)
  model_warning("The fit stopped at a boundary value.", fit$boundary)
  if (family$family == "binomial") {
    message <- "Some fitted probabilities are numerically 0 or 1: this may be separation."
    model_warning(message, final$extreme > 0 || (fit$converged && final$receding > 0))
  } else if (family$family == "poisson") {
    model_warning("Some fitted rates are numerically 0.", final$extreme > 0)
  }
}
