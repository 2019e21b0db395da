# Compares a pipeline on lazy tables with the same pipeline on tibbles.

suppressPackageStartupMessages(library(dplyr))

# What running `code` gives: its `value` or `error`, and whether it `warned`.
outcome <- function(code) {
  warned <- FALSE
  result <- withCallingHandlers(
    tryCatch(list(value = code), error = function(cnd) list(error = cnd)),
    warning = function(cnd) {
      warned <<- warned || !inherits(cnd, "lifecycle_warning_deprecated")
      invokeRestart("muffleWarning")
    },
    message = function(cnd) invokeRestart("muffleMessage")
  )
  c(result, warned = warned)
}

# Where two values differ, or `NULL`. Only finite doubles get a tolerance: 1e-10 of `size`, or of
# the largest of them.
difference <- function(x, y, path = "result", size = 1) {
  # A model's formula holds the data mask, which is new in each run of dplyr too.
  if (identical(x, y) || (is.environment(x) && is.environment(y))) {
    return(NULL)
  }
  if (typeof(x) != typeof(y) || length(unclass(x)) != length(unclass(y))) {
    shape <- function(x) sprintf("%s[%d]", typeof(x), length(unclass(x)))
    return(sprintf("%s is %s, not %s", path, shape(x), shape(y)))
  }
  for (name in union(names(attributes(x)), names(attributes(y)))) {
    found <- difference(attr(x, name, TRUE), attr(y, name, TRUE), paste0(path, "@", name), size)
    if (!is.null(found)) {
      return(found)
    }
  }
  if (is.list(x)) {
    paths <- paste0(path, "$", names(unclass(x)) %||% seq_along(unclass(x)))
    return(unlist(Map(difference, unclass(x), unclass(y), paths, size))[1])
  }
  if (!is.atomic(x)) {
    same_code <- is.call(x) && identical(`attributes<-`(x, NULL), `attributes<-`(y, NULL))
    only_attributes <- typeof(x) %in% c("S4", "object")
    return(if (!same_code && !only_attributes) sprintf("%s differs", path))
  }
  value_difference(
    as.vector(unclass(x)),
    as.vector(unclass(y)),
    path,
    size,
    !inherits(x, "integer64")
  )
}

value_difference <- function(x, y, path, size, tolerant) {
  same <- mapply(identical, x, y)
  if (is.double(x) && tolerant) {
    finite <- is.finite(x) & is.finite(y)
    same[finite] <- abs(x - y)[finite] <= 1e-10 * max(size, abs(y[finite]))
  }
  at <- match(FALSE, same)
  if (!is.na(at)) sprintf("%s[%d] is %s, not %s", path, at, deparse(x[[at]]), deparse(y[[at]]))
}

# How the lazy outcome departs from dplyr's, or `NULL`.
departure <- function(actual, expected, size = 1) {
  if (!is.null(actual$error)) {
    if (is.null(expected$error)) {
      return(paste("failed:", conditionMessage(actual$error)))
    }
    unclassed <- !inherits(actual$error, "millrace_error")
    internal <- inherits(actual$error, "millrace_internal_error")
    return(if (unclassed || internal) paste("bad error:", conditionMessage(actual$error)))
  }
  if (!is.null(expected$error)) {
    return(paste("did not fail with:", conditionMessage(expected$error)))
  }
  if (actual$warned != expected$warned) {
    return(if (actual$warned) "warned, and dplyr did not" else "did not warn, and dplyr did")
  }
  difference(actual$value, expected$value, size = size)
}

# A data frame as a table whose verbs wait for the query, as those on files and streams do.
as_streamed <- function(x, con = NULL) {
  frame_tbl(step_of(as_mill(x, con = con))$frame, in_memory = FALSE)
}

saved_and_restored <- function(x) {
  unserialize(serialize(x, NULL))
}

# With `saved`, the result is saved and restored before it is collected.
lazy_outcome <- function(pipeline, tables, con, streamed = FALSE, saved = FALSE) {
  outcome({
    as_lazy <- if (!is.null(con$spark)) {
      as_spread
    } else if (streamed) {
      as_streamed
    } else {
      as_mill
    }
    result <- do.call(pipeline, lapply(tables, as_lazy, con = con))
    if (!inherits(result, "tbl_mill")) {
      result
    } else {
      collect(if (saved && is.null(con$spark)) saved_and_restored(result) else result)
    }
  })
}

# Expects `pipeline(...)` to give the same on lazy tables as on the tibbles `...`: in memory at the
# default batch size, streamed at two rows, and in three partitions as on Spark. It must fail in all
# if `fails`, and otherwise in none. With `native`, it must need no help from R.
expect_parity <- function(pipeline, ..., native = FALSE, fails = FALSE) {
  tables <- list(...)
  expected <- withr::with_seed(1, outcome(do.call(pipeline, tables)))
  problems <- if (is.null(expected$error) == fails) {
    if (fails) "dplyr did not fail" else paste("dplyr failed:", conditionMessage(expected$error))
  }
  for (batch_rows in c(65536, 2)) {
    con <- mill_connect(batch_rows = batch_rows, native_only = native)
    actual <- withr::with_seed(1, lazy_outcome(pipeline, tables, con, streamed = batch_rows == 2))
    found <- departure(actual, expected)
    problems <- c(problems, sprintf("With batch_rows = %d: %s", batch_rows, found))
  }
  if (getOption("millrace.test_partitions", TRUE)) {
    con <- local_staged(native_only = native)
    actual <- withr::with_seed(1, lazy_outcome(pipeline, tables, con))
    problems <- c(problems, sprintf("In partitions: %s", departure(actual, expected)))
  }
  expect(length(problems) == 0, c(deparse1(body(pipeline)), problems))
}

# For columns that only a data frame can hold. Stored rows have their text in UTF-8, and times have
# the zone "" in place of none.
local_no_partitions <- function(env = parent.frame()) {
  withr::local_options(millrace.test_partitions = FALSE, .local_envir = env)
}

is_lazy <- function(x) {
  inherits(x, "tbl_mill")
}
