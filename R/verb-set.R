# Set operations on whole rows.

# `combine` takes the sides of the two tables, which offer all their columns in like types.
# Columns keep the attributes of `x` if the result has only its `own` rows.
set_step <- function(x, y, combine, ..., .own = FALSE, call = caller_env()) {
  check_no_dots(..., .call = call)
  add_step(x, others = list(second_table(y, x, call = call)), call = call, function(x, y) {
    check_same_columns(names(x$ids), names(y$ids))
    sides <- new_sides(list(x, y), list(x$ids, y$ids[names(x$ids)]))
    types <- stacked_types(sides)
    if (.own) {
      types <- Map(function(x, to) type_of(vec_cast(x, to)), sides[[1]]$types, types)
    }
    sides <- lapply(sides, cast_side, types)
    sides[[1]]$frame$ids <- sides[[1]]$ids
    regroup(combine(sides))
  })
}

check_same_columns <- function(x, y) {
  if (!setequal(x, y)) {
    message <- c(
      "{.arg x} and {.arg y} must have the same columns.",
      x = if (!all(x %in% y)) "Only in {.arg x}: {.var {setdiff(x, y)}}.",
      x = if (!all(y %in% x)) "Only in {.arg y}: {.var {setdiff(y, x)}}."
    )
    mill_abort(message, "column")
  }
}

# The rows of each table that the other lacks, with repeats.
unshared_rows <- function(sides) {
  merged <- list(x = sides[[1]]$ids, y = sides[[2]]$ids)
  join_frames(sides, "unshared rows", c("x", "y"), merged = merged, multiple = "exists")
}

#' @exportS3Method dplyr::union_all
union_all.tbl_mill <- function(x, y, ...) {
  set_step(x, y, function(sides) stack_sides(sides)$frame, ...)
}

#' @exportS3Method dplyr::union
union.tbl_mill <- function(x, y, ...) {
  set_step(x, y, function(sides) distinct_frame(stack_sides(sides)$frame), ...)
}

#' @exportS3Method dplyr::intersect
intersect.tbl_mill <- function(x, y, ...) {
  shared <- function(sides) join_frames(sides, "semi join", "matched", multiple = "exists")
  set_step(x, y, function(sides) distinct_frame(shared(sides)), ..., .own = TRUE)
}

#' @exportS3Method dplyr::setdiff
setdiff.tbl_mill <- function(x, y, ...) {
  own <- function(sides) join_frames(sides, "anti join", "x", multiple = "exists")
  set_step(x, y, function(sides) distinct_frame(own(sides)), ..., .own = TRUE)
}

#' @exportS3Method dplyr::symdiff
symdiff.tbl_mill <- function(x, y, ...) {
  set_step(x, y, function(sides) distinct_frame(unshared_rows(sides)), ...)
}

#' @exportS3Method dplyr::setequal
setequal.tbl_mill <- function(x, y, ...) {
  unshared <- set_step(x, y, unshared_rows, ...)
  none <- function(frame) materialise(add_limit(frame, 1), integer())$rows == 0
  with_frame(unshared, none, call = quote(setequal()))
}
