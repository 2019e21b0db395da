#' Read CSV and other delimited text
#'
#' Reads files of any size, gzipped or not, on every core. The delimiter, the line of the header
#' and the types are found from the file. Arguments are named as in readr.
#'
#' @section Types:
#' A column gets the narrowest type that holds *all* its values: logical, integer, double, `Date`,
#' `POSIXct`, `hms` or character. Codes with leading zeros stay text. Whole numbers of 16 to 19
#' digits are `integer64`, and longer ones text. Decimal commas, thousands marks and the usual
#' spellings of dates are understood. If they can be read in two ways, such as `01/02/2024` alone,
#' a warning says so.
#'
#' Until a large file has been read its types are a guess, which `print()` shows. A query that
#' meets a value of a wider type starts again, and none of your functions ever sees a wrong type.
#' Only a query that reads a part of more than 256 MB, such as `head()`, keeps the guess.
#'
#' A row with too many or too few fields, and a value that is not of its declared type, are errors
#' that name the file and the line.
#'
#' @inheritSection mill_read_parquet Many files
#' @inheritParams mill_read_parquet
#' @param delim The character between fields. By default a comma, tab, semicolon or bar, whichever
#'   each file uses.
#' @param col_names `TRUE` if there is a header, `FALSE` to use `X1`, `X2` and so on, or the names.
#' @param col_types Types to use in place of the guess: a string with a letter for each column, a
#'   named list of letters or words, or [readr::cols()]. The letters are `c`haracter, `i`nteger,
#'   `I` for integer64, `d`ouble, `n`umber amid other text, `l`ogical, `f`actor, `D`ate, `T` for
#'   date and time, `t`ime, `?` to guess, and `_` to skip. A date may be given as its format, as in
#'   `list(day = "%d/%m/%Y")`. The name `.default` stands for all other columns.
#' @param col_select The columns to keep, as in [dplyr::select()].
#' @param na Text that stands for a missing value.
#' @param quoted_na Is such text missing even in quotes, in a text column? By default, only in a
#'   file that has every field in quotes.
#' @param quote The quote character, or `""` for none.
#' @param escape_backslash Does a backslash escape a quote within quotes, as Spark writes it?
#' @param comment Lines that start with this text are left out.
#' @param trim_ws Drop the spaces around fields that are not in quotes?
#' @param skip The number of lines above the header. By default a title there is passed over, with
#'   a message.
#' @param n_max The most rows to read.
#' @param skip_empty_rows Leave out rows with nothing but delimiters and spaces?
#' @param fill Pad rows that have too few fields?
#' @param encoding The file's encoding, such as `"latin1"`. A byte order mark overrides it.
#' @param decimal_mark `"."` or `","`. By default the values decide.
#' @param tz The zone of times that have no offset.
#' @param locale A [readr::locale()], as another way to give the last three.
#' @param ... readr's `guess_max`, `progress` and `show_col_types` are allowed, and do nothing.
#' @return A lazy table.
#' @export
#' @examples
#' path <- tempfile(fileext = ".csv")
#' writeLines(c("code;day;price", "007;31.01.2024;1,50", "012;01.02.2024;12,00"), path)
#' mill_read_csv(path)
#' mill_read_csv(path, col_types = list(code = "integer"))
mill_read_csv <- function(
  path,
  ...,
  delim = NULL,
  col_names = TRUE,
  col_types = NULL,
  col_select = NULL,
  id = NULL,
  na = c("", "NA"),
  quoted_na = NULL,
  quote = "\"",
  escape_backslash = FALSE,
  comment = "",
  trim_ws = TRUE,
  skip = NULL,
  n_max = Inf,
  skip_empty_rows = TRUE,
  fill = FALSE,
  encoding = locale$encoding %||% "UTF-8",
  decimal_mark = locale$decimal_mark,
  tz = locale$tz %||% "UTC",
  locale = NULL,
  con = NULL
) {
  call <- current_env()
  unknown <- setdiff(names2(list(...)), c("guess_max", "progress", "show_col_types"))
  if (length(unknown) > 0) {
    what <- if (nzchar(unknown[[1]])) "Unknown argument {.arg {unknown}}." else "Name each option."
    mill_abort(what, "argument")
  }
  if (!is.null(locale) && !is.list(locale)) {
    mill_abort("{.arg locale} must come from {.fn readr::locale}.", "argument")
  }
  check_count(n_max, min = 0)
  options <- csv_options(call)
  declared <- declared_types(col_types, tz, call)
  read <- function(declared) {
    typed <- Filter(function(x) !is.null(x$name) && !is.null(x$type), declared)
    keys <- lapply(typed, function(x) c(x$type, name = x$name))
    options$declared <- declared
    read_files("csv", path, id, con, options = options, note = list(keys = keys), call = call)
  }
  x <- read_declared(read, declared, id, call)
  col_select <- enquo(col_select)
  if (!quo_is_null(col_select)) {
    x <- dplyr::select(x, tidyselect::all_of(id), !!col_select)
  }
  if (is.finite(n_max)) utils::head(x, n_max) else x
}

# The checked arguments of the call to `mill_read_csv()` whose environment is `call`.
csv_options <- function(call) {
  flags <- c("trim_ws", "skip_empty_rows", "fill", "escape_backslash")
  texts <- c("quote", "comment", "encoding", "tz")
  options <- env_get_list(call, c(flags, texts, "delim", "na", "quoted_na", "skip", "decimal_mark"))
  given <- function(names) intersect(names, names(compact(options)))
  for (name in c(flags, given("quoted_na"))) {
    check_flag(options[[name]], name, call)
  }
  for (name in texts) {
    check_text(options[[name]], name, call)
  }
  for (name in c(given("delim"), if (nzchar(options$quote)) "quote")) {
    check_mark(options[[name]], name, call)
  }
  if (!is.null(options$skip)) {
    check_count(options$skip, min = 0, arg = "skip", call = call)
  }
  if (!is.null(options$decimal_mark)) {
    options$decimal_mark <- check_choice(options$decimal_mark, c(".", ","), "decimal_mark", call)
  }
  names <- call$col_names
  problem <- if (identical(options$delim, options$quote)) {
    "{.arg delim} and {.arg quote} must differ."
  } else if (!is.character(options$na)) {
    "{.arg na} must be a character vector."
  } else if (!options$tz %in% c("UTC", "") && !options$tz %in% OlsonNames()) {
    "{.arg tz} must be the name of a time zone."
  } else if (!is_bool(names) && !(is.character(names) && length(names) > 0 && !anyNA(names))) {
    "{.arg col_names} must be {.code TRUE}, {.code FALSE} or the names."
  }
  if (!is.null(problem)) {
    mill_abort(problem, "argument", call = call)
  }
  c(options, list(has_header = isTRUE(names), names = if (is.character(names)) names))
}

check_mark <- function(x, arg, call) {
  if (!is_string(x) || !grepl("^[\\x01-\\x09\\x0b\\x0c\\x0e-\\x7f]\\z", x, perl = TRUE)) {
    mill_abort("{.arg {arg}} must be one ASCII character.", "argument", call = call)
  }
}
