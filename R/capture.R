# Fixes the variables that an expression names at the time of its verb, since the query runs later.

# The arguments `...` of a verb on `.data`, as quosures.
capture_dots <- function(.data, ...) {
  capture_all(quos(..., .ignore_empty = "all"), .data)
}

capture_all <- function(quos, .data) {
  lapply(quos, capture, .data)
}

capture <- function(quo, .data) {
  if (!is.language(quo_get_expr(quo)) || quo_is_missing(quo)) {
    return(quo)
  }
  if (!is_shallow(quo_get_expr(quo))) {
    check_depth(quo)
  }
  capture_quosure(unwrap_scoped(quo), names(step_of(.data)$frame$ids))
}

# `mutate_at()` and its kin wrap a formula in a function that works only in dplyr's own mask.
unwrap_scoped <- function(quo) {
  call <- quo_get_expr(quo)
  if (!is.call(call) || !inherits(call[[1]], "inline_colwise_function")) {
    return(quo)
  }
  formula <- attr(call[[1]], "formula")
  column <- as.character(call[[2]])
  body <- f_rhs(formula)
  body <- if ("function" %in% all.names(body)) {
    call2(call("function", pairlist(. = missing_arg(), .x = quote(.)), body), call[[2]])
  } else {
    substitute_column(body, c(".", ".x", "..1"), column)
  }
  new_quosure(body, f_env(formula))
}

capture_quosure <- function(quo, columns) {
  expr <- quo_get_expr(quo)
  names <- all.names(expr, unique = TRUE)
  if (any(names == "~")) {
    expr <- capture_nested(expr, columns)
  }
  # A column hides a variable, which may be a promise that must not be forced.
  hidden <- if (!any(names %in% c(".env", ".data", "all_of", "any_of"))) columns
  if (any(names %in% string_readers)) {
    names <- c(names, names_in_strings(expr))
  }
  if (any(names == "<<-")) {
    hidden <- c(hidden, assigned_names(expr))
  }
  env <- quo_get_env(quo)
  fixed <- new.env(parent = env)
  copy_variables(names[!names %in% hidden & !startsWith(names, "..") & nzchar(names)], env, fixed)
  new_quosure(expr, fixed)
}

# Passes over a variable that fails, such as a missing argument: the expression may never read it.
copy_variables <- function(names, from, to) {
  at <- 0L
  while (at < length(names)) {
    tryCatch(
      while (at < length(names)) {
        at <- at + 1L
        name <- names[[at]]
        if (exists(name, from)) to[[name]] <- pinned(get(name, from))
      },
      error = function(cnd) NULL
    )
  }
}

capture_nested <- function(expr, columns) {
  if (is_quosure(expr)) {
    return(if (quo_is_missing(expr)) expr else capture_quosure(expr, columns))
  }
  for (i in seq_along(expr)) {
    if (is.call(expr[[i]]) && "~" %in% all.names(expr[[i]])) {
      expr[[i]] <- capture_nested(expr[[i]], columns)
    }
  }
  expr
}

# Calls that find variables by names that are written in strings.
string_readers <- c("glue", "str_glue", "get", "get0", "mget", "parse", "across", ".env")

names_in_strings <- function(expr) {
  parts <- unlist(lapply(calls_in(expr, TRUE), function(call) as.list(unclass(call))), FALSE)
  strings <- as.character(unlist(Filter(is.character, parts)))
  unlist(regmatches(strings, gregexpr("[\\p{L}.][\\p{L}\\p{N}._]{0,255}", strings, perl = TRUE)))
}

assigned_names <- function(expr) {
  assignments <- Filter(
    function(call) identical(unclass(call)[[1]], quote(`<<-`)),
    calls_in(expr, TRUE)
  )
  vapply(assignments, function(call) all.vars(call[[2]])[1], "")
}
