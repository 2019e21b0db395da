# A function that only ever takes columns out of its table can't tell a list from a tibble. A list
# spares it a method's call for each `$`, which is much of the cost of a small group.

# Fewer pieces than this in a chunk are given as tibbles.
min_bare_pieces <- 200L

# The pieces of a chunk as `fn` needs them.
cut_for <- function(fn) {
  columns <- columns_taken(fn)
  if (length(columns) == 0) cut_tibbles else list_cutter(columns)
}

list_cutter <- function(columns) {
  force(columns)
  function(chunk) cut_lists(chunk, columns)
}

cut_lists <- function(chunk, columns) {
  if (length(chunk$sizes) < min_bare_pieces || !all(columns %in% names(chunk$data))) {
    return(cut_tibbles(chunk))
  }
  .mapply(list, lapply(as.list(chunk$data)[columns], vec_chop, sizes = chunk$sizes), NULL)
}

# The columns in `fn`'s uses of `table$column`, or `NULL` if it may use its table in any other way.
columns_taken <- function(fn) {
  table <- names(formals(fn))[1]
  if (is.null(table) || table == "..." || is.object(fn) || isdebugged(fn)) {
    return(NULL)
  }
  code <- as.call(c(quote(list), formals(fn)[-1], body(fn)))
  names <- all.names(code)
  revealing <- c(reflective_names, string_readers, "~", "function", "browser", "UseMethod")
  if (any(names %in% revealing | grepl("^sys[.]|^match[.]call$|_env$|^(en)?quos?$", names))) {
    return(NULL)
  }
  calls <- calls_in(code)
  takes <- Filter(function(call) is_call(call, "$") && identical(call[[2]], sym(table)), calls)
  targets <- lapply(Filter(function(call) is_call(call, c("<-", "=", "<<-")), calls), `[[`, 2)
  elsewhere <- c(unlist(lapply(targets, all.names)), names_in_strings(code))
  if (length(takes) == sum(names == table) && !table %in% elsewhere) {
    unique(vapply(takes, function(call) as.character(call[[3]]), ""))
  }
}
