# A column of another lazy table, inside a verb.
#
# The other table becomes an input of the verb's step, and `other$col` a column of its frame. But
# `sum(other$col)` and the like take the whole column, as in dplyr, which is then a constant.

# `x`, but a table's handle no longer follows its name.
pinned <- function(x) {
  if (inherits(x, "tbl_mill") && !is_rebuilt(x)) new_tbl_mill(step_of(x)) else x
}

# The arguments in which a column is a table to look things up in, and so has its own length.
lookup_args <- c("%in%" = 3L, "match" = 3L, "findInterval" = 3L, "cut" = 3L)

# Replaces each `other$col` or `other[[col]]` in `expr` by `replace(step, call, env, whole)`, which
# may bind names in `env`. The names `hidden` are no tables. A column is lined up if it gives the
# result's rows or meets one of `columns` row by row, and is otherwise `whole`.
map_other_columns <- function(expr, env, hidden, replace, columns = hidden, whole = FALSE) {
  if (is_quosure(expr)) {
    env <- new.env(parent = quo_get_env(expr))
    mapped <- map_other_columns(quo_get_expr(expr), env, hidden, replace, columns, whole)
    return(if (length(env) > 0) new_quosure(mapped, env) else quo_set_expr(expr, mapped))
  }
  if (!is.call(expr)) {
    return(expr)
  }
  table <- other_table(expr, env, hidden)
  if (!is.null(table)) {
    return(replace(step_of(table), expr, env, whole))
  }
  if (is_call(expr, "function")) {
    columns <- setdiff(columns, names(expr[[2]]))
    hidden <- c(hidden, names(expr[[2]]))
  }
  whole <- switch(
    row_role(expr, env),
    keeps = whole && !takes_rows(expr, env, columns),
    summary = !takes_rows(expr, env, columns),
    TRUE
  )
  lookup <- if (is.symbol(expr[[1]])) lookup_args[as.character(expr[[1]])]
  for (i in seq_along(expr)) {
    if (is.call(expr[[i]])) {
      as_whole <- whole || i %in% lookup
      expr[[i]] <- map_other_columns(expr[[i]], env, hidden, replace, columns, as_whole)
    }
  }
  expr
}

# Whether `call` "keeps" a value for each element of its arguments, is a "summary", or is "other".
row_role <- function(call, env) {
  if (is_call(call, c("(", "{", "~", "across", "rev"))) {
    return("keeps")
  }
  if (is_call(call, c("[", "[[")) || "collapse" %in% names(call)) {
    return("other")
  }
  kind <- find_entry(find_function(call[[1]], env), call[[1]])$kind %||% "other"
  if (kind %in% c("scalar", "window", "r")) "keeps" else kind
}

# Whether an argument of `call` has a value for each row of `columns`.
takes_rows <- function(call, env, columns) {
  has_rows <- function(x) {
    if (is_quosure(x)) {
      has_rows(quo_get_expr(x))
    } else if (is_call(x, c("$", "[["))) {
      length(columns) > 0 && identical(x[[2]], quote(.data))
    } else if (is.call(x)) {
      row_role(x, env) == "keeps" && takes_rows(x, env, columns)
    } else {
      is.symbol(x) && as.character(x) %in% columns
    }
  }
  any(vapply(as.list(unclass(call))[-1], has_rows, NA))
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
  if (length(steps) < 2) steps else steps[!duplicated(serials_of(steps))]
}

# `quo`, with a name in place of each column of another table.
hoist_others <- function(quo, scope) {
  others <- scope$frame$others
  if (is.null(others)) {
    return(quo)
  }
  names <- scope_names(scope)
  columns <- if (!scope$frame$rowwise) names
  map_other_columns(quo, NULL, names, columns = columns, function(step, call, env, whole) {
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
    scope$frame <- attach_stored(frame, stored_columns(other, id), id_types(other, id))
  } else {
    sketch_node(scope, paste("line up", label), integer(), label, native = TRUE)
    id_type(scope$frame, new) <- id_type(other, id)
  }
  ir_column(scope$frame, new)
}
