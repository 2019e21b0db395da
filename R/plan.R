# A plan is a graph of nodes, which frames share. Adding a node costs the same however long the plan
# is, and a table that two branches read is one node with two readers.
#
# spec     What the engine is sent: the node's `op` and its fields. The engine refuses any other.
# input    The node before it, or `NULL` for a source.
# side     For a second input, its last `node` and the ids of its `output`.
# serial   Later nodes have larger ones.
# made     The serial of the latest source that was computed for it; 0 if the user gave them all.
# branches Whether it, or a node before it, has a second input.
# result   If a verb ends here: the `ids` and `names` of its columns, and whether it is `costly`.
# written  The user's expression, for `explain()`.

new_node <- function(spec, input = NULL, side = NULL) {
  node <- new.env(FALSE, emptyenv())
  node$spec <- spec
  node$serial <- next_serial()
  if (is.null(input)) {
    node$made <- node$serial
    node$branches <- FALSE
    return(node)
  }
  node$input <- input
  node$side <- side
  node$made <- max(input$made, side$node$made)
  node$branches <- input$branches || !is.null(side)
  node
}

next_serial <- function() {
  the$serial <- the$serial + 1
}

# Notes that a verb ends at the last node of `frame`, so that the result can be stored there.
mark_result <- function(frame) {
  node <- frame$node
  if (is.null(node$result)) {
    node$result <- list(ids = c(frame$ids, frame$held), costly = frame$costly || frame$single_use)
    # Columns that R computed were stored before they had their names.
    if (node$spec$op == "table") {
      node$spec$names <- id_names(frame, node$spec$ids)
    }
  }
}

node_inputs <- function(node) {
  c(node$input, node$side$node)
}

# The nodes that `roots` depend on, inputs first. It does not look behind those that `is_leaf`.
# It serves for steps too. A loop, because a graph may be thousands of nodes deep.
graph_nodes <- function(roots, inputs_of = node_inputs, is_leaf = function(node) FALSE) {
  seen <- utils::hashtab("address")
  nodes <- list()
  visit <- function(inputs) {
    for (node in inputs) {
      if (is.null(utils::gethash(seen, node))) {
        utils::sethash(seen, node, TRUE)
        nodes[[length(nodes) + 1L]] <<- node
      }
    }
  }
  visit(roots)
  at <- 0L
  while (at < length(nodes)) {
    at <- at + 1L
    if (!is_leaf(nodes[[at]])) visit(inputs_of(nodes[[at]]))
  }
  nodes[order(serials_of(nodes))]
}

serials_of <- function(nodes) {
  vapply(nodes, .subset2, 0, "serial")
}

# For each of `nodes`, the positions there of its inputs. One that is not there is left out.
input_positions <- function(nodes, inputs_of = node_inputs) {
  inputs <- lapply(nodes, inputs_of)
  at <- match(serials_of(unlist(inputs)), serials_of(nodes))
  lapply(vec_chop(at, sizes = lengths(inputs)), function(at) at[!is.na(at)])
}

# The `op` of each node that a frame depends on.
plan_ops <- function(frame) {
  vapply(graph_nodes(list(frame$node)), function(node) node$spec$op, "")
}

# The plan that ends at `node`, as the engine reads it: a source, then nodes in a row. A node whose
# result is in the `cache` is read from there. With `labels`, nodes have the user's expressions.
engine_plan <- function(node, output, cache = NULL, labels = FALSE) {
  specs <- list()
  repeat {
    spec <- if (!is.null(cache)) cached_source(cache, node)
    if (!is.null(spec) || is.null(node$input)) {
      return(list(source = spec %||% node$spec, nodes = rev(specs), output = as.integer(output)))
    }
    spec <- if (is.null(node$side)) node$spec else with_side(node, cache, labels)
    if (labels && !is.null(node$written)) {
      spec$label <- written_label(node$written)
    }
    specs[[length(specs) + 1L]] <- spec
    node <- node$input
  }
}

with_side <- function(node, cache, labels) {
  spec <- node$spec
  side <- engine_plan(node$side$node, node$side$output, cache, labels)
  add <- function(spec) {
    spec$side <- side
    spec$build_cache <- if (!is.null(spec$on)) cached_hash_table(cache, node$side$node, spec$on)
    spec
  }
  if (spec$op != "nest_join") {
    return(add(spec))
  }
  spec$join <- add(spec$join)
  spec
}

# The plan that this process runs for a live frame. On Spark, that is the last stage.
frame_plan <- function(frame, ids = frame$ids, on_demand = FALSE) {
  plan <- whole_plan(frame, ids, on_demand)
  if (is.null(frame$con$spark)) plan else driver_plan(plan, frame)
}

# The plan of a live frame, once the results that it shares are stored.
whole_plan <- function(frame, ids, on_demand = FALSE) {
  run <- frame$run
  if (frame$node$branches || !is.null(run$cache$loop)) {
    partial <- store_shared(list(frame$node), frame, on_demand, ids)
    # Another query may need other columns.
    on.exit(
      for (entry in partial) {
        entry$source <- NULL
      }
    )
  }
  engine_plan(frame$node, ids, run$cache, labels = !is.null(run$profile))
}
