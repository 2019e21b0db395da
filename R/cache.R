# Tables whose rows the engine holds.
#
# Their handles look up a *slot*, so that replacing or releasing it reaches every copy of the
# handle. A verb takes the step that is in the slot, and so keeps those rows while it lives.

#' Keep a query's result in the engine
#'
#' `compute()` runs the query now, and `mill_cache()` when its rows are first needed. Either way
#' it runs once: rows beyond the connection's memory limit go to disk. The new table has no
#' lineage, so a round of a loop costs only its own work, and it shares the columns that did not
#' change with the table that it came from. Tables that nothing refers to are freed by themselves.
#'
#' `mill_uncache()` releases a table now, and removes its name. Tables that you have already made
#' from it keep the rows that they need. After that a table from `mill_cache()` is a plain query
#' again, unless it read another cache; using any other released table is an error.
#'
#' @param x A lazy table.
#' @param name A name for [tbl()][copy_to.mill_connection()]. It replaces any table of that name,
#'   even one that `x` reads. If the connection has a `path`, the table is kept there: see
#'   [mill_catalogue].
#' @param ... Not used.
#' @inheritParams as_mill
#' @return A lazy table; for `mill_uncache()`, `x` invisibly. `mill_cached()` returns a tibble with
#'   each held table's `name`, its `rows`, and its `bytes`, of which some may be `on_disk`. A shared
#'   column counts in each table. A cache that is yet to be used has `NA` rows.
#' @exportS3Method dplyr::compute
#' @examples
#' library(dplyr)
#' con <- mill_connect()
#' cars <- as_mill(mtcars, con = con) |> mutate(kpl = mpg * 0.425) |> compute("cars")
#' heavy <- cars |> filter(wt > 3) |> mill_cache()
#' count(heavy, cyl)
#' mill_cached(con)
#' mill_uncache(heavy)
compute.tbl_mill <- function(x, name = NULL, ...) {
  if (!is.null(name)) {
    check_table_name(name)
  }
  step <- frame_step(with_guessed_frame(x, keep_rows), in_memory = TRUE)
  step$skipping <- step_of(x)$skipping
  if (is.null(name)) {
    return(slot_tbl(new_slot(step)))
  }
  file <- if (!is.null(step$con$path)) {
    store_table(new_tbl_mill(step), step$con, name, TRUE, current_env())
  }
  name_table(step, name, file)
}

#' @rdname compute.tbl_mill
#' @export
mill_cache <- function(x) {
  query <- step_of(as_mill(x))
  check_open(query$con, current_env())
  slot <- new_slot(cache_step(query))
  # A loop of caches must not keep those of all its rounds.
  slot$query <- if (!query$reads_cache) query
  slot_tbl(slot)
}

#' @rdname compute.tbl_mill
#' @export
mill_uncache <- function(x) {
  if (!inherits(x, "tbl_mill")) {
    mill_abort("{.arg x} must be a lazy table, not {.obj_type_friendly {x}}.", "argument")
  }
  slot <- slot_of(x)
  if (!is.null(slot) && slot$held) {
    size <- slot_size(slot)
    if (!is.na(slot$name)) {
      if (!is.null(slot$con$path)) {
        change_index(slot$con, "table", slot$name, NULL, current_env())
      }
      env_unbind(slot$con$tables, slot$name)
      update_pane(slot$con, slot$name)
    }
    slot$step <- slot$query
    slot$held <- FALSE
    slot_table(slot)
    if (size$on_disk > 0 || size$bytes > least_garbage) {
      gc(verbose = FALSE)
    }
  }
  invisible(x)
}

#' @rdname compute.tbl_mill
#' @export
mill_cached <- function(con = NULL) {
  con <- connection_or_default(con)
  gc(verbose = FALSE)
  none <- tibble::tibble(name = character(), rows = double(), bytes = double(), on_disk = double())
  vec_rbind(none, !!!lapply(held_slots(con), slot_size))
}

# Runs a live frame, and returns one that reads the result and has forgotten all else.
keep_rows <- function(frame) {
  con <- frame$con
  # Small tables take many rounds to add up to anything.
  if (is.null(con$cells_kept) || con$cells_kept > 1000) {
    con$cells_kept <- 0
    free_dead_tables(con)
  }
  frame <- settle(
    if (can_spread(frame)) {
      stored_on_spark(frame, frame$ids, lasting = TRUE)
    } else {
      materialise(frame, frame$ids)
    }
  )
  con$cells_kept <- con$cells_kept + as.double(frame$rows) * length(frame$ids) + 50
  old <- unique(frame$ids)
  frame$ids[] <- match(frame$ids, old)
  columns <- stored_columns(frame, old)
  cells <- frame$cells[names(frame$cells) %in% old]
  frame <- set_types(frame, id_types(frame, old))
  frame$cells <- if (length(cells) > 0) set_names(cells, match(names(cells), old))
  frame$may_widen <- frame$assumed <- frame$held <- frame$run <- NULL
  frame$deferred <- FALSE
  if (frame$source$op == "shards") {
    return(set_source(
      frame,
      c(frame$source[c("op", "find")], list(ids = seq_along(old))),
      frame$rows
    ))
  }
  for (i in seq_along(columns)) {
    if (is.null(columns[[i]]$owner)) columns[[i]]$owner <- con
  }
  set_table(frame, seq_along(old), columns, frame$rows)
}

# A deferred step that becomes a held table when it is first bound.
cache_step <- function(query) {
  step <- verb_step("cache", list(), list(query), quote(mill_cache()))
  step$reads_cache <- TRUE
  set_frame(step, if (!is.null(query$frame)) as_deferred(query$frame))
}

bind_cache <- function(frame, step) {
  # A query inside one of this run's functions may have got there first.
  if (!is_exact(step)) {
    set_frame(step, keep_rows(frame))
    env_bind(step, verb = "data", inputs = list(), in_memory = TRUE)
  }
  step$frame
}

new_slot <- function(step, name = NA_character_) {
  con <- step$con
  slot <- list2env(list(step = step, name = name, con = con, held = TRUE), parent = emptyenv())
  if (is.null(con$slots)) {
    con$slots <- list()
    on_disconnect(con, slot_releaser(con))
  }
  if (length(con$slots) > (con$slots_when_swept %||% 0) * 2 + 64) {
    con$slots_when_swept <- length(held_slots(con))
  }
  con$slots[[length(con$slots) + 1L]] <- new_weakref(slot)
  slot
}

# The slots that are still in use. It forgets the others.
held_slots <- function(con) {
  slots <- lapply(con$slots, wref_key)
  held <- vapply(slots, function(slot) !is.null(slot) && slot$held, NA)
  con$slots <- con$slots[held]
  slots[held]
}

slot_releaser <- function(con) {
  force(con)
  function() {
    for (slot in held_slots(con)) {
      own <- Filter(function(column) identical(column$owner, con), slot$step$frame$stored)
      made <- Filter(function(column) is.null(column$value), own)
      # It fails only if the collector, or an exiting R, has freed them already.
      .Call(wrap__rust_free, lapply(made, .subset2, "handle"))
    }
  }
}

slot_tbl <- function(slot) {
  slot$find <- function() {
    slot$step %||%
      mill_abort("This table was released by {.fn mill_uncache}.", "state", call = NULL)
  }
  slot_table(slot)
}

# The one table that stands for a slot. Functions that are not generic read its columns directly, so
# it is changed in place when the slot has a new step.
slot_table <- function(slot) {
  old <- slot$table
  step <- slot$step
  table <- new_tbl_mill(
    step %||% slot$find,
    step$frame %||% if (is.null(step)) slot$frame,
    slot$find
  )
  if (is.data.frame(old) && !is_rebuilt(old)) {
    if (is.data.frame(table) && length(unclass(old)) == length(unclass(table))) {
      table <- .External(millrace_overwrite, old, table)
    } else {
      .External(millrace_overwrite, old, new_tbl_mill(outdated_abort, slot$frame, slot$find))
    }
  }
  slot$frame <- if (is.data.frame(table) && !is.null(step)) schema_only(step$frame) else slot$frame
  slot$table <- table
  table
}

# A frame's names, types and groups, without its rows.
schema_only <- function(frame) {
  frame[intersect(
    names(frame),
    c("ids", "types", "last_id", "groups", "drop", "rowwise", "deferred")
  )]
}

outdated_abort <- function() {
  message <- c(
    "The named table has other columns than it had when this handle was made.",
    i = "Get a new handle with {.fn tbl}."
  )
  mill_abort(message, "state", call = NULL)
}

# The slot that a handle looks at now, if any.
slot_of <- function(x) {
  find <- if (is.data.frame(x)) unsealed(x)[[2L]] else opaque_content(x)
  if (is.function(find)) {
    handle <- environment(find)
    handle[["slot"]] %||% handle$con$tables[[handle$name]]
  }
}

slot_size <- function(slot) {
  step <- slot$step
  filled <- is_exact(step) && length(step$inputs) == 0
  columns <- if (filled) step$frame$stored
  sizes <- engine(.Call(wrap__rust_sizes, lapply(columns, .subset2, "handle")))
  borrowed <- vapply(
    columns,
    function(x) if (is.null(x$value)) 0 else utils::object.size(x$value),
    0
  )
  sizes$disk <- c(
    sizes$disk,
    if (filled && !is.null(step$frame$source$find)) step$frame$source$find()$bytes
  )
  rows <- if (filled) as.double(step$frame$rows) else NA_real_
  bytes <- sum(sizes$memory, sizes$disk, borrowed)
  new_tibble(list(name = slot$name, rows = rows, bytes = bytes, on_disk = sum(sizes$disk)), 1L)
}

# Fewer bytes than this are not worth a garbage collection.
least_garbage <- 4e6

# R's collector can't see the engine's memory, so it is run when that has grown enough since the
# last time: by a share of what was alive then, or of the room that the limit leaves.
free_dead_tables <- function(con) {
  usage <- function() engine(.Call(wrap__rust_memory, con$settings))
  held <- function(now = usage()) now$stored + now$on_disk
  now <- usage()
  alive <- con$alive <- min(con$alive %||% 0, held(now))
  allowed <- max(min(6.4e7 + alive / 2, (now$limit / 2 - alive) / 3), least_garbage)
  if (held(now) > alive + allowed) {
    gc(verbose = FALSE, full = FALSE)
    if (held() > alive + allowed / 2) {
      gc(verbose = FALSE)
      con$alive <- held()
    }
  }
}
