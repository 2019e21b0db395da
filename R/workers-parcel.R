# A parcel carries a value between processes: as a file if they share a disk, or else as bytes.

parcel_folder <- function(spill_dir, call) {
  folder <- tempfile("millrace-tasks-", spill_dir)
  if (!dir.create(folder, showWarnings = FALSE, recursive = TRUE, mode = "0700")) {
    mill_abort("Can't make a folder for workers in {.file {spill_dir}}.", "worker", call = call)
  }
  normalizePath(folder)
}

# With a `path`, the value overwrites the start of that file. Its pages are then used again, which
# costs far less than a new file does.
parcel <- function(value, path = NULL) {
  if (is.null(path)) {
    return(serialize(value, NULL, xdr = FALSE))
  }
  to <- file(path, "r+b")
  # Closing only warns if the last bytes could not be written.
  on.exit(withCallingHandlers(close(to), warning = function(cnd) {
    mill_abort("Can't write {.file {path}}.", "worker", parent = cnd, call = NULL)
  }))
  serialize(value, to, xdr = FALSE)
  path
}

# A file of the queue's that is not in use, or `NULL` if it has no folder.
spare_file <- function(queue) {
  if (length(queue$spare) > 0) {
    on.exit(queue$spare <- queue$spare[-1])
    queue$spare[[1]]
  } else if (!is.null(queue$folder)) {
    file.create(path <- tempfile("", queue$folder))
    path
  }
}

open_parcel <- function(x) {
  if (is.character(x)) {
    x <- file(x, "rb")
    on.exit(close(x))
  }
  unserialize(x)
}
