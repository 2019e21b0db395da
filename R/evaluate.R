# Has R evaluate an expression once for each group, as dplyr would.

# The `keys`, `rows` and `sizes` of the groups, and the `order` that puts their rows end to end.
# If the `whole` table is one group, it has no `rows`. Without any group, dplyr evaluates on one
# `empty` group to learn the types.
scope_groups <- function(scope) {
  if (!is.null(scope$groups)) {
    return(scope$groups)
  }
  keys <- new_tibble(scope_values(scope, scope$by_ids), scope$size)
  whole <- length(keys) == 0 && !scope$frame$rowwise
  found <- if (whole) {
    list(keys = new_tibble(list(), 1L), sizes = scope$size)
  } else if (scope$frame$rowwise) {
    list(keys = keys, sizes = rep(1L, scope$size), order = seq_len(scope$size))
  } else {
    order_groups(scope$frame, keys, scope$sorted)
  }
  groups <- new_environment(c(found, whole = whole, empty = length(found$sizes) == 0))
  groups$sizes <- if (groups$empty) 0L else as.integer(groups$sizes)
  if (!whole) {
    delayedAssign("rows", vec_chop(groups$order, sizes = groups$sizes), assign.env = groups)
  }
  scope$groups <- groups
  groups
}

order_groups <- function(frame, keys, sorted) {
  only_seen <- !sorted || (frame$drop && is.null(frame$kept))
  if (only_seen && !any(vapply(keys, kind_of, "") == "object")) {
    found <- engine(.Call(wrap__rust_locate, export_batch(keys), sorted, frame$con$settings))
    return(list(keys = vec_slice(keys, found$first), sizes = found$sizes, order = found$order))
  }
  found <- unname(as.list(if (sorted) locate_groups(frame, keys) else vec_group_loc(keys)))
  list(keys = found[[1]], sizes = lengths(found[[2]]), order = as.integer(unlist(found[[2]])))
}

# Whole columns, by id. Each is converted once, and only when it is asked for.
scope_values <- function(scope, ids) {
  new <- unique(ids[lengths(scope$values[ids]) == 0L])
  if (length(new) > 0 || is.null(scope$size)) {
    forget_values(scope, ids)
    keep_values(scope, within_limit(scope, new), new)
  }
  set_names(lapply(scope$values[ids], .subset2, 1L), names2(ids))
}

# Lets go of all columns but `ids`, once those that earlier expressions read have added up.
forget_values <- function(scope, ids) {
  if (isTRUE(scope$values_bytes > most_in_r(scope$frame$con) / 4)) {
    scope$values[-ids[ids <= length(scope$values)]] <- list(NULL)
    scope$values_bytes <- 0
  }
}

keep_values <- function(scope, frame, ids) {
  data <- frame_data(frame, ids)
  scope$size <- nrow(data)
  if (!is_in_r(scope$frame) && is.null(scope$row_id)) {
    scope$values_bytes <- sum(scope$values_bytes, vapply(data, value_bytes, 0))
  }
  # Taken out of the scope, the list is changed in place.
  values <- scope$values
  scope$values <- NULL
  values[ids] <- lapply(data, list)
  scope$values <- values
}

# The value of a column or summary in each group.
scope_chunks <- function(scope, name) {
  ir <- scope_get(scope, name)
  chunks <- if (ir$op == "chunks") {
    vec_chop(ir$get(), sizes = ir$sizes)
  } else if (ir$level < per_row) {
    value <- group_values(scope, list(value = ir))$value
    vec_chop(if (scope_groups(scope)$empty) vec_init(value) else value)
  } else {
    value <- scope_values(scope, ir$id)[[1]]
    rows <- scope_groups(scope)$rows
    if (is.null(rows)) list(value) else vec_chop(value, indices = rows)
  }
  if (scope$frame$rowwise && obj_is_list(chunks[[1]])) lapply(chunks, list_cell) else chunks
}

list_cell <- function(x) {
  if (length(x) == 1) x[[1]] else attr(x, "ptype", exact = TRUE) %||% logical()
}

# The value of `quo` in each group.
chunks_in_r <- function(quo, label, scope) {
  scope$label <- label
  if (is_large(scope, quo)) {
    return(chunks_in_parts(quo, label, scope))
  }
  names <- all.vars(quo)
  names <- names[in_scope(scope, names)]
  ids <- c(scope$by_ids, scope_ids(scope, names[!names %in% names(scope$bound)]))
  if (
    !is_stored(scope$frame) && (!scope$summarising || scope$frame$single_use || scope$frame$costly)
  ) {
    scope$frame <- within_limit(scope, c(scope$frame$ids, scope$frame$held), ids)
  }
  scope_values(scope, ids)
  groups <- scope_groups(scope)
  at <- group_marker(group_counter(scope$frame$run, groups))
  failed <- function(cnd) {
    i <- at$.mill_group
    if (i > 0L) {
      ids <- scope$frame$ids[names(scope$frame$ids) %in% c(scope$by, names)]
      data <- new_tibble(scope_values(scope, ids), scope$size)
      rows <- if (is.null(groups$rows)) data else vec_slice(data, groups$rows[[i]])
      udf_abort(cnd, sprintf("`%s`", label), group_key(scope, i), rows)
    }
  }
  loop <- if (selects_columns(quo, scope)) loop_in_dplyr else loop_in_mask
  chunks <- with_distinct_warnings(
    withCallingHandlers(without_restart_warning(loop(quo, names, scope, at)), error = failed),
    scope$frame$run
  )
  check_vectors(chunks, scope)
}

# An environment with the number of the current group, which calls any `count()` as that moves on.
group_marker <- function(count) {
  if (is.null(count)) {
    return(new_environment(list(.mill_group = 0L), baseenv()))
  }
  at <- new_environment(parent = baseenv())
  group <- 0L
  follow <- function(value) {
    if (!missing(value) && isTRUE((group <<- value) > 0L)) {
      count()
    }
    group
  }
  makeActiveBinding(".mill_group", follow, at)
  at
}

group_key <- function(scope, i) {
  groups <- scope_groups(scope)
  if (length(groups$keys) > 0 && !groups$empty) vec_slice(groups$keys, i)
}

# Makes `quo` the body of a function of the columns that it names. Other columns are behind it, for
# `get()` and the like. `at` holds the number of the current group.
loop_in_mask <- function(quo, names, scope, at) {
  columns <- column_bindings(scope, quo_get_env(quo))
  # `match.fun()` looks for a name in the caller of the expression.
  parent.env(at) <- quo_get_env(quo)
  current <- scope$current
  current$at <- at
  on.exit(current$at <- NULL)
  local_group_context(scope, at, columns)
  body <- quo_get_expr(quo)
  if (isTRUE(scope$tracks_use) || has_tidy_syntax(body)) {
    # The mask changes the parent of its environment, so it gets one of its own.
    columns <- env_clone(columns, emptyenv())
    mask <- new_data_mask(columns, columns)
    mask$.data <- as_data_pronoun(mask)
    each <- function(i) {
      at$.mill_group <- i
      eval_tidy(quo, mask)
    }
    return(lapply(seq_along(scope_groups(scope)$sizes), each))
  }
  parts <- lapply(names, whole_or_chunks, scope = scope)
  env <- with_quick_n(columns, body, scope_groups(scope)$sizes, at)
  call_for_groups(new_function(rep_named(names, list(missing_arg())), body, env), parts, scope, at)
}

# An environment inside `env` with an active binding for each column, which gives its value in the
# group `scope$current$at`. The expressions of one `across()` all have the same one.
column_bindings <- function(scope, env) {
  key <- list(scope$frame$ids, scope$bound, scope$groups, env)
  if (!identical(scope$current$key, key)) {
    current <- scope$current <- new_environment(list(key = key, columns = new.env(parent = env)))
    for (name in scope_names(scope)) {
      makeActiveBinding(name, chunk_binding(scope, name, current), current$columns)
    }
  }
  scope$current$columns
}

# dplyr's `n()` takes as long as a small group's own work, so a `body` with it gets a quicker one.
with_quick_n <- function(env, body, sizes, at) {
  is_called <- "n" %in% all.names(body) && !"n" %in% all.vars(body)
  if (!is_called || !identical(get0("n", parent.env(env), mode = "function"), dplyr::n)) {
    return(env)
  }
  # Inside another verb or function, `n()` may mean something else.
  is_plain <- function(call) !"n" %in% all.names(call) || is_operator_call(call)
  if (!all(vapply(calls_in(body), is_plain, NA))) {
    return(env)
  }
  new_environment(list(n = function() sizes[[at$.mill_group]]), env)
}

is_operator_call <- function(call) {
  is_call(call, c("n", "(", "{", "if", "+", "-", "*", "/", "^", "<", ">", "<=", ">=", "==", "c"))
}

# As `scope_chunks()`, but a column that the engine's loop can cut stays whole.
whole_or_chunks <- function(scope, name) {
  ir <- scope_get(scope, name)
  is_cut <- ir$op != "chunks" && ir$level == per_row && !scope_groups(scope)$whole
  column <- if (is_cut) scope_values(scope, ir$id)[[1]]
  if (is_cuttable(column)) column else scope_chunks(scope, name)
}

is_cuttable <- function(x) {
  is_bare_column(x) && kind_of(x) != "object"
}

# As `.mapply()`, in a loop whose variable is `at$.mill_group`.
call_for_groups <- function(each, columns, scope, at) {
  groups <- scope_groups(scope)
  names <- c(".mill_each", sprintf(".mill_part_%d", seq_along(columns)))
  at$.mill_each <- each
  on.exit(env_unbind(at, names))
  sizes <- if (groups$whole) 0L else groups$sizes
  each_group(as.call(syms(names)), at, unname(columns), groups$order, sizes)
}

each_group <- function(call, at, columns, order, sizes) {
  engine(.Call(wrap__rust_each_group, call, at, quote(.mill_group), columns, order, sizes))
}

# The vector of `chunks` if each is a single plain value of one type, or else `NULL`.
join_scalars <- function(chunks) {
  engine(.Call(wrap__rust_join_scalars, chunks))
}

chunk_binding <- function(scope, name, current) {
  force(name)
  chunks <- NULL
  function() {
    # A model or a closure may outlive its group, and must not get the rows of another.
    if (is.null(current$at)) {
      message <- c(
        "It is too late to read the column {.var {name}}: its verb has finished.",
        i = "Use {.fn mill_map} for a model or a function that keeps its group's rows."
      )
      mill_abort(message, "state", call = NULL)
    }
    chunks <<- chunks %||% scope_chunks(scope, name)
    chunks[[current$at$.mill_group]]
  }
}

has_tidy_syntax <- function(expr) {
  names <- all.names(expr)
  any(c(".data", ".env") %in% names) ||
    ("~" %in% names && any(vapply(calls_in(expr), is_quosure, NA)))
}

# Returns `chunks`, or `NULL` if each is `NULL`.
check_vectors <- function(chunks, scope) {
  if (list_all_vectors(chunks)) {
    return(chunks)
  }
  if (all(vapply(chunks, is.null, NA))) {
    return(NULL)
  }
  i <- Position(Negate(obj_is_vector), chunks)
  found <- cli::format_inline("{.obj_type_friendly {chunks[[i]]}}")
  result_abort(scope, i, paste0("a vector, not ", found), "type")
}

result_abort <- function(scope, i, wanted, class) {
  key <- group_key(scope, i)
  message <- c(
    "{.code {scope$label}} must be {wanted}.",
    i = if (length(key) > 0) "In the group {format_key(key)}.",
    i = if (scope$frame$rowwise) "In row {i + (scope$groups_before %||% 0L)}."
  )
  mill_abort(message, class, key = key)
}

check_sizes <- function(scope, sizes, wanted) {
  i <- match(TRUE, sizes != 1L & sizes != wanted)
  if (!is.na(i)) {
    allowed <- paste(unique(c(rep_len(wanted, i)[[i]], 1L)), collapse = " or ")
    result_abort(scope, i, sprintf("size %s, not %d", allowed, sizes[[i]]), "size")
  }
}

# The value of `quo` for each row, or `NULL`. `check` may test and convert each group's result.
rows_in_r <- function(quo, label, scope, check = NULL) {
  chunks <- chunks_in_r(quo, label, scope)
  if (!is.null(check)) {
    chunks <- lapply(chunks %||% list(NULL), check)
  }
  if (is.null(chunks)) {
    return(NULL)
  }
  rows <- scope_groups(scope)$rows %||% list(seq_len(scope$size))
  check_sizes(scope, list_sizes(chunks), lengths(rows))
  chunks <- among_groups(chunks, scope)
  if (length(chunks) == 1) {
    return(vec_recycle(chunks[[1]], scope$size))
  }
  rows <- c(rows, if (length(chunks) > length(rows)) list(integer()))
  # dplyr casts each group's result first, which drops a factor's names.
  if (length(chunks) > 1 && is.factor(chunks[[1]]) && !is.null(names(chunks[[1]]))) {
    chunks <- vec_cast_common(!!!chunks, .arg = label)
  }
  list_unchop(chunks, indices = rows, error_arg = label)
}
