# Verbs that put each group's rows into a cell. The engine gathers the groups.

#' @exportS3Method tidyr::nest
nest.tbl_mill <- function(.data, ..., .by = NULL, .key = NULL, .names_sep = NULL) {
  quos <- capture_dots(...)
  by <- capture(enquo(.by))
  key <- .key %||% "data"
  check_text(key, ".key")
  if (!is.null(.names_sep)) {
    check_text(.names_sep)
  }
  if (length(quos) > 0 && !is.null(.key)) {
    warn("`.key` is ignored, because `...` names the new columns.", class = "millrace_warning")
  }
  add_step(.data, "nest", list(quos = quos, by = by, key = key, names_sep = .names_sep))
}

bind_nest <- function(frame, quos, by, key, names_sep) {
  roles <- nest_roles(frame, quos, by, key)
  cell_maker <- function(names, outer) {
    inner <- keep_columns(roles$frame, names)
    inner <- if (is_grouped(inner) || inner$rowwise) regroup(inner) else inner
    inner$attrs <- if (is_grouped(inner) || !is_grouped(frame)) inner$attrs
    prefix <- paste0(outer, names_sep)
    stripped <- !is.null(names_sep) & startsWith(names, prefix)
    names[stripped] <- substring(names[stripped], nchar(prefix) + 1L)
    shape <- inner[shape_fields]
    list(ids = inner$ids, type = list(), finish = function(data) {
      set_names(with_grouping(data, shape), names)
    })
  }
  makers <- Map(cell_maker, roles$inner, names(roles$inner))
  vec_as_names(c(roles$outer, names(makers)), repair = "check_unique")
  result <- as_tidied(nest_frame(scope_by(roles$frame, roles$outer), makers), frame)
  result$attrs <- NULL
  result
}

# The names of the `outer` columns, and those of the `inner` ones of each new column.
nest_roles <- function(frame, quos, by, key) {
  select <- function(quo) {
    chosen <- select_columns(frame, quo, allow_rename = FALSE)
    frame <<- chosen$frame
    names(chosen$positions)
  }
  if (is_grouped(frame) && !quo_is_null(by)) {
    mill_abort("Can't supply {.arg .by} when the table is grouped.", "argument")
  }
  inner <- lapply(quos, select)
  outer <- if (quo_is_null(by)) character() else select(by)
  if (length(quos) == 0) {
    keys <- if (is_grouped(frame)) frame$groups else outer
    inner <- set_names(list(setdiff(names(frame$ids), keys)), key)
  }
  if (quo_is_null(by)) {
    outer <- setdiff(names(frame$ids), unlist(inner))
  }
  list(frame = frame, outer = outer, inner = inner)
}

# A row for each group of the scope: its keys, and a list column for each of the named `makers`.
# A maker has the `ids` of the columns in its cells, the list's `type`, and a function to `finish`
# the tibble that is cut up.
nest_frame <- function(scope, makers) {
  gathered <- gather_groups(scope)
  frame <- gathered$frame
  args <- unique(c(gathered$id, unlist(lapply(makers, .subset2, "ids"), use.names = FALSE)))
  types <- id_types(frame, args)
  callback <- function(batch) {
    data <- unclass(import_batch(batch, types))
    sizes <- vec_run_sizes(data[[1]])
    cells <- lapply(unname(makers), function(maker) {
      inner <- new_tibble(set_names(data[match(maker$ids, args)], names2(maker$ids)), batch$rows)
      cells <- vec_chop(maker$finish(inner), sizes = sizes)
      attributes(cells) <- attributes(maker$type)
      to_engine(cells)
    })
    list(rows = length(sizes), columns = c(list(cumsum(sizes) - sizes + 1L), cells))
  }
  ids <- set_names(next_ids(frame, length(makers)), names(makers))
  node <- list(op = "pick", ids = unname(ids), names = names(ids), args = args, callback = callback)
  label <- paste0("nest: make the cells of ", toString(names(ids)))
  frame <- add_node(frame, c(node, label = label), lapply(makers, .subset2, "type"))
  frame$ids <- replace(scope$by_ids, names(ids), ids)
  frame$held <- NULL
  set_groups(frame)
}

#' @exportS3Method dplyr::group_nest
group_nest.tbl_mill <- function(.tbl, ..., .key = "data", keep = FALSE) {
  check_text(.key)
  add_step(group_unless_grouped(.tbl, ...), "group_nest", list(key = .key, keep = keep))
}

bind_group_nest <- function(frame, key, keep) {
  if (is_grouped(frame)) {
    return(nest_groups(frame, key, keep))
  }
  need_data(frame)
  cell <- set_names(list(list(whole_table(frame))), key)
  data_frame_frame(new_tibble(cell, 1L), frame$con, frame$run)
}

#' @exportS3Method dplyr::nest_by
nest_by.tbl_mill <- function(.data, ..., .key = "data", .keep = FALSE) {
  quos <- capture_dots(...)
  check_text(.key)
  add_step(.data, "nest_by", list(quos = quos, key = .key, keep = .keep))
}

bind_nest_by <- function(frame, quos, key, keep) {
  if (!is_grouped(frame)) {
    frame <- bind_group_by(frame, quos, add = FALSE)
  } else if (length(quos) > 0) {
    mill_abort("Can't re-group while nesting. Use {.fn ungroup} first.", "argument")
  }
  set_groups(nest_groups(frame, key, keep), frame$groups, rowwise = TRUE)
}

nest_groups <- function(frame, key, keep) {
  frame <- settle(frame)
  names <- chunk_names(frame, keep)
  type <- new_list_of(ptype = chunk_ptype(frame, names))
  all_have_rows <- is_grouped(frame) && !may_have_empty_groups(frame)
  if (all_have_rows || !is_live(frame)) {
    maker <- list(ids = frame$ids[names], type = type, finish = identity)
    result <- nest_frame(new_scope(frame), set_names(list(maker), key))
    return(if (all_have_rows) result else as_deferred(result))
  }
  groups <- all_chunks(frame, names)
  groups$keys[[key]] <- new_list_of(groups$rows, ptype = attr(type, "ptype"))
  data_frame_frame(groups$keys, frame$con, frame$run)
}
