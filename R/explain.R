#' Show the plan of a lazy table
#'
#' Prints a line for each node, in the order that rows flow, marked `native` or `R`. An `R` line
#' says why the engine does not run it. Nothing is read, and none of your functions is called, so
#' verbs that follow a function whose columns are not yet known are shown as they were written.
#'
#' @param x A lazy table.
#' @param ... Not used.
#' @return `x`, invisibly.
#' @exportS3Method dplyr::explain
#' @examples
#' library(dplyr)
#' as_mill(mtcars) |>
#'   filter(hp > 100) |>
#'   mutate(z = scale(mpg)[, 1], .by = cyl) |>
#'   explain()
explain.tbl_mill <- function(x, ...) {
  lines <- plan_lines(step_of(x))
  runs_in <- ifelse(lines$in_r, "[R]     ", "[native]")
  writeLines(c("<millrace plan>", paste0(strrep("  ", lines$depth), runs_in, " ", lines$text)))
  invisible(x)
}

#' @rdname explain.tbl_mill
#' @exportS3Method dplyr::show_query
show_query.tbl_mill <- function(x, ...) {
  dplyr::explain(x)
}

plan_lines <- function(step) {
  later <- list()
  while (is.null(step$frame) || !is.null(step$primed) && length(step$inputs) > 0) {
    later <- c(list(step_lines(step)), later)
    step <- step$inputs[[1]]
  }
  # A source that R makes starts from a frame without columns.
  empty <- length(later) > 0 && length(step$frame$types) == 0
  first <- if (!empty) new_data_frame(engine(.Call(wrap__rust_explain, frame_plan(step$frame))))
  vec_rbind(first, !!!later)
}

step_lines <- function(step) {
  others <- lapply(step$inputs[-1], function(input) {
    lines <- plan_lines(input)
    lines$depth <- lines$depth + 1L
    lines
  })
  note <- if (!step$calls_r) ", planned when its input is known"
  line <- data_frame(depth = 0L, in_r = step_needs_r(step), text = paste0(step_text(step), note))
  vec_rbind(!!!others, line)
}

step_text <- function(step) {
  args <- lapply(step$quos, function(quo) quo_squash(abridge(quo, 64L)))
  deparse1(as.call(c(step$call[[1]] %||% quote(verb), args)))
}

step_needs_r <- function(step) {
  step$calls_r || !all(vapply(step$quos, looks_native, NA))
}
