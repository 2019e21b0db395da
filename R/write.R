#' Write a table to files
#'
#' Runs the query, and streams its rows to a file or to a partitioned folder. See
#' `vignette("files")`.
#'
#' @section Modes:
#' * `"create"` refuses a path that has data.
#' * `"overwrite"` replaces the file, or the folder's whole data set, whichever partitions the new
#'   rows have. The data set is the files of this format that are in `key=value` folders, are named
#'   as parts (`part-0`, `part-1` and so on), or that the query reads as this folder. Other files
#'   are kept. If the folder has other folders, or other files of this format, the write is refused.
#' * `"append"` adds files to a folder, and makes the folder if need be. A single file can't be
#'   appended to.
#' * `"replace_partitions"` replaces only the partitions that the new rows have, so a job that is
#'   run twice for one day leaves that day once.
#'
#' The last two take `partition_by` from the folder if you leave it out. The new rows must have all
#' the columns that are there, with the same types, and may add others. An integer may go in a
#' column of doubles, a factor in one of text, and `NA` in any. So that the cost follows the new
#' rows, the comparison is with a sample of the old files: the first, the last and the newest. CSV
#' has no types, so there `"A1"` can't follow `"12"`, which reads back as a number.
#'
#' @section Nothing is lost:
#' The rows go to a hidden `.millrace-*` file or folder beside `path`, and are committed in one step
#' at the end. After an error, an interrupt or a full disk, what was at `path` is as it was. So it
#' is if R is killed, and the next write there clears what it left. `path` may be the query's own
#' source. Several processes on one machine may write to a folder at once, and a reader that runs
#' meanwhile gets a whole version or else an error.
#'
#' After an append or a replacement of partitions is committed, its files are renamed into place,
#' which takes a moment. If R is killed just then, millrace's next read or write of the folder does
#' the rest. Until it has, other tools see only a part of the change.
#'
#' Object storage promises less: see [mill_storage].
#'
#' @section Types:
#' Parquet and IPC use Arrow's standard types, so that other tools can read them, and keep R's
#' classes and attributes as JSON beside them. Dates are kept to the day and times to the
#' microsecond. Groups are not kept. A list of anything but vectors of one type, such as a model for
#' each group, is serialised: see `objects` in [mill_read_parquet()].
#'
#' An `hms` column is stored as a duration if it has a value that is negative, or 24 hours or more.
#' A factor's `NA` level is stored as a missing value. Lists, `hms` columns and such factors are
#' read once before the write, to choose their types.
#'
#' The tags of haven's missing values and the times of a `ts` are left out, with a warning.
#'
#' CSV has no types, so text such as `"1"` or `"TRUE"` reads back as a number or a logical unless
#' you give `col_types`. A warning names a column that would lose spellings such as `"1.10"` in that
#' way. After `quote = "all"`, read with `quoted_na = FALSE` to keep `""` and `"NA"` as text, and
#' with `trim_ws = FALSE` to keep the spaces around names.
#'
#' CSV and JSON have doubles in full, and times in ISO 8601 and UTC. A `path` that ends in `.gz` is
#' gzipped. Endings of other compression, such as `.xz`, `.bz2`, `.zst` and `.zip`, are refused.
#'
#' @section Partitions:
#' A folder's name, `key=value`, can have at most 255 bytes. Spaces and punctuation are escaped as
#' `%XX`, and letters of any script are left as they are.
#'
#' If a factor's levels take more than about 2 kB, each Parquet or IPC file lists only those that it
#' uses, and other tools see the column as text. The whole data set reads back with every level in
#' its order, unused ones too. Some of its files, read alone, have their own levels in that order.
#'
#' @param x A lazy table or a data frame.
#' @param path A file. It is a folder with `partition_by`, if it ends in `/`, if it is one already,
#'   or if rows are appended. It may be in object storage: see [mill_storage].
#' @param partition_by The names of columns. Each combination of their values, up to 10,000, gets
#'   a folder `key=value`.
#' @param overwrite `TRUE` is short for `mode = "overwrite"`.
#' @param mode What to do with data that is at `path`: `"create"`, `"overwrite"`, `"append"` or
#'   `"replace_partitions"`.
#' @param file_rows The most rows in a file. With it, `path` is a folder.
#' @param group_rows The most rows in a row group. Wide rows or little memory make smaller ones.
#' @param ... Not used.
#' @param compression `"snappy"`, `"zstd"`, `"gzip"` or `"uncompressed"`.
#' @param delim The text between fields. The default is a comma, or a tab for a `.tsv` file.
#' @param na The text for a missing value. Real text that looks like one is put in quotes.
#' @param col_names Write a header?
#' @param quote Which text to put in quotes: only what has `"needed"` them, or `"all"`.
#' @param eol The text that ends a line.
#' @param escape_formulas Put a `'` before text that starts with `=`, `+`, `-` or `@`, so that a
#'   spreadsheet shows `=1+1` and does not run it. Use it for text that you did not write yourself.
#' @return `path`, invisibly.
#' @export
#' @examples
#' path <- tempfile()
#' mill_write_parquet(iris, path, partition_by = "Species")
#' mill_write_parquet(head(iris), path, mode = "append")
#' list.files(path, recursive = TRUE)
#'
#' path <- tempfile(fileext = ".csv")
#' mill_write_csv(data.frame(text = "=1+1", x = -1), path, escape_formulas = TRUE)
#' readLines(path)
#'
#' path <- mill_write_json(head(iris, 2), tempfile(fileext = ".json"))
#' readLines(path)
#'
#' mill_write_ipc(iris, tempfile(fileext = ".arrow"))
mill_write_parquet <- function(
  x,
  path,
  partition_by = NULL,
  overwrite = FALSE,
  ...,
  compression = c("snappy", "zstd", "gzip", "uncompressed"),
  mode = if (overwrite) "overwrite" else "create",
  file_rows = NULL,
  group_rows = NULL
) {
  codecs <- c("snappy", "zstd", "gzip", "uncompressed")
  options <- list(compression = check_choice(compression, codecs))
  options <- c(options, compact(list(file_rows = file_rows, group_rows = group_rows)))
  for (name in names(options)[-1]) {
    check_count(options[[name]], max = 2^53, arg = name)
  }
  check_no_dots(...)
  write_files("parquet", x, path, partition_by, check_mode(mode, overwrite), options)
}

#' @rdname mill_write_parquet
#' @export
mill_write_ipc <- function(
  x,
  path,
  partition_by = NULL,
  overwrite = FALSE,
  ...,
  mode = if (overwrite) "overwrite" else "create"
) {
  check_no_dots(...)
  write_files("ipc", x, path, partition_by, check_mode(mode, overwrite))
}

#' @rdname mill_write_parquet
#' @export
mill_write_csv <- function(
  x,
  path,
  partition_by = NULL,
  overwrite = FALSE,
  ...,
  delim = NULL,
  na = "",
  col_names = TRUE,
  quote = c("needed", "all"),
  eol = "\n",
  escape_formulas = FALSE,
  mode = if (overwrite) "overwrite" else "create"
) {
  check_text(path)
  delim <- delim %||% if (grepl("[.]tsv([.]gz)?$", path, ignore.case = TRUE)) "\t" else ","
  check_text(delim)
  check_text(na)
  check_flag(col_names)
  check_flag(escape_formulas)
  if (!grepl('^[^"\r\n]+$', delim) || grepl('["\r\n]', na) || grepl(delim, na, fixed = TRUE)) {
    mill_abort(
      "{.arg delim} and {.arg na} can't hold a quote, a line end or each other.",
      "argument"
    )
  }
  options <- list(
    delim = delim,
    na = na,
    col_names = col_names,
    quote = check_choice(quote, c("needed", "all")),
    eol = check_choice(eol, c("\n", "\r\n")),
    escape_formulas = escape_formulas
  )
  check_no_dots(...)
  write_files("csv", x, path, partition_by, check_mode(mode, overwrite), options)
}

#' @rdname mill_write_parquet
#' @export
mill_write_json <- function(
  x,
  path,
  partition_by = NULL,
  overwrite = FALSE,
  ...,
  mode = if (overwrite) "overwrite" else "create"
) {
  check_no_dots(...)
  write_files("json", x, path, partition_by, check_mode(mode, overwrite))
}

check_mode <- function(mode, overwrite, call = caller_env()) {
  check_flag(overwrite, call = call)
  mode <- check_choice(mode, c("create", "overwrite", "append", "replace_partitions"), call = call)
  if (overwrite && mode != "overwrite") {
    mill_abort("Give {.arg mode} or {.arg overwrite}, not both.", "argument", call = call)
  }
  mode
}

write_files <- function(format, x, path, keys, mode, options = NULL, call = caller_env()) {
  check_text(path, call = call)
  force(mode)
  refuse <- function(cnd = NULL) {
    message <- "{.arg partition_by} must be the names of columns, in quotes."
    mill_abort(message, "argument", parent = cnd, call = call)
  }
  keys <- withCallingHandlers(keys, error = refuse)
  if (!is.null(keys) && (!is.character(keys) || anyDuplicated(keys))) {
    refuse()
  }
  check_compression(path, format, call)
  x <- as_mill(x)
  options$gzip <- grepl("[.]gz$", path, ignore.case = TRUE)
  is_folder <- length(keys) > 0 || !is.null(options$file_rows) || on_spark(x)
  target <- new_target(path, format, is_folder, mode, source_files(x), step_of(x)$con, call)
  target$options <- options
  there <- target$there <- if (adds_files(target)) present_data(target)
  keys <- agreed_keys(keys, there, target)
  claim <- claim_staging(target)
  on.exit(release(claim))
  types <- with_guessed_frame(x, call = call, function(frame) {
    frame <- fitted_frame(frame, there, keys, target)
    write <- if (is_remote(frame) && is.null(target$place)) write_partitions else write_frame
    write(frame <- settle(frame), target, keys, options)
    # With no rows there are no folders, so the keys go in the one file.
    if (length(keys) > 0 && length(list.dirs(target$staging, recursive = FALSE)) == 0) {
      empty <- data_frame_frame(frame_ptype(frame), frame$con, frame$run)
      write_frame(empty, target, NULL, options)
    }
    column_types(frame)
  })
  publish(target, keys, types)
  invisible(path)
}

# Other programs go by a file's name, so it must not promise a compression that the file lacks.
check_compression <- function(path, format, call) {
  endings <- paste0(packed_endings, "|tar[.]gz")
  # A Parquet file is often named for the compression of its pages.
  if (format == "parquet") {
    endings <- sub("|snappy", "", endings, fixed = TRUE)
  }
  gzip <- switch(format, parquet = NULL, ipc = "|gz|gzip", "|gzip")
  pattern <- paste0("[.](", endings, gzip, ")$")
  ending <- regmatches(path, regexpr(pattern, path, ignore.case = TRUE))
  if (length(ending) == 0) {
    return(invisible())
  }
  advice <- switch(
    format,
    parquet = "Leave that ending out. Parquet has its own {.arg compression}.",
    ipc = "Leave that ending out, or write Parquet, which is compressed.",
    "Leave that ending out, or use {.file .gz} for gzip."
  )
  mill_abort(
    c(
      "Can't write {.file {path}}.",
      x = "millrace does not make {.file {ending}} files.",
      i = advice
    ),
    "file",
    call = call
  )
}

write_frame <- function(frame, target, keys, options) {
  sink <- sink_columns(frame, target$format, keys)
  start_staging(target)
  spec <- list(
    format = target$format,
    staging = engine_path(target$staging),
    path = as_utf8(target$shown),
    # A tool that searches a folder must not take the files that wait there for data.
    ending = if (adds_files(target)) {
      ".staged"
    } else if (target$is_folder) {
      part_ending(target)
    },
    options = options
  )
  plan <- frame_plan(sink$frame)
  engine(.Call(wrap__rust_write, plan, c(spec, sink$spec), query_settings(frame)), frame$run)
}

# Each task on Spark writes a folder of its own, and the driver makes one data set of them.
write_partitions <- function(frame, target, keys, options) {
  start_staging(target)
  tasks <- file.path(engine_path(target$staging), ".tasks")
  dir.create(tasks)
  own <- target[c("shown", "format", "mode", "is_folder", "options")]
  own$call <- verb_call(target$call)
  write <- function(frame) {
    if (!dir.exists(tasks)) {
      refuse_target(own, "The executors and this session must share its file system.")
    }
    # Spark may run a task twice at once. Only the attempt that it accepts is published.
    attempt <- hash(list(Sys.info()[["nodename"]], tempfile(), Sys.time()))
    own$staging <- own$path <- file.path(tasks, attempt)
    write_frame(frame, own, keys, options)
    list(folder = own$staging, files = list.files(own$staging, recursive = TRUE))
  }
  written <- map_partitions(new_scope(set_groups(frame)), write, heavy = FALSE)
  for (i in seq_along(written)) {
    files <- written[[i]]$files
    names <- sprintf("part-%05d-%s", i, sub("^part-", "", basename(files)))
    to <- file.path(target$staging, dirname(files), names)
    lapply(unique(dirname(to)), dir.create, showWarnings = FALSE, recursive = TRUE)
    if (!all(suppressWarnings(file.rename(file.path(written[[i]]$folder, files), to)))) {
      refuse_target(target, "A file that an executor wrote is not there.")
    }
  }
  unlink(tasks, recursive = TRUE, expand = FALSE)
}

part_ending <- function(target) {
  format <- target$format
  extension <- if (format == "ipc") {
    "arrow"
  } else if (identical(target$options$delim, "\t")) {
    "tsv"
  } else {
    format
  }
  paste0(".", extension, if (target$options$gzip && format %in% c("csv", "json")) ".gz")
}

# The files that a table reads as those of a folder.
source_files <- function(x) {
  files <- NULL
  steps <- list(step_of(x))
  while (length(steps) > 0) {
    files <- c(files, unlist(lapply(steps, .subset2, "files")))
    steps <- unique(unlist(lapply(steps, .subset2, "inputs")))
  }
  files
}
