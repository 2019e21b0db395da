# Verbs that insert, change or delete the rows of `x` that a second table names.

# With `.strict`, it is an error if a key of `y` is not as the `.operation` expects.
rows_step <- function(x, y, by, in_place, ..., .operation, .strict = FALSE, .call = caller_env()) {
  call <- verb_call(.call)
  check_no_dots(..., .call = call)
  if (isTRUE(in_place)) {
    hint <- 'To replace a named table, use {.code compute(x, "name")}.'
    mill_abort(c("{.arg in_place} must be {.code FALSE}.", i = hint), "argument", call = call)
  }
  if (!is.null(by) && (!is.character(by) || length(by) == 0 || any(names2(by) != ""))) {
    mill_abort("{.arg by} must be one or more column names, unnamed.", "argument", call = call)
  }
  args <- list(operation = .operation, by = by, strict = .strict)
  add_step(x, "edit_rows", args, list(second_table(y, x, call = call)), call)
}

bind_edit_rows <- function(x, y, operation, by, strict, call, once) {
  if (operation == "append") {
    return(as_bound(stack_frames(unname(fit_columns(x, y)))))
  }
  by <- unique(by %||% once("by", first_key(y)))
  check_by_names(by, "==", names(x$ids), "x")
  check_by_names(by, "==", names(y$ids), "y")
  faults <- if (strict) key_faults(operation) else list()
  switch(
    operation,
    insert = insert_rows(x, y, by, faults, call),
    update = update_rows(x, y, by, faults, call),
    patch = update_rows(x, y, by, faults, call, patch = TRUE),
    upsert = as_bound(update_rows(x, y, by, faults, call, keeps = join_keeps$full)),
    delete = delete_rows(x, y, by, faults, call, once)
  )
}

first_key <- function(y) {
  if (length(y$ids) == 0) {
    mill_abort("{.arg y} must have at least one column.", "argument")
  }
  key <- names(y$ids)[[1]]
  inform(sprintf('Matching, by = "%s"', key), c("dplyr_message_matching_by", "dplyr_message"))
  key
}

# The two frames, where the columns `names` of `y` have been given the types that they have in `x`.
fit_columns <- function(x, y, names = base::names(y$ids)) {
  extra <- setdiff(names(y$ids), names(x$ids))
  if (length(extra) > 0) {
    message <- "All columns in {.arg y} must exist in {.arg x}."
    mill_abort(c(message, x = "Only in {.arg y}: {.var {extra}}."), "column", column = extra)
  }
  sides <- new_sides(list(x, y), list(x$ids[names], y$ids[names]))
  types <- column_types(sides[[1]]$frame, names)
  vec_cast(side_ptype(sides[[2]]), new_tibble(types, 0L), x_arg = "y", to_arg = "x")
  side <- cast_side(sides[[2]], types)
  side$frame$ids[names] <- side$ids
  list(x = sides[[1]]$frame, y = side$frame)
}

# Adding rows is binding them, which drops the attributes that vctrs does not know.
as_bound <- function(frame) {
  side <- new_side(frame, frame$ids)
  side <- cast_side(side, stacked_types(list(side, side)))
  side$frame$ids <- side$ids
  regroup(side$frame)
}

rows_fault <- function(rule, hint = NULL) {
  force(rule)
  force(hint)
  function(rows, call) {
    message <- c(
      rule,
      x = if (!anyNA(rows)) "{cli::qty(length(rows))}Row{?s} of {.arg y}: {listed_rows(rows)}."
    )
    mill_abort(c(message, i = hint), "join", call = call)
  }
}

key_faults <- function(operation) {
  if (operation == "insert") {
    hint <- 'Use {.code conflict = "ignore"} to leave them out.'
    list(y_matched = rows_fault("{.arg y} can't contain keys that exist in {.arg x}.", hint))
  } else {
    hint <- 'Use {.code unmatched = "ignore"} to leave them out.'
    list(y_unmatched = rows_fault("{.arg y} must contain keys that exist in {.arg x}.", hint))
  }
}

insert_rows <- function(x, y, by, faults, call) {
  fitted <- fit_columns(x, y)
  as_bound(join_frames(
    key_sides(fitted$x, fitted$y, by),
    "add unmatched rows",
    join_keeps$full,
    merged = list(x = fitted$x$ids[names(y$ids)], y = fitted$y$ids),
    multiple = "exists",
    faults = faults,
    call = call
  ))
}

delete_rows <- function(x, y, by, faults, call, once) {
  extra <- setdiff(names(y$ids), by)
  if (length(extra) > 0) {
    once(extra, inform(paste("Ignoring extra `y` columns:", toString(extra))))
  }
  sides <- key_sides(keep_groups(x), y, by)
  join_frames(sides, "anti join", "x", multiple = "exists", faults = faults, call = call)
}

# The values of `y` replace those of `x` in matched rows: all of them, or if `patch` the missing.
update_rows <- function(x, y, by, faults, call, patch = FALSE, keeps = c("matched", "x")) {
  values <- setdiff(names(y$ids), by)
  fitted <- fit_columns(x, y, c(values, if ("y" %in% keeps) by))
  sides <- key_sides(fitted$x, fitted$y, by)
  sides[[2]] <- with_marker(sides[[2]])
  brought <- c(sides[[2]]$marker, sides[[2]]$frame$ids[values])
  names(brought) <- utils::tail(make.unique(c(names(x$ids), "matched", values)), length(brought))
  # A new row's values keep their own names, which an updated row's do not.
  filled <- c(by, values[vapply(column_types(fitted$x, values), has_row_names, NA)])
  merged <- if ("y" %in% keeps) list(x = fitted$x$ids[filled], y = fitted$y$ids[filled])
  faults$y_duplicated <- rows_fault("{.arg y} must have unique keys.")
  frame <- join_frames(sides, "match rows", keeps, brought, merged, faults = faults, call = call)
  new <- lapply(frame$ids[names(brought)], ir_column, frame = frame)
  old <- lapply(frame$ids[values], ir_column, frame = frame)
  frame <- add_columns(frame, Map(ir_updated, old, new[-1], new[1], patch))
  frame$ids <- frame$ids[names(x$ids)]
  if (any(values %in% frame$groups)) regroup(frame) else frame
}

ir_updated <- function(old, new, matched, patch) {
  if (ir_kind(old) == "object") {
    update <- if (patch) patch_values else update_values
    return(ir_in_r(update, list(old, new, matched), old$type, "update a column"))
  }
  if (patch) {
    new <- ir_scalar("coalesce", list(old, new), old$type)
  }
  ir_scalar("case_when", list(matched, new, old), old$type)
}

update_values <- function(old, new, matched) {
  vec_assign(old, which(matched), vec_slice(new, which(matched)))
}

patch_values <- function(old, new, matched) {
  update_values(old, dplyr::coalesce(old, new), matched)
}

#' @exportS3Method dplyr::rows_append
rows_append.tbl_mill <- function(x, y, ..., copy = FALSE, in_place = FALSE) {
  rows_step(x, y, NULL, in_place, ..., .operation = "append")
}

#' @exportS3Method dplyr::rows_insert
rows_insert.tbl_mill <- function(
  x,
  y,
  by = NULL,
  ...,
  conflict = c("error", "ignore"),
  copy = FALSE,
  in_place = FALSE
) {
  strict <- check_choice(conflict, c("error", "ignore")) == "error"
  rows_step(x, y, by, in_place, ..., .operation = "insert", .strict = strict)
}

keyed_verb <- function(operation) {
  function(x, y, by = NULL, ..., unmatched = c("error", "ignore"), copy = FALSE, in_place = FALSE) {
    strict <- check_choice(unmatched, c("error", "ignore")) == "error"
    rows_step(x, y, by, in_place, ..., .operation = operation, .strict = strict)
  }
}

#' @exportS3Method dplyr::rows_update
rows_update.tbl_mill <- keyed_verb("update")

#' @exportS3Method dplyr::rows_patch
rows_patch.tbl_mill <- keyed_verb("patch")

#' @exportS3Method dplyr::rows_upsert
rows_upsert.tbl_mill <- function(x, y, by = NULL, ..., copy = FALSE, in_place = FALSE) {
  rows_step(x, y, by, in_place, ..., .operation = "upsert")
}

#' @exportS3Method dplyr::rows_delete
rows_delete.tbl_mill <- keyed_verb("delete")
