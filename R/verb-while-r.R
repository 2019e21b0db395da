# The loop of `mill_while()`, when it calls what only R can run.

# Adds the loop as a function of each batch. While its types are `untyped`, it may yet be native.
loop_in_r <- function(scope, loop, untyped) {
  columns <- scope_names(scope)
  if (!loop$by_row) {
    lapply(loop$code, check_elementwise, NULL, c(columns, loop$variables))
  }
  names <- c(loop$variables, unlist(lapply(loop$code, all.names)))
  read <- if (any(names %in% c(".data", string_readers))) columns else intersect(columns, names)
  if (length(read) == 0) {
    mill_abort("The loop reads no column of the table.", "argument")
  }
  if (!is_live(scope$frame)) {
    label <- paste("while", as_label(loop$test))
    ids <- c(scope$frame$ids, loop$borrowed)[read]
    for (name in loop$variables) {
      id <- sketch_node(scope, paste0(label, ", update ", name), ids, name, untyped)$id
      scope$frame$ids[[name]] <- id
    }
    return(scope$frame)
  }
  run <- scope$frame$run
  functions <- new_environment(parent = baseenv())
  functions$mill_while <- mill_udf(function(...) {
    with_distinct_warnings(loop_batch(set_names(list(...), read), loop), run)
  })
  functions$column <- mill_udf(function(data, name) data[[name]])
  quos <- c(
    list(.mill_loop = call2("mill_while", !!!syms(read))),
    lapply(set_names(loop$variables), function(name) call("column", quote(.mill_loop), name))
  )
  # The batch's results are one column of data frames, which is then taken apart.
  for (name in names(quos)) {
    call <- quos[[name]]
    made <- udf_column(functions[[as.character(call[[1]])]], call, functions, scope)
    scope$frame$ids[[name]] <- scope_get(scope, as.character(made))$id
  }
  keep_columns(scope$frame, setdiff(names(scope$frame$ids), ".mill_loop"))
}

# A summary would see whichever rows of a batch happen to be going.
check_elementwise <- function(expr, env, columns) {
  if (is_quosure(expr)) {
    return(check_elementwise(quo_get_expr(expr), quo_get_env(expr), columns))
  }
  if (!is.call(expr) || is_call(expr, c("function", "~"))) {
    return()
  }
  entry <- find_entry(find_function(expr[[1]], env), expr[[1]])
  of_rows <- length(expr) == 1 || any(all.vars(expr) %in% columns)
  if (of_rows && isTRUE(entry$kind %in% c("summary", "window"))) {
    mill_abort(
      c(
        "{.code {as_label(expr)}} looks at several rows, but each row loops by itself.",
        i = "Within a row, use {.fn pmin}, {.fn pmax} or {.fn rowwise}.",
        i = "If rows depend on each other, use {.fn mill_iterate}."
      ),
      "argument"
    )
  }
  lapply(as.list(expr)[-1], check_elementwise, env, columns)
}

# A tibble of the last values of the variables, given a list of a batch's columns.
loop_batch <- function(columns, loop) {
  data <- new_tibble(columns, vec_size(columns[[1]]))
  if (!loop$by_row || nrow(data) == 0) {
    return(loop_rows(data, loop))
  }
  vec_rbind(!!!lapply(vec_chop(data), loop_rows, loop))
}

loop_rows <- function(data, loop) {
  rows <- seq_len(nrow(data))
  live <- as.list(data)
  values <- list()
  places <- list()
  leave <- function(which) {
    size <- length(rows)
    last <- lapply(set_names(loop$variables), function(name) live[[name]] %||% rep(NA, size))
    values[[length(values) + 1L]] <<- new_tibble(lapply(last, vec_slice, which), sum(which))
    places[[length(places) + 1L]] <<- rows[which]
    live <<- lapply(live, vec_slice, !which)
    rows <<- rows[!which]
  }
  evaluate <- function(quo) {
    mask <- if (loop$rowwise) lapply(live, \(x) if (obj_is_list(x)) x[[1]] else x) else live
    vec_recycle(eval_tidy(quo, mask), length(rows), x_arg = as_label(quo), call = NULL)
  }
  round <- 0
  while (length(rows) > 0) {
    going <- evaluate(loop$test)
    if (!is.logical(going)) {
      mill_abort("{.arg .cond} must be logical, not {.obj_type_friendly {going}}.", "type")
    }
    stopped <- as.vector(!going | is.na(going))
    if (round == loop$times && !all(stopped)) {
      message <- sprintf("`.cond` was still true for some rows after `.times` = %.0f.", round)
      warn(message, class = "millrace_warning")
      stopped[] <- TRUE
    }
    if (any(stopped)) {
      leave(stopped)
    }
    for (step in loop$body[length(rows) > 0]) {
      live[names(step)] <- lapply(step, evaluate)
    }
    round <- round + 1
  }
  if (length(values) == 0) {
    leave(logical())
  }
  list_unchop(values, indices = places, error_call = NULL)
}
