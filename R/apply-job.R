# A job is a user's function with its arguments and options. It runs on one chunk at a time, in the
# same way in this session and on a worker.

# Any `cut(chunk)` gives a chunk's pieces in place of tibbles. `finish(values, chunk, job)` makes
# the chunk's result from the function's values. With `spread`, a piece is a list of arguments.
# Jobs are saved with tables, so a field that an older one lacks must mean what it did then.
new_job <- function(
  .f,
  args,
  finish,
  .parallel = FALSE,
  .seed = NULL,
  .on_error = "stop",
  cut = NULL,
  spread = FALSE,
  .timeout = NULL,
  .checkpoint = NULL,
  call = caller_env()
) {
  fn <- check_function(.f, call = call)
  warn_undotted(fn, args, call)
  check_flag(.parallel, call = call)
  if (!is.null(.seed)) {
    check_count(.seed, -.Machine$integer.max, .Machine$integer.max, call = call)
  }
  if (
    !is.null(.timeout) && !(is.numeric(.timeout) && length(.timeout) == 1 && isTRUE(.timeout > 0))
  ) {
    mill_abort("{.arg .timeout} must be a positive number of seconds.", "argument", call = call)
  }
  if (!is.null(.checkpoint)) {
    check_text(.checkpoint, call = call)
  }
  if (identical(.on_error, c("stop", "skip"))) {
    .on_error <- "stop"
  }
  .on_error <- check_choice(.on_error, c("stop", "skip", "keep"), call = call)
  list(
    fn = fn,
    args = with_port(fn, args),
    finish = finish,
    cut = cut,
    spread = spread,
    parallel = .parallel,
    seed = .seed,
    skip = .on_error == "skip",
    keep = if (.on_error == "keep") TRUE,
    timeout = if (isTRUE(is.finite(.timeout))) .timeout,
    checkpoint = if (!is.null(.checkpoint)) engine_path(path.expand(.checkpoint))
  )
}

# Whether a piece that fails leaves the others to go on.
goes_on <- function(job) {
  job$skip || isTRUE(job[["keep"]])
}

# Whether each piece must be followed on its own, since it may fail alone or be saved.
is_watched <- function(job) {
  goes_on(job) || !is.null(job$timeout) || !is.null(job$checkpoint)
}

# Whether the job needs this session's workers or folder, and so can't run on Spark's executors.
stays_here <- function(job) {
  !is.null(job$timeout) || !is.null(job$checkpoint)
}

# A list of `action(job, scope, rows)` for each partition of the scope's pieces. Unless groups must
# be `whole`, each partition has the rows of them that it had.
map_job <- function(job, scope, rows, action, whole = TRUE) {
  if (stays_here(job) || !can_spread(scope$frame)) {
    return(list(action(job, scope, rows)))
  }
  by <- if (length(scope$by) > 0 && length(scope$frame$groups) == 0) by_names(scope)
  pieces <- env_clone(scope)
  pieces$keys <- if (whole) scope$keys
  map_partitions(pieces, \(frame) action(job, piece_scope(frame, by, rows), rows), rows)
}

check_function <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (missing(x) || !(is.function(x) || is_formula(x, lhs = FALSE) || is_string(x))) {
    mill_abort("{.arg {arg}} must be a function or a one-sided formula.", "argument", call = call)
  }
  with_mill_errors(as_function(x, env = parent_of(call)), verb_call(call))
}

# An option without its dot would go to the function, which has no use for it.
warn_undotted <- function(fn, args, call) {
  options <- c("by", "rows", "ptype", "parallel", "seed", "on_error", "timeout", "checkpoint")
  for (name in setdiff(intersect(names(args), options), names(formals(fn)))) {
    if (is_closure(fn) && !any(grepl("^[.][.]|^UseMethod$", all.names(body(fn))))) {
      message <- sprintf("`.f` does not use `%s`. Did you mean `.%s`?", name, name)
      warn(message, "millrace_warning", call = verb_call(call))
    }
  }
}

# The environment from which the function with the frame `env` was called.
parent_of <- function(env) {
  do.call(parent.frame, list(), envir = env)
}

with_port <- function(fn, args) {
  wants <- "port" %in% names(formals(fn))[-1] && !"port" %in% names(args)
  if (wants) c(args, list(port = 0L)) else args
}

# The job's function, as a function of one piece.
piece_caller <- function(job) {
  .f <- job$fn
  bind <- if (isTRUE(job$by_row)) {
    function(...) function(piece) all_items(.f(piece, ...))
  } else if (job$spread) {
    function(...) function(piece) .f(piece$x, piece$y, ...)
  } else if (length(job$args) > 0) {
    function(...) function(piece) .f(piece, ...)
  } else {
    return(.f)
  }
  do.call(bind, job$args, quote = TRUE)
}

# A function that returns the result of each chunk from `read()` in turn, and then `NULL`.
job_results <- function(job, read, run, con) {
  bytes <- 0
  read <- map_reader(
    numbered_reader(read, job$seed, run$pieces_before, run$partition),
    function(chunk) {
      bytes <<- bytes + 8 * prod(dim(chunk$data))
      chunk
    }
  )
  spill <- value_spiller(job$fn, con)
  checkpoint <- if (!is.null(job$checkpoint)) open_checkpoint(job, run)
  if (!is.null(checkpoint)) {
    read <- map_reader(read, function(chunk) with_finished_pieces(chunk, job, checkpoint))
  }
  # Only another process can be stopped wherever it hangs.
  outcomes <- if ((job$parallel || !is.null(job$timeout)) && can_use_workers(con)) {
    worker_outcomes(job, read, run, con, checkpoint)
  } else {
    map_reader(read, function(chunk) {
      run_chunk(job, chunk, group_counter(run, chunk), checkpoint$journal)
    })
  }
  skipped <- list()
  report <- function() {
    found <- skipped
    skipped <<- list()
    warn_skipped(found, run$call)
  }
  on_run_end(run, report)
  function() {
    outcome <- outcomes()
    if (is.null(outcome)) {
      report()
    } else if (!is.null(outcome$skipped)) {
      skipped[[length(skipped) + 1L]] <<- outcome$skipped
    }
    result <- outcome$result
    spill(if (is.data.frame(result)) Filter(obj_is_list, result) else result$values, bytes)
    result
  }
}

# Gives the pieces of each chunk their `numbers`, and with a `seed` their random number streams.
# A partition knows how many pieces come `before` it, unless they are batches.
numbered_reader <- function(read, seed, before = NULL, partition = NULL) {
  count <- before %||% 0
  stream <- if (!is.null(seed)) first_stream(seed)
  for (i in seq_len(if (is.null(seed)) 0 else count)) {
    stream <- parallel::nextRNGStream(stream)
  }
  for (i in seq_len(if (is.null(seed) || !is.null(before)) 0 else partition %||% 0)) {
    stream <- parallel::nextRNGSubStream(stream)
  }
  map_reader(read, function(chunk) {
    chunk$numbers <- count + seq_along(chunk$sizes)
    count <<- count + length(chunk$sizes)
    if (!is.null(stream)) {
      chunk$seeds <- lapply(chunk$sizes, function(size) stream <<- parallel::nextRNGStream(stream))
    }
    chunk
  })
}

first_stream <- function(seed) {
  restore <- save_random_state()
  on.exit(restore())
  set.seed(seed, kind = "L'Ecuyer-CMRG", normal.kind = "Inversion", sample.kind = "Rejection")
  globalenv()$.Random.seed
}

warn_skipped <- function(skipped, call) {
  if (length(skipped) == 0) {
    return()
  }
  keys <- vec_rbind(!!!lapply(skipped, .subset2, "keys"))
  errors <- unlist(lapply(skipped, .subset2, "errors"), recursive = FALSE)
  shown <- seq_len(min(length(errors), 10L))
  describe <- function(i) {
    paste0(format_key(vec_slice(keys, i)), ": ", conditionMessage(errors[[i]]))
  }
  message <- c(
    cli::pluralize("`.f` failed {length(errors)} time{?s}, and those rows were skipped."),
    set_names(vapply(shown, describe, ""), "x"),
    i = if (length(errors) > length(shown)) "The rest are in this warning's `$keys` and `$errors`."
  )
  class <- c("millrace_skip_warning", "millrace_warning")
  warn(message, class, keys = keys, errors = errors, call = verb_call(call))
}
