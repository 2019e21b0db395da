# A loop applies the same `mutate()` to a table of the same shape, round after round. Its nodes are
# remembered, if they can depend on nothing else: plain arithmetic on plain numbers.

recalled_functions <- c(
  c("(", "+", "-", "*", "/", "^", "%%", "%/%", "==", "!=", "<", "<=", ">", ">=", "&", "|", "!"),
  c("abs", "sqrt", "exp", "log", "sin", "cos", "floor", "ceiling", "round", "is.na"),
  c("pmin", "pmax", "if_else", "coalesce")
)
most_recalled <- 16L

# As `mutate_columns()`.
recall_columns <- function(scope, quos) {
  key <- recall_key(scope, quos)
  if (is.null(key)) {
    return(mutate_columns(scope, quos))
  }
  before <- scope$frame
  for (known in the$recalled) {
    if (identical(known$key, key, num.eq = FALSE)) {
      scope$frame[c("nodes", "types", "ids")] <- list(
        c(before$nodes, known$nodes),
        known$types,
        known$ids
      )
      return(known$made)
    }
  }
  quiet <- TRUE
  made <- withCallingHandlers(mutate_columns(scope, quos), warning = function(cnd) quiet <<- FALSE)
  after <- scope$frame
  nodes <- after$nodes[seq_along(after$nodes) > length(before$nodes)]
  native <- !after$provisional && all(vapply(nodes, .subset2, "", "op") == "project")
  if (quiet && native && !any(made %in% before$groups)) {
    known <- list(key = key, nodes = nodes, types = after$types, ids = after$ids, made = made)
    the$recalled <- c(list(known), the$recalled)
    length(the$recalled) <- min(length(the$recalled), most_recalled)
  }
  made
}

# All that the nodes depend on, or `NULL` if there may be more.
recall_key <- function(scope, quos) {
  frame <- scope$frame
  special <- is_live(frame) || frame$rowwise || frame$provisional || scope$tracks_use
  if (special || length(c(frame$loose, frame$unsure, frame$others)) > 0) {
    return(NULL)
  }
  parts <- quos
  for (i in seq_along(quos)) {
    expr <- quo_get_expr(quos[[i]])
    if (!is_shallow(expr) || !is_written_out(expr)) {
      return(NULL)
    }
    # `capture()` has copied the functions, and the variables that are no columns.
    values <- if (is.language(expr)) as.list.environment(quo_get_env(quos[[i]]), all.names = TRUE)
    names <- all.names(expr, unique = TRUE)
    is_function <- names %in% recalled_functions
    is_column <- names %in% c(names(frame$ids), names(quos)[seq_len(i - 1L)])
    operands <- c(frame$types[frame$ids[names]], values[names[!is_function]])
    captured <- names %in% names(values)
    if (!all(captured | (is_column & !is_function)) || !are_plain_numbers(operands)) {
      return(NULL)
    }
    parts[[i]] <- list(expr, values)
  }
  list(parts, frame$ids, frame$types, length(scope$by) > 0)
}

are_plain_numbers <- function(values) {
  for (x in values) {
    if (!is.null(attributes(x)) || length(x) > 1 || !typeof(x) %in% c(number_kinds, "NULL")) {
      return(FALSE)
    }
  }
  TRUE
}

# Whether `expr` is only names, numbers, and calls to `recalled_functions`.
is_written_out <- function(expr) {
  if (!is.call(expr)) {
    return(is.symbol(expr) || are_plain_numbers(list(expr)))
  }
  if (
    is.object(expr) || !is.symbol(expr[[1]]) || !as.character(expr[[1]]) %in% recalled_functions
  ) {
    return(FALSE)
  }
  for (i in seq_along(expr)[-1]) {
    if (!is.symbol(expr[[i]]) && !is_written_out(expr[[i]])) {
      return(FALSE)
    }
  }
  TRUE
}
