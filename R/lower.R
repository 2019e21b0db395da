# Turns translated expressions into nodes on a scope's frame.

# The id of a column that holds each of `irs`. Their names label the columns in `explain()`.
lower_columns <- function(scope, irs, memo = new_memo()) {
  labels <- names2(irs)
  ids <- vapply(seq_along(irs), function(i) lower_column(scope, irs[[i]], memo, labels[[i]]), 0L)
  set_names(ids, names(irs))
}

# What has been lowered already, so that `mean(x)` is computed once however often it is written.
new_memo <- function(irs = list(), ids = integer()) {
  memo <- utils::hashtab()
  for (i in seq_along(irs)) {
    utils::sethash(memo, irs[[i]], ids[[i]])
  }
  memo
}

lower_column <- function(scope, ir, memo, label = "") {
  if (ir$op == "column" && identical(ir$type, id_type(scope$frame, ir$id))) {
    return(ir$id)
  }
  written <- ir$written
  ir$written <- NULL
  known <- utils::gethash(memo, ir)
  if (!is.null(known)) {
    return(known)
  }
  node <- switch(
    ir$op,
    summary = ,
    window = list(
      op = "window",
      keys = scope$keys,
      fn = ir$fn,
      args = lower_columns(scope, ir$args, memo),
      options = ir$options,
      widens = ir$may_widen
    ),
    r = r_node(scope, ir, memo),
    list(op = "project", expr = lower_expr(scope, ir, memo))
  )
  id <- next_ids(scope$frame)
  node$ids <- id
  node$names <- label
  frame <- add_node(scope$frame, node, list(ir$type))
  frame$node$written <- if (node$op == "project") written
  frame$may_widen <- c(frame$may_widen, id[ir$may_widen])
  frame$assumed <- c(frame$assumed, id[isTRUE(ir$assumed)])
  scope$frame <- with_cells(frame, id, ir[["cells"]])
  utils::sethash(memo, ir, id)
  id
}

with_cells <- function(frame, id, cells) {
  if (!is.null(cells)) {
    frame$cells[as.character(id)] <- list(cells)
  }
  frame
}

lower_expr <- function(scope, ir, memo) {
  switch(
    ir$op,
    column = list(col = ir$id),
    constant = list(lit = to_engine(ir$value)),
    scalar = list(
      fn = ir$fn,
      args = lapply(ir$args, lower_expr, scope = scope, memo = memo),
      options = ir$options
    ),
    list(col = lower_column(scope, ir, memo))
  )
}

r_node <- function(scope, ir, memo) {
  varying <- !vapply(ir$args, is_constant, NA)
  ids <- lower_columns(scope, unname(ir$args[varying]), memo)
  fn <- with_varying_args(ir$fn, ir$args)
  callback <- elementwise_callback(fn, id_types(scope$frame, ids), ir$type, ir$label)
  label <- paste0(ir$label, ", batch by batch")
  if (isTRUE(ir$is_users)) {
    note_r_work(scope, label)
  }
  list(op = "udf", args = ids, label = label, pure = TRUE, callback = callback)
}

# A function of a list of the arguments that vary, which calls `fn` with all of `args`.
with_varying_args <- function(fn, args) {
  force(fn)
  varying <- !vapply(args, is_constant, NA)
  args[!varying] <- lapply(args[!varying], constant)
  args[varying] <- list(NULL)
  function(columns) {
    # The call names its arguments, so that a warning does not print their values.
    args[varying] <- as.list(columns)
    values <- lapply(seq_along(args), function(i) call("[[", quote(args), i))
    eval_bare(as.call(c(quote(fn), set_names(values, names(args)))), env(fn = fn, args = args))
  }
}

elementwise_callback <- function(fn, types, type, label) {
  force(fn)
  force(types)
  force(type)
  force(label)
  function(batch) {
    value <- if (batch$rows == 0) {
      type
    } else {
      withCallingHandlers(for_distinct(fn, import_batch(batch, types)), error = function(cnd) {
        mill_abort("Can't compute {.code {label}}.", "eval", parent = cnd, call = NULL)
      })
    }
    if (kind_of(type) != "object") {
      names(value) <- NULL
    }
    list(rows = batch$rows, columns = list(to_engine(vec_cast(value, type))))
  }
}

# `fn(data)` for a pure, elementwise function. Where values repeat, it gets each only once.
for_distinct <- function(fn, data) {
  if (nrow(data) < 64L || !has_kinds(data, c("character", "factor", "Date", "integer"))) {
    return(fn(data))
  }
  places <- vec_group_id(data)
  if (attr(places, "n") > nrow(data) / 2) {
    return(fn(data))
  }
  vec_slice(fn(vec_slice(data, vec_unique_loc(places))), places)
}

# Keeps the rows for which every one of `irs` is true.
lower_filter <- function(scope, irs) {
  exprs <- lapply(irs, lower_expr, scope = scope, memo = new_memo())
  for (i in seq_along(exprs)) {
    scope$frame <- add_node(scope$frame, list(op = "filter", expr = exprs[[i]]))
    scope$frame$node$written <- irs[[i]]$written
  }
  scope$frame
}

# An ungrouped frame with a row for each group: its keys, then the named `irs`.
summarise_irs <- function(scope, irs) {
  scope <- env_clone(scope)
  # The engine groups an object column by its ranks, so the key itself is its first value.
  keys <- lapply(scope$by_ids, ir_column, frame = scope$frame)
  ranked <- scope$by_ids != scope$keys
  keys[ranked] <- lapply(keys[ranked], ir_first)
  keys[names(irs)] <- irs
  summaries <- unique(unlist(lapply(unname(keys), find_summaries), recursive = FALSE))
  memo <- new_memo()
  calls <- lapply(summaries, function(ir) {
    list(fn = ir$fn, args = lower_columns(scope, ir$args, memo), options = ir$options)
  })
  ids <- next_ids(scope$frame, length(calls))
  named <- new_memo(keys, names2(keys))
  label <- function(i) utils::gethash(named, summaries[[i]], "")
  labels <- vapply(seq_along(ids), label, "")
  node <- list(op = "aggregate", keys = scope$keys, sorted = scope$sorted, calls = calls, ids = ids)
  widens <- vapply(summaries, .subset2, NA, "may_widen")
  node <- c(node, list(names = labels, widens = any(widens)))
  frame <- add_node(scope$frame, node, lapply(summaries, .subset2, "type"))
  frame$may_widen <- c(frame$may_widen, ids[widens])
  frame$held <- frame$attrs <- NULL
  scope$frame <- set_groups(frame)
  ids <- lower_columns(scope, keys, new_memo(summaries, ids))
  scope$frame$ids <- set_names(ids, names2(keys))
  scope$frame
}

find_summaries <- function(ir) {
  if (ir$op == "summary") list(ir) else unlist(lapply(unname(ir$args), find_summaries), FALSE)
}

# Sets columns to the named, elementwise `irs`.
add_columns <- function(frame, irs, scope = new_scope(set_groups(frame))) {
  ids <- lower_columns(scope, irs)
  plan <- c("node", "types", "last_id", "costly")
  frame[plan] <- scope$frame[plan]
  frame$cells <- scope$frame$cells
  frame$may_widen <- scope$frame$may_widen
  frame$ids[names(irs)] <- ids
  frame
}
