# Takes apart an expression that is not native, so that R need not get whole columns of a large
# table. Summaries go to the engine, calls on those and on constants are evaluated once, and calls
# that work element by element are streamed. A small table is simply given to R.

# Whether the table is not in R already, and has more than `most` rows or is too heavy for R.
has_many_rows <- function(scope, most = scope$frame$con$settings$batch_rows) {
  frame <- scope$frame
  if (!is_live(frame) || is_in_r(frame) || !is.null(scope$row_id)) {
    return(FALSE)
  }
  if (isTRUE(frame$rows > most) || (is.na(frame$rows) && is_remote(frame))) {
    return(TRUE)
  }
  frame <- scope$frame <- reusable(frame)
  ids <- c(frame$ids, frame$held)
  first <- materialise(at_most(frame, most), ids, ids, most_in_r(frame$con) / 2)
  is.null(first) || first$rows > most
}

# As many rows as whole columns can have in R.
most_whole_rows <- function(con) {
  max(memory_limit(con) %/% 64, con$settings$batch_rows)
}

# Whether R would look at the rows to evaluate `expr`.
reads_rows <- function(expr, env, scope) {
  uses <- code_uses(expr)
  names <- unique(uses$read)
  is_row <- function(name) scope_get(scope, name)$level == per_row
  reflects <- any(c(uses$called, names) %in% c(code_readers, reflective_names, ".data"))
  reflects ||
    any(vapply(names[in_scope(scope, names)], is_row, NA)) ||
    has_quosure(expr) ||
    needs_dplyr(new_quosure(expr, env))
}

# Calls `change(call, fn, env)` on each call that is sure to be evaluated, outermost first. It
# returns what takes the call's place, or `NULL` to look inside.
rewrite_calls <- function(expr, env, scope, change) {
  if (is_quosure(expr)) {
    return(quo_set_expr(expr, rewrite_calls(quo_get_expr(expr), quo_get_env(expr), scope, change)))
  }
  if (!is.call(expr) || is_call(expr, c("function", "~", "::"))) {
    return(expr)
  }
  fn <- find_function(expr[[1]], env)
  changed <- change(expr, fn, env)
  if (!is.null(changed)) {
    return(changed)
  }
  paths <- if (identical(fn, tibble::tibble) || identical(fn, base::data.frame)) {
    named_columns(expr)
  } else if (!reads_own_call(fn, expr)) {
    evaluated_parts(expr, fn, env, scope)
  }
  for (path in paths) {
    expr[[path]] <- rewrite_calls(expr[[path]], env, scope, change)
  }
  expr
}

# The places of those arguments of `tibble()` that have names, and name no earlier one.
named_columns <- function(call) {
  names <- names2(call)
  is_apart <- function(at) {
    nzchar(names[[at]]) &&
      is.call(call[[at]]) &&
      !any(all.vars(call[[at]]) %in% names[seq_len(at - 1L)])
  }
  Filter(is_apart, seq_along(call))
}

# `quo` with a name for each of its native summaries, which are returned as `irs`.
without_summaries <- function(quo, scope) {
  irs <- list()
  name_of <- function(ir) {
    name <- sprintf(".mill_summary_%d", length(irs) + 1L)
    irs[[name]] <<- ir
    sym(name)
  }
  quo <- rewrite_calls(quo, NULL, scope, function(call, fn, env) {
    # With a key, summaries are not taken for constants.
    grouped <- env_clone(scope)
    grouped$by <- c(scope$by, ".none")
    env_bind(grouped, depth = 0L, helper_calls = 0L)
    ir <- tryCatch(translate(call, env, grouped), mill_declined = function(cnd) NULL)
    scope$frame <- grouped$frame
    # Each group's summary must reach R with the type that it has in that group.
    widens <- any(vapply(c(list(ir), ir[["parts"]]), function(x) isTRUE(x$may_widen), NA))
    if (is.null(ir) || ir$level != per_group || (widens && !is_one_group(scope))) {
      NULL
    } else if (!is.null(ir[["parts"]])) {
      as.call(c(base::c, lapply(ir$parts, name_of)))
    } else if (ir$op != "partial" && is.null(unfit_column(ir, scope))) {
      name_of(ir)
    }
  })
  list(quo = quo, irs = irs)
}

# As `summaries_in_r()`, if R needs only summaries of the groups; or else `FALSE`.
summaries_of_summaries <- function(dot, quo, label, scope) {
  if (scope$frame$rowwise || may_have_empty_groups(scope$frame) || !has_many_rows(scope)) {
    return(FALSE)
  }
  found <- without_summaries(quo, scope)
  if (reads_rows(quo_get_expr(found$quo), quo_get_env(quo), scope)) {
    return(FALSE)
  }
  from_r <- vapply(scope$bound, function(ir) ir$op == "chunks", NA)
  earlier <- scope$bound[!from_r & names(scope$bound) %in% all.vars(found$quo)]
  names(earlier) <- sprintf(".mill_earlier_%d", seq_along(earlier))
  frame <- materialise(summarise_irs(scope, c(found$irs, earlier, list(.mill_rows = ir_count()))))
  groups <- scope_by(settle(frame), scope$by)
  env_bind(
    groups,
    summarising = TRUE,
    is_of_summaries = TRUE,
    any_size = scope$any_size,
    sizes = scope$sizes,
    label = label
  )
  groups$bound <- c(
    scope$bound[from_r],
    set_names(
      lapply(names(earlier), scope_get, scope = groups),
      intersect(names(scope$bound)[!from_r], all.vars(found$quo))
    )
  )
  compute <- if (is_large(groups, found$quo)) summaries_in_parts else summaries_in_r
  irs <- compute(dot, found$quo, label, groups)
  env_bind(scope, sizes = groups$sizes, summary_groups = scope_groups(groups))
  irs
}

# `quo`, with what R can evaluate once, or batch by batch, taken out of it.
taken_apart <- function(quo, scope) {
  if (scope$frame$rowwise || !has_many_rows(scope)) {
    return(quo)
  }
  # Each group has draws of its own. Two calls that draw must keep their order.
  draws <- sum(grepl(random_names, all.names(quo), perl = TRUE))
  is_ordered <- draws == 0 || (is_one_group(scope) && !has_other_draws(quo, draws))
  change <- function(call, fn, env) {
    entry <- find_entry(fn, call[[1]])
    if (!is.null(entry$varying)) {
      piecewise_column(entry, fn, call, env, scope, function(arg) {
        rewrite_calls(arg, env, scope, change)
      })
    } else if (is_one_group(scope) && !scope$summarising) {
      evaluated_once(call, env, scope)
    }
  }
  if (is_ordered) rewrite_calls(quo, NULL, scope, change) else quo
}

# Whether one of several calls that draw is left to R, as `sample(x)` is.
has_other_draws <- function(quo, draws) {
  is_streamed <- function(call) is_call(call, drawing_functions) && "n" %in% all.names(call)
  draws > 1 && sum(vapply(calls_in(quo, in_quosures = TRUE), is_streamed, NA)) < draws
}

# The value of a call that reads no rows, apart from their summaries; or else `NULL`.
evaluated_once <- function(call, env, scope) {
  # Its value may well have one element for each row.
  if (any(c("n", "length") %in% all.names(call))) {
    return(NULL)
  }
  found <- without_summaries(new_quosure(call, env), scope)
  expr <- quo_get_expr(found$quo)
  if (is.symbol(expr) || reads_rows(expr, env, scope) || any(in_scope(scope, all.vars(expr)))) {
    return(NULL)
  }
  scope$frame <- reusable(scope$frame)
  summaries <- if (length(found$irs) > 0) as.list(group_values(scope, found$irs))
  value <- withCallingHandlers(eval_tidy(found$quo, summaries), error = function(cnd) {
    udf_abort(cnd, sprintf("`%s`", as_label(call)))
  })
  note_r_work(scope, paste0(as_label(call), ", once"))
  new_quosure(quote(.mill_value), env(.mill_value = value))
}

# Registers functions whose result for some rows is their result for the first of those, followed by
# that for the rest. They are not pure, or call a function that may not be. The formals `varying`
# may be columns, and one named in `size` is the number of rows. Without a `type`, it is learnt.
piecewise <- function(package, names, varying, size = NULL, type = NULL) {
  decline_it <- function(.call) decline(sprintf("`%s()` is not native", .call$name))
  for (name in names) {
    native(package, name, "scalar", decline_it, quoted = TRUE, runs = "streamed")
    at <- length(registry[[name]])
    registry[[name]][[at]][c("varying", "size", "type")] <- list(varying, size, type)
  }
}

# Streams such a call, and returns a name for its column; or else `NULL`.
piecewise_column <- function(entry, fn, call, env, scope, rewrite) {
  args <- tryCatch(as.list(match.call(fn, call, envir = emptyenv()))[-1], error = function(cnd) {
    NULL
  })
  is_size <- names2(args) %in% entry$size
  is_sure <- !is.null(entry$type %||% entry$size) ||
    has_many_rows(scope, most_whole_rows(scope$frame$con))
  counts_rows <- any(is_size) &&
    identical(try_translate(new_quosure(args[is_size][[1]], env), scope), ir_count())
  replaces <- !startsWith(entry$name, "sample") ||
    isTRUE(args[["replace"]]) ||
    identical(args[["replace"]], quote(T)) # nolint
  if (is.null(args) || !is_sure || !replaces || (!is.null(entry$size) && !counts_rows)) {
    return(NULL)
  }
  is_dots <- !names2(args) %in% names(formals(fn))
  may_vary <- names2(args) %in% entry$varying | ("..." %in% entry$varying & is_dots)
  if (any(vapply(args[!may_vary & !is_size], reads_rows, NA, env, scope))) {
    return(NULL)
  }
  columns <- if (any(is_size)) list(call2(dplyr::row_number))
  as_column <- function(arg) {
    if (is_call(arg, "list") && startsWith(entry$name, "pmap")) {
      return(as.call(c(base::list, lapply(as.list(arg)[-1], as_column))))
    }
    columns <<- c(columns, list(rewrite(arg)))
    call("...elt", length(columns))
  }
  original <- args
  args[may_vary] <- lapply(args[may_vary], as_column)
  args[is_size] <- list(quote(length(..1)))
  irs <- lapply(columns, function(x) try_translate(new_quosure(x, env), scope))
  is_fit <- function(x) {
    is_ir(x) && !x$op %in% c("columns", "partial") && (!is_constant(x) || NROW(x$value) == 1)
  }
  if (!all(vapply(irs, is_fit, NA)) || level_of(irs) < per_row) {
    return(NULL)
  }
  fixed <- !may_vary & !is_size
  args[fixed] <- lapply(original[fixed], function(arg) call("quote", eval_tidy(arg, env = env)))
  has_names <- any(vapply(irs, function(x) !is.null(names(x$type)), NA))
  each <- new_function(alist(... = ), as.call(c(fn, args)), baseenv()) # nolint
  # The session's generator gives its draws now, as in dplyr.
  taken <- snapshot(list(new_quosure(call, env)), scope_names(scope))
  is_eager <- may_draw(taken) || length(code_uses(call)$assigned) > 0
  if (is_eager && !is_one_group(scope)) {
    return(NULL)
  }
  streamed_column(each, irs, as_label(call), scope, if (!has_names) entry$type, is_eager)
}
