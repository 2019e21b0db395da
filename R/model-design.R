# Describes a model matrix to the engine, which makes its rows as they are needed.

# Each pass holds a few square matrices of this size.
max_model_columns <- 2000L

# The `frame` of the rows to fit, the `spec` of their columns for the engine, the number of rows
# that were `omitted`, and in `model` what it takes to make the same columns for new rows.
# `quos` are the `weights`, `subset` and `offset`.
model_design <- function(frame, formula, quos, contrasts, na_action) {
  frame <- set_groups(frame)
  terms <- stats::terms(formula, data = frame_ptype(frame))
  rows_design(model_rows(frame, terms, quos, na_action), terms, quos, contrasts)
}

# The `frame` of the model's `variables` in its complete rows, and the `counts` of those.
model_rows <- function(frame, terms, quos, na_action) {
  env <- environment(terms)
  calls <- as.list(attr(terms, "variables"))[-1]
  names <- vapply(calls, variable_name, "")
  extras <- Filter(Negate(quo_is_null), list("(weights)" = quos$weights, "(offset)" = quos$offset))
  used <- unlist(lapply(c(calls, extras, quos$subset), all.names))
  if (!any(used %in% c(".data", string_readers))) {
    frame <- keep_columns(frame, intersect(names(frame$ids), used))
  }
  scope <- new_scope(reusable(settle(frame)))
  variables <- c(
    set_names(lapply(calls, model_variable, env, scope), names),
    lapply(extras, function(quo) model_variable(quo_get_expr(quo), quo_get_env(quo), scope))
  )
  if (!quo_is_null(quos$subset)) {
    test <- row_test(quos$subset, scope)
    lower_filter(scope, list(test))
  }
  ids <- unique(unlist(lapply(variables, .subset2, "ids")))
  scope$frame$ids <- set_names(ids, ids)
  scope$frame$held <- NULL
  counts <- omit_missing(scope, variables, na_action)
  variables <- lapply(variables, with_values, scope$frame)
  list(frame = scope$frame, variables = variables, counts = counts)
}

rows_design <- function(rows, terms, quos, contrasts) {
  counts <- rows$counts
  if (counts$kept == 0) {
    mill_abort("There are no complete rows to fit.", "model")
  }
  names <- vapply(as.list(attr(terms, "variables"))[-1], variable_name, "")
  variables <- number_inputs(Map(with_levels, rows$variables, names(rows$variables)))
  predict <- lapply(unname(variables[names]), .subset2, "predict")
  attr(terms, "predvars") <- as.call(c(quote(list), predict))
  layout <- matrix_layout(terms, variables[names], contrasts)
  single <- function(name) {
    if (length(variables[[name]]$ids) != 1) {
      mill_abort("{.code {name}} must be a vector, not a matrix.", "model")
    }
    numeric_columns(variables[[name]], name)[[1]]
  }
  offsets <- c(names[attr(terms, "offset")], intersect("(offset)", names(variables)))
  response <- variables[[1]]
  spec <- list(
    variables = unlist(unname(lapply(variables, engine_inputs)), recursive = FALSE),
    x = layout$products,
    y = response_columns(response, names[[1]]),
    weights = if (!quo_is_null(quos$weights)) single("(weights)") else list(),
    offsets = lapply(offsets, single)
  )
  list(
    frame = rows$frame,
    spec = spec,
    rows = counts$kept,
    omitted = counts$omitted,
    factor_response = is.factor(response$sample),
    model = list(
      terms = terms,
      names = layout$names,
      contrasts = layout$contrasts,
      xlevels = layout$xlevels,
      offset = if (!quo_is_null(quos$offset)) quos$offset,
      streams = all(vapply(variables[c(names[-1], offsets)], .subset2, NA, "streams"))
    )
  )
}

# As `model.frame()` names a variable.
variable_name <- function(expr) {
  paste(deparse(expr, width.cutoff = 500L, backtick = is.call(expr)), collapse = " ")
}

# Drops incomplete rows from the scope's frame, testing only the columns that have gaps.
omit_missing <- function(scope, variables, na_action) {
  ids <- unname(scope$frame$ids)
  gaps <- lapply(ids, function(id) ir_is_na(ir_column(scope$frame, id)))
  tallies <- lapply(gaps, function(gap) ir_summary("any", list(gap), logical()))
  found <- table_summaries(scope, c(list(ir_count()), tallies))
  rows <- kept <- found[[1]]
  incomplete <- found[-1] > 0
  if (any(incomplete)) {
    if (na_action == "na.fail") {
      names <- names(Filter(function(variable) any(variable$ids %in% ids[incomplete]), variables))
      mill_abort("{.code {names}} ha{?s/ve} missing values.", "model")
    }
    lower_filter(scope, list(ir_not(ir_connect("|", gaps[incomplete]))))
    kept <- table_summaries(scope, list(ir_count()))
  }
  list(kept = kept, omitted = rows - kept)
}

# Gives a categorical variable its distinct `values` in the table.
with_values <- function(variable, frame) {
  if (is.factor(variable$sample) || is.character(variable$sample) || isTRUE(variable$as_factor)) {
    frame$ids <- c(value = variable$ids)
    variable$values <- frame_data(add_limit(distinct_frame(frame), max_model_columns + 1))$value
  }
  variable
}

# Makes a categorical variable's `sample` the factor of its values.
with_levels <- function(variable, name) {
  sample <- variable$sample
  values <- variable$values
  if (is.null(values)) {
    return(variable)
  }
  if (length(values) > max_model_columns) {
    mill_abort("{.code {name}} has more than {max_model_columns} levels.", "limit")
  }
  variable$text <- is.character(sample) && !isTRUE(variable$as_factor)
  variable$sample <- if (is.factor(sample)) {
    vec_restore(as.integer(unclass(values)), sample)
  } else {
    factor(values)
  }
  if (length(values) < nlevels(sample)) {
    if (!is.null(attr(sample, "contrasts"))) {
      message <- sprintf("The contrasts of `%s` are dropped, as it lacks some levels.", name)
      warn(message, class = "millrace_warning")
    }
    variable$sample <- variable$sample[, drop = TRUE]
  }
  variable
}

# Gives each variable the places of its columns among the engine's `inputs`.
number_inputs <- function(variables) {
  count <- 0L
  lapply(variables, function(variable) {
    variable$inputs <- count + seq_along(variable$ids)
    count <<- count + length(variable$ids)
    variable
  })
}

engine_inputs <- function(variable) {
  values <- if (is.logical(variable$sample)) c(FALSE, TRUE) else variable$values
  lapply(variable$ids, function(id) list(id = id, values = values))
}

# A *product* is a column of the model: a list of the inputs to multiply, each with the `coding` of
# its values if it is categorical.

numeric_columns <- function(variable, name) {
  if (is.factor(variable$sample)) {
    mill_abort("{.code {name}} must be numeric.", "model")
  }
  coding <- if (is.logical(variable$sample)) c(0, 1)
  lapply(variable$inputs, function(input) list(list(variable = input, coding = coding)))
}

response_columns <- function(variable, name) {
  if (!is.factor(variable$sample) || variable$text) {
    return(numeric_columns(variable, name))
  }
  list(list(list(variable = variable$inputs, coding = as.double(as.integer(variable$sample) > 1))))
}

# The `names` and `products` of the model matrix. R's own code names the columns and chooses the
# contrasts, on a table of no rows.
matrix_layout <- function(terms, variables, contrasts) {
  samples <- lapply(variables, function(variable) vec_slice(variable$sample, 0L))
  factors <- attr(terms, "factors")
  unused <- if (length(factors) > 0) rowSums(factors) == 0 else rep(TRUE, length(samples))
  samples[unused] <- list(double())
  categorical <- vapply(samples, function(x) is.factor(x) || is.logical(x), NA)
  for (name in names(Filter(function(x) is.factor(x) && nlevels(x) < 2, samples))) {
    mill_abort("{.code {name}} has one level; contrasts need two or more.", "model")
  }
  if (attr(terms, "intercept") == 0 && length(factors) > 0) {
    # The first factor stands in for the intercept, with a column for every level.
    factors[utils::head(which(factors > 0 & categorical), 1)] <- 2L
  }
  check_width(factors, vapply(samples, function(x) max(nlevels(x), NCOL(x)), 0))
  frame <- structure(new_data_frame(samples, 0L), terms = terms)
  empty <- stats::model.matrix(terms, frame, contrasts)
  products <- if (attr(terms, "intercept") == 1) list(list()) else list()
  for (term in seq_along(attr(terms, "term.labels"))) {
    made <- list(list())
    for (i in which(factors[, term] > 0)) {
      how <- if (factors[i, term] == 1) attr(empty, "contrasts")[[names(variables)[[i]]]]
      columns <- if (categorical[[i]]) {
        coded_columns(variables[[i]], how)
      } else {
        numeric_columns(variables[[i]])
      }
      made <- unlist(lapply(columns, function(column) lapply(made, c, column)), recursive = FALSE)
    }
    products <- c(products, made)
  }
  list(
    names = as.character(colnames(empty)),
    products = products,
    contrasts = attr(empty, "contrasts"),
    xlevels = lapply(Filter(is.factor, samples), levels)
  )
}

check_width <- function(factors, widths) {
  term_width <- function(term) prod(pmax(widths - (term == 1), 1)[term > 0])
  width <- if (length(factors) > 0) sum(apply(factors, 2, term_width))
  if (isTRUE(width > max_model_columns)) {
    mill_abort("The model has more than {max_model_columns} columns.", "limit")
  }
}

# A product for each of the `contrasts` of a categorical variable, or without those for each level.
coded_columns <- function(variable, contrasts) {
  flags <- is.logical(variable$sample)
  levels <- if (flags) factor(c(FALSE, TRUE)) else variable$sample
  attr(levels, "contrasts") <- contrasts
  coding <- if (is.null(contrasts)) diag(nlevels(levels)) else stats::contrasts(levels)
  lapply(seq_len(ncol(coding)), function(j) {
    list(list(variable = variable$inputs, coding = as.double(coding[as.integer(levels), j])))
  })
}
