#' Named tables
#'
#' `copy_to()` gives a table a name in a connection's catalogue, and `tbl()` finds it. The handle
#' follows its name: after [`compute(x, name)`][compute.tbl_mill()] it shows the new rows. Applying
#' a verb pins the rows that it has at that moment.
#'
#' @param dest,src A connection from [mill_connect()].
#' @param df A data frame, whose numbers are not copied, or a lazy table.
#' @param name,from The table's name.
#' @param memory If `FALSE`, a lazy table is not computed: its query runs on each use. A
#'   [catalogue in a folder][mill_catalogue] always stores the rows.
#' @param overwrite Whether to replace a table of that name.
#' @param ... Not used.
#' @return A lazy table.
#' @exportS3Method dplyr::copy_to
#' @examples
#' library(dplyr)
#' con <- mill_connect()
#' state <- copy_to(con, tibble(n = c(2, 9), x = 1), "state")
#' while (max(abs(state$x^2 - state$n)) > 1e-10) {
#'   compute(mutate(state, x = (x + n / x) / 2), "state")
#' }
#' tbl(con, "state")
copy_to.mill_connection <- function(
  dest,
  df,
  name = deparse1(substitute(df)),
  overwrite = FALSE,
  ...,
  memory = TRUE
) {
  check_table_name(name)
  check_flag(memory)
  check_flag(overwrite)
  check_open(dest, current_env())
  if (!is.null(dest$path)) {
    store_table(as_mill(df, con = dest), dest, name, overwrite, current_env())
    return(tbl.mill_connection(dest, name))
  }
  if (!overwrite && !is.null(dest$tables[[name]])) {
    refuse_taken_name("table", name, current_env())
  }
  x <- as_mill(df, con = dest)
  if (on_spark(x) && !is.null(dest$spark)) {
    x <- add_step(empty_tbl(dest), "second", others = list(x))
  } else if (!identical(step_of(x)$con, dest)) {
    x <- as_mill(collect.tbl_mill(x), con = dest)
  }
  if (memory) compute.tbl_mill(x, name) else name_table(step_of(x), name)
}

#' @rdname copy_to.mill_connection
#' @exportS3Method dplyr::tbl
tbl.mill_connection <- function(src, from, ...) {
  check_table_name(from)
  slot <- find_table(src, from, current_env())
  if (is_rebuilt(slot$table)) slot_table(slot) else slot$table
}

#' @exportS3Method dplyr::src_tbls
src_tbls.mill_connection <- function(x, ...) {
  sort(if (is.null(x$path) || !x$open) names(x$tables) else catalogue_entries(x, "table")$name)
}

check_table_name <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (!is_string(x) || !nchar(x, "bytes") %in% 1:1000) {
    mill_abort("{.arg {arg}} must be a string of 1 to 1,000 bytes.", "argument", call = call)
  }
}

# `file` is the one that has its rows in a catalogue.
name_table <- function(step, name, file = NULL) {
  slot <- step$con$tables[[name]]
  old <- slot$step$frame
  if (is.null(slot)) {
    slot <- assign(name, new_slot(step, name), step$con$tables)
    slot$find <- name_finder(step$con, name)
  } else {
    slot$step <- step
  }
  slot$file <- file
  table <- slot_table(slot)
  # A loop that replaces only the rows must not redraw the pane in each round.
  if (!is.null(step$con$pane) && !has_same_columns(old, step$frame)) {
    update_pane(step$con, name)
  }
  table
}

# Gives a table on Spark another connection to the same cluster.
bind_second <- function(x, y) {
  y
}

name_finder <- function(con, name) {
  force(con)
  force(name)
  function() find_table(con, name)$step
}

# The slot that has this name.
find_table <- function(con, name, call = NULL) {
  check_open(con, call)
  if (!is.null(con$path)) {
    follow_catalogue(con, name, call)
  }
  table <- con$tables[[name]]
  if (is.null(table)) {
    known <- src_tbls.mill_connection(con)
    hint <- if (length(known) > 0) "The connection has {.val {known}}."
    mill_abort(c("There is no table called {.val {name}}.", i = hint), "state", call = call)
  }
  table
}
