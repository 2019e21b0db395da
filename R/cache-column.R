# A column of another lazy table, inside a verb.

#' @export
`$.tbl_mill` <- function(x, name) {
  if (!name %in% names(x)) {
    column_abort(name)
  }
  dplyr::pull(x, !!name)
}

#' @export
`[[.tbl_mill` <- function(x, i, ...) {
  dplyr::pull(x, !!i)
}

other_column <- function(table, name, scope) {
  decline("it reads another table")
}
