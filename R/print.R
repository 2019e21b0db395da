# Shows the first rows of a lazy table.

# A tibble of the first `n` rows, that prints with the size and groups of the whole table. It holds
# one row more if there is one, to tell that there are more.
preview <- function(x, n = NULL, call = caller_env()) {
  if (!is.null(n)) {
    check_count(n, min = 0, call = call)
  }
  most <- max(n, getOption("pillar.print_max", 20), getOption("pillar.print_min", 10)) + 1
  with_guessed_frame(x, final = FALSE, on_demand = TRUE, most = most, call = call, function(frame) {
    short <- isTRUE(frame$rows <= getOption("pillar.print_max", 20))
    n <- n %||% if (short) frame$rows else getOption("pillar.print_min", 10)
    data <- frame_data(add_limit(frame, n + 1))
    rows <- if (nrow(data) > n) frame$rows else nrow(data)
    header <- c("A millrace table" = paste(format_rows(rows), cli::symbol$times, length(data)))
    names(header) <- paste0(names(header), if (!is.null(frame$con$spark)) " on Spark")
    if (frame$rowwise || is_grouped(frame)) {
      header[[if (frame$rowwise) "Rowwise" else "Groups"]] <- toString(frame$groups)
    }
    whole <- list(header = header, rows = rows, shown = min(n, nrow(data)))
    tibble::new_tibble(data, whole = whole, class = "mill_preview")
  })
}

shown_rows <- function(preview) {
  vec_slice(bare_tibble(preview), seq_len(attr(preview, "whole")$shown))
}

format_rows <- function(rows) {
  if (is.na(rows)) "??" else format(rows, big.mark = ",", scientific = FALSE)
}

#' @exportS3Method pillar::tbl_sum
tbl_sum.mill_preview <- function(x) {
  attr(x, "whole")$header
}

#' @exportS3Method pillar::tbl_nrow
tbl_nrow.mill_preview <- function(x, ...) {
  rows <- attr(x, "whole")$rows
  if (isTRUE(rows <= .Machine$integer.max)) rows else NA_integer_
}

#' @export
format.tbl_mill <- function(x, ..., n = NULL, width = NULL) {
  first <- preview(x, n)
  format(first, ..., n = attr(first, "whole")$shown, width = width)
}

#' @export
print.tbl_mill <- function(x, ..., n = NULL, width = NULL) {
  writeLines(format(x, ..., n = n, width = width))
  invisible(x)
}

#' @exportS3Method pillar::glimpse
glimpse.tbl_mill <- function(x, width = NULL, ...) {
  width <- width %||% getOption("width")
  first <- preview(x, min(width, 3000) %/% 3)
  whole <- attr(first, "whole")
  lines <- utils::capture.output(pillar::glimpse(shown_rows(first), width = width, ...))
  groups <- sprintf("%s: %s", names(whole$header)[-1], whole$header[-1])
  writeLines(c(paste("Rows:", format_rows(whole$rows)), lines[[2]], groups, lines[-(1:2)]))
  invisible(x)
}

# In R Markdown, a table looks as the document's `df_print` makes data frames look.
#' @exportS3Method knitr::knit_print
knit_print.tbl_mill <- function(x, options = NULL, ...) {
  style <- knitr::opts_knit$get("rmarkdown.df_print")
  if (is.null(style) || is_string(style, c("default", "tibble"))) {
    return(knitr::normal_print(x))
  }
  first <- preview(x, if (identical(style, "paged")) options[["max.print"]] %||% 1000)
  table <- knitr::knit_print(shown_rows(first), options = options, ...)
  whole <- attr(first, "whole")
  if (inherits(table, "knit_asis") && nrow(first) > whole$shown) {
    total <- if (is.na(whole$rows)) "" else paste(" of", format_rows(whole$rows))
    table[[1]] <- sprintf("%s\n\nThe first %s%s rows.\n", table, format_rows(whole$shown), total)
  }
  table
}

# The columns, if they are known without running anything: editors ask at any moment.
known_frame <- function(x) {
  tryCatch(step_of(x)$frame, millrace_error = function(cnd) NULL)
}

known_types <- function(x) {
  frame <- known_frame(x)
  if (!is.null(frame)) column_types(frame)
}

#' @exportS3Method utils::str
str.tbl_mill <- function(object, ...) {
  names <- names(known_types(object))
  columns <- if (length(names) > 0) paste0(": ", toString(names, width = 60))
  cat(" millrace table", columns, "\n", sep = "")
}

#' @exportS3Method utils::.DollarNames
.DollarNames.tbl_mill <- function(x, pattern = "") {
  grep(pattern, names2(known_types(x)), value = TRUE)
}
