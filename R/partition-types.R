# Makes one table of partitions whose columns R computed, and which may differ in their types.

# All that a partition's frame has besides its rows, with its columns numbered from 1. If it is
# stored, its logical columns that are not all `NA` are known to be `filled`.
frame_shape <- function(frame) {
  cells <- set_names(as.list(frame$cells)[as.character(frame$ids)], seq_along(frame$ids))
  types <- column_types(frame)
  flags <- if (is_stored(frame)) frame$ids[vapply(types, identical, NA, logical())]
  is_filled <- \(id) is_ever_true(new_scope(set_groups(frame)), ir_present(ir_column(frame, id)))
  shape <- list(types = types, cells = compact(cells), filled = names(Filter(is_filled, flags)))
  c(set_names(frame[shape_fields], shape_fields), shape, list(earlier = frame$run$earlier_types))
}

# As `common_types()`, or `NULL`. The driver then finds out what is wrong.
alike_types <- function(types, filled) {
  types <- unique(types)
  # Whether combining keeps the names of values depends on each group's type.
  is_same <- \(at) length(unique(lapply(types, .subset2, at))) == 1
  named <- unlist(lapply(types, \(x) which(vapply(x, has_row_names, NA))))
  if (length(unique(lapply(types, names))) == 1 && all(vapply(named, is_same, NA))) {
    common <- tryCatch(common_types(types), millrace_error = \(cnd) NULL)
    if (all(vapply(common[unname(filled)], takes_logicals, NA))) common
  }
}

# The columns of all partitions, in the types that combining them would give.
common_types <- function(types) {
  names <- unique(unlist(lapply(types, names)))
  lapply(set_names(names[order(names == ".error")]), function(name) {
    own <- unique(compact(lapply(types, \(x) x[[name]])))
    # Whether such a column is all `NA` shows when it is read.
    is_blank <- vapply(own, identical, NA, logical())
    own <- if (all(is_blank)) own else own[!is_blank]
    if (length(own) == 1) {
      return(own[[1]])
    }
    type <- type_of(combine_tables(lapply(own, \(x) new_tibble(set_names(list(x), name), 0L)))[[1]])
    if (any(vapply(own, has_row_names, NA))) with_own_names(type) else type
  })
}

# The rows of a block that has the types of its own partition, in those of the whole table.
conformed_batch <- function(line, conform) {
  from <- conform$from[[as.character(line_header(line)$part)]]
  batch <- line_batch(line, exported = TRUE)
  own <- seq_along(from)
  data <- import_batch(list(rows = batch$rows, columns = batch$columns[own]), from)
  column <- function(type, name) {
    x <- if (batch$rows > 0) data[[name]]
    cast <- if (is.null(x)) vec_init(type, batch$rows) else conform_column(x, type, name, TRUE)
    engine_column(if (has_row_names(x)) vec_set_names(cast, vec_names(x)) else cast, type)
  }
  columns <- unname(Map(column, conform$to, names(conform$to)))
  list(
    rows = batch$rows,
    columns = c(columns, batch$columns[setdiff(seq_along(batch$columns), own)])
  )
}
