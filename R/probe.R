# Looks at the data while translating, where R's type or method depends on the values.

# Whether the data can be looked at now. If not, the verb is bound again when the query runs.
can_probe <- function(scope) {
  scope$frame <- as_deferred(scope$frame)
  is_live(scope$frame)
}

# Declines if `test` is true in any row.
require_never <- function(scope, test, reason) {
  if (can_probe(scope) && is_ever_true(scope, test)) {
    decline(reason)
  }
}

# The distinct values of `x`, in the order in which they first occur.
distinct_values <- function(scope, x) {
  scope$frame <- reusable(scope$frame)
  if (x$level < per_row) {
    return(vec_unique(group_values(scope, list(x = x))$x))
  }
  probe <- env_clone(scope)
  probe$by_ids <- lower_columns(probe, list(x = x))
  probe$keys <- unname(probe$by_ids)
  probe$sorted <- FALSE
  frame_data(summarise_irs(probe, list()))$x
}

# Rows that are read ahead wait in memory. Past this many, the stream is stored within the budget.
most_peeked <- 2^18

# Reads only as far as the first row for which `test` is true.
is_ever_true <- function(scope, test) {
  by_group <- scope$summarising && test$level < per_row
  if (by_group || (scope$frame$costly && !scope$frame$single_use) || is_remote(scope$frame)) {
    scope$frame <- reusable(scope$frame)
  }
  if (by_group) {
    return(any(group_values(scope, list(test = test))$test, na.rm = TRUE))
  }
  if (!scope$frame$single_use) {
    frame <- add_limit(lower_filter(env_clone(scope), list(test)), 1)
    return(nrow(frame_data(frame, integer())) > 0)
  }
  id <- lower_columns(scope, list(test))
  reader <- peek_reader(scope$frame, id)
  scope$frame <- reader$frame
  rows <- 0
  while (!is.null(batch <- reader$peek())) {
    if (any(batch[[1]], na.rm = TRUE)) {
      return(TRUE)
    }
    rows <- rows + nrow(batch)
    if (rows >= most_peeked) {
      scope$frame <- materialise(scope$frame, c(scope$frame$ids, scope$frame$held, id))
      return(is_ever_true(scope, ir_column(scope$frame, id)))
    }
  }
  FALSE
}
