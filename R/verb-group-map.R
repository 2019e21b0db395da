# Verbs that call a function on each group.

#' @exportS3Method dplyr::group_map
group_map.tbl_mill <- function(.data, .f, ..., .keep = FALSE) {
  each <- group_caller(group_function(.f), list(...))
  with_frame(.data, function(frame) {
    frame <- settle(frame)
    names <- chunk_names(frame, .keep)
    map <- function(groups) map_chunks(groups, each, frame$run)
    results <- drain(map_reader(chunk_reader(frame, names), map))
    results <- unlist(results, recursive = FALSE)
    if (length(results) > 0) {
      return(results)
    }
    structure(list(), ptype = call_without_groups(frame, names, each))
  })
}

group_function <- function(.f, .call = caller_env()) {
  .f <- with_mill_errors(as_function(.f), verb_call(.call))
  formals <- names(formals(.f))
  if (length(formals) < 2 && !"..." %in% formals) {
    message <- "{.arg .f} must take two arguments: a group's rows, and its key."
    mill_abort(message, "argument", call = verb_call(.call))
  }
  .f
}

group_caller <- function(.f, args) {
  force(.f)
  do.call(function(...) function(rows, key) .f(rows, key, ...), args, quote = TRUE)
}

chunk_names <- function(frame, keep) {
  setdiff(names(frame$ids), if (is_grouped(frame) && !isTRUE(keep)) frame$groups)
}

# dplyr learns the shape of the result of no groups from a call on no rows.
call_without_groups <- function(frame, names, each, what = "`.f`") {
  withCallingHandlers(
    each(empty_rows(frame, names), empty_rows(frame, frame$groups)),
    error = function(cnd) udf_abort(cnd, what)
  )
}

#' @exportS3Method dplyr::group_modify
group_modify.tbl_mill <- function(.data, .f, ..., .keep = FALSE) {
  label <- function_label(enquo(.f))
  args <- list(fn = group_function(.f), args = list(...), keep = .keep, label = label)
  add_step(.data, "group_modify", args)
}

bind_group_modify <- function(frame, fn, args, keep, label) {
  need_data(frame)
  each <- group_caller(fn, args)
  frame <- settle(frame)
  if (!is_grouped(frame)) {
    return(modify_whole(frame, function(data) each(data, dplyr::group_keys(data))))
  }
  may_spread(new_scope(frame))
  combine_chunks(frame, chunk_names(frame, keep), each, function(keys, values) {
    taken <- intersect(names(values), names(keys))
    if (length(taken) > 0) {
      mill_abort(
        "The result of {.arg .f} can't have the grouping column {.var {taken}}.",
        "column"
      )
    }
    vec_cbind(keys, values)
  })
}

# A frame of the data frame that `fn` makes of the whole table.
modify_whole <- function(frame, fn, what = "`.f`") {
  data <- whole_table(frame)
  result <- withCallingHandlers(fn(data), error = function(cnd) udf_abort(cnd, what, NULL, data))
  check_tables(list(result), NULL, what)
  frame_of_table(result, frame$con, frame$run)
}

check_tables <- function(results, keys, what) {
  i <- match(FALSE, vapply(results, is.data.frame, NA))
  if (!is.na(i)) {
    key <- if (length(keys) > 0 && nrow(keys) > 0) vec_slice(keys, i)
    message <- "{what} must give a data frame, not {.obj_type_friendly {results[[i]]}}."
    where <- if (!is.null(key)) "In the group {format_key(key)}."
    mill_abort(c(message, i = where), "type", key = key, call = NULL)
  }
}

# A frame, grouped as `frame` is, of the data frames that `each()` returns. `join(keys, values)`
# puts the keys beside them.
combine_chunks <- function(frame, names, each, join, what = "`.f`") {
  read <- chunk_reader(frame, names)
  seen <- FALSE
  produce <- function() {
    repeat {
      groups <- read()
      if (is.null(groups) || nrow(groups$keys) > 0) break
    }
    if (is.null(groups) && seen) {
      return(NULL)
    }
    seen <<- TRUE
    keys <- groups$keys %||% vec_init(empty_rows(frame, frame$groups))
    results <- if (is.null(groups)) {
      list(call_without_groups(frame, names, each, what))
    } else {
      map_chunks(groups, each, frame$run, what)
    }
    check_tables(results, groups$keys, what)
    values <- vec_rbind(!!!lapply(results, bare_tibble))
    join(vec_rep_each(keys, list_sizes(results)), values)
  }
  # Results of a table that is in memory can all have a say in the types.
  run <- frame$run
  run$whole <- run$whole || (frame$source$op == "table" && !run$on_demand)
  result <- produced_frame(frame, produce)
  set_groups(result, intersect(frame$groups, names(result$ids)), frame$drop)
}

#' @exportS3Method dplyr::do
do.tbl_mill <- function(.data, ...) {
  quos <- capture_dots(...)
  named <- names2(quos) != ""
  if (!all(named) && length(quos) > 1) {
    mill_abort("Supply one argument without a name, or name them all.", "argument")
  }
  add_step(.data, "do", list(quos = quos))
}

bind_do <- function(frame, quos) {
  need_data(frame)
  frame <- settle(frame)
  named <- names2(quos) != ""
  evaluate <- function(data, key = NULL) {
    mask <- new_data_mask(new_environment(list(. = data, .data = data)))
    values <- lapply(quos, eval_tidy, mask)
    if (all(named)) new_tibble(lapply(values, list), 1L) else values[[1]]
  }
  what <- "`do()`"
  if (frame$rowwise || is_grouped(frame)) {
    may_spread(new_scope(frame))
  }
  if (frame$rowwise) {
    by_row <- function(row, key) evaluate(lapply(row, `[[`, 1))
    result <- combine_chunks(frame, names(frame$ids), by_row, function(keys, values) values, what)
    return(set_groups(result, rowwise = TRUE))
  }
  if (!is_grouped(frame)) {
    return(modify_whole(frame, evaluate, what))
  }
  each <- function(rows, key) {
    if (nrow(key) > 0) {
      evaluate(rows)
    } else if (all(named)) {
      new_tibble(lapply(quos, function(quo) list()), 0L)
    } else {
      utils::head(evaluate(rows), 0)
    }
  }
  join <- function(keys, values) vec_cbind(keys[setdiff(names(keys), names(values))], values)
  result <- combine_chunks(frame, names(frame$ids), each, join, what)
  if (all(named)) set_groups(result, rowwise = TRUE) else result
}

#' @exportS3Method dplyr::group_split
group_split.tbl_mill <- function(.tbl, ..., .keep = TRUE) {
  .tbl <- group_unless_grouped(.tbl, ...)
  with_frame(.tbl, function(frame) {
    frame <- settle(frame)
    names <- chunk_names(frame, .keep)
    rows <- all_chunks(frame, names)$rows
    new_list_of(rows, ptype = chunk_ptype(frame, names))
  })
}

chunk_ptype <- function(frame, names) {
  empty <- empty_rows(frame, names)
  vec_ptype(if (is_grouped(frame) || frame$rowwise) empty else with_grouping(empty, frame))
}

group_unless_grouped <- function(.tbl, ..., .call = caller_env()) {
  if (...length() == 0) {
    return(.tbl)
  }
  check_no_options(...names(), "keep", .call)
  frame <- schema_of(.tbl)
  if (is_grouped(frame) || frame$rowwise) {
    message <- "`...` is ignored, because the table has groups already."
    warn(message, class = "millrace_warning", call = verb_call(.call))
    return(.tbl)
  }
  dplyr::group_by(.tbl, ...)
}
