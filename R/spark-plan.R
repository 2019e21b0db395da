# Runs a plan on Spark, a stage at a time. The engine cuts the stages (see its `distribute` module).
#
# A *stage* has the whole `plan`, with the sizes of the stages before it, and its own `inputs`. An
# input has a `kind`, the `spec` of its source, a `route` and its `bytes`. The kinds are:
#
# pinned   What only the driver can read, such as a data frame or a function.
# files    With `files`, from which a task opens them again.
# seq      The rows of `mill_seq()`.
# blocks   The `shards` that a stage has left (see spark-stage.R).
# batches  One of Spark's own tables.
# unknown  What a deferred step will give, in a plan that is only explained.

on_spark <- function(x) {
  inherits(x, "tbl_mill_spark")
}

# The source of a frame whose rows are `shards`.
shards_source <- function(shards) {
  force(shards)
  list(op = "shards", find = function() shards)
}

source_input <- function(spec) {
  shards <- if (spec$op == "shards") spec$find()
  origin <- if (spec$op == "files") attr(spec$dataset, "origin")
  if (!is.null(shards)) {
    list(kind = shards$kind, spec = spec, bytes = shards$bytes, shards = shards)
  } else if (!is.null(origin)) {
    list(kind = "files", spec = spec, bytes = Inf, files = origin)
  } else if (spec$op == "seq") {
    list(kind = "seq", spec = spec, bytes = 4 * spec$rows)
  } else {
    list(kind = if (identical(spec$callback, identity)) "unknown" else "pinned", spec = spec)
  }
}

source_specs <- function(frame) {
  sources <- Filter(\(node) is.null(node$input), graph_nodes(list(frame$node)))
  lapply(sources, .subset2, "spec")
}

is_pinned <- function(spec) {
  source_input(spec)$kind == "pinned"
}

# Whether the driver does not have all the rows that a frame comes from.
is_remote <- function(frame) {
  !is.null(frame$con$spark) && !all(vapply(source_specs(frame), is_pinned, NA))
}

# Whether the rows of a live frame may go to the executors. Those of a stream stay where they are.
can_spread <- function(frame) {
  is_stream <- \(spec) is_pinned(spec) && spec$op != "table"
  !is.null(frame$con$spark) && is_live(frame) && !any(vapply(source_specs(frame), is_stream, NA))
}

small_bytes <- function() {
  getOption("millrace.spark_gather_bytes", 1.6e7)
}

# The `plan` with nothing in it that belongs to this process, and its `sources` as inputs.
detached_plan <- function(plan) {
  sources <- list()
  detach_side <- function(spec) {
    if (!is.null(spec[["side"]])) {
      spec$side <- detach(spec$side)
      spec$build_cache <- NULL
    } else if (!is.null(spec[["join"]])) {
      spec$join <- detach_side(spec$join)
    }
    spec
  }
  detach <- function(plan) {
    input <- sources[[length(sources) + 1L]] <<- source_input(plan$source)
    plan$source <- c(
      list(op = "shards", number = length(sources), pinned = input$kind == "pinned"),
      list(ids = input$spec$ids, names = input$spec$names, order = input$shards$order),
      list(sizes = if (input$kind == "blocks") input$shards[c("rows", "bytes")])
    )
    plan$nodes <- lapply(plan$nodes, detach_side)
    plan
  }
  list(plan = detach(plan), sources = sources)
}

# Has `run()` do each stage of the plan of a frame, but for the last, which it returns. `goal` says
# where that must have its rows: see `Goal` in the engine.
last_stage <- function(plan, frame, goal, by = NULL, spreads = FALSE, run = run_stage) {
  known <- c(detached_plan(plan), list(stages = list()))
  plan <- known$plan
  small <- small_bytes()
  plan$stage <- list(goal = goal, by = by, spreads = spreads, sizes = list(), partition = 1L)
  plan$stage$partitions <- frame$con$spark$partitions
  plan$stage$small <- small
  plan$stage$broadcast <- getOption("millrace.spark_broadcast_bytes", 2 * small)
  repeat {
    stage <- c(engine(.Call(wrap__rust_next_stage, plan)), list(plan = plan, frame = frame))
    stage$inputs <- lapply(stage$inputs, \(input) c(input, known[[input$origin]][[input$number]]))
    if (stage$is_last) {
      return(stage)
    }
    shards <- run(stage)
    plan$stage$sizes <- c(plan$stage$sizes, list(shards[c("rows", "bytes")]))
    input <- list(kind = "blocks", bytes = shards$bytes, shards = shards)
    known$stages <- c(known$stages, list(input))
  }
}

# A plan that streams the rows of `plan` on the driver, once the executors have done their part.
driver_plan <- function(plan, frame) {
  if (is_remote(frame)) local_plan(last_stage(plan, frame, "driver")) else plan
}

# Runs a plan, and gives the `source` that reads its result where that was left, and its `rows`. A
# `lasting` one outlives the run.
store_on_spark <- function(plan, frame, lasting = FALSE) {
  stage <- last_stage(plan, frame, "stored")
  shards <- c(run_stage(stage, lasting), list(order = stage$order, lasting = lasting))
  list(source = shards_source(shards), rows = sum(shards$rows))
}

# As `materialise()`, with the rows left on the executors.
stored_on_spark <- function(frame, ids, lasting = FALSE) {
  need_data(frame)
  ids <- unique(unname(ids))
  stored <- store_on_spark(whole_plan(frame, ids), frame, lasting)
  for (like in stored$source$find()$likes) {
    columns <- line_batch(like, TRUE)$columns[seq_along(ids)]
    for (id in intersect(ids[vapply(columns, is.double, NA)], frame$may_widen)) {
      storage.mode(id_type(frame, id)) <- "double"
    }
  }
  frame$may_widen <- NULL
  set_source(frame, c(stored$source, list(ids = ids)), stored$rows)
}

# As `rust_explain()`, with a heading for each stage. Estimates stand for the sizes.
stage_lines <- function(plan, frame) {
  lines <- list()
  explain <- function(stage) {
    stage <- surveyed(stage)
    own <- new_data_frame(engine(.Call(wrap__rust_explain, local_plan(stage))))
    own$depth <- own$depth + 1L
    place <- if (fits_driver(stage)) ", on the driver" else ""
    heading <- sprintf("Stage %d%s", length(lines) + 1L, place)
    lines[[length(lines) + 1L]] <<- vec_rbind(data_frame(depth = 0L, text = heading), own)
    list(rows = 0, estimate = stage$rows, bytes = 8 * max(stage$columns, 1) * (stage$rows %||% Inf))
  }
  explain(last_stage(plan, frame, "anywhere", run = explain))
  vec_rbind(!!!lines)
}
