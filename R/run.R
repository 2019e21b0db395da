# A run is one execution of a lazy table: it binds the deferred steps, and owns the cursors.
#
# While a step is bound, `run$on_demand` says that its reader may stop early, and `run$whole` that
# its whole result is going to R in any case. On Spark, where R's work is done before its result is
# read, `run$most_rows` says how many rows can be wanted.

# Calls `action` with the live frame of `x`, and stops every query when it returns. It reads at
# `most` so many rows.
with_frame <- function(
  x,
  action,
  on_demand = FALSE,
  whole = FALSE,
  most = Inf,
  call = caller_env()
) {
  run <- new_run(call)
  run$most_rows <- most
  before <- bytes_on_disk()
  on.exit({
    end_run(run)
    # Results on the way that went to disk stay there until they are collected as garbage.
    if (bytes_on_disk() > before + least_garbage) gc(verbose = FALSE)
  })
  run$progress <- local_progress()
  action(live_frame(step_of(x), run, on_demand, whole))
}

bytes_on_disk <- function() {
  engine(.Call(wrap__rust_on_disk))
}

# Inside `mill_iterate()` a run has the loop's cache. Any other makes its own when it needs one.
new_run <- function(call = NULL) {
  run <- new.env(FALSE, emptyenv())
  run$call <- call
  run$cache <- the$loop_cache
  run
}

on_run_end <- function(run, cleanup) {
  run$cleanups <- c(run$cleanups, cleanup)
}

end_run <- function(run) {
  for (cursor in run$cursors) {
    close_cursor(cursor)
  }
  cleanups <- run$cleanups
  run$cursors <- run$cleanups <- run$cache <- NULL
  for (cleanup in cleanups) {
    cleanup()
  }
}

is_exact <- function(step) {
  !is.null(step$frame) && !step$frame$deferred
}

# Whether a run must bind the step.
is_pending <- function(step) {
  !is_exact(step) || !is.null(step$prefetched)
}

in_run <- function(frame, run, con) {
  frame$run <- run
  frame$con <- con
  frame
}

# The frame of `root`, with its deferred steps bound.
live_frame <- function(root, run, on_demand = FALSE, whole = FALSE, con = root$con) {
  check_open(con, run$call)
  if (length(root$guesses) > 0) {
    settle_guesses(root, run)
  }
  frame <- if (is_pending(root)) resolve_deferred(root, run, on_demand, whole, con) else root$frame
  run$on_demand <- on_demand
  run$whole <- whole
  in_run(frame, run, con)
}

resolve_deferred <- function(root, run, on_demand, whole, con) {
  kept <- function(step) if (predates_loop(step, run$cache)) cache_entry(run$cache, step$serial)
  is_ready <- function(step) is_exact(step) || !is.null(step$prefetched %||% kept(step)$frame)
  inputs_of <- function(step) if (!is_ready(step)) step$inputs
  steps <- graph_nodes(list(root), inputs_of)
  inputs <- input_positions(steps, inputs_of)
  readers <- tabulate(unlist(inputs), length(steps))
  older <- vapply(steps, predates_loop, NA, run$cache)
  loop_reads <- older & seq_along(steps) %in% c(length(steps), unlist(inputs[!older]))
  last_stop <- max(0L, which(vapply(steps, stops_early, NA)))
  # Deferred steps read their inputs one at a time, so what those share is stored first.
  exact <- rep(steps, readers * !vapply(steps, is_pending, NA))
  if (length(exact) > 1) {
    nodes <- lapply(exact, function(step) step$frame$node)
    store_shared(nodes, in_run(exact[[1]]$frame, run, con), on_demand || last_stop > 0)
  }
  frames <- vector("list", length(steps))
  most <- if (!is.null(con$spark)) rows_wanted(steps, inputs, run$most_rows %||% Inf)
  on.exit(run$most_rows <- NULL)
  for (i in seq_along(steps)) {
    step <- steps[[i]]
    run$most_rows <- most[[i]]
    run$on_demand <- on_demand || i < last_stop
    run$whole <- whole && i == length(steps)
    frame <- if (is_pending(step)) kept(step)$frame else step$frame
    if (is.null(frame)) {
      frame <- in_run(resolve_step(step, frames[inputs[[i]]], run), run, con)
      if (loop_reads[[i]] && !run$on_demand) {
        frame <- as_given(keep_rows(frame))
        assign("frame", frame, kept(step))
      } else if (readers[[i]] > 1) {
        frame <- reusable(frame)
      }
      mark_result(frame)
    }
    frames[[i]] <- in_run(frame, run, con)
  }
  frame
}

# For each of `steps`, how many of its first rows can matter, if `most` of the last one's do.
rows_wanted <- function(steps, inputs, most) {
  wanted <- replace(double(length(steps)), length(steps), most)
  for (i in rev(seq_along(steps))) {
    step <- steps[[i]]
    own <- if (step$verb == "head" && stops_early(step)) {
      step$args$n
    } else if (step$verb %in% c("select", "rename", "relocate", "ungroup")) {
      if (!any(vapply(step$args$quos, \(quo) "where" %in% all.names(quo), NA))) wanted[[i]]
    }
    wanted[inputs[[i]]] <- pmax(wanted[inputs[[i]]], own %||% Inf)
  }
  wanted
}

resolve_step <- function(step, frames, run) {
  if (!is.null(step$prefetched)) {
    return(take_prefetched(step, run))
  }
  seed_late(step, run)
  profile_step(step, run, with_step_seed(step, run, call_binder(step, frames)))
}

# Whether the verb may leave some of its input unread.
stops_early <- function(step) {
  args <- step$args
  switch(
    step$verb,
    head = args$n >= 0,
    slice_end = !args$last &&
      !is.null(args$size$n) &&
      quo_is_null(args$by) &&
      length(step$inputs[[1]]$frame$groups) == 0,
    FALSE
  )
}

# A dry frame with the right names, and with `typed` no unknown types. If that takes running part
# of the query, the next run goes on from there, so that no function sees its rows twice.
schema_of <- function(x, typed = FALSE, call = caller_env()) {
  step <- step_of(x)
  if (typed) {
    settle_guesses(step, new_run(verb_call(call)))
  }
  if (!is.null(step$frame) && !(typed && has_unknown(step$frame))) {
    return(step$frame)
  }
  run <- new_run(verb_call(call))
  on.exit(if (is.null(step$prefetched)) end_run(run))
  live <- live_frame(step, run, on_demand = TRUE)
  # A cache has filled itself.
  if (is_exact(step)) {
    return(step$frame)
  }
  step$prefetched <- live
  sketch <- list(op = "host", callback = identity, ids = unname(step$prefetched$ids))
  frame <- set_source(step$prefetched, sketch)
  frame$run <- NULL
  set_frame(step, as_deferred(frame))$frame
}

take_prefetched <- function(step, run) {
  frame <- step$prefetched
  step$prefetched <- NULL
  on_run_end(run, function() end_run(frame$run))
  run$cache <- run$cache %||% frame$run$cache
  frame
}

# Whether results that have `rows` rows and `cells` cells so far are enough to fix their types.
has_seen_enough <- function(run, rows, cells) {
  !run$whole && rows > 0 && (run$on_demand || rows >= 1e6 || cells >= 4e6)
}
