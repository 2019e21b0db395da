# The type of every column id that a frame's plan has made.
#
# They are kept in blocks, so that adding one copies a block and not all of them. A plan of
# thousands of verbs or columns is then built in linear time and memory.

type_block <- 128L

id_type <- function(frame, id) {
  frame$types[[(id - 1L) %/% type_block + 1L]][[(id - 1L) %% type_block + 1L]]
}

`id_type<-` <- function(frame, id, value) {
  frame$types[[(id - 1L) %/% type_block + 1L]][[(id - 1L) %% type_block + 1L]] <- value
  frame
}

# A list of types, with `NULL` for an id that is `NA`.
id_types <- function(frame, ids) {
  if (frame$last_id <= type_block) {
    return(frame$types[[1L]][ids])
  }
  lapply(unname(ids), function(id) if (!is.na(id)) id_type(frame, id))
}

# The ids that the next `n` new columns get.
next_ids <- function(frame, n = 1L) {
  frame$last_id + seq_len(n)
}

add_types <- function(frame, types) {
  at <- frame$last_id %/% type_block + 1L
  block <- c(frame$types[[at]], unname(types))
  if (length(block) < type_block) {
    frame$types[[at]] <- block
  } else {
    full <- length(block) %/% type_block
    blocks <- vec_chop(block, sizes = c(rep(type_block, full), length(block) %% type_block))
    frame$types[at + 0:full] <- blocks
  }
  frame$last_id <- frame$last_id + length(types)
  frame
}

# Forgets all ids, and gives these types the ids 1, 2, ...
set_types <- function(frame, types) {
  frame$types <- list(list())
  frame$last_id <- 0L
  frame$cells <- NULL
  add_types(frame, types)
}

column_types <- function(frame, names = NULL) {
  ids <- if (is.null(names)) frame$ids else frame$ids[names]
  set_names(id_types(frame, ids), names2(ids))
}

# The columns as an ungrouped tibble of no rows.
frame_ptype <- function(frame) {
  new_tibble(column_types(frame), 0L)
}

has_unknown <- function(frame, ids = frame$ids) {
  frame$deferred && any(vapply(id_types(frame, ids), inherits, NA, "mill_unknown"))
}

# Call this before relying on the exact types of the columns `ids`.
settle <- function(frame, ids = frame$ids) {
  if (has_unknown(frame, ids)) {
    need_data(frame)
  }
  if (!any(ids %in% frame$may_widen)) {
    return(frame)
  }
  if (!is_live(frame)) {
    return(as_deferred(frame))
  }
  frame <- stored(frame)
  may_widen <- intersect(frame$may_widen, frame$source$ids)
  empty <- if (length(may_widen) > 0) batch_reader(add_limit(frame, 0), may_widen)()
  for (i in seq_along(may_widen)) {
    storage.mode(id_type(frame, may_widen[[i]])) <- typeof(empty[[i]])
  }
  frame$may_widen <- NULL
  frame
}

# Says that a verb may give the columns of this frame rows that it did not have.
with_gaps <- function(frame) {
  for (id in frame$ids) {
    if (!is.null(attr(id_type(frame, id), "mill_name"))) {
      attr(id_type(frame, id), "mill_gaps") <- TRUE
    }
  }
  frame
}
