# A function that only ever takes columns out of its table can't tell a list from a tibble. A list
# spares it a method's call for each `$`, which is much of the cost of a small group.

# Fewer pieces than this in a chunk are given as tibbles.
min_bare_pieces <- 200L

takes_lists <- function(job, chunk) {
  length(job$taken) > 0 &&
    length(chunk$sizes) >= min_bare_pieces &&
    all(job$taken %in% names(chunk$data))
}

# The pieces of a chunk as the job's function needs them.
cut_pieces <- function(job, chunk) {
  if (!takes_lists(job, chunk)) {
    return(job$cut(chunk))
  }
  .mapply(list, lapply(as.list(chunk$data)[job$taken], vec_chop, sizes = chunk$sizes), NULL)
}

# The value of the job's function for each piece, in the engine's loop, which cuts them in turn.
call_on_lists <- function(job, chunk, count) {
  columns <- lapply(as.list(chunk$data)[job$taken], function(x) {
    if (is_cuttable(x)) x else vec_chop(x, sizes = chunk$sizes)
  })
  at <- group_marker(count)
  at$.f <- piece_caller(job)
  withCallingHandlers(
    each_group(quote(.f(piece)), at, columns, seq_len(nrow(chunk$data)), chunk$sizes),
    error = function(cnd) piece_abort(cnd, job, chunk, at$.mill_group)
  )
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
