# Finds the files that a path names.

extensions <- c(
  parquet = "[.](parquet|parq|pq)$",
  ipc = "[.](arrow|arrows|feather|ipc)$",
  csv = "[.](csv|tsv)([.]gz)?$",
  json = "[.](json|jsonl|ndjson)([.]gz)?$"
)

has_extension <- function(path, format) {
  grepl(extensions[[format]], path, ignore.case = TRUE, useBytes = TRUE)
}

# Other tools keep their logs and unfinished work under such names.
is_hidden <- function(relative) {
  grepl("(^|/)([.]|_[^/=]*(/|$))", relative, useBytes = TRUE)
}

# The `path` of each file, and its `folder` from the root of its data set.
find_files <- function(path, format, call) {
  if (!is.character(path) || length(path) == 0 || anyNA(path)) {
    mill_abort("{.arg path} must be one or more paths.", "argument", call = call)
  }
  path <- sub("(.)/+$", "\\1", path.expand(path))
  is_file <- file.exists(path) & !dir.exists(path)
  found <- as.list(path)
  found[!is_file] <- lapply(path[!is_file], expand_path, format, call)
  roots <- ifelse(is_file, dirname(path), ifelse(file.exists(path), path, glob_root(path)))
  files <- unlist(found, use.names = FALSE)
  depth <- shared_depth(unique(roots))
  below <- function(parts) paste(parts[seq_along(parts) > depth], collapse = "/")
  list(path = files, folder = vapply(strsplit(dirname(files), "/", fixed = TRUE), below, ""))
}

glob_root <- function(glob) {
  ifelse(grepl("^[^/]*[*?[]", glob), "", sub("/[^/]*[*?[].*", "", glob))
}

# How many folders the paths start with in common.
shared_depth <- function(paths) {
  parts <- strsplit(paths, "/", fixed = TRUE)
  same <- function(at) length(unique(vapply(parts, `[[`, "", at))) == 1
  match(FALSE, c(vapply(seq_len(min(lengths(parts))), same, NA), FALSE)) - 1L
}

expand_path <- function(path, format, call) {
  if (!file.exists(path) && !grepl("[*?[]", path)) {
    mill_abort("{.file {path}} does not exist.", "file", call = call)
  }
  matches <- if (file.exists(path)) path else expand_glob(path)
  expand <- function(x) if (dir.exists(x)) folder_files(x, format) else x
  files <- unique(unlist(lapply(sort_paths(as.character(matches)), expand)))
  if (length(files) == 0) {
    mill_abort("There are no {format} files in {.file {path}}.", "file", call = call)
  }
  files
}

# `**` stands for any number of folders.
expand_glob <- function(glob) {
  parts <- regmatches(glob, regexpr("(^|/)[*][*]/", glob), invert = TRUE)[[1]]
  if (length(parts) == 1) {
    matches <- Sys.glob(glob)
    return(matches[!is_hidden(basename(matches)) | is_hidden(basename(glob))])
  }
  below <- function(root) {
    folders <- list.dirs(root, full.names = FALSE)
    sub("/$", "", file.path(root, folders[!is_hidden(folders)]))
  }
  folders <- unlist(lapply(Sys.glob(if (nzchar(parts[[1]])) parts[[1]] else "."), below))
  unlist(lapply(file.path(gsub("([*?[])", "[\\1]", folders), parts[[2]]), expand_glob))
}

folder_files <- function(folder, format) {
  files <- list.files(folder, recursive = TRUE)
  files <- files[!is_hidden(files)]
  wanted <- has_extension(files, format)
  if (!any(wanted)) {
    # Hive gives its files no extension, and much delimited text is called `.txt`.
    other <- if (format == "csv") "^[^.]*([.](txt|dat|tab))?([.]gz)?$" else "^[^.]*$"
    wanted <- grepl(other, basename(files), ignore.case = TRUE)
  }
  file.path(folder, sort_paths(files[wanted]))
}

# In the order of their bytes, which is the same on every machine.
sort_paths <- function(paths) {
  paths[order(`Encoding<-`(paths, "bytes"), method = "radix")]
}

# In the C locale R does not know that the names of files are UTF-8.
as_utf8 <- function(x) {
  if (.Platform$OS.type == "unix" && length(x) > 0) {
    Encoding(x)[Encoding(x) == "unknown" & validUTF8(x)] <- "UTF-8"
  }
  x
}

# A path that still holds after `setwd()`.
engine_path <- function(path) {
  relative <- !grepl("^([/\\\\]|[A-Za-z]:)", path, useBytes = TRUE)
  path[relative] <- file.path(getwd(), path[relative])
  as_utf8(path)
}
