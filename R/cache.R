#' Run a query and keep its result in the engine
#'
#' The new table has no lineage, so a round of a loop costs only its own work. It shares the
#' columns that did not change with the table that it came from.
#'
#' @param x A lazy table.
#' @param ... Not used.
#' @return A lazy table.
#' @exportS3Method dplyr::compute
#' @examples
#' library(dplyr)
#' as_mill(mtcars) |> mutate(kpl = mpg * 0.425) |> compute()
compute.tbl_mill <- function(x, ...) {
  with_frame(x, function(frame) frame_tbl(renumber(settle(materialise(frame)))))
}

# A materialised frame that has forgotten the columns that it no longer has.
renumber <- function(frame) {
  old <- unique(frame$ids)
  frame$ids[] <- match(frame$ids, old)
  frame$types <- frame$types[old]
  frame$loose <- NULL
  set_table(frame, seq_along(old), frame$stored[old], frame$rows)
}
