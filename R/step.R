# A lazy table is its last step. A step is data: the name of a `verb`, its `args`, and the steps
# that are its `inputs`. The function `bind_<verb>()` makes the step's frame from those of its
# inputs.
#
# When a step is bound depends on where its rows are:
# * `in_memory`: at the verb, once, with the rows to hand. What R must evaluate is kept.
# * In files or streams: at the verb, without rows. If that is not enough, the step is *deferred*.
#   It then has at most a sketch for a frame, and each run binds it (see run.R).

# These call the user's function when the query runs, and it sees its environment as that is then.
lazy_verbs <- c(
  "apply",
  "cogroup",
  "apply_rows",
  "score",
  "source",
  "database",
  "database_table",
  "arrow_dataset"
)
# The work of these is a function that R calls.
r_verbs <- c(lazy_verbs, "group_modify", "do", "tidyr", "unnest", "predict")

# A step also knows whether its lineage `reads_cache`, its `guesses` (see file-guess.R), and the
# files in which it is `skipping` bad rows.
new_step <- function(con, verb, args = list(), inputs = list(), call = NULL, in_memory = TRUE) {
  step <- new.env(FALSE, emptyenv())
  step$con <- con
  step$verb <- verb
  step$args <- args
  step$inputs <- inputs
  step$call <- call
  step$serial <- next_serial()
  step$reads_cache <- FALSE
  for (input in inputs) {
    in_memory <- in_memory && input$in_memory
    step$reads_cache <- step$reads_cache || input$reads_cache
    step$guesses <- if (length(input$guesses) > 0) guesses_of(inputs) else step$guesses
    step$skipping <- if (length(input$skipping) > 0) {
      unique(c(step$skipping, input$skipping))
    } else {
      step$skipping
    }
  }
  step$in_memory <- in_memory && is.null(con$spark)
  step
}

set_frame <- function(step, frame) {
  if (!is.null(frame)) {
    frame$run <- NULL
    mark_result(frame)
  }
  step$frame <- frame
  step
}

# A step that starts from a frame, and so has no lineage.
frame_step <- function(frame, in_memory = FALSE, verb = "data", args = list()) {
  set_frame(new_step(frame$con, verb, args, in_memory = in_memory), frame)
}

frame_tbl <- function(frame, ...) {
  new_tbl_mill(frame_step(frame, ...))
}

# Says that the user gave the source of `frame`, so that it is the same in each round of a loop.
as_given <- function(frame) {
  for (node in graph_nodes(list(frame$node))) {
    node$made <- 0
  }
  frame
}

# What a source that R makes starts from.
empty_tbl <- function(con) {
  frame_tbl(new_frame(list(op = "seq", rows = 0), list(), con), verb = "empty")
}

# Applies a verb to `.data` and the tables `others`. `args` are its checked arguments, under the
# names that its binder has for them. Expressions that may read columns are `args$quos`.
add_step <- function(.data, verb, args = list(), others = list(), call = caller_env()) {
  first <- step_of(.data)
  tables <- c(first, lapply(unname(others), function(x) step_of(as_mill(x, con = first$con))))
  step <- verb_step(verb, args, tables, verb_call(call))
  if (step$in_memory) {
    return(new_tbl_mill(evaluate_step(step)))
  }
  if (verb %in% lazy_verbs) {
    return(new_tbl_mill(plan_step(step)))
  }
  taken <- fix_values(step)
  plan_step(step)
  if (!is_exact(step) && (verb == "sample" || may_draw(taken))) {
    step$seed <- take_seed()
  }
  new_tbl_mill(step)
}

# Tables whose columns the expressions read, as in `x + other$y`, are inputs after the `tables`.
verb_step <- function(verb, args, tables, call) {
  first <- tables[[1]]
  inputs <- c(tables, other_steps(args[["quos"]], names(first$frame$ids)))
  con <- first$con
  # A step runs on Spark if any of its tables does.
  for (input in inputs[-1L]) {
    con <- if (is.null(con$spark) && !is.null(input$con$spark)) input$con else con
  }
  step <- new_step(con, verb, args, inputs, call, in_memory = !verb %in% lazy_verbs)
  step$tables <- length(tables)
  step
}

# Makes the step a value: nothing that happens later changes what it gives.
fix_values <- function(step) {
  columns <- names(step$inputs[[1]]$frame$ids)
  taken <- snapshot(step$args, columns, with_methods = !step$in_memory)
  step$args <- taken$value
  taken
}

# Binds a step whose rows are in memory.
evaluate_step <- function(step) {
  run <- new_run(step$call)
  on.exit(end_run(run))
  run$progress <- local_progress()
  frames <- lapply(step$inputs, live_frame, run, whole = TRUE, con = step$con)
  started <- proc.time()[[3L]]
  frame <- with_step_seed(step, run, call_binder(step, frames))
  if (frame$single_use || !is.null(run$r_work)) {
    frame <- with_mill_errors(materialise(frame), step$call)
  }
  note_done_work(step, if (step$verb %in% r_verbs) step_text(step) else run$r_work, started)
  if (isTRUE(run$has_read)) {
    # It must not be bound again, so it lets go of the tables that it came from.
    env_bind(step, verb = "data", args = list(), inputs = list())
    free_dead_tables(step$con)
  } else {
    fix_values(step)
  }
  set_frame(step, frame)
}

# Binds a step without reading rows, so that a mistake shows at the verb that makes it.
plan_step <- function(step) {
  set_frame(step, if (length(step$guesses) > 0) guessed_frame(step) else dry_frame(step))
}

# The step's frame, a sketch of it, or `NULL` if even its names depend on the rows.
dry_frame <- function(step) {
  frames <- lapply(step$inputs, .subset2, "frame")
  if (all(lengths(frames) > 0)) {
    doubt <- function(cnd) if (may_be_mistaken(cnd, step, frames)) need_data(frames[[1]])
    tryCatch(
      withCallingHandlers(call_binder(step, frames), millrace_error = doubt),
      mill_needs_data = function(cnd) NULL
    )
  }
}

# Whether an error may come only from a type that was assumed. The run then decides.
may_be_mistaken <- function(cnd, step, frames) {
  assumed <- unlist(lapply(frames, function(frame) names(frame$ids)[frame$ids %in% frame$assumed]))
  quos <- step$args[["quos"]]
  named <- unlist(lapply(quos, all.names))
  selects <- length(quos) == 0 || any(c("across", "if_any", "if_all", "pick", ".data") %in% named)
  reads <- selects || !step$verb %in% c("mutate", "filter", "summarise") || any(assumed %in% named)
  length(assumed) > 0 && reads && !is_name_error(cnd)
}

is_name_error <- function(cnd) {
  inherits(cnd, c("millrace_column_error", "vctrs_error_subscript"))
}

# The one binder. It calls `bind_<verb>()` with the frames of the step's tables, and then its
# `args`, so R itself refuses an argument that the verb does not have. A binder may also ask for the
# verb's `call`, for `once()`, and for the `step`.
call_binder <- function(step, frames) {
  bind <- topenv()[[paste0("bind_", step$verb)]]
  own <- seq_len(step$tables)
  tables <- frames[own]
  if (length(frames) > step$tables) {
    others <- list(serials = serials_of(step$inputs[-own]), frames = frames[-own])
    tables[[1]]$others <- new_environment(others)
  }
  context <- list(call = step$call, once = step_memo(step), step = step)
  args <- c(tables, step$args, context[names(context) %in% names(formals(bind))])
  bound <- function() with_mill_errors(do.call(bind, args, quote = TRUE), step$call)
  is_on_spark <- !is.null(step$con$spark) && is_live(frames[[1]])
  frame <- if (is_on_spark) spread_binder(step, frames[[1]], bound) else bound()
  frame$held <- frame$others <- NULL
  for (input in frames) {
    frame$deferred <- frame$deferred || input$deferred
  }
  frame
}

# A deferred step is bound many times, which its user must not see. `once(key, code)` evaluates
# `code`, such as a message or a call to a function that repairs names, once for each `key`.
step_memo <- function(step) {
  function(key, code) {
    for (known in step$memo) {
      if (identical(known$key, key)) {
        return(known$value)
      }
    }
    step$memo <- c(step$memo, list(list(key = key, value = code)))
    code
  }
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
