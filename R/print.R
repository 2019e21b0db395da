# Shows the first rows of a lazy table.

# Reads one row more than `n`, to tell whether there are more.
preview <- function(x, n, call = caller_env()) {
  with_frame(x, frugal = TRUE, call = call, function(frame) {
    data <- frame_data(add_limit(frame, n + 1))
    more <- nrow(data) > n
    rows <- if (more) frame$rows else nrow(data)
    size <- if (is.na(rows)) "??" else format(rows, big.mark = ",", scientific = FALSE)
    header <- c("A millrace table" = paste(size, cli::symbol$times, length(data)))
    if (frame$rowwise || is_grouped(frame)) {
      header[[if (frame$rowwise) "Rowwise" else "Groups"]] <- toString(frame$groups)
    }
    list(data = utils::head(data, n), header = header, more = more, size = size)
  })
}

#' @export
format.tbl_mill <- function(x, ..., n = NULL, width = NULL) {
  n <- n %||% getOption("pillar.print_min", 10)
  check_count(n, min = 0)
  shown <- preview(x, n)
  data <- tibble::new_tibble(shown$data, header = shown$header, class = "mill_preview")
  lines <- format(data, ..., n = Inf, width = width)
  c(lines, if (shown$more) pillar::style_subtle(paste("#", cli::symbol$info, "more rows")))
}

#' @export
print.tbl_mill <- function(x, ..., n = NULL, width = NULL) {
  writeLines(format(x, ..., n = n, width = width))
  invisible(x)
}

#' @exportS3Method pillar::tbl_sum
tbl_sum.mill_preview <- function(x) {
  attr(x, "header")
}

#' @exportS3Method pillar::glimpse
glimpse.tbl_mill <- function(x, width = NULL, ...) {
  width <- width %||% getOption("width")
  shown <- preview(x, width %/% 3)
  lines <- utils::capture.output(pillar::glimpse(shown$data, width = width, ...))
  groups <- shown$header[-1]
  writeLines(c(
    paste("Rows:", shown$size),
    lines[[2]],
    sprintf("%s: %s", names(groups), groups),
    lines[-(1:2)]
  ))
  invisible(x)
}

#' @exportS3Method utils::str
str.tbl_mill <- function(object, ...) {
  # RStudio calls this on every variable, so it must not run the query.
  frame <- step_of(object)$frame
  columns <- if (!is.null(frame)) paste0(": ", toString(names(frame$ids), width = 60))
  cat(" millrace table", columns, "\n", sep = "")
}
