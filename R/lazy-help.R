#' A lazy table is a data frame
#'
#' Any function that takes a tibble takes a lazy table: `lm()`, `ggplot()`, `bind_rows()`,
#' `readr::write_csv()`, `purrr::map()`, a `for` loop. Its columns and its number of rows are
#' computed when something first reads them, and are then kept with the table.
#'
#' @section What runs the query:
#' Verbs, `names()`, `ncol()`, `str()`, `saveRDS()` and RStudio's Environment pane do not. `print()`
#' and `glimpse()` read the first rows. `nrow()` counts the rows, unless their number is known.
#'
#' Reading a column computes only what that column needs, so a plot of two columns of a wide file
#' reads those two. A query that sorts, joins, summarises or calls your functions runs once, and
#' later verbs on the table start from its result.
#'
#' Only its function can tell the columns of a [mill_apply()], so `names()` runs that on the first
#' rows.
#'
#' @section Changing a table:
#' A function that is not one of the verbs gives what it gives for a tibble, and [as_mill()] makes
#' that lazy again. A column that it passes on unread, as `as.list()` does, is still computed when
#' it is read, so keep its file until then.
#'
#' Another package's compiled code may read columns on several threads, so it gets them all at once.
#'
#' @section Large tables:
#' Without [dplyr::collect()], at most `collect_limit` bytes of a table come into R. That is the
#' memory limit, unless you give it to [mill_connect()]. Past it comes a `millrace_memory_error`,
#' which names the function that asked. If that function works row by row, [mill_apply()] streams
#' it, and the message shows how.
#'
#' `x$name`, `as.data.frame()` and `as_tibble()` are limited only by a `collect_limit` that you set.
#'
#' R can't collect garbage while it computes a column for another package's function. So a query
#' that hands many rows to your own functions is refused there: call
#' [compute()][compute.tbl_mill()] on it first.
#'
#' A table on Spark is a data frame too. The columns that are read come to the driver.
#'
#' @name mill_frames
#' @examples
#' library(dplyr)
#' cars <- mill_read_parquet(mill_write_parquet(mtcars, tempfile())) |> filter(cyl > 4)
#' coef(lm(mpg ~ wt, cars))
#' count(cars, gear) |> mutate(share = n / nrow(cars))
#' bind_rows(head(cars, 2), tail(cars, 2))
NULL
