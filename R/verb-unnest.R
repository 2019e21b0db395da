# Gives the elements of list cells rows of their own. Unless the engine holds the cells, R opens
# those of each batch, and the engine repeats the other columns.

#' @exportS3Method tidyr::unnest
unnest.tbl_mill <- function(
  data,
  cols,
  ...,
  keep_empty = FALSE,
  ptype = NULL,
  names_sep = NULL,
  names_repair = "check_unique"
) {
  cols <- capture(enquo(cols))
  check_flag(keep_empty)
  if (!is.null(names_sep)) {
    check_text(names_sep)
  }
  args <- list(
    cols = cols,
    keep_empty = keep_empty,
    ptypes = by_column(ptype, is_prototype),
    names_sep = names_sep,
    repair = names_repair
  )
  add_step(data, "unnest", args)
}

bind_unnest <- function(frame, cols, keep_empty, ptypes, names_sep, repair, once) {
  chosen <- select_columns(frame, cols, allow_rename = FALSE)
  names <- names(chosen$positions)
  result <- settle(set_groups(chosen$frame), frame$ids[names])
  if (length(names) > 0) {
    ptypes <- lapply(set_names(names), column_lookup(ptypes))
    result <- unnest_cells(result, ptypes, keep_empty, names_sep) %||%
      unnest_frame(result, ptypes, keep_empty, names_sep)
  }
  result <- repair_names(result, repair, once)
  result$attrs <- NULL
  # The keys of a rowwise table become its groups.
  frame$rowwise <- FALSE
  as_tidied(result, frame)
}

# As `unnest_frame()`, by the engine alone, for one column whose cells it holds; or else `NULL`.
unnest_cells <- function(frame, ptypes, keep_empty, names_sep) {
  name <- names(ptypes)
  x <- if (length(name) == 1 && is.null(ptypes[[1]])) ir_column(frame, frame$ids[[name]])
  if (has_cells_of(x, "list") && is.null(names(x$type)) && !is.null(x$cells$type$item)) {
    type <- item_type(x$cells)
    inner <- inner_cells(x$cells$type$item, x$cells$layout$item, type)
    if (is.null(inner) || !is.null(vec_names(type))) {
      return(NULL)
    }
    id <- next_ids(frame)
    node <- list(op = "unnest", ids = id, names = name, list = x$id, from = x$cells$recipe)
    frame <- add_node(frame, c(node, inner$options, keep_empty = keep_empty), list(type))
    x <- ir_column(with_cells(frame, id, inner$cells) -> frame, id)
  } else if (!has_cells_of(x, "data.frame")) {
    return(NULL)
  }
  scope <- new_scope(frame)
  irs <- if (!is.data.frame(x$type)) {
    list(x)
  } else {
    tryCatch(
      lapply(seq_along(x$type), ir_field, x = x, scope = scope),
      mill_declined = function(cnd) NULL
    )
  }
  if (is.null(irs)) {
    return(NULL)
  }
  made <- names(unpack_values(set_names(list(x$type), name), names_sep)[[1]])
  ids <- lower_columns(scope, set_names(irs, made))
  at <- match(name, names(frame$ids))
  scope$frame$ids <- append(frame$ids[-at], ids, at - 1L)
  scope$frame
}

# `ptypes` has an entry for each column to open: the type of its elements, or `NULL`.
unnest_frame <- function(frame, ptypes, keep_empty, names_sep) {
  args <- frame$ids[names(ptypes)]
  types <- column_types(frame, names(ptypes))
  ptypes <- Map(function(ptype, type) ptype %||% element_type(type), ptypes, types)
  need_data(frame)
  may_spread(new_scope(frame))
  reader <- peek_reader(frame, args)
  # The cells of a table are in R already, so all of them can have a say in the types.
  run <- if (frame$source$op == "table") list(whole = TRUE) else frame$run
  declared <- !vapply(ptypes, is.null, NA)
  batches <- list()
  repeat {
    more <- lapply(look_ahead(run, reader$peek), set_names, names(args))
    batches <- c(batches, more)
    ptypes[!declared] <- lapply(names(ptypes)[!declared], function(name) {
      cells <- unlist(lapply(more, function(batch) unname(vec_data(batch[[name]]))), FALSE)
      vec_ptype_common(ptypes[[name]], !!!cells, .arg = name, .call = NULL)
    })
    if (length(more) == 0 || !any(vapply(ptypes, is.null, NA))) break
  }
  ahead <- lapply(batches, open_cells, ptypes, keep_empty)
  shape <- unnested_shape(ahead, ptypes)
  made <- unpack_values(shape, names_sep)
  next_ahead <- list_reader(ahead)
  rm(ahead, batches, more)
  callback <- function(batch) {
    opened <- next_ahead() %||% open_cells(import_batch(batch, types), ptypes, keep_empty, declared)
    values <- unlist(unname(unpack_values(opened$values, NULL)), recursive = FALSE)
    columns <- Map(engine_column, unname(values), new_types)
    list(rows = length(opened$rows), columns = c(list(opened$rows), columns))
  }
  new_types <- unlist(unname(made), recursive = FALSE)
  frame <- reader$frame
  ids <- set_names(next_ids(frame, length(new_types)), names2(new_types))
  node <- list(op = "pick", ids = unname(ids), names = names(ids), args = unname(args))
  label <- paste0("unnest: open the cells of ", toString(names(args)))
  frame <- add_node(frame, c(node, callback = callback, label = label, pure = FALSE), new_types)
  columns <- lapply(seq_along(frame$ids), function(i) frame$ids[i])
  columns[match(names(args), names(frame$ids))] <- vec_chop(ids, sizes = unname(lengths(made)))
  frame$ids <- unlist(columns) %||% frame$ids[0]
  frame
}

element_type <- function(type) {
  if (obj_is_list(type)) vec_set_names(attr(type, "ptype", TRUE), NULL) else empty_column(type)
}

# The opened columns without rows. They have names if they have in any batch.
unnested_shape <- function(opened, ptypes) {
  lapply(set_names(names(ptypes)), function(name) {
    parts <- lapply(opened, function(x) utils::head(x$values[[name]], 1))
    type <- ptypes[[name]]
    if (is.null(type)) {
      return(if (sum(lengths(parts)) == 0) unspecified() else logical())
    }
    type_of(list_unchop(c(list(type), unname(parts)), ptype = type))
  })
}

# For each of `values`, a named list of the columns that it becomes.
unpack_values <- function(values, names_sep) {
  unpack <- function(x, name) {
    if (!is.data.frame(x)) {
      return(set_names(list(x), name))
    }
    prefix <- if (!is.null(names_sep)) paste0(name, names_sep)
    set_names(as.list(bare_tibble(x)), paste0(prefix, names(x), recycle0 = !is.null(prefix)))
  }
  Map(unpack, values, names(values))
}

# The `rows` of a batch that the result comes from, and the `values` of each column there.
open_cells <- function(batch, ptypes, keep_empty, declared = TRUE) {
  lists <- vapply(batch, obj_is_list, NA)
  cells <- lapply(batch[lists], function(x) unname(vec_data(x)))
  sizes <- cell_sizes(cells, nrow(batch), keep_empty, all(lists))
  rows <- rep(seq_len(nrow(batch)), sizes)
  open <- function(name, declared) {
    type <- ptypes[[name]]
    if (!lists[[name]]) {
      return(vec_slice(vec_cast(batch[[name]], type, x_arg = name, call = NULL), rows))
    }
    x <- cells[[name]][sizes > 0]
    if (!declared) {
      check_cell_type(x, type, name)
    }
    type <- type %||% logical()
    have <- list_sizes(x)
    x[have == 0] <- list(vec_init(type))
    values <- list_unchop(x, ptype = type, error_arg = name, error_call = NULL)
    have <- pmax(have, 1L)
    wanted <- sizes[sizes > 0]
    if (all(have == wanted)) values else vec_rep_each(values, rep(wanted %/% have, have))
  }
  list(rows = rows, values = Map(open, set_names(names(batch)), declared))
}

check_cell_type <- function(cells, type, name) {
  common <- vec_ptype_common(type, !!!cells, .arg = name, .call = NULL)
  if (!identical(common %||% logical(), type %||% logical())) {
    message <- "A later cell of {.var {name}} needs the type {.cls {vec_ptype_full(common)}}."
    mill_abort(c(message, i = "Give a type that fits every cell as {.arg ptype}."), "ptype")
  }
}

# How many rows each row becomes. A `NULL`, or a cell of size 1, is recycled.
cell_sizes <- function(cells, rows, keep_empty, only_lists) {
  sizes <- rep(1L, rows)
  blank <- rep(only_lists && !keep_empty, rows)
  for (x in cells) {
    null <- vec_detect_missing(x)
    own <- list_sizes(x)
    own[null | (keep_empty & own == 0L)] <- 1L
    i <- match(TRUE, own != sizes & own != 1L & sizes != 1L)
    if (!is.na(i)) {
      mill_abort("A row has cells of sizes {sizes[[i]]} and {own[[i]]}, which differ.", "size")
    }
    sizes[sizes == 1L] <- own[sizes == 1L]
    blank <- blank & null
  }
  replace(sizes, blank, 0L)
}
