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
    irs <- unlist(lapply(dots, compute, scope = scope), recursive = FALSE)
    if (!is.null(scope$frame$run$partition)) {
      note_earlier_types(scope, irs, quos[-seq_len(i)])
    }
    add(irs)
  }
}

# The translation of `dot` as `$ir`; or the `$quo` that R is to evaluate, and the `$reason`.
# `unfit(ir)` gives a reason if the verb cannot use a translation.
plan_dot <- function(dot, scope, unfit) {
  used <- scope$used
  scope$values_read <- list()
  quo <- hoist_others(dot$quo, scope)
  ir <- try_translate(quo, scope, alone = TRUE)
  for (rewrite in list(function(quo, scope) hoist_udfs(quo, NULL, scope), taken_apart)) {
    if (is_ir(ir)) {
      break
    }
    scope$used <- used
    undo_draws(scope)
    written <- quo
    quo <- rewrite(quo, scope)
    if (!identical(quo, written)) {
      ir <- try_translate(quo, scope, alone = TRUE)
    }
  }
  reason <- if (is_ir(ir)) unfit_value(ir, dot) %||% unfit(ir) else conditionMessage(ir)
  if (is.null(reason)) {
    scope$undraw <- NULL
    return(list(ir = ir))
  }
  undo_draws(scope)
  check_key_comparisons(quo, scope)
  untyped <- !is_ir(ir) && ir$untyped
  if (!untyped) {
    check_fallback(scope, as_label(dot$quo), reason)
  }
  list(quo = expand_c_across(quo, NULL, scope), reason = reason, untyped = untyped)
}

# Takes back the random numbers that a translation drew, since R is to draw them.
undo_draws <- function(scope) {
  if (!is.null(scope$undraw)) {
    scope$undraw()
    scope$undraw <- NULL
  }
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
  is_scaled <- !is.null(attr(ir$type, "scaled:center"))
  is_whole <- ir$op == "column" || (!is.null(ir[["cells"]]) && !is_scaled)
  if (combined && !is_whole && !all(names(attributes(ir$type)) %in% plain)) {
    return("its attributes depend on the groups")
  }
  if (!scope$summarising && ir$may_widen && may_have_empty_groups(scope$frame)) {
    return("its type depends on the empty groups")
  }
  NULL
}

# A named list with an expression for each column that `dot` gives, or `NULL` to drop one.
# With `values_only`, the result's names and attributes do not matter.
# What R has computed is still to be attached to the frame: see `attach_values()`.
row_columns <- function(dot, scope, values_only = FALSE, check = NULL) {
  plan <- plan_dot(dot, scope, function(ir) if (!values_only) unfit_column(ir, scope))
  if (!is.null(plan$ir)) {
    if (!dot$named && ir_kind(plan$ir) == "unknown") {
      need_data(scope$frame)
    }
    if (values_only) {
      plan$ir <- ir_bare(plan$ir)
    } else if (identical(plan$ir[["fn"]], "struct") && !is.null(names(plan$ir$type))) {
      plan$ir <- with_combined_names(plan$ir, scope)
    }
    plan$ir$written <- list(expr = quo_get_expr(dot$quo), values = scope$values_read)
    return(as_results(dot, if (!is.null(plan$ir$type)) plan$ir))
  }
  if (!is_live(scope$frame)) {
    return(as_results(dot, sketch_in_r(dot, plan, scope)))
  }
  scope$label <- as_label(dot$quo)
  scope$quo <- plan$quo
  note_r_work(scope, scope$label, plan)
  compute <- if (is_inlined(dot$quo, values_only)) {
    inlined_columns
  } else if (is_large(scope, plan$quo)) {
    columns_in_parts
  } else {
    columns_in_r
  }
  compute(dot, plan$quo, scope, check)
}

columns_in_r <- function(dot, quo, scope, check) {
  value <- rows_in_r(quo, scope$label, scope, check)
  columns <- spliced_results(dot, value)
  if (!is.null(value) && length(columns) > 0 && !is_in_r(scope$frame)) {
    scope$results_bytes <- sum(scope$results_bytes, value_bytes(value))
    if (scope$results_bytes > most_in_r(scope$frame$con) / 2) {
      return(attach_frame(scope, held_frame(columns, scope$frame)))
    }
  }
  value_results(dot, value)
}

# To `mutate()`, a value that is written into its call, as by `!!`, is a whole column in any
# grouping.
is_inlined <- function(quo, values_only) {
  !values_only && !quo_is_symbolic(quo) && obj_is_vector(quo_get_expr(quo))
}

inlined_columns <- function(dot, quo, scope, check) {
  scope$frame <- materialise(scope$frame)
  value <- quo_get_expr(quo)
  rows <- scope$frame$rows
  if (!vec_size(value) %in% c(1L, rows)) {
    mill_abort("{.code {scope$label}} must be size {rows} or 1, not {vec_size(value)}.", "size")
  }
  value_results(dot, vec_recycle(value, rows))
}

value_results <- function(dot, value) {
  as_ir <- function(x) if (!is.null(x)) new_ir("values", NULL, per_row, value = x)
  lapply(spliced_results(dot, value), as_ir)
}

# Makes columns of those of `irs` that are R's values, all at once.
attach_values <- function(scope, irs) {
  from_r <- vapply(irs, function(ir) identical(ir$op, "values"), NA)
  if (any(from_r)) {
    ids <- next_ids(scope$frame, sum(from_r))
    scope$frame <- attach_columns(scope$frame, lapply(irs[from_r], .subset2, "value"))
    irs[from_r] <- lapply(ids, ir_column, frame = scope$frame)
  }
  irs
}

spliced_results <- function(dot, value) {
  if (!dot$named && is.data.frame(value)) as.list(value) else as_results(dot, value)
}

as_results <- function(dot, value) {
  if (is.null(value) && !dot$named) list() else set_names(list(value), dot_name(dot))
}

# An expression with a value for each row, however `quo` has to be computed.
row_values <- function(scope, quo, check = NULL) {
  irs <- row_columns(new_dot(quo, as_label(quo)), scope, values_only = TRUE, check = check)
  attach_values(scope, irs)[[1]]
}

# Stands for a result of R in a dry frame, for `explain()` and for the names that later verbs see.
sketch_in_r <- function(dot, plan, scope) {
  if (!dot$named || isTRUE(scope$tracks_use)) {
    need_data(scope$frame)
  }
  native <- plan$untyped && looks_native(plan$quo)
  frame <- scope$frame
  # Unless it summarises a plain scan, the run stores all the columns before R sees any.
  stores_all <- !native && (!scope$summarising || frame$costly || frame$single_use)
  names <- intersect(names(frame$ids), if (stores_all) names(frame$ids) else all.names(plan$quo))
  label <- r_work_label(scope, as_label(dot$quo), plan)
  sketch_node(scope, label, c(frame$ids[names], scope$keys), dot$name, native)
}

r_work_label <- function(scope, label, plan) {
  if (plan$untyped) {
    return(paste0(label, ": ", plan$reason))
  }
  whole <- if (length(scope$by) > 0) {
    "group"
  } else if (scope$frame$rowwise) {
    "row"
  } else {
    "column"
  }
  sprintf("%s, on each whole %s: %s", label, whole, plan$reason)
}

# Says that R evaluates an expression of the user's, with the `plan` that says why.
note_r_work <- function(scope, label, plan = NULL) {
  run <- scope$frame$run
  if (!is.null(run)) {
    text <- if (is.null(plan)) label else r_work_label(scope, label, plan)
    run$r_work <- c(if (length(run$r_work) >= most_notes) run$r_work[-1] else run$r_work, text)
  }
}

sketch_node <- function(scope, label, args, name, native = FALSE) {
  id <- next_ids(scope$frame)
  node <- list(op = "udf", ids = id, names = name, args = unname(args), label = label)
  node <- c(node, list(callback = identity, pure = native, sketch = native))
  scope$frame <- as_deferred(add_node(scope$frame, node, list(unknown_type)))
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
    is_call(call, c("~", "function", "::")) || (!is.null(entry) && entry$runs != "streamed")
  }
  all(vapply(calls_in(expr), known, NA))
}

# Makes each call to a `mill_udf()` that is sure to be evaluated a column of its own, so that it
# streams.
hoist_udfs <- function(expr, env, scope) {
  if (is_quosure(expr)) {
    return(quo_set_expr(expr, hoist_udfs(quo_get_expr(expr), quo_get_env(expr), scope)))
  }
  if (!is.call(expr)) {
    return(expr)
  }
  fn <- find_function(expr[[1]], env)
  if (!reads_own_call(fn, expr)) {
    for (path in evaluated_parts(expr, fn, env, scope)) {
      expr[[path]] <- hoist_udfs(expr[[path]], env, scope)
    }
  }
  if (inherits(fn, "mill_udf")) udf_column(fn, expr, env, scope) else expr
}

# Whether `fn` may see how its arguments were written, as `data.frame()` does for its names.
reads_own_call <- function(fn, call) {
  own <- is_closure(fn) && !inherits(fn, "mill_udf") && is.null(find_entry(fn, call[[1]]))
  own && any(c("substitute", "match.call", "sys.call", "UseMethod") %in% all.names(body(fn)))
}
