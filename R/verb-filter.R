# Verbs that keep some rows, in their order.

#' @exportS3Method dplyr::filter
filter.tbl_mill <- function(.data, ..., .by = NULL, .preserve = FALSE) {
  filter_step(.data, capture_dots(.data, ...), enquo(.by), .preserve, identity)
}

#' @exportS3Method dplyr::filter_out
filter_out.tbl_mill <- function(.data, ..., .by = NULL, .preserve = FALSE) {
  invert <- function(tests) list(ir_scalar("not_true", list(ir_connect("&", tests)), logical()))
  filter_step(.data, capture_dots(.data, ...), enquo(.by), .preserve, invert)
}

filter_step <- function(.data, quos, by, preserve, finish, call = caller_env()) {
  check_flag(preserve, ".preserve", call)
  named <- names(quos)[nzchar(names2(quos))]
  if (length(named) > 0) {
    hint <- "Did you mean {.code ==} in place of {.code {named[[1]]} =}?"
    mill_abort(c("Conditions can't have names.", i = hint), "argument", call = call)
  }
  keep <- function(scope) {
    tests <- lapply(unname(quos), row_test, scope = scope)
    lower_filter(scope, finish(tests))
  }
  slice_step(.data, keep, by, quos = quos, by_arg = ".by", preserve = preserve, call = call)
}

row_test <- function(quo, scope) {
  check <- function(x) {
    if (is.matrix(x) && is.logical(x) && ncol(x) == 1) {
      x <- x[, 1]
    }
    if (!is.logical(x) || !is.null(dim(x))) {
      mill_abort(
        "{.code {as_label(quo)}} must be logical, not {.cls {vec_ptype_full(x %||% list())}}.",
        "type"
      )
    }
    as.vector(x)
  }
  test <- row_values(scope, quo, check)
  if (is.null(test) || !ir_kind(test) %in% c("logical", "unknown")) {
    check(test$type)
    # A logical with names or a class.
    test <- if (is_constant(test)) {
      ir_constant(check(test$value))
    } else {
      ir_in_r(check, list(test), logical(), "drop attributes")
    }
  }
  test
}
