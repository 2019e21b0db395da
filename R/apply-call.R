# Calls a job's function on the pieces of one chunk, and makes the chunk's result.
#
# The *calls* of a chunk are its `values`, and its `errors`: a list with `NULL` for each success.

# The `result` of a chunk, and the pieces that were `skipped`. `count()` follows each piece.
run_chunk <- function(job, chunk, count = NULL, journal = NULL) {
  if (is.null(chunk$seeds) && !is_watched(job) && is.null(job$cut) && length(chunk$sizes) > 1) {
    return(list(result = job$finish(call_on_tibbles(job, chunk, count), chunk, job)))
  }
  finish_chunk(job, chunk, call_pieces(job, chunk, count, journal))
}

no_calls <- function(chunk) {
  none <- vector("list", length(chunk$sizes))
  list(values = chunk$restored %||% none, errors = none)
}

# Calls the pieces that are not `done`, and notes each outcome in any `journal`.
call_pieces <- function(job, chunk, count = NULL, journal = NULL) {
  pieces <- cut_pieces(job, chunk)
  .f <- with_timeout(piece_caller(job), job$timeout)
  seeds <- chunk$seeds
  if (!is.null(seeds)) {
    restore <- save_random_state()
    on.exit(restore())
  }
  values <- no_calls(chunk)$values
  errors <- no_calls(chunk)$errors
  done <- chunk$done %||% logical(length(pieces))
  i <- 0L
  is_calling <- FALSE
  call_rest <- function() {
    while (i < length(pieces)) {
      i <<- i + 1L
      if (!done[[i]]) {
        if (!is.null(seeds)) {
          env_poke(globalenv(), ".Random.seed", seeds[[i]])
        }
        is_calling <<- TRUE
        values[i] <<- list(forceAndCall(1, .f, pieces[[i]]))
        is_calling <<- FALSE
        if (!is.null(journal)) add_record(journal, chunk$ids[[i]], values[[i]])
      }
      if (!is.null(count)) count()
    }
  }
  call_named <- function() with_named_warnings(call_rest(), chunk, function() i)
  if (!goes_on(job)) {
    withCallingHandlers(call_named(), error = \(cnd) {
      if (is_calling) piece_abort(cnd, job, chunk, i)
    })
  }
  while (i < length(pieces)) {
    tryCatch(call_named(), error = function(cnd) {
      if (!is_calling) {
        stop(cnd)
      }
      is_calling <<- FALSE
      errors[[i]] <<- cnd
      if (!is.null(journal)) {
        add_record(journal, chunk$ids[[i]], cnd, failed = TRUE)
      }
      if (!is.null(count)) count()
    })
  }
  list(values = values, errors = errors)
}

finish_chunk <- function(job, chunk, calls) {
  values <- calls$values
  failed <- which(lengths(calls$errors) > 0)
  if (isTRUE(job[["keep"]])) {
    chunk$errors <- calls$errors
    values[failed] <- calls$errors[failed]
  } else if (length(failed) > 0) {
    if (!job$skip) {
      piece_abort(calls$errors[[failed[[1]]]], job, chunk, failed[[1]])
    }
    keys <- vec_slice(chunk$keys %||% data_frame(piece = chunk$numbers), failed)
    chunk$keys <- slice_any(chunk$keys, -failed)
    skipped <- list(keys = keys, errors = calls$errors[failed])
    return(list(result = job$finish(values[-failed], chunk, job), skipped = skipped))
  }
  list(result = job$finish(values, chunk, job))
}

# R looks at its time limit only now and then, and the function may catch the error. So the time is
# checked afterwards too, and a worker that does not come back is killed (see workers-watch.R).
with_timeout <- function(.f, seconds) {
  if (is.null(seconds)) {
    return(.f)
  }
  force(.f)
  function(piece) {
    deadline <- unclass(Sys.time()) + seconds
    check <- function(...) {
      if (unclass(Sys.time()) >= deadline - 1e-3) {
        setTimeLimit()
        stop(timeout_error(seconds))
      }
    }
    on.exit(setTimeLimit())
    setTimeLimit(elapsed = seconds, transient = TRUE)
    value <- withCallingHandlers(.f(piece), error = check)
    check()
    value
  }
}

timeout_error <- function(seconds) {
  message <- sprintf("It passed the `.timeout` of %s s.", format(seconds))
  errorCondition(message, class = c("millrace_timeout_error", "millrace_error"))
}

# Gives each warning of `code` the `key` of the piece `at()`, in its message too.
with_named_warnings <- function(code, chunk, at) {
  if (length(chunk$keys) == 0) {
    return(code)
  }
  withCallingHandlers(code, warning = function(cnd) {
    if (!is.null(findRestart("muffleWarning")) && is.character(cnd[["message"]])) {
      key <- vec_slice(chunk$keys, at())
      cnd[["key"]] <- cnd[["key"]] %||% key
      cnd$message[[1]] <- sprintf("%s (in the group %s)", cnd$message[[1]], format_key(key))
      warning(cnd)
      invokeRestart("muffleWarning")
    }
  })
}

cut_pieces <- function(job, chunk) {
  (job$cut %||% cut_tibbles)(chunk)
}

# The value of the job's function for each piece, in the engine's loop, which cuts them in turn.
call_on_tibbles <- function(job, chunk, count) {
  cut <- function(x) if (is_cuttable(x)) x else vec_chop(x, sizes = chunk$sizes)
  columns <- new_tibble(lapply(chunk$data, cut), 0L)
  at <- group_marker(count)
  at$.f <- piece_caller(job)
  withCallingHandlers(
    with_named_warnings(
      each_group(quote(.f(piece)), at, columns, seq_len(nrow(chunk$data)), chunk$sizes),
      chunk,
      function() at$.mill_group
    ),
    error = function(cnd) piece_abort(cnd, job, chunk, at$.mill_group)
  )
}

piece_abort <- function(cnd, job, chunk, i) {
  if (isTRUE(job$by_row)) {
    udf_abort(cnd, row_label(chunk$numbers[[i]]), data = vec_slice(chunk$data, i))
  }
  piece <- cut_pieces(job, slice_chunk(chunk, i))[[1]]
  udf_abort(cnd, job$what %||% "`.f`", slice_any(chunk$keys, i), piece)
}
