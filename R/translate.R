# Translates an R expression into one that the engine can run, or declines.

# R evaluates anything deeper.
max_depth <- 150L

# A translated expression, or the condition that says why there is none. With `alone`, it is a
# verb's whole argument.
try_translate <- function(quo, scope, alone = FALSE) {
  scope$depth <- scope$helper_calls <- 0L
  ir <- tryCatch(completed(translate(quo, NULL, scope), alone), mill_declined = identity)
  if (!is_ir(ir) && scope$depth <= max_depth) {
    check_expression(quo, NULL, scope)
  }
  ir
}

completed <- function(ir, alone) {
  if (ir$op != "partial") {
    return(ir)
  }
  value <- if (alone) ir$alone
  if (is.function(value)) value() else value %||% decline(paste("its result is", ir$what))
}

translate <- function(expr, env, scope) {
  if (is.symbol(expr)) {
    return(translate_name(as.character(expr), env, scope))
  }
  if (!is.call(expr)) {
    return(ir_constant(expr))
  }
  if (is.object(expr) && is_quosure(expr)) {
    return(translate(quo_get_expr(expr), quo_get_env(expr), scope))
  }
  scope$depth <- scope$depth + 1L
  if (scope$depth > max_depth) {
    decline("it is nested too deeply")
  }
  ir <- translate_call(expr, env, scope)
  scope$depth <- scope$depth - 1L
  ir
}

translate_name <- function(name, env, scope) {
  if (
    !nzchar(name) || (startsWith(name, ".") && grepl("^[.]([.][.]$|data$|env$|[.][0-9])", name))
  ) {
    decline("only R can find one of its arguments")
  }
  if (is_locals(env)) {
    return(local_value(name, env, scope))
  }
  ir <- scope_get(scope, name)
  if (is.null(ir)) {
    if (!exists(name, env)) {
      column_abort(name)
    }
    value <- get(name, env)
    scope$values_read[name] <- list(value)
    return(ir_constant(value))
  }
  if (ir$op == "chunks") {
    decline(sprintf("R computes `%s`", name))
  }
  if (scope$frame$rowwise && obj_is_list(ir$type)) {
    decline("a rowwise table gives the cells of a list", untyped = ir_kind(ir) == "unknown")
  }
  ir
}

# An argument, whose type a translation can look at.
translate_arg <- function(expr, env, scope) {
  ir <- translate(expr, env, scope)
  if (inherits(ir$type, "mill_unknown")) {
    decline("its types are known when the query runs", untyped = TRUE)
  }
  ir
}

translate_call <- function(expr, env, scope) {
  fn <- find_function(expr[[1]], env) %||% written_function(expr[[1]], env, scope)
  entry <- find_entry(fn, expr[[1]])
  # For `.keep`, dplyr counts a column as used if R passes it in the search for a function.
  if (scope$tracks_use && is.symbol(expr[[1]]) && sees_columns(env)) {
    scope_get(scope, as.character(expr[[1]]))
  }
  if (is_locals(env) && !isTRUE(entry$name %in% c("function", "~"))) {
    expr <- with_dots(expr, env)
  }
  if (length(expr) > 2L && identical(expr[[length(expr)]], missing_arg())) {
    expr <- without_last_comma(expr, fn, entry)
  }
  if (is.null(entry)) {
    return(translate_helper(fn, expr, env, scope))
  }
  # Parentheses pass on whatever they hold, even what is not yet a whole value.
  if (identical(entry$name, "(") && length(expr) == 2L) {
    return(translate_arg(expr[[2L]], env, scope))
  }
  .call <- list(name = entry$name, fn = fn, expr = expr, env = env, scope = scope)
  .call$entry <- entry
  if (scope$frame$rowwise && entry$kind %in% c("summary", "window")) {
    return(translate_by_row(entry, .call))
  }
  if (entry$quoted) {
    return(entry$translate(.call))
  }
  if (entry$name == "[" && is.symbol(expr[[2]])) {
    if (inherits(translate(expr[[2]], env, scope)[["value"]], "data.table")) {
      decline("a data.table looks names up for itself")
    }
  }
  args <- as.list.default(expr)[-1]
  if (entry$name == "[" && length(args) == 3L && identical(args[[2L]], missing_arg())) {
    return(translate_matrix_column(.call))
  }
  .call$args <- lapply(args, translate_arg, env, scope)
  if (has_users_method(.call)) {
    decline(sprintf("`%s()` has a method of yours", entry$name))
  }
  check_key_comparison(.call)
  translate_matched(entry, .call)
}

# Translates a call whose `args` are translated.
translate_matched <- function(entry, .call) {
  reads_rows <- entry$package == "dplyr" && all(names2(.call$args) == "n")
  folds <- !reads_rows && !entry$name %in% c("glue", "str_glue", "fct_shuffle", "fct_anon")
  has_dress <- FALSE
  for (arg in .call$args) {
    if (arg$op == "partial") {
      return(arg$use(.call))
    }
    folds <- folds && is_constant(arg)
    has_dress <- has_dress || (!is.null(attributes(arg$type)) && is_dressed(arg))
  }
  if (folds) {
    return(ir_constant(do.call(.call$fn, lapply(.call$args, constant), quote = TRUE)))
  }
  if (has_dress) translate_dressed(entry, .call) else call_translation(entry, .call)
}

# The function that is written at the head of a call, as in `(\(x) x / 2)(y)`; or `NULL`.
written_function <- function(head, env, scope) {
  if (is_call(head, "(") && is_call(head[[2L]], "function")) translate(head, env, scope)$value
}

# An empty last argument is nothing to a formal, nor to the tidyverse's `...`.
without_last_comma <- function(expr, fn, entry) {
  last <- length(expr)
  marked <- `[[<-`(expr, last, quote(.mill_last))
  matched <- if (is_closure(fn)) {
    tryCatch(match.call(fn, marked, FALSE, emptyenv()), error = function(cnd) NULL)
  }
  is_formal <- any(vapply(as.list(matched), identical, NA, quote(.mill_last)))
  is_ignored <- any(entry$package %in% c("dplyr", "forcats"), entry$name %in% c("mean", "median"))
  if (is_formal || (is_ignored && !is.null(matched))) expr[-last] else expr
}

# Such a method is found from the expression's own environment, so R must evaluate the call there.
has_users_method <- function(.call) {
  classes <- NULL
  for (arg in .call$args) {
    classes <- c(classes, oldClass(.subset2(arg, "value") %||% .subset2(arg, "type")))
  }
  if (is.null(classes)) {
    return(FALSE)
  }
  generics <- c(.call$name, if (is.primitive(.call$fn)) c("Ops", "Math", "Summary"))
  names <- outer(generics, unique(classes), paste, sep = ".")
  methods <- mget(names, .call$env, "function", list(NULL), inherits = TRUE)
  any(vapply(methods, function(fn) is_closure(fn) && !is_package_env(environment(fn)), NA))
}

call_translation <- function(entry, .call) {
  call <- as.call(c(entry$translate, list(.call = .call), .call$args))
  if (!is.null(names(.call$args)) || length(call) - 1L > length(formals(entry$translate))) {
    tryCatch(match.call(entry$translate, call), error = function(cnd) {
      decline(sprintf("`%s()` is not native with these arguments", entry$name))
    })
  }
  eval(call)
}

# The type that R's own function gives for columns of no rows. Its errors are R's errors.
result_type <- function(.call, args = .call$args, warns = FALSE) {
  samples <- lapply(args, function(x) if (is_constant(x)) constant(x) else x$type)
  named <- Filter(function(x) !is_constant(x) && !is.null(attr(x$type, "mill_name")), args)
  # Arithmetic keeps the plain attributes of a vector only if it has elements.
  marked <- function(x) !is_constant(x) && has_own_attributes(x$type)
  if (length(named) > 0 || any(vapply(args, marked, NA))) {
    samples <- Map(
      function(x, sample) if (is_constant(x)) sample else one_row(sample),
      args,
      samples
    )
  }
  value <- withCallingHandlers(
    do.call(.call$fn, samples, quote = TRUE),
    error = function(cnd) {
      if (!is.null(missing_row_value(.call$fn, args))) {
        decline("R gives no type for columns of no rows")
      }
      cnd$call <- NULL
      mill_abort("Can't compute {.code {as_label(.call$expr)}}.", "type", parent = cnd)
    },
    warning = function(cnd) {
      if (warns) invokeRestart("muffleWarning") else decline("R warns about these types")
    }
  )
  if (!obj_is_vector(value)) {
    decline("its result is not a vector")
  }
  if (length(named) == 0 || is.null(names(value))) {
    return(type_of(value))
  }
  # R keeps the name of a group's value only where the group has one row.
  sure <- level_of(named) == level_of(args) && length(named) == 1 || is.primitive(.call$fn)
  sure <- sure && all(vapply(named, .subset2, 0L, "level") == level_of(args))
  sure <- sure && !any(vapply(named, function(x) isTRUE(attr(x$type, "mill_gaps")), NA))
  name <- if (sure && names(value)[[1]] != unsure_name) names(value)[[1]] else NA_character_
  structure(type_of(unname(value)), mill_name = name)
}

# Whether a type that the engine knows has more attributes than its kind needs.
has_own_attributes <- function(type) {
  needed <- c("class", "levels", "tzone", "units")
  kind_of(type) != "object" && !all(names(attributes(type)) %in% needed)
}

# What `fn` gives for a row of missing values, or `NULL` if it fails.
missing_row_value <- function(fn, args) {
  samples <- lapply(args, function(x) if (is_constant(x)) constant(x) else one_row(x$type))
  tryCatch(suppressWarnings(do.call(fn, samples, quote = TRUE)), error = function(cnd) NULL)
}

unsure_name <- "?"

one_row <- function(type) {
  name <- attr(type, "mill_name")
  attr(type, "mill_name") <- attr(type, "mill_gaps") <- NULL
  vec_set_names(vec_init(type), if (!is.null(name)) name %|% unsure_name)
}

# The engine's function `fn` of `args`, with the type that R gives the call.
scalar <- function(.call, fn = .call$name, args = .call$args, options = NULL) {
  type <- result_type(.call)
  require_kinds(list(type), engine_kinds)
  ir_scalar(fn, args, type, options)
}

# Has R run a pure, elementwise call batch by batch. Any argument may be a column, or only those
# for the formals `varying`.
in_r <- function(.call, varying = NULL, reason = "R runs it batch by batch") {
  args <- .call$args
  if (!is.null(varying)) {
    formals <- args(.call$fn)
    args <- as.list(match.call(formals, as.call(c(formals, args))))[-1]
  }
  may_vary <- is.null(varying) | names2(args) %in% c(varying, if ("..." %in% varying) "")
  lapply(args[may_vary], as_operand)
  lapply(args[!may_vary], constant)
  columns <- Filter(Negate(is_constant), args)
  # R warns of a time that is compared with a date, for each batch as for the whole.
  type <- result_type(
    .call,
    args,
    warns = setequal(vapply(args, ir_kind, ""), c("Date", "POSIXct"))
  )
  is_known <- function(x) {
    ir_kind(x) != "object" || inherits(if (is_ir(x)) x$type else x, span_classes)
  }
  has_rows <- is_known(type) || !is.object(type)
  if (!all(vapply(args[may_vary], is_known, NA)) || !has_rows) {
    decline("only R knows the class of a column")
  }
  if (any(vapply(columns, .subset2, NA, "may_widen"))) {
    decline("the type of an argument depends on its values")
  }
  computes <- is.primitive(.call$fn) && .call$name != "as.character"
  if (!computes && "hms" %in% vapply(columns, ir_kind, "")) {
    decline("times of day are written with the digits that the whole column needs")
  }
  streamed(.call$fn, args, type, as_label(.call$expr), .call$scope, reason)
}

span_classes <- c("Interval", "Period", "Duration")

# A call of the user's that R makes batch by batch.
streamed <- function(fn, args, type, label, scope, reason = "R runs it batch by batch") {
  check_fallback(scope, label, reason)
  ir <- ir_in_r(fn, args, type, label)
  ir$is_users <- TRUE
  ir
}

# `translation`, or if that declines, the call run by R as for `in_r()`.
or_in_r <- function(.call, varying, translation) {
  require_kinds(
    Filter(Negate(is_constant), .call$args),
    engine_kinds
  )
  result_type(.call)
  tryCatch(
    {
      require_known_encoding(.call)
      translation
    },
    mill_declined = function(cnd) in_r(.call, varying, conditionMessage(cnd))
  )
}

# Called wherever R must step in.
check_fallback <- function(scope, label, reason) {
  if (scope$frame$con$native_only) {
    mill_abort(
      c(
        "{.code {label}} needs R: {reason}.",
        i = "The connection has {.code native_only = TRUE}. See {.fn mill_functions}."
      ),
      "native"
    )
  }
}
