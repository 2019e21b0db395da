#' The rows that a reader skips
#'
#' With `on_error = "skip"`, [mill_read_csv()] and [mill_read_json()] leave out the rows that they
#' can't read, and a query that meets any warns once. `mill_problems()` goes through the files again
#' and lists those rows, in bounded memory.
#'
#' A row is bad if it has too many or too few fields, a stray quote, text that is not valid, JSON
#' that is not valid, or a value that does not fit `col_types`. Without `col_types` an odd value
#' makes its column text instead. A bad row is left out of every query, whichever columns that
#' reads. A stray quote spoils only the line that it is on. A file that is damaged or missing is
#' still an error.
#'
#' @param x A lazy table from a reader, or one that verbs have made from it.
#' @return A lazy table with its rows stored: the `file`, the `line` on which each bad row starts,
#'   the `problem`, and the row's `text`.
#' @export
#' @examples
#' path <- tempfile(fileext = ".csv")
#' writeLines(c("id,amount", "1,10", "2,ten", "3,30,spare", "4,40"), path)
#' sales <- mill_read_csv(path, col_types = list(amount = "d"), on_error = "skip")
#' mill_problems(sales)
mill_problems <- function(x) {
  if (!inherits(x, "tbl_mill")) {
    message <- "{.arg x} must be a lazy table on this machine, not {.obj_type_friendly {x}}."
    mill_abort(c(message, i = "Give it the table before {.fn collect}."), "argument")
  }
  step <- step_of(x)
  types <- list(file = character(), line = double(), problem = character(), text = character())
  scan <- function(source) frame_tbl(new_frame(c(op = "problems", source), types, step$con))
  scans <- lapply(step$skipping, scan)
  compute.tbl_mill(
    Reduce(dplyr::union_all, scans) %||% as_mill(new_tibble(types, 0L), con = step$con)
  )
}
