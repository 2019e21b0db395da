# A lazy table is its last step. A step knows how to make its frame from those of its inputs.
#
# A verb is bound at once, on dry frames, so that mistakes show at the verb that makes them. If the
# result is provisional, or the verb needs data, it is bound again in each run (see run.R).

new_tbl_mill <- function(step) {
  x <- list(step = step)
  class(x) <- c("tbl_mill", "tbl")
  x
}

# A held or named table has a function, which finds its step as it is now (see cache.R).
step_of <- function(x) {
  step <- .subset2(x, "step")
  step <- if (is.function(step)) step() else step
  if (length(step$guesses) > 0) follow_guesses(step) else step
}

# A step knows this of its lineage: whether it is `branched`, whether it `reads_cache`, the
# `serial` of the latest table in it that was `computed`, and its `guesses` (see file-guess.R).
new_step <- function(con, inputs = list(), bind = NULL, frame = NULL, call = NULL, ...) {
  step <- list2env(
    list(con = con, inputs = inputs, bind = bind, frame = frame, call = call, ...),
    parent = emptyenv()
  )
  step$serial <- the$steps <- the$steps + 1
  step$branched <- length(inputs) > 1
  step$reads_cache <- FALSE
  step$computed <- 0
  for (input in inputs) {
    step$branched <- step$branched || input$branched
    step$reads_cache <- step$reads_cache || input$reads_cache
    step$computed <- max(step$computed, input$computed)
    step$guesses <- if (length(input$guesses) > 0) guesses_of(inputs) else step$guesses
  }
  step
}

# A table that starts from a frame, and so has no lineage.
frame_tbl <- function(frame) {
  frame$run <- NULL
  new_tbl_mill(new_step(frame$con, frame = frame))
}

# What a source that R makes starts from.
empty_tbl <- function(con) {
  frame_tbl(new_frame(list(op = "seq", rows = 0), list(), con))
}

# Applies a verb. `bind` takes the frames of `.data` and of each of `others`, and returns a frame.
# `explain()` uses `quos` and `calls_r` to describe a step that has no frame yet. `stops_early`
# says that the verb may not read all its input.
add_step <- function(
  .data,
  bind,
  others = list(),
  quos = list(),
  calls_r = FALSE,
  stops_early = FALSE,
  call = caller_env()
) {
  first <- step_of(.data)
  others <- lapply(others, function(x) step_of(as_mill(x, con = first$con)))
  lenders <- other_steps(quos, names(first$frame$ids))
  if (length(lenders) > 0) {
    bind <- with_other_frames(bind, lenders)
  }
  inputs <- c(first, unname(others), lenders)
  if (!is.null(the$loop)) {
    inputs <- loop_inputs(inputs, the$loop)
  }
  call <- verb_call(call)
  frame <- guessed_frame(inputs, bind, call)
  new_tbl_mill(new_step(
    first$con,
    inputs,
    bind,
    frame,
    call,
    quos = quos,
    calls_r = calls_r,
    stops_early = stops_early
  ))
}

dry_frame <- function(inputs, bind, call) {
  frames <- lapply(inputs, .subset2, "frame")
  frame <- if (all(lengths(frames) > 0)) {
    doubt <- function(cnd) if (binds_if_blank(bind, frames, call)) need_data(frames[[1]])
    tryCatch(
      withCallingHandlers(bind_step(bind, frames, call), millrace_error = doubt),
      mill_needs_data = function(cnd) NULL
    )
  }
  # Two costly inputs may have work in common, which a run does once.
  if (!is.null(frame) && sum(vapply(frames, function(x) x$heavy || x$once, NA)) > 1) {
    frame$provisional <- TRUE
  }
  frame
}

# `ifelse()` is logical if no row takes a branch. A verb that fails but for that waits for the rows.
binds_if_blank <- function(bind, frames, call) {
  frames <- lapply(frames, function(frame) {
    frame$types[frame$unsure] <- list(logical())
    frame$blank <- TRUE
    frame
  })
  tryCatch(is.list(bind_step(bind, frames, call)), error = function(cnd) FALSE)
}

bind_step <- function(bind, frames, call) {
  frame <- with_mill_errors(do.call(bind, frames), call)
  frame$held <- NULL
  for (input in frames) {
    frame$provisional <- frame$provisional || input$provisional
  }
  frame
}

# `mutate()`, given the environment of `mutate.tbl_mill()`.
verb_call <- function(call) {
  if (!is.environment(call)) {
    return(call)
  }
  generic <- call[[".Generic"]]
  if (!is.null(generic)) {
    return(base::call(generic))
  }
  head <- frame_call(call)[[1]]
  if (is.language(head)) as.call(list(head))
}
