# Base R's generics for data frames, whose default methods would misread a lazy table as a list.

#' @export
subset.tbl_mill <- function(x, subset, select, drop = FALSE, ...) {
  if (!missing(subset)) {
    groups <- syms(dplyr::group_vars(x))
    rows <- dplyr::filter(dplyr::ungroup(x), {{ subset }})
    x <- dplyr::group_by(rows, !!!groups, .drop = dplyr::group_by_drop_default(x))
  }
  positions <- as.list(set_names(seq_along(names(x)), names(x)))
  columns <- if (missing(select)) TRUE else eval_tidy(enquo(select), positions)
  x[, columns, drop = drop]
}

#' @export
unique.tbl_mill <- function(x, ...) {
  if (...length() == 0) dplyr::distinct(x) else unique(collect.tbl_mill(x), ...)
}

#' @exportS3Method stats::na.omit
na.omit.tbl_mill <- function(object, ...) {
  drop_na.tbl_mill(object, tidyselect::where(is.atomic))
}

#' @exportS3Method stats::na.exclude
na.exclude.tbl_mill <- function(object, ...) {
  stats::na.exclude(collect.tbl_mill(object), ...)
}

#' @export
with.tbl_mill <- function(data, expr, ...) {
  eval(substitute(expr), collect.tbl_mill(data), parent.frame())
}

#' @export
within.tbl_mill <- function(data, expr, ...) {
  eval(call("within", collect.tbl_mill(data), substitute(expr)), parent.frame())
}

#' @export
summary.tbl_mill <- function(object, ...) {
  summary(collect.tbl_mill(object), ...)
}

#' @export
by.tbl_mill <- function(data, ...) {
  by(collect.tbl_mill(data), ...)
}

#' @export
all.equal.tbl_mill <- function(target, current, ...) {
  collecting(all.equal)(target, current, ...)
}

#' @export
is.na.tbl_mill <- function(x) {
  is.na(collect.tbl_mill(x))
}

#' @export
anyNA.tbl_mill <- function(x, recursive = FALSE) {
  anyNA(collect.tbl_mill(x), recursive)
}

#' @export
rev.tbl_mill <- function(x) {
  x[rev(names(x))]
}

# A method that calls `generic` again, on the rows.
on_rows <- function(generic) {
  function(x, ...) generic(collect.tbl_mill(x), ...)
}

#' @export
anyDuplicated.tbl_mill <- on_rows(anyDuplicated)

#' @export
as.list.tbl_mill <- on_rows(as.list)

#' @export
as.matrix.tbl_mill <- on_rows(as.matrix)

#' @export
droplevels.tbl_mill <- on_rows(droplevels)

#' @export
duplicated.tbl_mill <- on_rows(duplicated)

#' @export
split.tbl_mill <- on_rows(split)
