# A column of another lazy table, inside a verb.
#
# The other table becomes an input of the verb's step, and `other$col` a column of its frame. But
# `sum(other$col)` and the like take the whole column, as in dplyr, which is then a constant.

# `x`, but a table's handle no longer follows its name.
pinned <- function(x) {
  if (inherits(x, "tbl_mill") && !on_spark(x)) new_tbl_mill(step_of(x)) else x
}

# The arguments in which a column is a table to look things up in, and so has its own length.
lookup_args <- c("%in%" = 3L, "match" = 3L, "[" = 2L, "[[" = 2L)

# Replaces each `other$col` or `other[[col]]` in `expr` by `replace(step, call, env, whole)`, which
# may bind names in `env`. A `whole` column is not lined up. The names `hidden` are no tables.
map_other_columns <- function(expr, env, hidden, replace, whole = FALSE) {
  if (is_quosure(expr)) {
    env <- new.env(parent = quo_get_env(expr))
    mapped <- map_other_columns(quo_get_expr(expr), env, hidden, replace, whole)
    return(if (length(env) > 0) new_quosure(mapped, env) else quo_set_expr(expr, mapped))
  }
  if (!is.call(expr)) {
    return(expr)
  }
  table <- other_table(expr, env, hidden)
  if (!is.null(table)) {
    return(if (whole && on_spark(table)) expr else replace(step_of(table), expr, env, whole))
  }
  if (is_call(expr, "function")) {
    hidden <- c(hidden, names(expr[[2]]))
  }
  whole <- whole || !(keeps_rows(expr, env) || reads_rows(expr, hidden))
  lookup <- if (is.symbol(expr[[1]])) lookup_args[as.character(expr[[1]])]
  for (i in seq_along(expr)) {
    if (is.call(expr[[i]])) {
      looked_up <- i %in% lookup && !reads_rows(expr[[i]], hidden)
      expr[[i]] <- map_other_columns(expr[[i]], env, hidden, replace, whole || looked_up)
    }
  }
  expr
}

# Whether `call` gives a value for each element of its arguments.
keeps_rows <- function(call, env) {
  entry <- find_entry(find_function(call[[1]], env), call[[1]])
  is_call(call, c("(", "~", "across", "rev")) || isTRUE(entry$kind %in% c("scalar", "window", "r"))
}

# Whether `expr` names one of `columns`, or what may stand for one.
reads_rows <- function(expr, columns) {
  if (!is.call(expr)) {
    return(is_symbol(expr, c(columns, ".data", ".x", ".")))
  }
  parts <- as.list(unclass(expr))
  any(vapply(if (is_call(expr, "$")) parts[2] else parts[-1], reads_rows, NA, columns))
}

# The lazy table that `expr` takes a column of, if it does.
other_table <- function(expr, env, hidden) {
  if (!is_call(expr, c("$", "[["), n = 2)) {
    return(NULL)
  }
  table <- expr[[2]]
  if (is_call(table, "$") && identical(table[[2]], quote(.env))) {
    table <- find_value(table[[3]], env)
  } else if (is.symbol(table) && !as.character(table) %in% hidden) {
    table <- find_value(table, env)
  }
  if (inherits(table, "tbl_mill")) table
}

# The steps of the tables whose columns `quos` read.
other_steps <- function(quos, columns) {
  steps <- list()
  for (quo in quos) {
    if (any(all.names(quo) %in% c("$", "[["))) {
      map_other_columns(quo, NULL, columns, function(step, call, env, whole) {
        steps[[length(steps) + 1L]] <<- step
        call
      })
    }
  }
  steps[!duplicated(vapply(steps, .subset2, 0, "serial"))]
}

# `bind`, with a frame for each of `steps` after its own. It hands them on in its first frame.
with_other_frames <- function(bind, steps) {
  force(bind)
  serials <- vapply(steps, .subset2, 0, "serial")
  function(...) {
    frames <- list(...)
    own <- seq_len(length(frames) - length(serials))
    frames[[1]]$others <- new_environment(list(serials = serials, frames = frames[-own]))
    frame <- do.call(bind, frames[own])
    frame$others <- NULL
    frame
  }
}

# `quo`, with a name in place of each column of another table.
hoist_others <- function(quo, scope) {
  others <- scope$frame$others
  if (is.null(others)) {
    return(quo)
  }
  map_other_columns(quo, NULL, scope_names(scope), function(step, call, env, whole) {
    at <- match(step$serial, others$serials)
    name <- if (is_call(call, "$")) {
      as.character(call[[3]])
    } else {
      tryCatch(eval_tidy(call[[3]], env = env), error = function(cnd) NULL)
    }
    if (is.na(at) || !is_string(name) || (whole && !is_live(scope$frame))) {
      return(call)
    }
    if (is_live(scope$frame)) {
      others$frames[[at]] <- reusable(others$frames[[at]])
    }
    if (whole) {
      env[[deparse1(call)]] <- other_vector(others$frames[[at]], name)
      return(sym(deparse1(call)))
    }
    ir <- other_column(others$frames[[at]], name, as_label(call), scope)
    name <- sprintf(".mill_other_%d", ir$id)
    scope$bound[[name]] <- ir
    sym(name)
  })
}

other_vector <- function(other, name) {
  if (!name %in% names(other$ids)) {
    column_abort(name)
  }
  frame_data(other, other$ids[name])[[1]]
}

# Adds the column `name` of the frame `other` to the scope's frame.
other_column <- function(other, name, label, scope) {
  id <- other$ids[name]
  if (is.na(id)) {
    column_abort(name)
  }
  frame <- scope$frame
  other <- settle(other, id)
  if (is_live(frame)) {
    other <- materialise(other, id)
    frame <- materialise(frame)
  }
  if (isTRUE(other$rows != frame$rows)) {
    message <- c(
      "{.code {label}} has {other$rows} row{?s}, but the table has {frame$rows}.",
      i = "To use it as a plain vector, write {.code !!{label}}."
    )
    mill_abort(message, "size")
  }
  new <- next_ids(frame)
  if (is_live(frame)) {
    scope$frame <- attach_stored(frame, other$stored[id], other$types[id])
  } else {
    sketch_node(scope, paste("line up", label), integer(), label, native = TRUE)
    scope$frame$types[new] <- other$types[id]
  }
  ir_column(scope$frame, new)
}
