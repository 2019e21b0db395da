# A frame is a bound table: a plan, with the names, types and groups of its result. A verb's binder
# turns the frames of its inputs into the next frame.
#
# node           The last node of the plan (see plan.R).
# source         What the first node reads.
# ids            The id of each column, by name and in order. Two names may share an id.
# types, last_id The type of every id made so far (see frame-types.R).
# groups, drop, rowwise, kept, attrs
#                dplyr's grouping (see groups.R), and the data frame's other attributes.
# rows           The number of rows, while they are still those of the source; else `NA`.
# source_rows    The number of rows in the source, or `NA`.
# stored         For a table source, the stored column of each of its ids.
# held           Ids without a name that must survive `materialise()`, until the verb ends.
# may_widen      Ids whose storage may turn out wider than their type, as an integer `sum()`'s may.
# cells          By id, how the engine holds a nested column (see translate-nested.R).
# costly         Running the plan twice would be slow.
# single_use     Running the plan twice would be seen by the user, or is impossible.
# con, run       The connection, and the current run. With a run the frame is *live*, and its rows
#                can be read. Without one it is *dry*.
# deferred       The frame is only a sketch: its verb needs rows, and is bound in each run.
# assumed        Ids of a sketch whose types are the likely ones, and may turn out otherwise.

# `source` gets the ids 1, 2, ... for the named list `types`.
new_frame <- function(source, types, con, rows = NA, run = NULL) {
  frame <- list(
    ids = set_names(seq_along(types), own_names(types)),
    groups = character(),
    drop = TRUE,
    rowwise = FALSE,
    deferred = FALSE,
    con = con,
    run = run
  )
  if (source$op == "host" && any(vapply(types, is.list, NA))) {
    source$callback <- with_nested_lists(source$callback, con)
  }
  set_source(set_types(frame, types), c(source, list(ids = seq_along(types))), rows)
}

set_source <- function(frame, source, rows = NA, stored = NULL) {
  source$names <- source$names %||% id_names(frame, source$ids)
  frame$source <- source
  frame$node <- new_node(source)
  frame$node$stored <- frame$stored <- stored
  frame$rows <- frame$source_rows <- rows
  frame$costly <- FALSE
  frame$single_use <- source$op == "host" || source$op == "cursor"
  frame
}

# Makes `frame` read the stored columns `columns`, which have the ids `ids`.
set_table <- function(frame, ids, columns, rows) {
  handles <- lapply(columns, .subset2, "handle")
  set_source(frame, list(op = "table", rows = rows, columns = handles, ids = ids), rows, columns)
}

# Whether the frame is just stored columns, with no work to do.
is_stored <- function(frame) {
  frame$source$op == "table" && is.null(frame$node$input)
}

# The stored column of the source for each of `ids`, or `NULL`.
stored_columns <- function(frame, ids) {
  (frame$stored %||% list())[match(ids, frame$source$ids)]
}

# An ungrouped frame of a data frame's columns.
data_frame_frame <- function(data, con, run = NULL, convert = to_engine) {
  columns <- as.list(vec_data(data))
  frame <- new_frame(list(op = "table"), lapply(columns, type_of), con, run = run)
  set_table(frame, seq_along(columns), store_columns(columns, convert), vec_size(data))
}

# A column without a name has "", and `explain()` shows what computes it.
id_names <- function(frame, ids) {
  names <- as.character(names(frame$ids))[match(ids, frame$ids)]
  names[is.na(names)] <- ""
  names
}

# Appends a node. `types` are those of the columns that it makes, whose ids are `next_ids()`.
add_node <- function(frame, spec, types = list(), side = NULL) {
  op <- spec$op
  for (field in if (op %in% c("udf", "pick", "nest_join")) c("callback", "nest")) {
    if (!is.null(spec[[field]]) && any(vapply(types, is.list, NA))) {
      spec[[field]] <- with_nested_lists(spec[[field]], frame$con)
    }
  }
  frame$node <- new_node(spec, frame$node, side)
  if (length(types) > 0) {
    frame <- add_types(frame, types)
  }
  if (op != "project" && op != "udf" && op != "window") {
    frame$rows <- NA
  }
  frame$costly <- frame$costly || !op %in% c("project", "udf", "filter", "limit")
  frame$single_use <- frame$single_use || isFALSE(spec$pure)
  frame
}

add_limit <- function(frame, rows) {
  add_node(frame, list(op = "limit", rows = rows))
}

is_live <- function(frame) {
  !is.null(frame$run)
}

# Call this before reading rows. On a dry frame it defers the verb without a sketch, so that not
# even its names are known until the query runs.
need_data <- function(frame) {
  if (!is_live(frame)) {
    signalCondition(structure(list(), class = c("mill_needs_data", "condition")))
    mill_abort("A dry frame was asked for its rows.", "internal")
  }
  frame$run$has_read <- TRUE
}

# Marks a dry frame, whose names are right, as a sketch.
as_deferred <- function(frame) {
  frame$deferred <- !is_live(frame)
  frame
}

# Runs the plan, and returns a frame with the same ids that reads the stored result. Columns that
# are still those of a table source are shared with it. It returns `NULL` as soon as the columns
# `weighed` would add more than `most` bytes to R's memory.
materialise <- function(frame, ids = c(frame$ids, frame$held), weighed = NULL, most = Inf) {
  need_data(frame)
  ids <- unique(unname(ids))
  rows <- frame$rows
  if (isTRUE(rows > .Machine$integer.max)) {
    mill_abort("A table of {rows} rows is more than R can hold.", "limit", call = frame$run$call)
  }
  columns <- stored_columns(frame, ids)
  new <- is.na(rows) | lengths(columns) == 0L
  if (length(weighed) > 0) {
    most <- most - stored_weight(columns[!new & ids %in% weighed], most)
    if (most < 0) {
      return(NULL)
    }
  }
  if (any(new) || is.na(rows) || frame$single_use) {
    cursor <- open_cursor(frame, ids[new], on_demand = FALSE)
    result <- drain_cursor(cursor, frame$run, which(ids[new] %in% weighed), most)
    if (is.null(result)) {
      close_cursor(cursor)
      return(NULL)
    }
    made <- as_stored(result$columns)
    rows <- result$rows
    if (rows > frame$con$settings$batch_rows && isTRUE(rows == frame$source$rows)) {
      made <- with_source_values(made, columns[new], id_types(frame, ids[new]))
    }
    columns[new] <- made
  }
  set_table(frame, ids, columns, rows)
}

# As `materialise()`, for a caller that only plans further: the rows may stay on Spark.
stored <- function(frame, ids = c(frame$ids, frame$held)) {
  if (!is_remote(frame)) {
    materialise(frame, ids)
  } else if (is.null(frame$node$input) && !is.na(frame$rows)) {
    frame
  } else {
    stored_on_spark(frame, ids)
  }
}

# A frame that can be run many times, cheaply and unseen.
reusable <- function(frame) {
  if (frame$single_use || frame$costly) stored(frame) else frame
}

# The columns `ids` of a live frame, as an ungrouped tibble.
frame_data <- function(frame, ids = frame$ids) {
  need_data(frame)
  query <- frame$node
  columns <- stored_columns(frame, ids)
  new <- is.na(frame$rows) | lengths(columns) == 0L
  if (any(new) || length(ids) == 0 || frame$single_use) {
    frame <- materialise(frame, ids)
    columns <- stored_columns(frame, ids)
    on.exit(free_columns(columns[new]))
  }
  values <- stored_values(columns, id_types(frame, ids), frame$con$settings)
  nested <- vapply(values, is.list, NA)
  if (any(nested) && reads_kept_table(query)) {
    values[nested] <- lapply(values[nested], with_own_tables)
  }
  new_tibble(set_names(values, own_names(ids)), frame$rows)
}

# Whether the plan that ends at `node` reads a table that `compute()` or the cache keeps.
reads_kept_table <- function(node) {
  columns <- unlist(lapply(graph_nodes(list(node)), .subset2, "stored"), recursive = FALSE)
  any(vapply(columns, function(column) !is.null(column$owner), NA))
}

# Adds a list of R vectors as held columns, whose ids are `next_ids()`.
attach_columns <- function(frame, columns) {
  attach_stored(frame, store_columns(columns), lapply(columns, type_of))
}

attach_stored <- function(frame, columns, types) {
  frame <- materialise(frame)
  new <- next_ids(frame, length(columns))
  frame$held <- c(frame$held, new)
  set_table(add_types(frame, types), c(frame$source$ids, new), c(frame$stored, columns), frame$rows)
}
