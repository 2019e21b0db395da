# tidyselect on a frame, whose rows may not have been read.

# The `positions` of the columns that `quo` selects, by their new names, and the `frame` to go on
# with, which has been run if the selection had to see the data. `...` goes to tidyselect.
select_columns <- function(frame, quo, ..., among = frame$ids, evaluate = tidyselect::eval_select) {
  expr <- quo_get_expr(quo)
  if (is.symbol(expr) && as.character(expr) %in% names(among)) {
    name <- as.character(expr)
    return(list(frame = frame, positions = set_names(match(name, names(among)), name)))
  }
  ptype <- function() {
    data <- new_tibble(set_names(id_types(frame, among), names(among)), 0L)
    # Only `group_cols()` looks at the groups, which are slow to make.
    keys <- if ("group_cols" %in% all.names(quo)) intersect(frame$groups, names(among))
    if (length(keys) > 0) dplyr::grouped_df(data, keys) else data
  }
  positions <- tryCatch(
    evaluate(quo, ptype(), ..., allow_predicates = FALSE, error_call = NULL),
    tidyselect_error_predicates_unsupported = function(cnd) NULL
  )
  if (is.null(positions)) {
    need_types()
    if (selects_by_type(quo)) {
      frame <- settle(frame, among)
      data <- ptype()
    } else {
      need_whole_table(frame)
      frame <- materialise(frame)
      data <- frame_data(frame, among)
    }
    positions <- evaluate(quo, data, ..., error_call = NULL)
  }
  list(frame = frame, positions = positions)
}

# `c(...)` of a list of quosures, as one selection.
as_selection <- function(quos) {
  new_quosure(as.call(c(quote(c), quos)), baseenv())
}

type_tests <- c(
  paste0("is.", c("numeric", "double", "integer", "logical", "character", "factor", "ordered")),
  paste0("is.", c("list", "data.frame", "matrix", "atomic", "complex", "raw", "Date", "POSIXct")),
  paste0("is_", c("double", "integer", "logical", "character", "list", "bare_numeric")),
  "is.POSIXt",
  "is.difftime",
  "inherits"
)

# Whether there is a `where()`, and each can be answered from a column of no rows.
selects_by_type <- function(quo) {
  verdicts <- function(expr, env) {
    if (is_quosure(expr)) {
      return(verdicts(quo_get_expr(expr), quo_get_env(expr)))
    }
    if (is_call(expr, "where", n = 1)) {
      return(is_type_test(expr[[2]], env))
    }
    if (is.call(expr)) unlist(lapply(as.list(expr)[-1], verdicts, env))
  }
  found <- verdicts(quo)
  length(found) > 0 && all(found)
}

is_type_test <- function(expr, env) {
  if (is_quosure(expr)) {
    return(is_type_test(quo_get_expr(expr), quo_get_env(expr)))
  }
  if (is_call(expr, c("~", "function"))) {
    heads <- setdiff(all.names(expr), c(all.vars(expr), "~", "function", "{", "(", "!", "&&", "||"))
    return(all(vapply(syms(heads), is_type_test, NA, env)))
  }
  fn <- find_function(expr, env)
  if (is.null(fn)) {
    return(FALSE)
  }
  home <- environment(fn) %||% .BaseNamespaceEnv
  isNamespace(home) && any(vapply(type_tests, function(x) identical(fn, home[[x]]), NA))
}
