# Helpers for lists and data frames that belong to no one verb.

compact <- function(x) {
  Filter(Negate(is.null), x)
}

bare_tibble <- function(data) {
  rows <- .row_names_info(data, 2L)
  attributes(data) <- list(names = names2(data))
  new_tibble(data, rows)
}

is_bare_column <- function(x) {
  is_atomic(x) && is.null(attributes(x))
}
