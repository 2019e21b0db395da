# The one cache of work, keyed by subplan. A query's cache holds the results that its branches
# share. In `mill_iterate()` all queries have the loop's cache, which also holds what no round
# changes.
#
# An *entry* may have the stored `source` that stands for a node, the `frame` that stands for a
# deferred step, or a join's `hash_table`.

# A cheap shared result is computed again for each reader, but only this many times in a row.
most_repeats <- 3L
# The engine nests the plan of a second input on its stack, so only this many may be within another.
most_depth <- 100L

# A `loop` has the serial at its `start`, its `round`, and the engine's `memo` of groups and
# matches.
new_cache <- function(loop = NULL) {
  list2env(list(entries = utils::hashtab(), loop = loop), parent = emptyenv())
}

cache_entry <- function(cache, key) {
  entry <- utils::gethash(cache$entries, key)
  if (is.null(entry)) {
    entry <- utils::sethash(cache$entries, key, new.env(FALSE, emptyenv()))
  }
  entry$round <- cache$loop$round
  entry
}

# Starts a round of a loop, and drops what the last one did not ask for.
next_round <- function(cache) {
  loop <- cache$loop
  forget <- function(key, entry) if (entry$round < loop$round) utils::remhash(cache$entries, key)
  utils::maphash(cache$entries, forget)
  engine(.Call(wrap__rust_forget, loop$memo, FALSE))
  cache$loop$round <- loop$round + 1
}

# Whether a node reads nothing that the loop has computed.
is_invariant <- function(node, cache) {
  !is.null(cache$loop) && node$made <= cache$loop$start
}

predates_loop <- function(node, cache) {
  !is.null(cache$loop) && node$serial <= cache$loop$start
}

# A round builds its nodes anew, so an invariant one is known by what it does. Its inputs must have
# their keys already. A data frame gets new handles each time that it is made lazy, so the addresses
# of its vectors stand for them.
set_node_key <- function(node, cache) {
  spec <- node$spec
  if (spec$op == "table") {
    address <- function(column) obj_address(column$value %||% column$handle)
    spec$columns <- vapply(node$stored, address, "")
  }
  entry <- cache_entry(cache, list(spec, lapply(node_inputs(node), node_key), node$side$output))
  entry$stored <- entry$stored %||% node$stored
  node$key <- entry$key <- entry$key %||% next_serial()
}

node_key <- function(node) {
  node$key %||% node$serial
}

cached_source <- function(cache, node) {
  if (!is.null(node$result) && !is.null(utils::gethash(cache$entries, node_key(node)))) {
    cache_entry(cache, node_key(node))$source
  }
}

# Where the engine keeps the hash table of a join's build side from round to round, or `NULL`.
cached_hash_table <- function(cache, side, on) {
  if (is_invariant(side, cache)) {
    entry <- cache_entry(cache, list(node_key(side), on))
    entry$hash_table <- entry$hash_table %||% engine(.Call(wrap__rust_build_cache))
  }
}

# Runs those subplans of `roots` that are to run only once, and keeps their results in the run's
# cache. If one root is wanted only for its columns `ids`, a result may lack the columns that those
# do not need. It returns the entries of such results.
store_shared <- function(roots, frame, on_demand, ids = NULL) {
  run <- frame$run
  cache <- run$cache <- run$cache %||% new_cache()
  nodes <- nodes_to_store(roots, cache, on_demand)
  sources <- lapply(nodes, result_source)
  used <- if (is.null(ids)) sources else used_sources(roots[[1]], ids, nodes, cache)
  entries <- lapply(nodes, function(node) cache_entry(cache, node_key(node)))
  for (i in seq_along(nodes)) {
    if (is.null(entries[[i]]$source)) {
      plan <- engine_plan(nodes[[i]], used[[i]]$ids, cache, labels = !is.null(run$profile))
      entries[[i]]$source <- c(stored_source(plan, nodes[[i]], frame), used[[i]])
    }
  }
  entries[!vapply(seq_along(nodes), function(i) identical(used[[i]], sources[[i]]), NA)]
}

# Runs the plan that ends at `node`, and gives a source of its result.
stored_source <- function(plan, node, frame) {
  frame$node <- node
  if (is_remote(frame)) {
    return(store_on_spark(plan, frame, lasting = !is.null(frame$run$cache$loop))$source)
  }
  c(list(op = "table"), drain_cursor(open_plan(plan, frame, FALSE), frame$run))
}

# The `ids` and `names` of a source that stands for the result of a node.
result_source <- function(node) {
  ids <- node$result$ids[!duplicated(node$result$ids)]
  list(ids = unname(ids), names = names2(ids))
}

# A source that stands for a result which has not been computed. It can be planned, but not run.
source_stand_in <- function(source, label) {
  c(list(op = "host", callback = identity, label = label), source)
}

# The engine's operators that nobody can tell were run twice.
repeatable_ops <- c(
  c("table", "files", "seq", "shards", "filter", "project", "aggregate", "window", "join", "union"),
  c("sort", "limit", "top_k", "longer")
)

# The `result_source()` of each of the shared `nodes`, with only the columns that `root` needs for
# its columns `ids`. The optimiser says which, from the last of them to the first.
used_sources <- function(root, ids, nodes, cache) {
  sources <- lapply(nodes, result_source)
  is_repeatable <- function(node) node$spec$op %in% repeatable_ops
  if (length(nodes) == 0 || !is.null(cache$loop)) {
    return(sources)
  }
  # What reads a result may be anything, but a result that is cut down may be computed again.
  if (!all(vapply(graph_nodes(nodes), is_repeatable, NA))) {
    return(sources)
  }
  trial <- new_cache()
  labels <- paste("shared result", seq_along(nodes))
  entries <- lapply(nodes, function(node) cache_entry(trial, node_key(node)))
  for (i in seq_along(nodes)) {
    entries[[i]]$source <- source_stand_in(sources[[i]], labels[[i]])
  }
  needed <- vector("list", length(nodes))
  note_reads <- function(node, ids) {
    reads <- engine(.Call(wrap__rust_reads, engine_plan(node, ids, trial)))
    at <- match(reads$label, labels)
    for (i in unique(at[!is.na(at)])) {
      needed[[i]] <<- c(needed[[i]], reads$id[at %in% i])
    }
  }
  note_reads(root, ids)
  for (i in rev(seq_along(nodes))) {
    sources[[i]] <- lapply(sources[[i]], `[`, sources[[i]]$ids %in% needed[[i]])
    entries[[i]]$source <- NULL
    note_reads(nodes[[i]], sources[[i]]$ids)
  }
  sources
}

# The nodes whose results are stored before `roots` run, inputs first.
nodes_to_store <- function(roots, cache, on_demand = FALSE) {
  is_cached <- function(node) !is.null(cached_source(cache, node))
  nodes <- graph_nodes(roots, is_leaf = is_cached)
  inputs <- input_positions(nodes)
  root_at <- match(serials_of(roots), serials_of(nodes))
  readers <- tabulate(c(unlist(inputs), root_at), length(nodes))
  stores <- logical(length(nodes))
  if (!is.null(cache$loop)) {
    stores <- invariant_results(nodes, inputs, root_at, cache, on_demand)
  }
  repeats <- depth <- integer(length(nodes))
  for (i in seq_along(nodes)) {
    node <- nodes[[i]]
    at <- inputs[[i]]
    repeats[[i]] <- max(0L, repeats[at]) + (readers[[i]] > 1L)
    depth[[i]] <- max(0L, depth[at] + (seq_along(at) - 1L))
    if (is.null(node$result) || node$spec$op == "table") {
      stores[[i]] <- FALSE
      next
    }
    shared <- readers[[i]] > 1L && (node$result$costly || repeats[[i]] > most_repeats)
    if (stores[[i]] || shared || depth[[i]] >= most_depth) {
      stores[[i]] <- TRUE
      repeats[[i]] <- depth[[i]] <- 0L
    }
  }
  nodes[stores]
}

# Which of `nodes` a loop keeps: the last invariant results before the work that varies, and the
# costly ones from before the loop. A reader that may stop early keeps only the first kind, since
# the others may have no end.
invariant_results <- function(nodes, inputs, root_at, cache, on_demand) {
  invariant <- vapply(nodes, is_invariant, NA, cache)
  older <- vapply(nodes, predates_loop, NA, cache)
  lapply(nodes[invariant & !older], set_node_key, cache)
  feeds <- logical(length(nodes))
  for (i in rev(seq_along(nodes))) {
    if (!invariant[[i]] || (feeds[[i]] && is.null(nodes[[i]]$result))) {
      feeds[inputs[[i]]] <- TRUE
    }
  }
  is_used <- seq_along(nodes) %in% c(root_at, unlist(inputs[!older]))
  costly <- vapply(nodes, function(node) isTRUE(node$result$costly), NA)
  invariant & (feeds | (older & is_used & costly & !on_demand))
}
