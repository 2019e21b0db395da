#' Read Parquet files
#'
#' @param path Files, or a folder of them.
#' @inheritParams as_mill
#' @return A lazy table.
#' @export
#' @examplesIf rlang::is_installed("arrow")
#' path <- tempfile(fileext = ".parquet")
#' arrow::write_parquet(mtcars, path)
#' mill_read_parquet(path)
mill_read_parquet <- function(path, con = NULL) {
  files <- unlist(lapply(path.expand(path), function(path) {
    if (dir.exists(path)) {
      list.files(path, "[.]parquet$", full.names = TRUE, recursive = TRUE)
    } else {
      path
    }
  }))
  info <- engine(.Call(wrap__rust_parquet, files))
  types <- lapply(info$columns, file_column_type)
  names(types) <- vapply(info$columns, .subset2, "", "name")
  source <- list(op = "parquet", dataset = info$dataset)
  frame_tbl(new_frame(source, types, connection_or_default(con), info$rows))
}

file_column_type <- function(column) {
  switch(
    column$kind,
    logical = ,
    integer = ,
    double = ,
    character = vector(column$kind),
    integer64 = structure(double(), class = "integer64"),
    Date = new_date(),
    POSIXct = new_datetime(tzone = column$zone),
    hms = structure(new_duration(), class = c("hms", "difftime")),
    difftime = new_duration(),
    factor = factor(levels = column$levels, ordered = column$ordered),
    list()
  )
}
