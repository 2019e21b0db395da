# Saves lazy tables, so that `saveRDS()`, knitr's cache or a worker can take one to another session.
#
# A table keeps its step in a box (see src/box.c and lazy.R), and R asks `saved_content()` what to
# write for that. This is a stored format, so every later version must read it.
#
# Version 1 is an environment with the `id` of a step, and the `saved` graph that it is part of.
# That has the `version`, and the `steps` by id. Each is a list of its `verb`, `args` and `call`,
# the ids of its `inputs`, its random `seed`, and the `settings` of its connection, or `NULL` for
# the default one. Verbs and their arguments are those of the binders (see step.R). These verbs have
# no inputs:
#
# data     `rows`, a data frame.
# files    The `format`, the reader's `arguments`, the working `folder`, and its `columns` then.
# seq      `n`.
# empty    Nothing. It is the input of a source that R makes.
# refused  `why` the table could not be saved, which is an error when it is used.

saved_version <- 1L

new_box <- function(content) {
  .External(millrace_box, content)
}

# `NULL` for anything but a box.
unbox <- function(box) {
  .External(millrace_unbox, box)
}

# An opaque table may be a list, as it is within `with_groups()`.
opaque_content <- function(x) {
  box <- if (is.list(x)) .subset2(x, "step") else attr(x, "step")
  unbox(box) %||% if (is.function(box)) box else not_saved_abort()
}

not_saved_abort <- function() {
  message <- c(
    "This lazy table was saved without its query.",
    i = "Save it with serialisation version 3, which is R's default, or save {.fn collect} of it."
  )
  mill_abort(message, "state", call = NULL)
}

is_saved <- function(content) {
  !is.null(content$saved)
}

saved_content <- function(box) {
  content <- unbox(box)
  if (is.environment(content) && !is.null(content$spilled)) {
    return(new_environment(list(spilled = TRUE, value = unspill(box))))
  }
  # A table that was loaded, and has not been used or could not be, is written as it was read.
  if (
    is.environment(content) && is_saved(content) && is.null(content$saved$restored[[content$id]])
  ) {
    saved <- env_clone(content$saved)
    env_unbind(saved, c("restored", "connections"))
    return(new_environment(list(saved = saved, id = content$id)))
  }
  save_table(step_tbl(content))
}

# Saving never fails, since it may be that of a whole workspace.
save_table <- function(x) {
  saved <- new_environment(list(version = saved_version, steps = new_environment()))
  step_id <- step_numbering()
  pending <- list()
  refer_to <- function(x) {
    step <- tryCatch(step_of(x), error = refused_step)
    pending[[length(pending) + 1L]] <<- step
    new_environment(list(saved = saved, id = step_id(step)))
  }
  root <- refer_to(x)
  at <- 0L
  while (at < length(pending)) {
    at <- at + 1L
    step <- pending[[at]]
    if (is.null(saved$steps[[step_id(step)]])) {
      record <- tryCatch(
        step_record(step, step_id, function(x) new_tbl_mill(refer_to(x), known_frame(x))),
        error = function(cnd) step_record(refused_step(cnd), step_id)
      )
      saved$steps[[step_id(step)]] <- record
      pending[length(pending) + seq_along(record$inputs)] <- step$inputs[seq_along(record$inputs)]
    }
  }
  root
}

# Numbers steps as they are met, so that the same query is the same bytes to a tool that hashes it.
step_numbering <- function() {
  ids <- utils::hashtab()
  function(step) {
    utils::gethash(ids, step$serial) %||%
      utils::sethash(ids, step$serial, as.character(utils::numhash(ids) + 1L))
  }
}

refused_step <- function(cnd) {
  new_step(NULL, "refused", list(why = conditionMessage(cnd)))
}

# What belongs to this process.
unsaved_sources <- c(
  database = "an open database result",
  database_table = "a table on an open database connection",
  arrow_stream = "an open Arrow stream",
  arrow_dataset = "an Arrow data set or query"
)

step_record <- function(step, step_id, save_table = NULL) {
  if (step$verb %in% names(unsaved_sources)) {
    stop(sprintf("It reads %s.", unsaved_sources[[step$verb]]))
  }
  if (!is.null(step$con$spark)) {
    stop("It is on Spark.")
  }
  if (isTRUE(step$args[["has_secrets"]])) {
    stop("It reads an address whose query or user may be a secret.")
  }
  args <- switch(
    step$verb,
    data = list(rows = collect.tbl_mill(step_tbl(step))),
    files = c(step$args, list(columns = frame_ptype(step$frame))),
    snapshot(step$args, names(step$inputs[1][[1]]$frame$ids), save_table)$value
  )
  tables <- if (length(step$inputs) > 0) step$inputs[seq_len(step$tables)]
  list(
    verb = step$verb,
    args = args,
    call = step$call,
    inputs = vapply(tables, step_id, ""),
    seed = step$seed,
    settings = saved_settings(step$con)
  )
}

saved_settings <- function(con) {
  if (!is.null(con) && !identical(con, the$con)) {
    settings <- con$settings[c("threads", "batch_rows", "memory_limit")]
    storage <- if (length(con$storage$shown) > 0) list(storage = con$storage$shown)
    c(settings, mget(c("workers", "native_only", "collect_limit"), con), storage)
  }
}

# The step that a saved table stands for. It is rebuilt at its first use, so loading never fails.
restored_step <- function(content) {
  saved <- content$saved
  if (!isTRUE(saved$version <= saved_version)) {
    message <- "This lazy table was saved by a later version of millrace. Update the package."
    mill_abort(message, "state", call = NULL)
  }
  restored <- saved$restored <- saved$restored %||% new_environment()
  waiting <- content$id
  top <- 1L
  while (top > 0L) {
    id <- waiting[[top]]
    record <- saved$steps[[id]]
    unmade <- Filter(function(id) is.null(restored[[id]]), record$inputs)
    if (length(unmade) == 0) {
      restored[[id]] <- restored[[id]] %||%
        restore_step(record, mget(record$inputs, restored), saved)
      top <- top - 1L
    }
    waiting[top + seq_along(unmade)] <- unmade
    top <- top + length(unmade)
  }
  restored[[content$id]]
}

restore_step <- function(record, inputs, saved) {
  args <- record$args
  if (record$verb == "refused") {
    hint <- "Save {.fn compute} of the table, which has its rows."
    message <- c("This lazy table could not be saved.", x = "{args$why}", i = hint)
    mill_abort(message, "state", call = NULL)
  }
  if (length(inputs) > 0) {
    return(suppressMessages(replay_verb(record, lapply(unname(inputs), follow_guesses))))
  }
  con <- restored_connection(record$settings, saved)
  step_of(switch(
    record$verb,
    data = as_mill(args$rows, con = con),
    files = reopen_files(args, con),
    seq = seq_tbl(args$n, con),
    empty = empty_tbl(con)
  ))
}

replay_verb <- function(record, tables) {
  if (record$verb == "cache") {
    return(cache_step(tables[[1]]))
  }
  step <- verb_step(record$verb, record$args, tables, record$call)
  step$seed <- record$seed
  if (step$in_memory) evaluate_step(step) else plan_step(step)
}

restored_connection <- function(settings, saved) {
  if (is.null(settings)) {
    return(connection_or_default(NULL))
  }
  once <- step_memo(saved$connections <- saved$connections %||% new_environment())
  once(settings, with_options(do.call(mill_connect, settings), connectionObserver = NULL))
}

# The files as they are now, if they still have the columns that the query was written for.
reopen_files <- function(args, con) {
  if (dir.exists(args$folder)) {
    home <- setwd(args$folder)
    on.exit(setwd(home))
  }
  read <- paste0("mill_read_", args$format)
  step <- step_of(suppressMessages(do.call(read, c(args$arguments, con = con), TRUE, topenv())))
  # The reader may have added a selection, which is saved as a step of its own.
  while (length(step$inputs) > 0) {
    step <- step$inputs[[1]]
  }
  if (length(unfit_columns(args$columns, step$frame)) > 0) {
    suppressMessages(settle_guesses(step, new_run()))
  }
  for (name in unfit_columns(args$columns, step$frame)) {
    now <- column_types(step$frame)[[name]]
    message <- c(
      "{.file {args$arguments$path}} no longer fits the table that was saved.",
      x = if (is.null(now)) "It has no column {.var {name}}.",
      x = if (!is.null(now)) "{.var {name}} was {.cls {was}}, and is {.cls {vec_ptype_full(now)}}."
    )
    was <- vec_ptype_full(args$columns[[name]])
    mill_abort(message, "file", column = name, call = NULL)
  }
  step_tbl(step)
}

# A column that was or is all `NA` reads as logical, and so fits any type.
unfit_columns <- function(before, frame) {
  now <- column_types(frame)
  fits <- function(name) {
    types <- list(before[[name]], now[[name]])
    is_blank <- any(vapply(types, identical, NA, logical()))
    !is.null(types[[2]]) && (is_blank || !is.null(common_type(types)))
  }
  Filter(Negate(fits), names(before))
}
