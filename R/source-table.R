#' Make a data frame or a stream lazy
#'
#' dplyr verbs on the result record a plan, which runs at [collect()][collect.tbl_mill()]. What R
#' must evaluate on a data frame runs at its verb: see [mill_values].
#' Numbers are not copied, so changing `x` in place, as `data.table::set()` does, changes the lazy
#' table too; a data.table is copied for that reason. Changing a result in place is safe. A grouped
#' or rowwise data frame stays so; row names are dropped, as in a tibble.
#'
#' A dbplyr table can be read any number of times, and may be the second table of any verb. Each
#' query fetches only the columns that it needs, and stores the rows, on disk if need be, so that
#' the connection is free again. SQLite, DuckDB and PostgreSQL are also sent the comparisons with
#' constants that surely keep every row that R would; the filter itself runs here, with R's answer.
#' As in SQL, rows have no sure order unless the dbplyr table has an `arrange()`. SQLite is read
#' once beforehand, to see whether its whole numbers all fit R's integers. See [mill_write_db()].
#'
#' A DBI result is fetched batch by batch as the query runs, so leave it open until then. It can
#' be read only once. Its first four million cells are kept, so that printing uses nothing up; to
#' run several queries on more than that, [compute()][compute.tbl_mill()] it first. Some drivers,
#' such as RSQLite, choose a column's type by its values, so that a later page may need a wider one.
#' Their rows are all fetched first, to disk if need be, unless the query stops early.
#'
#' So it is with an Arrow stream. See [mill_arrow].
#'
#' @param x A data frame, data.table, dbplyr table, DBI result, or Arrow stream, table, data set or
#'   query.
#' @param ... Not used.
#' @param con A connection from [mill_connect()], or `NULL` for the default one.
#' @return A lazy table, of class `tbl_mill`.
#' @export
#' @examples
#' library(dplyr)
#' as_mill(mtcars) |>
#'   filter(hp > 100) |>
#'   summarise(mpg = mean(mpg), .by = cyl) |>
#'   collect()
as_mill <- function(x, ..., con = NULL) {
  if (...length() > 0) {
    warn("Arguments in `...` are ignored. Name the connection: `con =`.", "millrace_warning")
  }
  UseMethod("as_mill")
}

#' @export
as_mill.tbl_mill <- function(x, ..., con = NULL) {
  x
}

#' @export
as_mill.data.frame <- function(x, ..., con = NULL) {
  con <- connection_or_default(con)
  if (inherits(x, "data.table")) {
    # Its columns can be changed in place, and its key and indices would go stale.
    x <- new_tibble(lapply(x, function(column) vec_slice(column, seq_len(nrow(x)))), nrow(x))
  }
  frame <- with_mill_errors(frame_of_table(x, con), quote(as_mill()))
  frame_tbl(as_given(frame), in_memory = TRUE)
}

#' @export
as_mill.default <- function(x, ..., con = NULL) {
  stream <- if (is.object(x)) as_foreign_stream(x)
  if (is.null(stream)) {
    message <- "{.arg x} must be a data frame or a stream, not {.obj_type_friendly {x}}."
    hint <- if (is.character(x)) {
      "For files, use {.fn mill_read_csv} or {.fn mill_read_parquet}."
    } else if (inherits(x, "DBIConnection")) {
      "For a database, give it {.fn dplyr::tbl} of a table there."
    }
    mill_abort(c(message, i = hint), "argument")
  }
  as_mill(stream, con = con)
}

# A frame of a data frame, with its groups and attributes.
frame_of_table <- function(x, con, run = NULL) {
  vec_as_names(names(x), repair = "check_unique")
  frame <- data_frame_frame(x, con, run)
  attrs <- attributes(x)
  frame$attrs <- attrs[!names(attrs) %in% c("names", "row.names", "class", "groups")]
  rowwise <- inherits(x, "rowwise_df")
  frame <- set_groups(frame, dplyr::group_vars(x), dplyr::group_by_drop_default(x), rowwise)
  if (is_grouped(frame) && (!frame$drop || any(dplyr::group_size(x) == 0))) {
    frame$kept <- new_tibble(as.list(dplyr::group_keys(x))[frame$groups], dplyr::n_groups(x))
  }
  frame
}

#' A table of row numbers
#'
#' @param n The number of rows, up to 2^53. They are made as they are read.
#' @inheritParams as_mill
#' @return A lazy table with one column, `id`, from 1 to `n`. It is an integer if `n` fits one.
#' @export
#' @examples
#' head(mill_seq(1e12))
mill_seq <- function(n, con = NULL) {
  check_count(n, min = 0, max = 2^53)
  con <- connection_or_default(con)
  seq_tbl(n, con)
}

seq_tbl <- function(n, con) {
  type <- if (n <= .Machine$integer.max) integer() else double()
  frame <- new_frame(list(op = "seq", rows = n), list(id = type), con, n)
  frame_tbl(as_given(frame), verb = "seq", args = list(n = n))
}
