# Verbs that reduce each group to a row, or to any number of rows.

#' @exportS3Method dplyr::summarise
summarise.tbl_mill <- function(.data, ..., .by = NULL, .groups = NULL) {
  quos <- capture_dots(...)
  by <- capture(enquo(.by))
  if (!is.null(.groups)) {
    check_choice(.groups, c("drop_last", "drop", "keep", "rowwise"))
    if (!quo_is_null(by)) {
      mill_abort("Can't supply both {.arg .by} and {.arg .groups}.", "argument")
    }
  }
  verbose <- getOption("dplyr.summarise.inform") %||% identical(topenv(caller_env()), globalenv())
  add_step(.data, "summarise", list(quos = quos, by = by, groups = .groups, verbose = verbose))
}

bind_summarise <- function(frame, quos, by, groups, verbose, once) {
  result <- regroup_summary(summarise_frame(new_scope(frame, by), quos), frame, groups)
  if (is.null(groups) && is_grouped(result) && isTRUE(verbose)) {
    message <- c(
      paste0("`summarise()` has grouped the output by ", toString(result$groups), "."),
      i = "Use `.groups` to choose, or `.by` to group for one verb."
    )
    once("groups", inform(message))
  }
  result
}

#' @exportS3Method dplyr::reframe
reframe.tbl_mill <- function(.data, ..., .by = NULL) {
  quos <- capture_dots(...)
  by <- capture(enquo(.by))
  add_step(.data, "reframe", list(quos = quos, by = by))
}

bind_reframe <- function(frame, quos, by) {
  summarise_frame(new_scope(frame, by), quos, any_size = TRUE)
}

regroup_summary <- function(result, input, how = NULL) {
  if (input$rowwise && identical(how, "drop_last")) {
    mill_abort("{.arg .groups} can't be {.val drop_last} for a rowwise table.", "argument")
  }
  switch(
    how %||% if (input$rowwise) "keep" else "drop_last",
    drop_last = set_groups(result, utils::head(input$groups, -1), input$drop),
    keep = set_groups(result, input$groups, input$drop),
    rowwise = set_groups(result, input$groups, rowwise = TRUE),
    drop = result
  )
}

# An ungrouped frame of the keys and the summaries `quos`.
summarise_frame <- function(scope, quos, any_size = FALSE) {
  scope$summarising <- TRUE
  scope$any_size <- any_size
  for_each_dot(scope, quos, summary_columns, function(irs) {
    scope$bound[names(irs)] <- irs
    scope$results <- union(scope$results, names(irs))
  })
  irs <- scope$bound[scope$results]
  frame <- scope$frame
  from_r <- vapply(irs, function(ir) ir$op == "chunks", NA)
  if (frame$rowwise && !any(from_r) && length(scope$sizes) == 0) {
    frame <- add_columns(frame, irs)
    frame$attrs <- NULL
    return(set_groups(keep_columns(frame, union(scope$by, names(irs)))))
  }
  if (!is_live(frame) && (any(from_r) || may_have_empty_groups(frame))) {
    scope$frame <- as_deferred(frame)
    irs[from_r] <- lapply(irs[from_r], function(ir) ir_first(ir$sketch))
    return(summarise_irs(scope, irs))
  }
  if (!any(from_r) && !may_have_empty_groups(frame)) {
    return(summarise_irs(scope, irs))
  }
  summary_frame(scope, irs, from_r)
}

# The result, when R has computed some of it or there are groups without rows. Values that wait in
# the engine stay there, unless they must be recycled.
summary_frame <- function(scope, irs, from_r) {
  is_held <- function(ir) !is.null(ir$held) && identical(ir$sizes, scope$sizes %||% ir$sizes)
  held <- Filter(is_held, irs)
  for (name in names(held)) {
    irs[[name]]$get <- function() logical(sum(held[[1]]$sizes))
  }
  data <- summary_data(scope, irs, from_r)
  result <- new_scope(data_frame_frame(data, scope$frame$con, scope$frame$run))
  for (name in names(held)) {
    id <- attach_frame(result, held[[name]]$held)[[1]]$id
    result$frame$ids[[name]] <- id
  }
  result$frame$held <- NULL
  result$frame
}

summary_columns <- function(dot, scope) {
  plan <- plan_dot(dot, scope, function(ir) {
    if (ir$level == per_row && !scope$frame$rowwise) {
      "it has a value for each row"
    } else {
      unfit_column(ir, scope)
    }
  })
  if (!is.null(plan$ir)) {
    if (plan$ir$level == per_row) {
      # R may be asked for it by a later argument.
      id <- hold(scope, lower_columns(scope, list(plan$ir)))
      plan$ir <- ir_column(scope$frame, id)
    }
    return(if (!is.null(plan$ir$type)) as_results(dot, plan$ir))
  }
  if (!is_live(scope$frame)) {
    sketch <- sketch_in_r(dot, plan, scope)
    return(as_results(dot, new_ir("chunks", unknown_type, per_group, sketch = sketch)))
  }
  label <- as_label(dot$quo)
  scope$label <- label
  scope$quo <- plan$quo
  irs <- summaries_of_summaries(dot, plan$quo, label, scope)
  if (!isFALSE(irs)) {
    note_r_work(scope, paste0(label, ", on summaries"))
    return(irs)
  }
  note_r_work(scope, label, plan)
  compute <- if (is_large(scope, plan$quo)) summaries_in_parts else summaries_in_r
  compute(dot, plan$quo, label, scope)
}

summaries_in_r <- function(dot, quo, label, scope) {
  chunks <- chunks_in_r(quo, label, scope)
  if (is.null(chunks) || (!dot$named && !scope$any_size && are_empty_tables(chunks))) {
    return(NULL)
  }
  value <- join_scalars(chunks)
  sizes <- if (is.null(value)) list_sizes(chunks) else rep(1L, length(value))
  check_summary_sizes(scope, sizes)
  columns <- spliced_results(
    dot,
    value %||% list_unchop(among_groups(chunks, scope), error_arg = label)
  )
  lapply(columns, ir_chunks, sizes)
}

ir_chunks <- function(value, sizes) {
  new_ir("chunks", type_of(value), per_group, get = function() value, sizes = sizes)
}

check_summary_sizes <- function(scope, sizes) {
  if (scope$any_size) {
    scope$sizes <- common_sizes(scope, sizes)
  } else if (!scope_groups(scope)$empty) {
    check_sizes(scope, sizes, 1L)
  }
}

# A table without columns adds none, whatever its number of rows.
are_empty_tables <- function(chunks) {
  is.data.frame(chunks[[1]]) && all(lengths(chunks) == 0L)
}

# The number of rows that each group of `reframe()` has so far. A result of size 1 is recycled.
common_sizes <- function(scope, sizes) {
  known <- scope$sizes %||% sizes
  known[known == 1L] <- sizes[known == 1L]
  check_sizes(scope, sizes, known)
  known
}

summary_data <- function(scope, irs, from_r) {
  if (!any(from_r)) {
    return(group_values(scope, irs, with_keys = TRUE))
  }
  groups <- scope$groups %||% scope$summary_groups %||% scope_groups(scope)
  sizes <- if (groups$empty) integer() else scope$sizes %||% rep(1L, nrow(groups$keys))
  spread <- function(x) if (all(sizes == 1L)) x else vec_rep_each(x, sizes)
  native <- if (!all(from_r)) spread(group_values(scope, irs[!from_r]))
  summary_column <- function(ir) {
    if (groups$empty) {
      ir$type
    } else if (identical(ir$sizes, sizes)) {
      ir$get()
    } else {
      vec_rep_each(ir$get(), rep(ifelse(ir$sizes == 1L, sizes, 1L), ir$sizes))
    }
  }
  irs[from_r] <- lapply(irs[from_r], summary_column)
  irs[!from_r] <- as.list(native)
  columns <- as.list(spread(groups$keys))
  columns[names(irs)] <- irs
  new_tibble(columns, sum(sizes))
}

# A tibble of the native summaries `irs`, with a row for each group, empty ones included.
group_values <- function(scope, irs, with_keys = FALSE) {
  frame <- scope$frame
  if (frame$rowwise) {
    frame <- add_columns(frame, irs)
    return(frame_data(frame, frame$ids[names(irs)]))
  }
  # Under other names, because a summary may have the name of a key.
  aliases <- set_names(irs, sprintf(".mill_%d", seq_along(irs)))
  data <- frame_data(summarise_irs(scope, aliases))
  keys <- data[names2(scope$by_ids)]
  values <- data[names(aliases)]
  if (may_have_empty_groups(frame)) {
    all <- locate_groups(frame, keys)$keys
    at <- vec_match(all, keys)
    if (anyNA(at)) {
      values <- vec_rbind(values, empty_group_values(frame, aliases))
    }
    values <- vec_slice(values, at %|% nrow(values))
    keys <- all
  }
  columns <- if (with_keys) as.list(keys) else list()
  columns[names(irs)] <- as.list(values)
  new_tibble(columns, nrow(values))
}

empty_group_values <- function(frame, irs) {
  ids <- unique(unname(c(frame$ids, frame$held)))
  empty <- set_table(frame, ids, store_columns(id_types(frame, ids)), 0L)
  frame_data(summarise_irs(new_scope(set_groups(empty)), irs))
}
