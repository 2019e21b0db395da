# Turns the variables of a model formula into columns of a frame.
#
# A variable is a list of:
# ids      Its columns. A matrix has several.
# sample   A value of no rows, with the type and the column names that `model.frame()` would give.
# predict  The call that computes it for new rows.
# streams  That call works row by row.

model_variable <- function(expr, env, scope) {
  fn <- if (is.call(expr)) find_function(expr[[1]], env)
  for (form in variable_forms()) {
    if (identical(fn, form$fn)) {
      variable <- tryCatch(form$make(expr, env, scope), mill_declined = function(cnd) NULL)
      return(variable %||% variable_in_r(expr, new_quosure(expr, env), scope))
    }
  }
  dot <- new_dot(new_quosure(expr, env), "variable")
  plan <- plan_dot(dot, scope, unfit_variable)
  if (is.null(plan$ir)) {
    return(variable_in_r(expr, plan$quo, scope))
  }
  new_variable(scope, list(plan$ir), plan$ir$type, expr)
}

unfit_variable <- function(ir) {
  if (ir_kind(ir) %in% c("object", "integer64")) "only R knows its class"
}

new_variable <- function(scope, irs, sample, predict, reads = irs) {
  ids <- hold(scope, lower_columns(scope, unname(irs)))
  by_row <- function(ir) !ir$op %in% c("summary", "window") && all(vapply(ir$args, by_row, NA))
  list(ids = ids, sample = sample, predict = predict, streams = all(vapply(reads, by_row, NA)))
}

# R gets whole columns, so that terms such as `ns()` and `cut()` come from the whole table.
variable_in_r <- function(expr, quo, scope) {
  label <- as_label(expr)
  check_fallback(scope, label, "it is not native")
  value <- rows_in_r(quo, label, scope)
  predict <- stats::makepredictcall(value, expr)
  if (inherits(value, "integer64")) {
    value <- as.double(value)
  }
  if (!typeof(value) %in% c(number_kinds, if (!is.matrix(value)) "character")) {
    mill_abort("{.code {label}} can't be in a model: it is {.obj_type_friendly {value}}.", "type")
  }
  if (is.matrix(value)) {
    columns <- lapply(seq_len(ncol(value)), function(j) as.double(value[, j]))
    sample <- empty_matrix(ncol(value), colnames(value))
  } else {
    columns <- list(as.vector(unclass(value)))
    sample <- if (is.factor(value)) value[0] else columns[[1]][0]
  }
  ids <- next_ids(scope$frame, length(columns))
  scope$frame <- attach_columns(scope$frame, columns)
  list(ids = ids, sample = sample, predict = predict, streams = FALSE)
}

empty_matrix <- function(columns, names = NULL) {
  matrix(0, 0, columns, dimnames = list(NULL, names))
}

# Calls that formulas often hold, done without bringing a column into R.
variable_forms <- function() {
  list(
    list(fn = I, make = inner_variable),
    list(fn = stats::offset, make = inner_variable),
    list(fn = factor, make = factor_variable),
    list(fn = as.factor, make = factor_variable),
    list(fn = cbind, make = bound_variable),
    list(fn = scale, make = scaled_variable),
    list(fn = stats::poly, make = polynomial_variable)
  )
}

inner_variable <- function(expr, env, scope) {
  if (length(expr) == 2) {
    variable <- model_variable(expr[[2]], env, scope)
    variable$streams <- variable$streams && identical(variable$predict, expr[[2]])
    variable$predict <- expr
    variable
  }
}

# The expression for a variable's argument, if it has one of these `kinds`.
variable_arg <- function(expr, env, scope, kinds = c("integer", "double")) {
  scope$depth <- 0L
  ir <- as_operand(translate_arg(expr, env, scope))
  require_kinds(list(ir), kinds)
  ir
}

factor_variable <- function(expr, env, scope) {
  if (length(expr) == 2 && all(names2(expr) %in% c("", "x")) && is.language(expr[[2]])) {
    ir <- variable_arg(expr[[2]], env, scope, c(number_kinds, "character", "Date"))
    # To `factor()`, `NaN` is a level and not a missing value.
    nan <- ir_summary("any", list(ir_scalar("is.nan", list(ir), logical())), logical())
    if (is.double(ir$type) && table_summaries(scope, list(nan)) > 0) {
      return(NULL)
    }
    c(new_variable(scope, list(ir), ir$type, expr), as_factor = TRUE)
  }
}

bound_variable <- function(expr, env, scope) {
  args <- as.list(expr)[-1]
  irs <- lapply(args, variable_arg, env, scope)
  names <- vapply(args, function(arg) if (is.symbol(arg)) as.character(arg) else "", "")
  names[nzchar(names2(args))] <- names2(args)[nzchar(names2(args))]
  new_variable(scope, irs, empty_matrix(length(irs), if (any(nzchar(names))) unname(names)), expr)
}

scaled_variable <- function(expr, env, scope) {
  if (length(expr) == 2) {
    x <- ir_double(variable_arg(expr[[2]], env, scope))
    summaries <- lapply(c("mean", "sd"), ir_summary, list(x), double(), list(na_rm = TRUE))
    moments <- table_summaries(scope, summaries)
    scaled <- ir_math("/", ir_math("-", x, moments[[1]]), moments[[2]])
    expr[c("center", "scale")] <- as.list(moments)
    new_variable(scope, list(scaled), empty_matrix(1), expr, list(x))
  }
}

polynomial_variable <- function(expr, env, scope) {
  args <- as.list(match.call(stats::poly, expr))[-1]
  option <- function(x) variable_arg(x, env, scope, number_kinds)
  degrees <- args[names(args) %in% c("", "degree")]
  if (length(degrees) != 1 || !all(names(args) %in% c("x", "", "degree", "raw"))) {
    return(NULL)
  }
  degree <- constant_number(option(degrees[[1]]))
  if (degree < 1 || degree > 50) {
    return(NULL)
  }
  x <- ir_double(variable_arg(args$x, env, scope))
  if (constant_flag(option(args$raw %||% FALSE))) {
    columns <- lapply(seq_len(degree), function(power) ir_math("^", x, power))
  } else {
    basis <- orthogonal_polynomials(x, degree, scope, as_label(expr))
    columns <- basis$columns
    expr$coefs <- basis$coefs
  }
  new_variable(scope, columns, empty_matrix(degree, seq_len(degree)), expr, list(x))
}

# The `columns` of `poly(x, degree)` and its `coefs`. Each follows from the two before it, with
# constants that take one pass over the table.
orthogonal_polynomials <- function(x, degree, scope, label) {
  as_column <- function(ir) {
    id <- new_variable(scope, list(ir), NULL, NULL)$ids
    ir_column(scope$frame, id)
  }
  x <- as_column(x)
  polynomials <- list(ir_constant(0), as_column(ir_constant(1)))
  alpha <- double()
  norm2 <- 1
  for (k in 0:degree + 1) {
    last <- polynomials[[k + 1]]
    square <- ir_math("*", last, last)
    terms <- list(square, ir_math("*", square, x))
    sums <- table_summaries(
      scope,
      lapply(terms, function(ir) ir_summary("sum", list(ir), double()))
    )
    if (!all(is.finite(sums))) {
      mill_abort("{.code {label}} can't have missing or infinite values.", "model")
    }
    # With too few distinct values the polynomial is nothing but rounding error.
    if (sums[[1]] == 0 || (k > 2 && sums[[1]] / norm2[[k]] < 1e-14 * norm2[[3]] / norm2[[2]])) {
      mill_abort("{.code {label}} needs more distinct values than its degree.", "model")
    }
    norm2[[k + 1]] <- sums[[1]]
    if (k <= degree) {
      alpha[[k]] <- sums[[2]] / sums[[1]]
      raised <- ir_math("*", ir_math("-", x, alpha[[k]]), last)
      before <- ir_math("*", polynomials[[k]], norm2[[k + 1]] / norm2[[k]])
      polynomials[[k + 2]] <- as_column(ir_math("-", raised, before))
    }
  }
  columns <- Map(ir_math, "/", polynomials[-(1:2)], sqrt(norm2[-(1:2)]))
  list(columns = columns, coefs = list(alpha = alpha, norm2 = norm2))
}

# A vector of the summaries `irs` of all the scope's rows.
table_summaries <- function(scope, irs) {
  scope$frame <- reusable(scope$frame)
  data <- frame_data(summarise_irs(scope, set_names(irs, seq_along(irs))))
  vapply(data, as.double, 0, USE.NAMES = FALSE)
}
