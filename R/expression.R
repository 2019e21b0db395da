# One argument of a verb: native if it can be, and otherwise evaluated by R.

# An argument's `quo` and `name`; unless it is `named`, a data frame result is spliced.
new_dot <- function(quo, name = "") {
  list(quo = quo, name = name, named = nzchar(name))
}

dot_name <- function(dot) {
  if (dot$named) {
    return(dot$name)
  }
  expr <- dot$quo
  while (is_quosure(expr)) {
    expr <- quo_get_expr(expr)
  }
  if (is.symbol(expr)) {
    return(as.character(expr))
  }
  # dplyr shortens a long name in rlang's older way.
  with_options(as_label(dot$quo), `rlang:::use_as_label_infix` = FALSE)
}

# Calls `add` with the results of each of `quos`, a named list, so that the next one can use them.
# The columns of one `across()` are all computed before any is added.
for_each_dot <- function(scope, quos, compute, add) {
  names <- names2(quos)
  for (i in seq_along(quos)) {
    dots <- expand_dot(new_dot(quos[[i]], names[[i]]), scope)
    add(unlist(lapply(dots, compute, scope = scope), recursive = FALSE))
  }
}

# The translation of `dot` as `$ir`; or the `$quo` that R is to evaluate, and the `$reason`.
# `unfit(ir)` gives a reason if the verb cannot use a translation.
plan_dot <- function(dot, scope, unfit) {
  used <- scope$used
  quo <- written <- hoist_others(dot$quo, scope)
  ir <- try_translate(quo, scope, alone = TRUE)
  if (!is_ir(ir)) {
    scope$used <- used
    quo <- hoist_udfs(quo, NULL, scope)
    if (!identical(quo, written)) {
      ir <- try_translate(quo, scope, alone = TRUE)
    }
  }
  reason <- if (is_ir(ir)) unfit_value(ir, dot) %||% unfit(ir) else conditionMessage(ir)
  if (is.null(reason)) {
    return(list(ir = ir))
  }
  untyped <- !is_ir(ir) && ir$untyped
  if (!untyped) {
    check_fallback(scope, as_label(dot$quo), reason)
  }
  list(quo = quo, reason = reason, untyped = untyped)
}

unfit_value <- function(ir, dot) {
  if (ir$op == "columns" || (!dot$named && is.data.frame(ir$type))) {
    "its result is a data frame"
  } else if (is_constant(ir) && !is.null(ir$value)) {
    if (is.null(ir$type) || vec_size(ir$value) != 1) "it is not a single value"
  }
}

# Why a column made by `ir` might differ from dplyr's in more than its values.
unfit_column <- function(ir, scope) {
  if (identical(attr(ir$type, "mill_name"), NA_character_)) {
    return("its names depend on the values")
  }
  plain <- c("class", "levels", "tzone", "units", "mill_name", "mill_gaps")
  combined <- length(scope$by) > 0 || scope$frame$rowwise
  if (combined && ir$op != "column" && !all(names(attributes(ir$type)) %in% plain)) {
    return("its attributes depend on the groups")
  }
  if (!scope$summarising && ir$loose && may_have_empty_groups(scope$frame)) {
    return("its type depends on the empty groups")
  }
  NULL
}

# A named list with an expression for each column that `dot` gives, or `NULL` to drop one.
# With `values_only`, the result's names and attributes do not matter.
row_columns <- function(dot, scope, values_only = FALSE, check = NULL) {
  plan <- plan_dot(dot, scope, function(ir) if (!values_only) unfit_column(ir, scope))
  if (!is.null(plan$ir)) {
    if (!dot$named && ir_kind(plan$ir) == "unknown") {
      need_data(scope$frame)
    }
    return(as_results(dot, if (!is.null(plan$ir$type)) plan$ir))
  }
  if (!is_live(scope$frame)) {
    return(as_results(dot, sketch_in_r(dot, plan, scope)))
  }
  scope$label <- as_label(dot$quo)
  compute <- if (is_large(scope, plan$quo)) columns_in_parts else columns_in_r
  compute(dot, plan$quo, scope, check)
}

columns_in_r <- function(dot, quo, scope, check) {
  columns <- spliced_results(dot, rows_in_r(quo, as_label(dot$quo), scope, check))
  present <- !vapply(columns, is.null, NA)
  ids <- next_ids(scope$frame, sum(present))
  scope$frame <- attach_columns(scope$frame, columns[present])
  columns[present] <- lapply(ids, ir_column, frame = scope$frame)
  columns
}

spliced_results <- function(dot, value) {
  if (!dot$named && is.data.frame(value)) as.list(value) else as_results(dot, value)
}

as_results <- function(dot, value) {
  if (is.null(value) && !dot$named) list() else set_names(list(value), dot_name(dot))
}

# An expression with a value for each row, however `quo` has to be computed.
row_values <- function(scope, quo, check = NULL) {
  row_columns(new_dot(quo, as_label(quo)), scope, values_only = TRUE, check = check)[[1]]
}

# Stands for a result of R in a dry frame, for `explain()` and for the names that later verbs see.
sketch_in_r <- function(dot, plan, scope) {
  if (!dot$named || isTRUE(scope$tracks_use)) {
    need_data(scope$frame)
  }
  label <- paste0(as_label(dot$quo), ": ", plan$reason)
  if (!plan$untyped) {
    whole <- if (length(scope$by) > 0) {
      "group"
    } else if (scope$frame$rowwise) {
      "row"
    } else {
      "column"
    }
    label <- sprintf("%s, on each whole %s: %s", as_label(dot$quo), whole, plan$reason)
  }
  names <- intersect(all.names(plan$quo), names(scope$frame$ids))
  native <- plan$untyped && looks_native(plan$quo)
  sketch_node(scope, label, c(scope$frame$ids[names], scope$keys), dot$name, native)
}

sketch_node <- function(scope, label, args, name, native = FALSE) {
  id <- next_ids(scope$frame)
  node <- list(op = "udf", ids = id, names = name, args = unname(args), label = label)
  node <- c(node, list(callback = identity, pure = native, sketch = native))
  scope$frame <- as_provisional(add_node(scope$frame, node, list(unknown_type)))
  ir_column(scope$frame, id)
}

# Whether every function that `expr` calls has a native translation.
looks_native <- function(expr, env = NULL) {
  if (is_quosure(expr)) {
    return(looks_native(quo_get_expr(expr), quo_get_env(expr)))
  }
  known <- function(call) {
    if (is_quosure(call)) {
      return(looks_native(call))
    }
    entry <- find_entry(find_function(call[[1]], env), call[[1]])
    # Functions such as `rev()` are native on constants alone. `c()` and `:` may be in a selection.
    if (identical(entry$kind, "constant") && !entry$name %in% c("c", ":")) {
      return(length(all.vars(call)) == 0)
    }
    is_call(call, c("~", "function", "::")) || (!is.null(entry) && entry$kind != "r")
  }
  all(vapply(calls_in(expr), known, NA))
}

# Walks the part of `expr` that is sure to be evaluated. There a name that is not found is an error
# now, and a call to a `mill_udf()` becomes a column of its own, so that it streams.
hoist_udfs <- function(expr, env, scope, is_case = FALSE) {
  if (is_quosure(expr)) {
    return(quo_set_expr(expr, hoist_udfs(quo_get_expr(expr), quo_get_env(expr), scope)))
  }
  if (is.symbol(expr)) {
    check_name(as.character(expr), env, scope)
  }
  if (!is.call(expr)) {
    return(expr)
  }
  fn <- find_function(expr[[1]], env)
  # dplyr evaluates both sides of every case.
  has_cases <- is_string(find_entry(fn, expr[[1]])$name, c("case_when", "replace_when", recoders))
  whole <- has_cases || (is_case && is_call(expr, "~", n = 2) && !is.object(expr))
  whole <- whole && length(assignees(expr)) == 0
  for (i in if (whole) seq_along(expr)[-1] else evaluated_args(expr, fn)) {
    if (is.language(expr[[i]]) && !is_missing(expr[[i]])) {
      expr[[i]] <- hoist_udfs(expr[[i]], env, scope, has_cases)
    }
  }
  if (inherits(fn, "mill_udf")) udf_column(fn, expr, env, scope) else expr
}

check_name <- function(name, env, scope) {
  special <- name %in% c("", ".data", ".env") || startsWith(name, "..")
  if (!special && !name %in% scope_names(scope) && !exists(name, env)) {
    column_abort(name)
  }
}

# The positions in `call` of the arguments that `fn` is sure to evaluate before any assignment.
evaluated_args <- function(call, fn) {
  all <- seq_along(call)[-1]
  if (is.null(fn) || any(c("<-", "=", "assign") %in% all.names(call))) {
    return(integer())
  }
  entry <- find_entry(fn, call[[1]])
  strict <- !is.null(entry) && !entry$quoted && entry$name != "ifelse"
  if (strict || typeof(fn) == "builtin" || inherits(fn, "mill_udf")) {
    return(all)
  }
  if (!is.null(entry)) {
    return(if (entry$name %in% c("ifelse", "if")) utils::head(all, 1))
  }
  if (is.primitive(fn) || "..." %in% all.names(call)) {
    return(integer())
  }
  numbered <- as.call(set_names(as.list(seq_along(call)), names(call)))
  matched <- tryCatch(as.list(match.call(fn, numbered))[-1], error = function(cnd) list())
  unlist(matched[names(matched) %in% forced_names(body(fn), environment(fn))], use.names = FALSE)
}

# Names that evaluating `expr` is sure to read, as far as its first statement shows.
forced_names <- function(expr, env) {
  if (is.symbol(expr)) {
    return(as.character(expr))
  }
  if (is_call(expr, "{") && length(expr) > 1) {
    return(forced_names(expr[[2]], env))
  }
  if (is_call(expr, "<-")) {
    return(forced_names(expr[[3]], env))
  }
  fn <- if (is.call(expr)) find_function(expr[[1]], env)
  if (is.null(fn) || (!is.primitive(fn) && is.null(find_entry(fn, expr[[1]])))) {
    return(NULL)
  }
  unlist(lapply(as.list(expr)[evaluated_args(expr, fn)], forced_names, env))
}
