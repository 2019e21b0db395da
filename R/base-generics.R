# Base R's generics, whose default methods would work on the insides of a lazy table.

# A method that calls `generic` with each lazy table collected.
collecting <- function(generic) {
  collected <- function(x) if (inherits(x, "tbl_mill")) collect.tbl_mill(x) else x
  function(...) do.call(generic, lapply(list(...), collected))
}

#' @export
rbind.tbl_mill <- collecting("rbind")

#' @export
cbind.tbl_mill <- collecting("cbind")

#' @export
summary.tbl_mill <- function(object, ...) {
  summary(collect.tbl_mill(object), ...)
}

#' @export
as.list.tbl_mill <- function(x, ...) {
  as.list(collect.tbl_mill(x), ...)
}

#' @export
as.matrix.tbl_mill <- function(x, ...) {
  as.matrix(collect.tbl_mill(x), ...)
}

#' @export
split.tbl_mill <- function(x, f, drop = FALSE, ...) {
  split(collect.tbl_mill(x), f, drop, ...)
}

#' @export
unique.tbl_mill <- function(x, incomparables = FALSE, ...) {
  plain <- isFALSE(incomparables) && ...length() == 0
  if (plain) dplyr::distinct(x) else unique(collect.tbl_mill(x), incomparables, ...)
}

#' @export
duplicated.tbl_mill <- function(x, incomparables = FALSE, ...) {
  duplicated(collect.tbl_mill(x), incomparables, ...)
}

#' @export
anyDuplicated.tbl_mill <- function(x, incomparables = FALSE, ...) {
  anyDuplicated(collect.tbl_mill(x), incomparables, ...)
}

#' @export
is.na.tbl_mill <- function(x) {
  is.na(collect.tbl_mill(x))
}

#' @exportS3Method stats::na.omit
na.omit.tbl_mill <- function(object, ...) {
  stats::na.omit(collect.tbl_mill(object), ...)
}

#' @export
with.tbl_mill <- function(data, expr, ...) {
  eval(substitute(expr), collect.tbl_mill(data), parent.frame())
}

#' @export
within.tbl_mill <- function(data, expr, ...) {
  eval(call("within", collect.tbl_mill(data), substitute(expr)), parent.frame())
}

#' @exportS3Method stats::na.exclude
na.exclude.tbl_mill <- function(object, ...) {
  stats::na.exclude(collect.tbl_mill(object), ...)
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
droplevels.tbl_mill <- function(x, ...) {
  droplevels(collect.tbl_mill(x), ...)
}

#' @exportS3Method base::unlist
unlist.tbl_mill <- function(x, ...) {
  unlist(collect.tbl_mill(x), ...)
}

#' @exportS3Method utils::type.convert
type.convert.tbl_mill <- function(x, ...) {
  utils::type.convert(collect.tbl_mill(x), ...)
}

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
rev.tbl_mill <- function(x) {
  x[rev(names(x))]
}

# Editors ask this of every variable, so it runs nothing.
#' @export
length.tbl_mill <- function(x) {
  types <- known_types(x)
  if (is.null(types)) NA_integer_ else length(types)
}
