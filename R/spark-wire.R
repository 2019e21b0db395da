# A table on Spark is lines of text. Each has a kind, the input of its stage that it is for, the
# partition that it goes to (its bucket), the one that wrote it, a serial number within that, and a
# payload in base 64. The kinds are:
#
# x  A *block* of rows: the engine's bytes, and beside them any values that only R understands.
# a  A record batch that Spark wrote.
# s  Starts a task that has a source of its own.
# m  A task's report.
# f  R could not start the task. The rest of this line is a plain message.

header_size <- 41L

new_line <- function(kind, bucket, part = bucket, serial = 0L, value = NULL, bytes = NULL) {
  header <- sprintf("%s %5d %10d %10d %10d ", kind, 1L, bucket, part, serial)
  bytes <- bytes %||% serialize(value, NULL, xdr = FALSE)
  c(charToRaw(header), engine(.Call(wrap__rust_to_base64, bytes)))
}

# A line is a raw vector.
line_header <- function(line) {
  fields <- strsplit(rawToChar(line[seq_len(header_size)]), " +")[[1]]
  as.list(set_names(as.integer(fields[-1]), c("input", "bucket", "part", "serial")))
}

line_bytes <- function(line) {
  engine(.Call(wrap__rust_from_base64, line, header_size))
}

line_value <- function(line) {
  unserialize(line_bytes(line))
}

# The rows of a block, for the engine to take. If they are `exported`, R can read them too.
line_batch <- function(line, exported = FALSE) {
  block <- line_value(line)
  kept <- lapply(block$kept, \(x) if (is.list(x)) list(x[[1]], vec_size(x[[1]])) else x)
  shape <- block[c("rows", "columns")]
  found <- engine(.Call(wrap__rust_decode_block, shape, block$bytes, kept, exported))
  if (!exported) {
    return(found)
  }
  batch <- found$batch
  batch$columns[found$is_long] <- lapply(batch$columns[found$is_long], `class<-`, "integer64")
  batch
}

# Keeps the lines of `read()` in files until the `run` ends. It gives their headers and each `path`,
# in the order of their rows.
spool_lines <- function(read, run) {
  folder <- tempfile()
  dir.create(folder)
  on_run_end(run, \() unlink(folder, recursive = TRUE))
  spooled <- drain(map_reader(read, function(line) {
    path <- tempfile("", folder)
    writeBin(line, path)
    new_data_frame(c(line_header(line), path = path))
  }))
  none <- data_frame(input = 1L, bucket = 1L, part = 1L, serial = 1L, path = "")[0, ]
  blocks <- vec_rbind(none, !!!spooled)
  vec_slice(blocks, order(blocks$bucket, blocks$part, blocks$serial))
}

spooled_line <- function(path) {
  readBin(path, raw(), file.size(path))
}

# The engine's source of an `input`, whose lines are those of the table `blocks()`.
blocks_source <- function(input, blocks) {
  read_like <- list_reader(input$likes)
  delayedAssign("read_block", map_reader(list_reader(as.list(blocks()$path)), spooled_line))
  read <- map_reader(\() read_like() %||% read_block(), function(line) {
    if (is.null(input$conform)) line_batch(line) else conformed_batch(line, input$conform)
  })
  list(
    op = "blocks",
    ids = if (!is.null(input$spec)) c(input$spec$ids, input$order),
    callback = \(nothing) read(),
    likes = length(input$likes),
    rows = input$rows,
    label = input$label
  )
}
