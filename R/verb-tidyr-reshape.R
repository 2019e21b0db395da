# Streams tidyr's older verbs that reshape or complete a table, as other verbs. tidyr works out the
# names, types and order on a few rows.

# The frame of `verbs(x)`, where `x` is a lazy table of a live frame without its groups.
through_verbs <- function(frame, verbs) {
  run <- frame$run
  result <- verbs(frame_tbl(set_groups(frame)))
  live_frame(step_of(result), run, isTRUE(run$on_demand), isTRUE(run$whole), frame$con)
}

stream_gather <- function(frame, name, args) {
  # A row of missing values shows which columns are gathered.
  sample <- with_grouping(vec_init(frame_ptype(frame)), regroup(frame))
  plain <- args[!names2(args) %in% c("na.rm", "convert", "factor_key")]
  outline <- suppressWarnings(call_tidyr(name, sample, plain))
  shape <- call_tidyr(name, sample, args[names2(args) != "na.rm"])
  last <- length(shape) - 1:0
  gathered <- outline[[last[[1]]]]
  if (identical(shape, sample) || anyDuplicated(names(shape))) {
    return(NULL)
  }
  type <- type_of(shape[[last[[2]]]])
  types <- column_types(frame, gathered)
  is_text <- is.character(type) && has_kinds(types, c("integer", "double", "character", "factor"))
  if (!is_text && !has_kinds(types, number_kinds) && !all(vapply(types, identical, NA, type))) {
    return(NULL)
  }
  table <- stored(set_groups(frame))
  parts <- lapply(seq_along(gathered), function(at) {
    value <- ir_column(table, table$ids[[gathered[[at]]]])
    irs <- list(
      ir_constant(shape[[last[[1]]]][at]),
      if (is_text) ir_text(value) else ir_cast(value, type)
    )
    keep_columns(add_columns(table, set_names(irs, names(shape)[last])), names(shape))
  })
  result <- stack_frames(parts)
  if (isTRUE(tidyr_option(args, "na.rm"))) {
    value <- sym(names(shape)[[last[[2]]]])
    result <- through_verbs(result, function(x) dplyr::filter(x, !is.na(!!value)))
  }
  shaped_like(result, shape)
}

stream_spread <- function(frame, name, args) {
  key <- tidyselect::vars_pull(names(frame$ids), !!args[["key"]])
  value <- tidyselect::vars_pull(names(frame$ids), !!args[["value"]])
  ids <- setdiff(names(frame$ids), c(key, value))
  fill <- tidyr_option(args, "fill", NA)
  is_plain <- has_kinds(column_types(frame, value), c(number_kinds, "character")) &&
    has_kinds(column_types(frame, c(key, ids)), c(number_kinds, "character", "factor", time_kinds))
  has_options <- isTRUE(tidyr_option(args, "convert")) || !isTRUE(tidyr_option(args, "drop", TRUE))
  if (!is_plain || has_options || length(ids) == 0 || length(fill) != 1) {
    return(NULL)
  }
  frame <- stored(frame)
  repeated <- through_verbs(frame, function(x) {
    dplyr::filter(dplyr::count(x, !!!syms(c(ids, key)), name = ".mill_n"), .data$.mill_n > 1L)
  })
  if (nrow(first <- frame_data(add_limit(repeated, 1))) > 0) {
    message <- "Keys must be unique, but several rows have {format_key(first[c(ids, key)])}."
    mill_abort(message, "argument")
  }
  # One row for each key shows the new columns.
  keys <- whole_table(through_verbs(frame, function(x) dplyr::distinct(x, !!sym(key))), "spread()")
  sample <- vec_rep(frame_data(add_limit(frame, 1)), nrow(keys))
  sample[[key]] <- keys[[1]]
  args[c("key", "value")] <- list(key, value)
  shape <- call_tidyr(name, with_grouping(sample, regroup(frame)), args)
  sample[[value]] <- seq_len(nrow(keys))
  places <- unlist(call_tidyr(name, sample, args[names(args) != "fill"])[-seq_along(ids)])
  if (length(shape) != length(ids) + nrow(keys)) {
    return(NULL)
  }
  type <- type_of(shape[[length(shape)]])
  frame <- add_columns(
    frame,
    list(.mill_key = ir_place(list(scope_get(new_scope(frame), key)), keys))
  )
  result <- through_verbs(frame, function(x) {
    # Text is in the order of the session's locale.
    order <- lapply(ids, function(id) {
      if (is.character(sample[[id]])) call("factor", sym(id)) else sym(id)
    })
    x |>
      tidyr::pivot_wider(
        id_cols = !!ids,
        names_from = ".mill_key",
        values_from = !!value,
        names_prefix = ".mill_"
      ) |>
      dplyr::arrange(!!!order)
  })
  columns <- lapply(result$ids[paste0(".mill_", places)], function(id) {
    column <- ir_column(result, id)
    column <- if (is.character(type)) ir_text(column) else ir_cast(column, type)
    if (is.na(fill)) {
      column
    } else {
      ir_scalar("coalesce", list(column, as.vector(fill, typeof(type))), type)
    }
  })
  result <- add_columns(result, set_names(columns, names(places)))
  shaped_like(keep_columns(result, names(shape)), shape)
}

# These give the same for a column as for its distinct values.
duplicate_blind_functions <- c(
  c("nesting", "crossing", "full_seq", "seq", "seq.Date", ":", "c", "(", "::", "+", "-"),
  c("min", "max", "range", "unique", "levels", "sort", "factor")
)

stream_expand <- function(frame, name, args) {
  scope <- new_scope(set_groups(frame))
  columns <- function(expr) intersect(all.vars(expr), names(frame$ids))
  is_of_sets <- function(quo) {
    calls <- Filter(Negate(is_quosure), calls_in(quo, in_quosures = TRUE))
    is_fit <- function(call) {
      is_call(call, duplicate_blind_functions) || !reads_rows(call, quo_get_env(quo), scope)
    }
    all(vapply(calls, is_fit, NA))
  }
  read <- unique(c(frame$groups, unlist(lapply(args, columns))))
  if (!all(vapply(args, is_of_sets, NA))) {
    return(NULL)
  }
  distinct <- through_verbs(frame, function(x) dplyr::distinct(dplyr::select(x, !!read)))
  table <- whole_table(set_groups(distinct, frame$groups), sprintf("%s()", name))
  frame_of_table(call_tidyr("expand", table, args), frame$con, frame$run)
}

stream_complete <- function(frame, name, args) {
  if (!isTRUE(tidyr_option(args, "explicit", TRUE))) {
    return(NULL)
  }
  frame <- reusable(frame)
  grid <- stream_expand(frame, name, args[!names2(args) %in% c("fill", "explicit")])
  if (is.null(grid) || length(grid$ids) == length(frame$groups)) {
    return(NULL)
  }
  fill <- tidyr_option(args, "fill", list())
  result <- through_verbs(frame, function(x) {
    joined <- dplyr::full_join(frame_tbl(set_groups(grid)), x, names(grid$ids), multiple = "all")
    tidyr::replace_na(
      dplyr::arrange(joined, !!!syms(frame$groups)),
      fill[!names(fill) %in% frame$groups]
    )
  })
  result$attrs <- NULL
  set_groups(result, frame$groups, frame$drop)
}
