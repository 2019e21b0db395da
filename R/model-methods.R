# What can be asked of a fitted model. Results have the shapes that stats and broom give them.

dispersion_of <- function(model) {
  fixed <- fixed_dispersion(model$family)
  if (!is.na(fixed)) {
    return(fixed)
  }
  if (model$df.residual > 0) model$pearson / model$df.residual else NaN
}

# The degrees of freedom of a coefficient's test.
test_df <- function(model, dispersion = NULL) {
  if (is.null(dispersion) && is.na(fixed_dispersion(model$family))) model$df.residual else Inf
}

#' @exportS3Method stats::vcov
vcov.mill_model <- function(object, complete = TRUE, dispersion = NULL, ...) {
  scaled <- object$cov.unscaled * (dispersion %||% dispersion_of(object))
  stats::.vcov.aliased(is.na(object$coefficients), scaled, complete)
}

#' @exportS3Method stats::confint
confint.mill_model <- function(object, parm, level = 0.95, ...) {
  tails <- c(1 - level, 1 + level) / 2
  errors <- sqrt(diag(stats::vcov(object)))
  limits <- object$coefficients + errors %o% stats::qt(tails, test_df(object))
  colnames(limits) <- paste(format(100 * tails, trim = TRUE, scientific = FALSE, digits = 3), "%")
  if (missing(parm)) limits else limits[parm, , drop = FALSE]
}

#' @exportS3Method stats::logLik
logLik.mill_model <- function(object, ...) {
  df <- object$rank + as.double(fits_dispersion(object$family))
  structure(df - object$aic / 2, nobs = object$rows, df = df, class = "logLik")
}

#' @exportS3Method stats::nobs
nobs.mill_model <- function(object, ...) {
  object$nobs
}

#' @exportS3Method stats::family
family.mill_model <- function(object, ...) {
  object$family
}

#' @exportS3Method stats::formula
formula.mill_model <- function(x, ...) {
  stats::formula(x$terms)
}

#' @exportS3Method stats::fitted
fitted.mill_model <- function(object, ...) {
  mill_abort("The model holds no rows. Use {.fn predict} on the table.", "model", call = NULL)
}

#' @exportS3Method stats::residuals
residuals.mill_model <- fitted.mill_model

#' @export
print.mill_model <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  writeLines(c("Call:", deparse(x$call), "", "Coefficients:"))
  print(x$coefficients, digits = digits)
  figures <- c(x$nobs, signif(c(x$deviance, x$aic), digits))
  figures <- vapply(figures, format, "", big.mark = ",")
  writeLines(c("", paste0(c("Rows: ", "Deviance: ", "AIC: "), figures, collapse = "  ")))
  invisible(x)
}

# What the summaries of both kinds of model have.
summary_parts <- function(model, dispersion = NULL) {
  aliased <- is.na(model$coefficients)
  estimate <- model$coefficients[!aliased]
  scaled <- stats::vcov(model, complete = FALSE, dispersion = dispersion)
  error <- sqrt(diag(scaled))
  df <- test_df(model, dispersion)
  table <- cbind(estimate, error, estimate / error, 2 * stats::pt(-abs(estimate / error), df))
  test <- if (is.finite(df)) c("t value", "Pr(>|t|)") else c("z value", "Pr(>|z|)")
  colnames(table) <- c("Estimate", "Std. Error", test)
  c(
    model[c("call", "terms", "cov.unscaled", "omitted")],
    list(
      coefficients = table,
      aliased = aliased,
      cov.scaled = scaled,
      dispersion = dispersion %||% dispersion_of(model),
      df = c(model$rank, model$df.residual, length(aliased))
    )
  )
}

#' @export
summary.mill_glm <- function(object, dispersion = NULL, ...) {
  fit <- object[c("family", "deviance", "null.deviance", "df.residual", "df.null", "aic", "iter")]
  structure(c(summary_parts(object, dispersion), fit), class = "summary.mill_model")
}

#' @export
summary.mill_lm <- function(object, ...) {
  parts <- summary_parts(object)
  terms <- object$df.null - object$df.residual
  explained <- if (terms > 0) object$null.deviance - object$deviance else 0
  parts$sigma <- sqrt(parts$dispersion)
  parts$r.squared <- if (terms > 0) explained / object$null.deviance else 0
  parts$adj.r.squared <- 1 - (1 - parts$r.squared) * object$df.null / object$df.residual
  if (terms > 0) {
    statistic <- explained / terms / parts$dispersion
    parts$fstatistic <- c(value = statistic, numdf = terms, dendf = object$df.residual)
  }
  structure(parts, class = "summary.mill_model")
}

#' @export
print.summary.mill_model <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  show <- function(x) format(x, digits = digits + 1L)
  on_df <- function(label, x, df) paste0(label, ": ", show(x), " on ", df, " degrees of freedom")
  writeLines(c("Call:", deparse(x$call), "", "Coefficients:"))
  stats::printCoefmat(x$coefficients, digits = digits, ...)
  fit <- if (is.null(x$sigma)) {
    c(
      paste0("Dispersion of the ", x$family$family, " family: ", show(x$dispersion)),
      on_df("Null deviance", x$null.deviance, x$df.null),
      on_df("Residual deviance", x$deviance, x$df.residual),
      paste0("AIC: ", show(x$aic), ", after ", x$iter, " rounds")
    )
  } else {
    test <- x$fstatistic
    c(
      on_df("Residual standard error", x$sigma, x$df[[2]]),
      paste0("R-squared: ", show(x$r.squared), ", adjusted: ", show(x$adj.r.squared)),
      if (!is.null(test)) on_df("F-statistic", test[[1]], paste(test[[2]], "and", test[[3]]))
    )
  }
  writeLines(c(
    "",
    if (any(x$aliased)) paste("Aliased, and so not defined:", toString(names(which(x$aliased)))),
    if (x$omitted > 0) sprintf("Rows left out for missing values: %.0f", x$omitted),
    fit
  ))
  invisible(x)
}

# nolint start: object_name_linter.

#' @exportS3Method generics::tidy
tidy.mill_model <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...) {
  terms <- names(x$coefficients)
  table <- summary_parts(x)$coefficients
  table <- table[match(terms, rownames(table)), , drop = FALSE]
  columns <- c("estimate", "std.error", "statistic", "p.value")
  if (conf.int) {
    table <- cbind(table, stats::confint(x, level = conf.level))
    columns <- c(columns, "conf.low", "conf.high")
  }
  dimnames(table) <- list(NULL, columns)
  if (exponentiate) {
    table[, -(2:4)] <- exp(table[, -(2:4)])
  }
  tibble::tibble(term = terms, tibble::as_tibble(table))
}

# nolint end

#' @exportS3Method generics::glance
glance.mill_glm <- function(x, ...) {
  tibble::tibble(null.deviance = x$null.deviance, df.null = x$df.null, glance_likelihood(x))
}

#' @exportS3Method generics::glance
glance.mill_lm <- function(x, ...) {
  summary <- summary(x)
  test <- unname(summary$fstatistic) %||% rep(NA_real_, 3)
  tibble::tibble(
    !!!summary[c("r.squared", "adj.r.squared", "sigma")],
    statistic = test[[1]],
    p.value = stats::pf(test[[1]], test[[2]], test[[3]], lower.tail = FALSE),
    df = test[[2]],
    glance_likelihood(x)
  )
}

glance_likelihood <- function(model) {
  tibble::tibble(
    logLik = as.double(stats::logLik(model)),
    AIC = stats::AIC(model),
    BIC = stats::BIC(model),
    !!!model[c("deviance", "df.residual", "nobs")]
  )
}
