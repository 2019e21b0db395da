#' Repeat assignments on each row
#'
#' Each row goes round its own loop: while `.cond` is `TRUE` for it, the assignments are made in
#' order, as in [dplyr::mutate()]. `FALSE` or `NA` stops it. The loop streams, and runs inside the
#' engine on every core.
#'
#' If it calls a function that the engine does not know, R runs the loop batch by batch, and gives
#' that function the rows that are still going. So it must work element by element. With `if`, `&&`
#' or `||`, or on a [rowwise][dplyr::rowwise()] table, R takes one row at a time.
#'
#' @param .data A lazy table, or a data frame.
#' @param .cond A logical expression.
#' @param ... Named expressions, or [dplyr::across()]. A column gets the type that fits both its old
#'   and its new values. A new column is `NA` in rows that never enter the loop.
#' @param .times The most rounds for any row. Cutting a row short is a warning.
#' @return A lazy table with the same rows.
#' @seealso [mill_iterate()] for loops in which rows depend on each other.
#' @export
#' @examples
#' tibble::tibble(n = c(2, 9, NA), x = 1) |>
#'   mill_while(abs(x^2 - n) > 1e-10, x = (x + n / x) / 2)
mill_while <- function(.data, .cond, ..., .times = Inf) {
  .data <- as_mill(.data)
  check_count(.times, min = 0)
  test <- capture(enquo(.cond))
  quos <- capture_dots(...)
  if (quo_is_missing(test) || length(quos) == 0) {
    mill_abort("The loop needs {.arg .cond} and at least one assignment.", "argument")
  }
  add_step(.data, "while", list(quos = c(list(test), quos), times = .times))
}

bind_while <- function(frame, quos, times) {
  result <- without_groups(frame, function(scope) {
    loop <- read_loop(scope, quos[[1]], quos[-1], times, frame$rowwise)
    native <- tryCatch(native_loop(scope$frame, loop), mill_declined = identity)
    if (inherits(native, "mill_declined")) {
      if (!native$untyped) {
        check_fallback(scope, "mill_while()", conditionMessage(native))
      }
      loop_in_r(scope, loop, native$untyped)
    } else {
      native
    }
  })
  changed <- !identical(result$ids[frame$groups], frame$ids[frame$groups])
  if (changed) regroup(result) else result
}

# A loop has its `test`, a `body` of steps that are each a named list of quosures, the names of the
# `variables` that they set, all the `code`, and the columns that it has `borrowed` from elsewhere.
read_loop <- function(scope, test, quos, times, rowwise) {
  test <- hoist_others(test, scope)
  body <- lapply(seq_along(quos), function(i) {
    dots <- expand_dot(new_dot(quos[[i]], names2(quos)[[i]]), scope)
    if (!all(vapply(dots, .subset2, NA, "named"))) {
      mill_abort("{.code {as_label(quos[[i]])}} needs the name of a column to set.", "argument")
    }
    if (quo_is_null(quos[[i]])) {
      mill_abort("A loop can't drop the column {.var {names(quos)[[i]]}}.", "argument")
    }
    step <- lapply(dots, function(dot) hoist_others(dot$quo, scope))
    set_names(step, vapply(dots, dot_name, ""))
  })
  code <- c(list(test), unlist(body, recursive = FALSE))
  variables <- unique(names2(code)[-1])
  by_row <- rowwise || any(c("if", "&&", "||") %in% unlist(lapply(code, all.names)))
  list(
    test = test,
    body = body,
    variables = variables,
    code = code,
    borrowed = vapply(scope$bound, .subset2, 0L, "id"),
    times = times,
    rowwise = rowwise,
    by_row = by_row
  )
}

native_loop <- function(frame, loop) {
  if (loop$rowwise) {
    decline("the table is rowwise")
  }
  columns <- c(frame$ids, loop$borrowed)
  read <- intersect(c(loop$variables, unlist(lapply(loop$code, all.names))), names(columns))
  if (has_unknown(frame, columns[read])) {
    decline("its types are known when the query runs", untyped = TRUE)
  }
  frame <- settle(frame, columns[read])
  for (name in setdiff(loop$variables, names(columns))) {
    earlier <- loop$code[seq_len(match(name, names2(loop$code)))]
    if (name %in% unlist(lapply(earlier, all.vars))) {
      decline(sprintf("`%s` is read before it is a column", name))
    }
  }
  start <- lapply(set_names(loop$variables), function(name) {
    if (name %in% names(columns)) ir_column(frame, columns[[name]]) else ir_constant(NA)
  })
  # Types widen from round to round, as when an integer is halved, until they fit every round.
  types <- lapply(start, function(ir) if (is_constant(ir)) unspecified() else ir$type)
  for (attempt in seq_len(length(types) * 2 + 2)) {
    round <- translate_round(frame, loop, types)
    wider <- Map(loop_type, types, lapply(round$last, .subset2, "type"), names(types))
    if (identical(wider, types)) {
      return(add_loop(frame, loop, Map(ir_cast, start, types), types))
    }
    types <- wider
  }
  decline("its types keep changing")
}

loop_type <- function(old, new, name) {
  if (identical(old, new)) {
    return(old)
  }
  vec_ptype_common(old, new, .arg = name, .call = NULL)
}

# Translates one round, in which the variables have these `types` and the next ids of `frame`.
translate_round <- function(frame, loop, types) {
  # The variables have no rows to look at yet.
  frame$run <- NULL
  scope <- new_scope(frame)
  scope$depth <- 0L
  scope$frame$ids <- c(frame$ids, loop$borrowed)
  body <- list()
  declare <- function(name, type) {
    id <- scope$frame$ids[[name]] <- next_ids(scope$frame)
    scope$frame <- add_types(scope$frame, list(type))
    id
  }
  assign <- function(name, ir) {
    assignment <- list(expr = loop_expr(ir), ids = declare(name, ir$type))
    body[[length(body) + 1L]] <<- assignment
  }
  last <- function() lapply(scope$frame$ids[names(types)], ir_column, frame = scope$frame)
  ids <- unlist(Map(declare, names(types), types))
  test <- translate_arg(loop$test, NULL, scope)
  if (ir_kind(test) != "logical") {
    decline("its test is not a plain logical")
  }
  test <- loop_expr(test)
  for (step in loop$body) {
    Map(assign, names(step), lapply(step, translate_arg, NULL, scope))
  }
  finish <- function() {
    for (name in names(types)) {
      if (!identical(last()[[name]]$type, types[[name]])) {
        assign(name, ir_cast(last()[[name]], types[[name]]))
      }
    }
    node <- list(op = "while", ids = ids, names = names(types), test = test, body = body)
    node$`next` <- scope$frame$ids[names(types)]
    new_ids <- seq2(frame$last_id + 1L, scope$frame$last_id)
    list(node = lapply(node, unname_atomic), types = id_types(scope$frame, new_ids))
  }
  list(last = last(), finish = finish)
}

unname_atomic <- function(x) {
  if (is.atomic(x)) unname(x) else x
}

# `ir` for the engine, if that needs no node of its own.
loop_expr <- function(ir) {
  check <- function(ir) {
    if (!as_operand(ir)$op %in% c("column", "constant", "scalar")) {
      decline(sprintf("`%s` is not native in a loop", ir$label %||% ir$fn))
    }
    if (ir$may_widen || ir_kind(ir) == "object" || !is.null(attr(ir$type, "mill_name"))) {
      decline("only R knows the type of a column")
    }
    lapply(ir$args, check)
  }
  check(ir)
  lower_expr(NULL, ir, NULL)
}

add_loop <- function(frame, loop, start, types) {
  scope <- new_scope(frame)
  start <- lower_columns(scope, start)
  frame <- scope$frame
  round <- translate_round(frame, loop, types)$finish()
  node <- c(round$node, list(start = unname(start), times = min(loop$times, 2^53)))
  result <- add_node(frame, node, round$types)
  result$rows <- frame$rows
  result$ids[names(types)] <- node$ids
  result
}
