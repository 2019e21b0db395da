# Finds mistakes in an expression that R will evaluate later, so that they show at its verb.
#
# A function may quote an argument or leave it unread, so only the parts that are sure to be
# evaluated are checked. No function of the user's is called.

check_expression <- function(expr, env, scope) {
  if (is_quosure(expr)) {
    return(check_expression(quo_get_expr(expr), quo_get_env(expr), scope))
  }
  if (is.symbol(expr) && is_unknown_name(as.character(expr), env, scope)) {
    column_abort(as.character(expr))
  }
  if (!is.call(expr)) {
    return()
  }
  fn <- find_function(expr[[1]], env)
  if (identical(fn, dplyr::c_across)) {
    return(expand_c_across(expr, env, scope))
  }
  for (path in evaluated_parts(expr, fn, env, scope)) {
    check_expression(expr[[path]], env, scope)
  }
  if (length(assignees(expr)) == 0) check_types(expr, fn, env, scope)
}

# The paths to those calls and unknown names in `call` that its function `fn` is sure to evaluate.
evaluated_parts <- function(call, fn, env, scope) {
  if (length(assignees(call)) > 0) {
    return(list())
  }
  name <- find_entry(fn, call[[1]])$name
  # dplyr evaluates both sides of every case.
  has_cases <- is_string(name, c("case_when", "replace_when", recoders))
  all <- has_cases || (is_string(name, c("[", "[[")) && is_plain_vector(call[[2]], scope))
  paths <- function(at) {
    if (has_cases && is_call(call[[at]], "~", n = 2) && !is.object(call[[at]])) {
      return(list(c(at, 2L), c(at, 3L)))
    }
    doubtful <- is.call(call[[at]]) ||
      (is.symbol(call[[at]]) && is_unknown_name(as.character(call[[at]]), env, scope))
    if (doubtful && (all || forces_argument(call, at, fn))) list(at)
  }
  unlist(lapply(seq_along(call)[-1], paths), recursive = FALSE)
}

# Other objects, such as a data.table, may look the names in an index up for themselves.
is_plain_vector <- function(expr, scope) {
  id <- if (is.symbol(expr)) scope$frame$ids[as.character(expr)] else NA
  !is.na(id) && is.atomic(scope$frame$types[[id]])
}

is_unknown_name <- function(name, env, scope) {
  special <- name %in% c("", ".data", ".env") || startsWith(name, "..")
  !special && !name %in% scope_names(scope) && !exists(name, env)
}

# A pure function that fails in the same way on no rows and on some can't take these types.
check_types <- function(expr, fn, env, scope) {
  entry <- find_entry(fn, expr[[1]])
  pure <- !is.null(entry) && is.null(attr(fn, "mill_entry")) && !entry$quoted
  if (!pure || entry$kind %in% c("constant", "helper") || isTRUE(scope$frame$rowwise)) {
    return()
  }
  translate_part <- function(arg) as_operand(translate_arg(arg, env, env_clone(scope)))
  args <- tryCatch(lapply(as.list(expr)[-1], translate_part), mill_declined = function(cnd) NULL)
  columns <- Filter(Negate(is_constant), args)
  if (length(columns) == 0 || !has_kinds(columns, c(number_kinds, "character", known_classes))) {
    return()
  }
  failure <- function(rows) {
    samples <- lapply(args, function(x) {
      if (is_constant(x)) x$value else sample_column(x$type, rows)
    })
    catch_cnd(suppressWarnings(do.call(fn, samples, quote = TRUE)), "error")
  }
  cnd <- failure(0L)
  # To vctrs a logical column that is all `NA` goes with any type.
  may_be_blank <- function() {
    "logical" %in% vapply(columns, ir_kind, "") && !is.null(missing_row_value(fn, args))
  }
  if (!is.null(cnd) && identical(failure(3L)$message, cnd$message) && !may_be_blank()) {
    cnd$call <- NULL
    mill_abort("Can't compute {.code {as_label(expr)}}.", "type", parent = cnd)
  }
}

sample_column <- function(type, rows) {
  values <- seq_len(rows)
  if (is.factor(type)) {
    values <- match(values, seq_along(levels(type)))
  }
  from_engine(as.vector(values, typeof(type)), type)
}

# Primitives that get their arguments unevaluated, and which of them they always evaluate.
first_only <- c("if", "switch", "while", "&&", "||", "$", "@", "[", "[[", "return")
every_argument <- c("{", "log", "rep", "round", "signif")

# Whether `call`, of the function `fn`, is sure to evaluate its element `at`.
forces_argument <- function(call, at, fn, depth = 5L) {
  if (is.null(fn) || depth == 0L) {
    return(FALSE)
  }
  if (is.primitive(fn)) {
    is_one_of <- function(names) any(vapply(names, function(x) identical(fn, baseenv()[[x]]), NA))
    return(typeof(fn) == "builtin" || is_one_of(c(every_argument, if (at == 2L) first_only)))
  }
  entry <- find_entry(fn, call[[1]])
  if (inherits(fn, "mill_udf") || (!is.null(entry) && !entry$quoted && entry$name != "ifelse")) {
    return(TRUE)
  }
  numbered <- as.call(set_names(as.list(seq_along(call)), names(call)))
  dots <- vapply(as.list(call), identical, NA, quote(...))
  matched <- tryCatch(match.call(fn, numbered, FALSE), error = function(cnd) NULL)
  formal <- names(Filter(function(x) at %in% unlist(x), as.list(matched)[-1]))
  # What `...` holds could take any formal that is not named here.
  if (length(formal) != 1 || (any(dots) && at > 2L && !nzchar(names2(call)[[at]]))) {
    return(FALSE)
  }
  home <- list(env = environment(fn), first = names(formals(fn))[[1]], depth = depth - 1L)
  forces_name(body(fn), formal, c(home, list(locals = c(names(formals(fn)), assignees(body(fn))))))
}

# Whether `expr`, in the body of the function that `home` describes, is sure to evaluate `name`.
forces_name <- function(expr, name, home) {
  if (!is.call(expr)) {
    return(is_symbol(expr, name))
  }
  if (is_call(expr, c("UseMethod", "standardGeneric"), n = 1)) {
    return(name == home$first)
  }
  if (!any(c(name, "UseMethod", "standardGeneric") %in% all.names(expr))) {
    return(FALSE)
  }
  parts <- as.list(expr)[-1]
  if (is_call(expr, "{")) {
    return(forces_in_turn(parts, name, home))
  }
  if (is_call(expr, c("<-", "="))) {
    return(forces_name(parts[[2]], name, home))
  }
  if (is_call(expr, "if")) {
    both <- length(parts) == 3 && all(vapply(parts[-1], forces_name, NA, name, home))
    return(forces_name(parts[[1]], name, home) || (both && !may_stray(parts[[1]], name)))
  }
  if (any(vapply(parts, may_stray, NA, name))) {
    return(FALSE)
  }
  if (is_call(expr, ".Internal")) {
    return(any(vapply(as.list(parts[[1]])[-1], forces_name, NA, name, home)))
  }
  fn <- if (!is_symbol(expr[[1]], home$locals)) find_function(expr[[1]], home$env)
  forced <- function(i) {
    forces_name(parts[[i]], name, home) && forces_argument(expr, i + 1L, fn, home$depth)
  }
  !is.na(Position(forced, seq_along(parts)))
}

forces_in_turn <- function(statements, name, home) {
  for (statement in statements) {
    if (forces_name(statement, name, home)) {
      return(TRUE)
    }
    ways <- if (is_call(statement, "if")) as.list(statement)[-1] else list(statement)
    misses <- function(way) may_stray(way, name) && !forces_name(way, name, home)
    if (any(vapply(ways, misses, NA))) {
      break
    }
  }
  FALSE
}

# Whether the code after `expr` may not run, or may find another value under `name`.
may_stray <- function(expr, name) {
  exits <- c("return", "UseMethod", "standardGeneric", "invokeRestart", "assign", "rm")
  is.call(expr) && (any(exits %in% all.names(expr)) || name %in% assignees(expr))
}

assignees <- function(expr) {
  assigners <- c("<-", "=", "for", "assign")
  if (!is.call(expr) || !any(assigners %in% all.names(expr))) {
    return(NULL)
  }
  own <- if (is_call(expr, assigners)) c(all.vars(expr[[2]]), "")[[1]]
  c(own, unlist(lapply(as.list(unclass(expr)), assignees), use.names = FALSE))
}
