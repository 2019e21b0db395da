# Verbs that count the rows of groups.

#' @exportS3Method dplyr::count
count.tbl_mill <- function(x, ..., wt = NULL, sort = FALSE, name = NULL, .drop = NULL) {
  quos <- capture_dots(x, ...)
  tally <- new_tally(x, enquo(wt), sort, name)
  force(.drop)
  add_step(x, quos = quos, function(frame) {
    grouped <- if (length(quos) > 0) group_frame(frame, quos, TRUE, .drop) else frame
    result <- tally_groups(grouped, tally)
    result$attrs <- frame$attrs
    set_groups(result, frame$groups, frame$drop, frame$rowwise)
  })
}

#' @exportS3Method dplyr::tally
tally.tbl_mill <- function(x, wt = NULL, sort = FALSE, name = NULL) {
  tally <- new_tally(x, enquo(wt), sort, name)
  add_step(x, function(frame) regroup_summary(tally_groups(frame, tally), frame))
}

#' @exportS3Method dplyr::add_count
add_count.tbl_mill <- function(x, ..., wt = NULL, sort = FALSE, name = NULL) {
  quos <- capture_dots(x, ...)
  check_no_options(names(quos), ".drop")
  tally <- new_tally(x, enquo(wt), sort, name)
  add_step(x, quos = quos, function(frame) {
    scope <- new_scope(if (length(quos) > 0) group_frame(frame, quos, TRUE) else frame)
    count <- tally$count(names(scope$frame$ids))
    mutate_columns(scope, count)
    set_groups(tally$sort(scope$frame, names(count)), frame$groups, frame$drop, frame$rowwise)
  })
}

# `$count(taken)` is the counting expression, under a name that is not taken.
new_tally <- function(x, wt, sort, name, call = caller_env()) {
  check_flag(sort, call = call)
  if (!is.null(name)) {
    check_text(name, call = call)
  }
  wt <- capture(wt, x)
  unweighted <- quo_is_null(wt) || quo_is_call(wt, "n", n = 0)
  expr <- if (unweighted) quote(dplyr::n()) else expr(base::sum(!!wt, na.rm = TRUE))
  tell <- inform_once()
  count <- function(taken) {
    free <- name %||% setdiff(strrep("n", seq_len(length(taken) + 1)), taken)[[1]]
    if (is.null(name) && free != "n") {
      tell(sprintf("Storing counts in `%s`, as `n` already present in input", free))
    }
    set_names(list(new_quosure(expr, baseenv())), free)
  }
  largest_first <- function(frame, name) {
    if (sort) sort_frame(frame, frame$ids[name], TRUE) else frame
  }
  list(count = count, sort = largest_first)
}

tally_groups <- function(frame, tally) {
  count <- tally$count(frame$groups)
  tally$sort(summarise_frame(new_scope(frame), count), names(count))
}
