# A parcel carries a value between processes: as a file if they share a disk, or else as bytes.

parcel_folder <- function(spill_dir, call) {
  folder <- tempfile("millrace-tasks-", spill_dir)
  if (!dir.create(folder, showWarnings = FALSE, recursive = TRUE, mode = "0700")) {
    mill_abort("Can't make a folder for workers in {.file {spill_dir}}.", "worker", call = call)
  }
  normalizePath(folder)
}

parcel <- function(value, folder = NULL) {
  if (is.null(folder)) {
    return(serialize(value, NULL, xdr = FALSE))
  }
  path <- tempfile("", folder)
  to <- file(path, "wb")
  on.exit(close(to))
  serialize(value, to, xdr = FALSE)
  path
}

open_parcel <- function(x) {
  if (is.character(x)) {
    x <- file(x, "rb")
    on.exit(close(x))
  }
  unserialize(x)
}

drop_parcel <- function(x) {
  if (is.character(x)) unlink(x, expand = FALSE)
}
