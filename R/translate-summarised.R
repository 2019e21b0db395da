# Translations that need a little of a whole column: its distinct values, or a few summaries. The
# engine computes those, and R's own function works on them.

need_rows <- function(scope) {
  if (!is_live(scope$frame)) {
    decline("a summary comes first, when the query runs", untyped = TRUE)
  }
  scope$frame <- reusable(scope$frame)
}

# Without groups, a summary is a constant. Any other expression is returned as it is.
summary_constant <- function(x, scope) {
  if (!is_ir(x) || x$level != per_group || !is_one_group(scope)) {
    return(x)
  }
  parts <- x[["parts"]] %||% list(as_operand(x))
  need_rows(scope)
  values <- unname(as.list(group_values(scope, set_names(parts, seq_along(parts)))))
  ir_constant(if (length(values) == 1) values[[1]] else do.call(c, values))
}

# The vector that `c()` makes of some summaries, such as several quantiles.
ir_summaries <- function(parts) {
  ir <- ir_partial("several summaries", parts, function(.call) {
    .call$args <- lapply(.call$args, function(x) {
      if (is.null(x[["parts"]])) x else summary_constant(x, .call$scope)
    })
    if (!is_one_group(.call$scope)) {
      decline("it has several values for each group")
    }
    translate_matched(.call$entry, .call)
  })
  ir$parts <- parts
  ir
}

# A call on summaries and constants, which R evaluates once.
fold_summaries <- function(.call) {
  if (level_of(.call$args) == per_row || !is_one_group(.call$scope)) {
    decline(sprintf("`%s()` is not native", .call$name))
  }
  .call$args <- lapply(.call$args, summary_constant, .call$scope)
  translate_matched(.call$entry, .call)
}

native("base", "range", "summary", function(.call, ..., na.rm = FALSE) {
  args <- list(only_column(...), na.rm = ir_constant(constant_flag(na.rm)))
  extremes <- list(quote(base::min), quote(base::max))
  ir_summaries(lapply(extremes, translate_with, args, .call$env, .call$scope))
})

# R's value of a call whose result for a row depends only on that row's `columns`, and on some
# `summaries(inputs, scope)` of the rows that are like it. `apply(values, summaries)` gets a row for
# each distinct one, in the order in which they first come, and returns the result for each.
by_distinct <- function(.call, columns, apply, inputs = list(), summaries = function(...) list()) {
  scope <- .call$scope
  columns <- lapply(unname(columns), as_operand)
  require_kinds(columns, c(number_kinds, "character", "factor", "Date"))
  is_fit <- function(x) x$level == per_row && !x$may_widen
  is_plain <- !scope$frame$rowwise && !may_have_empty_groups(scope$frame)
  if (!is_plain || !all(vapply(c(columns, inputs), is_fit, NA))) {
    decline("its levels depend on the groups")
  }
  need_rows(scope)
  if (!is_one_group(scope) && !has_many_rows(scope)) {
    decline("its levels depend on the groups")
  }
  keys <- lapply(scope$keys, ir_column, frame = scope$frame)
  all <- c(keys, columns)
  table <- distinct_table(scope, all, inputs, summaries)
  values <- table[length(keys) + seq_along(columns)]
  summaries <- table[-seq_along(all)]
  place <- ir_place(all, table[seq_along(all)])
  each <- function(at) {
    result <- apply(vec_slice(values, at), vec_slice(summaries, at))
    if (vec_size(result) == length(at)) result else decline("its result lacks some rows")
  }
  if (is_one_group(scope)) {
    return(ir_lookup(place, engine_result(each(seq_len(nrow(table))))))
  }
  groups <- order_groups(scope$frame, table[seq_along(keys)], scope$sorted)
  rows <- vec_chop(groups$order, sizes = groups$sizes)
  chunks <- lapply(rows, each)
  # Until the groups are combined, each has levels of its own.
  ir_partial(
    "a factor for each group",
    columns,
    function(.call) decline("its levels depend on the groups"),
    alone = ir_lookup(place, engine_result(list_unchop(chunks, indices = rows)))
  )
}

engine_result <- function(values) {
  require_kinds(list(values), engine_kinds)
  values
}

# A table of the distinct rows of `keys`, and of their `summaries()` as in `by_distinct()`.
distinct_table <- function(scope, keys, inputs, summaries) {
  probe <- env_clone(scope)
  ids <- lower_columns(probe, c(keys, inputs))
  probe$by_ids <- set_names(ids[seq_along(keys)], paste0(".mill_key_", seq_along(keys)))
  probe$by <- names(probe$by_ids)
  probe$keys <- unname(probe$by_ids)
  probe$sorted <- FALSE
  inputs <- lapply(ids[-seq_along(keys)], ir_column, frame = probe$frame)
  most <- if (is_in_r(scope$frame)) Inf else most_in_r(scope$frame$con) / 100
  table <- frame_data(at_most(summarise_irs(probe, summaries(inputs, probe)), most))
  if (nrow(table) > most) decline("it has too many distinct values") else table
}

# For each row of the columns `irs`, its place in a `table` of all their distinct rows.
ir_place <- function(irs, table) {
  bare <- function(x) as.vector(unclass(x))
  place <- NULL
  for (i in seq_along(irs)) {
    values <- vec_unique(bare(table[[i]]))
    own <- ir_match(with_type(irs[[i]], bare(irs[[i]]$type)), values)
    own_places <- vec_match(bare(table[[i]]), values)
    if (is.null(place)) {
      place <- own
      places <- own_places
    } else {
      pairs <- as.double(length(values)) * places + own_places
      pair <- ir_math("+", ir_math("*", as.double(length(values)), place), own)
      place <- ir_match(pair, vec_unique(pairs))
      places <- vec_match(pairs, vec_unique(pairs))
    }
  }
  place
}

# The translation of a call whose result depends only on which values its columns have.
of_distinct_values <- function(.call) {
  varying <- !vapply(.call$args, is_constant, NA)
  args <- replace(.call$args, !varying, lapply(.call$args[!varying], constant))
  by_distinct(.call, .call$args[varying], function(values, summaries) {
    call_function(.call, replace(args, varying, unname(as.list(values))))
  })
}

# Errors are those of the user's own call.
call_function <- function(.call, args) {
  withCallingHandlers(do.call(.call$fn, args, quote = TRUE), error = function(cnd) {
    cnd$call <- NULL
    udf_abort(cnd, sprintf("`%s`", as_label(.call$expr)))
  })
}

# The arguments of a call by the formals of its function, or of the `method` that it goes to.
matched_args <- function(.call, method = .call$fn) {
  call <- tryCatch(match.call(method, as.call(c(method, .call$args))), error = function(cnd) {
    decline(sprintf("`%s()` is not native with these arguments", .call$name))
  })
  as.list(call)[-1]
}
