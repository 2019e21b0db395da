# Arrow streams, in and out.

#' @export
as_mill.ArrowObject <- function(x, ..., con = NULL) {
  if (!inherits(x, c("ArrowTabular", "Dataset", "Scanner", "RecordBatchReader"))) {
    return(NextMethod())
  }
  arrow_tbl(x, con, once = inherits(x, "RecordBatchReader"))
}

#' @export
as_mill.arrow_dplyr_query <- function(x, ..., con = NULL) {
  arrow_tbl(x, con, once = FALSE)
}

#' @export
as_mill.nanoarrow_array_stream <- function(x, ..., con = NULL) {
  arrow_tbl(x, con, once = TRUE)
}

# With `once`, `x` can't be exported a second time.
arrow_tbl <- function(x, con, once) {
  con <- connection_or_default(con)
  opened <- open_stream(x, con)
  columns <- opened$columns
  rest <- if (once) opened$read
  rm(opened)
  start <- if (once) replayer(rest(), rest) else function() open_stream(x, con)$read
  empty <- frame_tbl(new_frame(list(op = "seq", rows = 0), list(), con))
  add_step(empty, call = quote(as_mill()), function(frame) {
    read <- if (is_live(frame)) start()
    callback <- function(nothing) {
      if (!is.null(batch <- read())) list(rows = nrow(batch), columns = unclass(batch))
    }
    result <- described_frame(list(op = "host", callback = callback), columns, frame$con)
    result$run <- frame$run
    as_provisional(result)
  })
}

# Its `columns`, and a function to `read` each batch, as a data frame of the engine's handles.
open_stream <- function(x, con) {
  pointer <- x
  if (typeof(x) != "externalptr") {
    pointer <- .Call(wrap__rust_new_stream)
    with_mill_errors(arrow::as_record_batch_reader(x)$export_to_c(pointer), quote(as_mill()))
  }
  stream <- engine(.Call(wrap__rust_open_stream, pointer, as.double(con$settings$batch_rows)))
  read <- function() {
    batch <- engine(.Call(wrap__rust_read_stream, stream$handle))
    if (!is.null(batch)) new_data_frame(batch$columns, n = batch$rows)
  }
  list(columns = stream$columns, read = read)
}

#' @exportS3Method arrow::as_record_batch_reader
as_record_batch_reader.tbl_mill <- function(x, ...) {
  batches <- mill_batches(x)
  next_tibble <- function() if (is.data.frame(data <- batches())) data
  first <- arrow::record_batch(next_tibble() %||% frame_ptype(schema_of(x, typed = TRUE)))
  schema <- first$schema
  read <- function() {
    on.exit(first <<- NULL)
    first %||% if (!is.null(data <- next_tibble())) arrow::record_batch(data, schema = schema)
  }
  arrow::as_record_batch_reader(read, schema = schema)
}

#' @exportS3Method arrow::as_arrow_table
as_arrow_table.tbl_mill <- function(x, ..., schema = NULL) {
  arrow::as_arrow_table(as_record_batch_reader.tbl_mill(x), ..., schema = schema)
}
