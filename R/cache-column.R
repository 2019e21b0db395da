# A column of another lazy table, inside a verb.
#
# The other table becomes an input of the verb's step, and `other$col` a column of its frame.

# `x`, but a table's handle no longer follows its name.
pinned <- function(x) {
  if (inherits(x, "tbl_mill") && !on_spark(x)) new_tbl_mill(step_of(x)) else x
}

# The arguments in which a column is a table to look things up in, and so has its own length.
lookup_args <- c("%in%" = 3L, "match" = 3L, "[" = 2L, "[[" = 2L)

# Replaces each `other$col` or `other[[col]]` in `expr` by `replace(step, call, env)`. The names
# `hidden` are no tables.
map_other_columns <- function(expr, env, hidden, replace) {
  if (is_quosure(expr)) {
    mapped <- map_other_columns(quo_get_expr(expr), quo_get_env(expr), hidden, replace)
    return(quo_set_expr(expr, mapped))
  }
  table <- other_table(expr, env, hidden)
  if (!is.null(table)) {
    return(replace(step_of(table), expr, env))
  }
  if (is_call(expr, "function")) {
    hidden <- c(hidden, names(expr[[2]]))
  }
  lookup <- if (is.call(expr) && is.symbol(expr[[1]])) lookup_args[as.character(expr[[1]])]
  for (i in seq_len(if (is.call(expr)) length(expr) else 0L)) {
    if (is.call(expr[[i]]) && !(i %in% lookup && !is.null(other_table(expr[[i]], env, hidden)))) {
      expr[[i]] <- map_other_columns(expr[[i]], env, hidden, replace)
    }
  }
  expr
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
      map_other_columns(quo, NULL, columns, function(step, call, env) {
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
  map_other_columns(quo, NULL, scope_names(scope), function(step, call, env) {
    at <- match(step$serial, others$serials)
    name <- if (is_call(call, "$")) {
      as.character(call[[3]])
    } else {
      tryCatch(eval_tidy(call[[3]], env = env), error = function(cnd) NULL)
    }
    if (is.na(at) || !is_string(name)) {
      return(call)
    }
    if (is_live(scope$frame)) {
      others$frames[[at]] <- reusable(others$frames[[at]])
    }
    ir <- other_column(others$frames[[at]], name, as_label(call), scope)
    name <- sprintf(".mill_other_%d", ir$id)
    scope$bound[[name]] <- ir
    sym(name)
  })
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
    mill_abort("{.code {label}} has {other$rows} row{?s}, but the table has {frame$rows}.", "size")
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
