#' @keywords internal
#' @import rlang
#' @import vctrs
#' @importFrom tibble as_tibble
#' @useDynLib millrace, .registration = TRUE
"_PACKAGE"

# The state of this R session: the default connection, and a count of the steps made.
the <- new.env(parent = emptyenv())
on_load(the$steps <- 0)

.onLoad <- function(libname, pkgname) {
  run_on_load()
}
