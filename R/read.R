#' Read Parquet, Arrow IPC and JSON files
#'
#' A query reads only the files, row groups and columns that it needs, on every core, and never
#' needs them all in memory. See `vignette("files")`.
#'
#' @section Many files:
#' Files are read in the order given, and those of a folder or a glob in the order of their names.
#' Their columns are united by name and common type. A file that lacks a column has `NA` there.
#'
#' Parquet and IPC files combine as in [dplyr::bind_rows()]: units are converted, and factor levels
#' and value labels are united. A file with no values in a column can't cause a conflict. If a
#' column has no common type, a query that uses it is an error that names two of the files, and
#' other queries work. `where(is.numeric)` and `where(is.character)` do not select such a column.
#'
#' A folder is searched to any depth, but for names that start with `.` or `_`. Folders named
#' `key=value` give columns, and a filter on those skips whole files. A file that has a key as a
#' column of its own keeps its values. A key with spellings such as `01` or `10.0` is text, and
#' comparing it with a number gives a warning: use `as.numeric(month) == 1`.
#'
#' @section Types:
#' 64-bit and unsigned integers are integers if they all fit, and otherwise `integer64` or double.
#' A decimal is the nearest double. A decimal column of scale 0 is `integer64` if it has a number
#' beyond 2^53 and all fit in 64 bits. Where a file has no statistics to tell which, these types are
#' a guess until it has been read, as for [mill_read_csv()].
#'
#' Times without a zone are in UTC, lists and binary values are list columns, and structs are data
#' frame columns. Big-endian IPC is refused.
#'
#' What [mill_write_parquet()] or [mill_write_ipc()] wrote comes back with its R classes and
#' attributes. So do the columns that the arrow package wrote, such as haven's labelled vectors,
#' and no code in the file is run. An attribute that is not plain data, or that describes single
#' rows as names do, is left out with a warning. The table's own class and groups are not restored.
#'
#' JSON has an object on each line, or is one array of objects, and may be compressed as CSV may.
#' Its columns and types come from the whole file, as for [mill_read_csv()]. Strings in ISO 8601 are
#' dates and times, and a key whose values are of several types is text. `NaN`, `Infinity` and
#' `-Infinity` are numbers.
#'
#' With `col_types`, each file's values are converted before the files are united, as if they were
#' text in a CSV file. A value that does not fit is an error.
#'
#' @param path Files, folders, or globs such as `"logs/*.json"` and `"logs/**/*.json"`. They
#'   may be in object storage or on the web: see [mill_storage].
#' @param ... Not used.
#' @param objects Restore the R objects, such as models, that are in the cells of a list column?
#'   Otherwise they are raw vectors. Like [readRDS()] this can run code, so use it only on files
#'   that you trust.
#' @param id The name of a column to add, with the path of each row's file.
#' @param col_types,col_select Types for some columns, and the columns to keep, as for
#'   [mill_read_csv()].
#' @param on_error `"skip"` leaves out the rows that can't be read, with a warning: see
#'   [mill_problems()].
#' @inheritParams as_mill
#' @return A lazy table.
#' @export
#' @examples
#' path <- tempfile()
#' mill_write_parquet(mtcars, path, partition_by = "cyl")
#' mill_read_parquet(path) |> dplyr::filter(cyl == 6)
#'
#' mill_read_ipc(mill_write_ipc(iris, tempfile()))
#'
#' path <- tempfile(fileext = ".json")
#' writeLines(c('{"day": "2024-01-31", "n": 1}', '{"day": "2024-02-01"}'), path)
#' mill_read_json(path)
mill_read_parquet <- function(
  path,
  ...,
  objects = FALSE,
  id = NULL,
  con = NULL,
  col_types = NULL,
  col_select = NULL
) {
  check_no_dots(...)
  read_table("parquet", col_types, enquo(col_select), objects = objects)
}

#' @rdname mill_read_parquet
#' @export
mill_read_ipc <- function(
  path,
  ...,
  objects = FALSE,
  id = NULL,
  con = NULL,
  col_types = NULL,
  col_select = NULL
) {
  check_no_dots(...)
  read_table("ipc", col_types, enquo(col_select), objects = objects)
}

#' @rdname mill_read_parquet
#' @export
mill_read_json <- function(
  path,
  ...,
  id = NULL,
  con = NULL,
  col_types = NULL,
  col_select = NULL,
  on_error = c("stop", "skip")
) {
  check_no_dots(...)
  options <- list(skips_bad_rows = check_choice(on_error, c("stop", "skip")) == "skip")
  read_table("json", col_types, enquo(col_select), options)
}

# Does the work of the reader whose environment is `call`, which has its `path`, `id` and `con`.
read_table <- function(
  format,
  col_types,
  col_select,
  options = list(),
  tz = "UTC",
  ...,
  arguments = given_arguments(call),
  call = caller_env()
) {
  force(arguments)
  con <- connection_or_default(call$con, call)
  if (!is.null(call$id)) {
    check_text(call$id, "id", call)
  }
  read <- function(declared) {
    typed <- Filter(function(x) !is.null(x$name) && !is.null(x$type), declared)
    options$declared <- declared
    note <- list(keys = lapply(typed, function(x) c(x$type, name = x$name)))
    spec <- list(format = format, id = call$id, options = options, note = note)
    read_files(spec, get("path", call), con, arguments, call, ...)
  }
  read_declared(read, declared_types(col_types, tz, call), call$id, col_select, call)
}

# The arguments that a reader was called with, which a saved table gives it again.
given_arguments <- function(env = caller_env()) {
  names <- setdiff(names(formals(frame_fn(env))), c("...", "col_select", "con"))
  is_given <- function(name) !eval(call("missing", sym(name)), env)
  mget(Filter(is_given, names), env)
}

read_files <- function(spec, path, con, arguments, call, objects = FALSE, repair = NULL) {
  check_flag(objects, call = call)
  with_found_files(path, spec$format, con, call, function(found) {
    spec <- c(spec, found_spec(found))
    if (!is.null(repair)) {
      spec$options$repairs <- repaired_headers(spec, repair, con, call)
    }
    args <- list(format = spec$format, arguments = arguments, folder = getwd())
    if (!identical(shown_url(path), path)) {
      args$arguments$path <- shown_url(path)
      args$has_secrets <- TRUE
    }
    open_files(spec, objects, con, call, args)
  })
}

found_spec <- function(found) {
  list(
    paths = engine_path(found$path),
    folders = as_utf8(found$folder),
    labels = found$path,
    listed = found$listed,
    remote = found$remote
  )
}

open_files <- function(spec, objects, con, call, args = list()) {
  run <- new_run(verb_call(call))
  opened <- engine(.Call(wrap__rust_open_files, spec, con$settings), run)
  step <- new_step(con, "files", args, in_memory = FALSE)
  step$files <- spec$paths[spec$listed]
  if (isTRUE(spec$options$skips_bad_rows)) {
    step$skipping <- list(list(dataset = opened$handle, labels = as_utf8(spec$labels)))
  }
  make <- frame_maker(con, objects, if (!is.null(con$spark)) spec)
  guess_types(step, opened, make, run, new_columns = spec$format == "json")
  # The driver must not read all of a large data set, so on Spark the guess stands.
  if (!is.null(con$spark)) {
    if (opened$about$bytes <= checked_bytes) {
      settle_guesses(step, run)
    }
    step$guesses <- NULL
  }
  new_tbl_mill(step)
}

# With a `spec`, other processes can open the files too.
frame_maker <- function(con, objects, spec = NULL) {
  list(con, objects, spec)
  function(opened) {
    about <- opened$about
    attr(opened$handle, "origin") <- if (!is.null(spec)) list(spec = spec, columns = about$columns)
    source <- list(op = "files", dataset = opened$handle)
    frame <- described_frame(source, about$columns, con, about$rows %||% NA, objects)
    frame <- with_padded_keys(frame, as.character(about$padded_keys))
    frame$attrs <- with_sound_metadata(unpack_attributes(about$attributes))
    as_given(frame)
  }
}

# A frame of a source whose `columns` the engine has described.
described_frame <- function(source, columns, con, rows = NA, objects = FALSE) {
  names <- vapply(columns, .subset2, "", "name")
  names(columns) <- vec_as_names(names, repair = "unique", quiet = TRUE)
  frame <- new_frame(source, lapply(columns, function(x) stored_ptype(x$type)), con, rows)
  for (id in which(vapply(columns, needs_restoring, NA))) {
    restore <- if (columns[[id]]$type$kind == "mixed") combine_column else restore_column
    frame <- with_sound_metadata(restore(frame, id, columns[[id]], objects))
  }
  frame
}

needs_restoring <- function(column) {
  !is.null(column$layout) || column$type$kind %in% c(nested_kinds, "mixed")
}

restore_column <- function(frame, id, column, objects) {
  restorer <- column_restorer(column, objects)
  type <- restorer$type
  alike <- kind_of(type) == column$type$kind && typeof(type) == typeof(id_type(frame, id))
  if (alike && !identical(column$layout$as, "labels")) {
    id_type(frame, id) <- type
    return(frame)
  }
  name <- names(frame$ids)[[id]]
  if (column$type$kind %in% nested_kinds && kind_of(type) == "object") {
    recipe <- new_recipe(column$type, restorer$layout, objects)
    cells <- list(recipe = recipe, type = column$type, layout = restorer$layout)
    expr <- list(fn = "nested", args = list(list(col = id)), options = list(recipe = recipe))
    node <- list(op = "project", ids = next_ids(frame), names = name, expr = expr)
    frame$ids[[name]] <- node$ids
    return(with_cells(add_node(frame, node, list(type)), node$ids, cells))
  }
  rebuilt <- function(x) {
    if (!is.list(x)) {
      return(restorer$restore(x))
    }
    x$parts <- lapply(x$parts, restorer$restore)
    from_engine(x, type)
  }
  convert_column(frame, name, type, "rebuild", function(x) {
    to_engine(with_sound_metadata(rebuilt(x)))
  })
}

# The R `type` of a described column, and a function to `restore` the values that the engine read.
column_restorer <- function(column, objects) {
  force(objects)
  layout <- column$layout
  restore <- function(x) restore_values(x, column$type, layout, objects)
  if (isTRUE(layout$from_arrow)) {
    tryCatch(vec_init(restore(no_values(column$type))), error = function(cnd) {
      message <- "The R attributes of {.var {column$name}} are left out: they don't fit its values."
      cli::cli_warn(message, class = "millrace_warning")
      layout <<- NULL
    })
  }
  type <- restore(no_values(column$type))
  for (package in class_packages[intersect(class(type), names(class_packages))]) {
    requireNamespace(package, quietly = TRUE)
  }
  list(type = type, layout = layout, restore = restore)
}

# Without their packages' methods, missing codes would count as values and units would not convert.
class_packages <- c(haven_labelled = "haven", units = "units")

# Replaces a column by one that R makes from each batch of it, both as the engine holds them.
convert_column <- function(frame, name, type, verb, convert) {
  force(convert)
  node <- list(
    op = "udf",
    ids = next_ids(frame),
    names = name,
    args = frame$ids[[name]],
    pure = TRUE
  )
  node$label <- sprintf("%s `%s`, batch by batch", verb, name)
  node$callback <- function(batch) {
    list(rows = batch$rows, columns = list(convert(batch$columns[[1]])))
  }
  frame$ids[[name]] <- node$ids
  add_node(frame, node, list(type))
}

with_sound_metadata <- function(code) {
  withCallingHandlers(code, error = function(cnd) {
    mill_abort(
      "Can't rebuild R's values from a file's metadata.",
      "file",
      parent = cnd,
      call = NULL
    )
  })
}
