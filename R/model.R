#' Fit a linear or generalised linear model to a table of any size
#'
#' These give the results of [stats::glm()] and [stats::lm()] from passes over the table, on every
#' core, in memory that depends on the model's columns and not on the rows. Starting values,
#' the stopping rule and the treatment of aliased columns are `glm()`'s. A fit that does not
#' converge, or that finds separation, warns.
#'
#' Files are read again in each round; [compute()][compute.tbl_mill()] the table first to read them
#' once. Levels, and terms such as `poly()`, come from the whole table. Native expressions,
#' `factor(x)`, `poly(x, k)`, `scale(x)` and `cbind()` need no more memory. For any other term, such
#' as `splines::ns(x, 4)`, R gets the whole columns that it names.
#'
#' The families and links of stats are native. R applies any other family, batch by batch. A model
#' may have up to 2,000 columns.
#'
#' @param formula A model formula, with a response.
#' @param family A family, a function that makes one, or the name of that.
#' @param data A lazy table, or a data frame. Its groups are ignored.
#' @param weights,subset,offset Expressions on the columns of `data`, as in `glm()`.
#' @param na.action `na.omit` drops incomplete rows, and `na.fail` refuses them.
#' @param start Starting values for the coefficients.
#' @param control,... Arguments for [stats::glm.control()], as a list or one by one. `mill_lm()`
#'   takes none.
#' @param contrasts A list of contrasts by variable, as in [stats::model.matrix()].
#' @return A model that holds no rows, and so has no residuals or fitted values. It has methods for
#'   `coef()`, `vcov()`, `confint()` (Wald intervals), `deviance()`, `AIC()`, `BIC()`, `logLik()`,
#'   `nobs()`, `summary()`, [`predict()`][predict.mill_model()], `tidy()` and `glance()`.
#' @export
#' @examples
#' cars <- as_mill(mtcars)
#' summary(mill_glm(am ~ wt + hp, binomial(), cars))
#' mill_lm(mpg ~ poly(hp, 2) + factor(cyl), cars, weights = wt)
mill_glm <- function(
  formula,
  family = stats::gaussian(),
  data,
  ...,
  weights = NULL,
  subset = NULL,
  na.action = stats::na.omit, # nolint: object_name_linter.
  start = NULL,
  offset = NULL,
  control = list(...),
  contrasts = NULL
) {
  env <- caller_env()
  quos <- list(weights = enquo(weights), subset = enquo(subset), offset = enquo(offset))
  model <- with_design(formula, data, quos, contrasts, na.action, env, function(design) {
    control <- do.call(stats::glm.control, control)
    control$tolerance <- min(1e-7, control$epsilon / 1000)
    fit_model(design, as_family(family, env), start, control)
  })
  structure(c(model, call = match.call()), class = c("mill_glm", "mill_model"))
}

#' @rdname mill_glm
#' @export
mill_lm <- function(
  formula,
  data,
  ...,
  weights = NULL,
  subset = NULL,
  na.action = stats::na.omit, # nolint: object_name_linter.
  offset = NULL,
  contrasts = NULL
) {
  check_no_dots(...)
  quos <- list(weights = enquo(weights), subset = enquo(subset), offset = enquo(offset))
  model <- with_design(formula, data, quos, contrasts, na.action, caller_env(), function(design) {
    control <- c(stats::glm.control(), tolerance = 1e-7, linear = TRUE)
    fit_model(without_weightless(design), stats::gaussian(), NULL, control)
  })
  structure(c(model, call = match.call()), class = c("mill_lm", "mill_model"))
}

# Calls `fit` with the design of a model, while its frame is live.
with_design <- function(formula, data, quos, contrasts, na_action, env, fit, call = caller_env()) {
  with_mill_errors(call = verb_call(call), {
    if (missing(data) || inherits(formula, c("tbl_mill", "data.frame"))) {
      hint <- "The formula comes first. In a pipe, write {.code data = _}."
      mill_abort(c("The table must be given as {.arg data}.", i = hint), "argument")
    }
    formula <- stats::as.formula(formula, env)
    if (length(formula) != 3) {
      mill_abort("{.arg formula} must have a response, as in {.code y ~ x}.", "argument")
    }
    na_action <- na_action_name(na_action)
    data <- as_mill(data)
    with_frame(data, call = call, function(frame) {
      fit(model_design(frame, formula, quos, contrasts, na_action))
    })
  })
}

na_action_name <- function(action) {
  known <- c("na.omit", "na.exclude", "na.fail")
  is_it <- function(name) identical(action, name) || identical(action, asNamespace("stats")[[name]])
  Find(is_it, known) %||% mill_abort("{.arg na.action} must be {.or {.code {known}}}.", "argument")
}

# Unlike `glm()`, `lm()` leaves rows without weight out of the likelihood.
without_weightless <- function(design) {
  design$weighted <- TRUE
  for (weight in design$spec$weights) {
    weight <- ir_column(design$frame, design$spec$variables[[weight$variable]]$id)
    test <- ir_scalar("!=", list(weight, 0), logical())
    design$frame <- lower_filter(new_scope(design$frame), list(test))
  }
  design
}
