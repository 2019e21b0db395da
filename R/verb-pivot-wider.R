# Spreads values over new columns. One pass finds the names, and a second one fills the columns.

#' @exportS3Method tidyr::pivot_wider
pivot_wider.tbl_mill <- function(
  data,
  ...,
  id_cols = NULL,
  id_expand = FALSE,
  names_from = "name",
  names_prefix = "",
  names_sep = "_",
  names_glue = NULL,
  names_sort = FALSE,
  names_vary = "fastest",
  names_expand = FALSE,
  names_repair = "check_unique",
  values_from = "value",
  values_fill = NULL,
  values_fn = NULL,
  unused_fn = NULL
) {
  quos <- list(ids = enquo(id_cols), names = enquo(names_from), values = enquo(values_from))
  if (missing(id_cols) && ...length() == 1 && !is_named(enquos(...))) {
    quos$ids <- enquos(...)[[1]]
  } else {
    check_no_dots(...)
  }
  check_flag(id_expand)
  is_fill <- function(x) !obj_is_list(x) && obj_is_vector(x) && vec_size(x) == 1
  args <- list(
    selections = capture_all(quos),
    expand = id_expand,
    by_column = list(
      fill = by_column(values_fill, is_fill),
      summary = by_column(values_fn, is_callable_arg, as_function),
      unused = by_column(unused_fn, is_callable_arg, as_function)
    ),
    repair = names_repair,
    options = mget(paste0("names_", c("prefix", "sep", "glue", "sort", "vary", "expand")))
  )
  add_step(data, "pivot_wider", args)
}

bind_pivot_wider <- function(frame, selections, expand, by_column, repair, options, once) {
  roles <- wider_roles(frame, selections)
  need_data(frame)
  table <- set_groups(reusable(settle(roles$frame)))
  labels <- frame_data(distinct_frame(keep_columns(table, roles$names)))
  rule <- c(lapply(by_column, column_lookup), expand = expand)
  result <- widen(table, roles, wider_spec(labels, roles$values, options), rule)
  result <- repair_names(result, repair, once)
  result$attrs <- frame$attrs
  as_tidied(result, frame)
}

wider_spec <- function(labels, values, options) {
  sample <- labels
  sample[setdiff(values, names(labels))] <- list(logical(nrow(labels)))
  from <- list(names_from = names(labels), values_from = values)
  inject(tidyr::build_wider_spec(sample, !!!from, !!!options))
}

# The columns that give the new `names`, the `values`, the rows' `ids`, and the `unused` ones.
wider_roles <- function(frame, quos) {
  select <- function(quo, among = names(frame$ids), ...) {
    chosen <- select_columns(frame, quo, among = frame$ids[among], allow_rename = FALSE, ...)
    frame <<- chosen$frame
    names(chosen$positions)
  }
  names <- select(quos$names, allow_empty = FALSE)
  values <- select(quos$values, allow_empty = FALSE)
  rest <- setdiff(names(frame$ids), c(names, values))
  ids <- if (quo_is_null(quos$ids)) rest else select(quos$ids, rest)
  list(frame = frame, names = names, values = values, ids = ids, unused = setdiff(rest, ids))
}

widen <- function(frame, roles, spec, rule) {
  roles$values <- intersect(roles$values, spec$.value)
  unused <- compact(lapply(set_names(roles$unused), rule$unused))
  frame <- keep_columns(frame, unique(c(roles$ids, roles$names, roles$values, names(unused))))
  if (rule$expand && length(roles$ids) > 0) {
    frame <- reusable(expand_ids(frame, roles, rule$fill))
  }
  summaries <- compact(lapply(set_names(roles$values), rule$summary))
  spread <- function(summaries) {
    cells <- summarise_cells(frame, roles, summaries)
    stored(spread_cells(cells$frame, roles, cells$values, spec, rule$fill))
  }
  plain <- setdiff(roles$values, names(summaries))
  # Duplicates are rare, so they are not looked for unless that saves calling a function twice.
  result <- if (length(summaries) == 0) {
    tryCatch(spread(summaries), millrace_duplicate_error = function(cnd) NULL)
  } else if (length(plain) == 0 || !has_duplicates(frame, c(roles$ids, roles$names))) {
    spread(summaries)
  }
  if (is.null(result)) {
    message <- c(
      "Some cells have several values of {.var {plain}}, so the result has list columns.",
      i = "Give a summary as {.arg values_fn}, or {.code list} to say that this is meant."
    )
    cli::cli_warn(message, class = "millrace_warning", call = quote(pivot_wider()))
    result <- spread(c(summaries, rep_named(plain, list(list))))
  }
  if (length(unused) == 0) {
    return(result)
  }
  extra <- summarise_by(frame, roles$ids, unused)
  ids <- extra$frame$ids[extra$values]
  extra <- materialise(settle(extra$frame))
  new <- set_names(next_ids(result, length(ids)), names(unused))
  result <- attach_stored(result, stored_columns(extra, ids), id_types(extra, ids))
  result$ids <- c(result$ids, new)
  result
}

has_duplicates <- function(frame, keys) {
  counts <- summarise_irs(scope_by(frame, keys), list(.mill_n = ir_count()))
  several <- ir_scalar(">", list(ir_column(counts, counts$ids[[".mill_n"]]), 1L), logical())
  materialise(add_limit(lower_filter(new_scope(counts), list(several)), 1), integer())$rows > 0
}

# A `frame` with a row for each cell, and the names there of the columns of `values`.
summarise_cells <- function(frame, roles, summaries) {
  if (length(summaries) == 0) {
    return(list(frame = frame, values = set_names(roles$values)))
  }
  fns <- lapply(set_names(roles$values), function(name) summaries[[name]])
  summarise_by(frame, c(roles$ids, roles$names), fns)
}

# Applies each of `fns` to the column of its name. `NULL` takes the group's only value.
summarise_by <- function(frame, keys, fns) {
  scope <- scope_by(frame, keys)
  values <- set_names(paste0(".mill_value_", seq_along(fns)), names(fns))
  only <- vapply(fns, is.null, NA)
  for (name in names(fns)[only]) {
    scope$bound[[values[[name]]]] <- ir_first(ir_column(frame, frame$ids[[name]]))
  }
  scope$results <- unname(values[only])
  summary <- function(fn, name) new_quosure(call2(fn, sym(name)), baseenv())
  quos <- set_names(Map(summary, fns[!only], names(fns)[!only]), values[!only])
  list(frame = settle(summarise_frame(scope, quos)), values = values)
}

spread_cells <- function(frame, roles, values, spec, fill) {
  labels <- vec_unique(new_tibble(as.list(spec)[-(1:2)], nrow(spec)))
  slot <- vec_match(new_tibble(as.list(spec)[-(1:2)], nrow(spec)), labels)
  scope <- scope_by(frame, roles$ids)
  keys <- slot_keys(scope, roles$names, labels)
  unnamed <- function(value, name) {
    ir_unnamed(ir_column(frame, frame$ids[[value]]), blank = is.null(fill(name)))
  }
  values <- lower_columns(scope, Map(unnamed, values, names(values)))
  gathered <- gather_groups(scope)
  frame <- gathered$frame
  ids <- next_ids(frame, nrow(spec))
  types <- id_types(frame, values[spec$.value])
  spread <- function(name) {
    here <- spec$.value == name
    filler <- fill(name)
    if (!is.null(filler)) {
      vec_check_size(filler, 1L, arg = "values_fill", call = NULL)
      type <- id_type(frame, values[[name]])
      filler <- engine_column(vec_cast(filler, type, x_arg = "values_fill", call = NULL), type)
    }
    list(values = values[[name]], fill = filler, slots = ids[here][order(slot[here])])
  }
  node <- list(op = "wider", group = gathered$id, ids = ids, names = spec$.name)
  node <- c(node, keys, list(spreads = lapply(unique(spec$.value), spread)))
  frame <- add_node(frame, node, types)
  frame$ids <- c(frame$ids[roles$ids], set_names(ids, spec$.name))
  frame$held <- NULL
  set_groups(frame)
}

# Spread values lose their names, or have `blank` ones.
ir_unnamed <- function(column, blank) {
  if (!is.null(attr(column$type, "mill_name"))) {
    return(with_type(column, structure(column$type, mill_name = if (blank) "", mill_gaps = NULL)))
  }
  if (is.data.frame(column$type) || is.null(vec_names(column$type))) {
    return(column)
  }
  unname <- function(x) vec_set_names(x, if (blank) character(vec_size(x)))
  ir_in_r(unname, list(column), unname(column$type), "drop names")
}

# The columns whose `labels` tell the engine which new column a row fills.
slot_keys <- function(scope, names, labels) {
  types <- column_types(scope$frame, names)
  if (!"object" %in% vapply(types, kind_of, "")) {
    labels <- Map(function(x, type) engine_column(vec_cast(x, type), type), labels, types)
    return(list(keys = unname(scope$frame$ids[names]), labels = unname(labels)))
  }
  find <- function(...) vec_match(new_tibble(list(...), vec_size(..1)), labels)
  columns <- lapply(scope$frame$ids[names], ir_column, frame = scope$frame)
  slot <- ir_in_r(find, columns, integer(), "match the names")
  list(keys = lower_columns(scope, list(slot)), labels = list(seq_len(nrow(labels))))
}

# `x` in the form that the engine holds columns of this type in.
engine_column <- function(x, type) {
  if (kind_of(type) != "object") {
    names(x) <- NULL
  } else if (kind_of(x) != "object") {
    x <- vec_set_names(x, vec_names2(x))
  }
  to_engine(x)
}

# Adds a row for each combination of ids that has none, and sorts by the ids.
expand_ids <- function(frame, roles, fill) {
  seen <- frame_data(distinct_frame(keep_columns(frame, roles$ids)))
  grid <- tidyr::crossing(!!!as.list(seen))
  absent <- vec_slice(grid, !vec_in(grid, seen))
  extra <- vec_init(empty_rows(frame, names(frame$ids)), nrow(absent))
  extra[roles$ids] <- absent
  extra <- tidyr::replace_na(extra, compact(lapply(set_names(roles$values), fill)))
  read <- batch_reader(frame)
  read_extra <- list_reader(list(extra))
  produce <- function() {
    data <- read() %||% read_extra()
    if (!is.null(data)) vec_cbind(data, .mill_place = vec_match(data[roles$ids], grid))
  }
  result <- produced_frame(frame, produce, c(lapply(extra, type_of), list(.mill_place = integer())))
  keep_columns(sort_frame(result, result$ids[[".mill_place"]]), names(frame$ids))
}
