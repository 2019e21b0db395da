# Hands whole groups to R, a batch of them at a time.

# Brings each group's rows together. Returns the `frame` and the `id` of the groups' numbers.
gather_groups <- function(scope) {
  id <- next_ids(scope$frame)
  node <- list(op = "cluster", keys = scope$keys, sorted = scope$sorted, ids = id, names = "group")
  list(frame = add_node(scope$frame, node, list(integer())), id = id)
}

# A function that returns the `keys` of the next groups of a live frame and a list of their `rows`,
# tibbles of the columns `names`, and `NULL` at the end. Groups without rows come in their turn.
chunk_reader <- function(frame, names = base::names(frame$ids)) {
  if (!is_grouped(frame)) {
    return(ungrouped_chunk_reader(frame, names))
  }
  if (may_have_empty_groups(frame)) {
    frame <- keep_groups(frame, preserve = TRUE)
  }
  gathered <- gather_groups(new_scope(frame))
  read <- batch_reader(gathered$frame, c(gathered$id, frame$ids[union(frame$groups, names)]))
  next_groups <- function() {
    batch <- read()
    if (!is.null(batch)) {
      sizes <- vec_run_sizes(batch[[1]])
      part <- function(names) new_tibble(unclass(batch)[-1][names], nrow(batch))
      keys <- vec_slice(part(frame$groups), cumsum(sizes) - sizes + 1L)
      list(keys = keys, rows = vec_chop(part(names), sizes = sizes))
    }
  }
  if (is.null(frame$kept)) {
    return(next_groups)
  }
  among_empty_groups(next_groups, set_names(frame$kept, frame$groups), empty_rows(frame, names))
}

empty_rows <- function(frame, names) {
  new_tibble(lapply(column_types(frame, names), empty_column), 0L)
}

# A column of this type without rows, as R would see it.
empty_column <- function(type) {
  if (kind_of(type) == "object") type else from_engine(vec_data(type), type)
}

among_empty_groups <- function(next_groups, all, empty) {
  done <- 0L
  ended <- FALSE
  function() {
    groups <- if (!ended) next_groups()
    ended <<- is.null(groups)
    if (ended && done == nrow(all)) {
      return(NULL)
    }
    at <- if (!ended) vec_match(groups$keys, all)
    due <- seq2(done + 1L, if (ended) nrow(all) else max(at, done))
    rows <- rep(list(empty), length(due))
    rows[at - done] <- groups$rows
    done <<- done + length(due)
    list(keys = vec_slice(all, due), rows = rows)
  }
}

# The whole table is one group; in a rowwise table, each row is.
ungrouped_chunk_reader <- function(frame, names) {
  if (frame$rowwise) {
    read <- batch_reader(frame)
    return(function() {
      batch <- read()
      if (!is.null(batch)) list(keys = batch[frame$groups], rows = vec_chop(batch[names]))
    })
  }
  read_once(function() list(keys = new_tibble(list(), 1L), rows = list(whole_table(frame)[names])))
}

read_once <- function(read) {
  done <- FALSE
  function() {
    if (!done) {
      done <<- TRUE
      read()
    }
  }
}

# All of a live frame as a tibble with its grouping, if that fits in the memory limit.
whole_table <- function(frame) {
  scope <- new_scope(set_groups(frame))
  scope$label <- "An ungrouped table's function"
  dress(frame_data(within_limit(scope, frame$ids), frame$ids), frame)
}

# The `keys` and `rows` of every group.
all_chunks <- function(frame, names) {
  read <- chunk_reader(frame, names)
  parts <- list()
  while (!is.null(groups <- read())) {
    parts[[length(parts) + 1L]] <- groups
  }
  keys <- c(list(empty_rows(frame, frame$groups)), lapply(parts, .subset2, "keys"))
  rows <- unlist(lapply(parts, .subset2, "rows"), recursive = FALSE)
  list(keys = vec_rbind(!!!keys), rows = as.list(rows))
}

# The results of `each(rows, key)` for a batch of groups.
map_chunks <- function(groups, each, what = "`.f`") {
  keys <- vec_chop(groups$keys)
  results <- vector("list", length(keys))
  withCallingHandlers(
    for (i in seq_along(keys)) {
      results[i] <- list(forceAndCall(2, each, groups$rows[[i]], keys[[i]]))
    },
    error = function(cnd) udf_abort(cnd, what, keys[[i]], groups$rows[[i]])
  )
  results
}
