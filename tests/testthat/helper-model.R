# Fits `call`, a call to `glm()` or `lm()`, with stats and with millrace on a table of many batches,
# and expects the same model. Returns millrace's.
expect_same_model <- function(call, batch_rows = 13, native = TRUE, tolerance = 1e-6) {
  env <- parent.frame()
  call <- substitute(call)
  expected <- suppressWarnings(eval(call, env))
  data <- eval(call$data, env)
  call[[1]] <- as.name(paste0("mill_", call[[1]]))
  call$data <- as_mill(data, con = mill_connect(batch_rows = batch_rows, native_only = native))
  actual <- eval(call, env)
  parts <- function(fit) {
    summary <- summary(fit)
    list(
      coef = as.list(coef(fit)),
      errors = as.list(sqrt(diag(vcov(fit)))),
      vcov = vcov(fit),
      table = coef(summary),
      fit = list(deviance(fit), AIC(fit), BIC(fit), nobs(fit), df.residual(fit)),
      summary = unname(summary[c("null.deviance", "df.null", "iter", "adj.r.squared", "sigma")])
    )
  }
  expect_equal(parts(actual), suppressWarnings(parts(expected)), tolerance = tolerance)
  invisible(actual)
}
