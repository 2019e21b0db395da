# tidyr's verbs that the engine has no node for. R runs them on the whole table, within the plan.

tidyr_step <- function(data, verb, ..., .call = caller_env()) {
  quos <- capture_all(enquos(...), data)
  label <- sprintf("%s()", verb)
  add_step(data, quos = quos, calls_r = TRUE, call = .call, function(frame) {
    check_fallback(list(frame = frame), label, "it is not native")
    need_data(frame)
    table <- whole_table(frame, label)
    result <- eval_tidy(call2(verb, quote(table), !!!quos, .ns = "tidyr"))
    dressed_frame(result, frame$con, frame$run)
  })
}

#' @exportS3Method tidyr::complete
complete.tbl_mill <- function(data, ...) {
  tidyr_step(data, "complete", ...)
}

#' @exportS3Method tidyr::expand
expand.tbl_mill <- function(data, ...) {
  tidyr_step(data, "expand", ...)
}

#' @exportS3Method tidyr::extract
extract.tbl_mill <- function(data, ...) {
  tidyr_step(data, "extract", ...)
}

#' @exportS3Method tidyr::gather
gather.tbl_mill <- function(data, ...) {
  tidyr_step(data, "gather", ...)
}

#' @exportS3Method tidyr::separate
separate.tbl_mill <- function(data, ...) {
  tidyr_step(data, "separate", ...)
}

#' @exportS3Method tidyr::separate_rows
separate_rows.tbl_mill <- function(data, ...) {
  tidyr_step(data, "separate_rows", ...)
}

#' @exportS3Method tidyr::spread
spread.tbl_mill <- function(data, ...) {
  tidyr_step(data, "spread", ...)
}

#' @exportS3Method tidyr::uncount
uncount.tbl_mill <- function(data, ...) {
  tidyr_step(data, "uncount", ...)
}

#' @exportS3Method tidyr::unite
unite.tbl_mill <- function(data, ...) {
  tidyr_step(data, "unite", ...)
}
