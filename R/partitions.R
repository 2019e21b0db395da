# Has R code that treats each group or row of a table apart run where the rows are. On Spark that is
# once for each partition, and otherwise once for the whole table.
#
# *Pieces* say what must stay together: the groups of a `scope`, or runs of so many `rows`. A
# partition is a run of whole pieces, so the results of the partitions are in order end to end.

# Verbs whose binder may run on each partition, once it calls `may_spread()`. Those that are `TRUE`
# leave the rows in their order, and the others give them piece by piece.
piecewise_verbs <- c(
  c(mutate = TRUE, transmute = TRUE, filter = TRUE),
  rep_named(c("summarise", "reframe", "slice", "slice_rank", "group_modify", "do"), FALSE),
  rep_named(c("apply", "apply_rows", "score", "unnest"), FALSE)
)

# Says that R is about to work on these pieces. On Spark, the verb starts again in each partition.
may_spread <- function(scope, rows = NULL) {
  spread <- scope$frame$run$spread
  if (!is.null(spread) && is.null(scope$is_of_summaries)) {
    spread(scope, rows)
  }
}

# Says that the result depends on rows that a partition does not have, so the driver must do it.
need_whole_table <- function(frame) {
  if (!is.null(frame$run$partition)) {
    signalCondition(structure(list(), class = c("mill_needs_table", "condition")))
  }
}

# The values of some groups, which must be combined as they would be with those of other partitions.
among_groups <- function(chunks, scope) {
  is_alone <- length(chunks) == 1 && isTRUE(scope$frame$run$has_other_groups)
  if (is_alone) c(chunks, list(vec_slice(chunks[[1]], 0L))) else chunks
}

# The `later` expressions of a verb must see a column's type as it is for all the groups. So each
# partition reports the types of those `irs` that they may read.
note_earlier_types <- function(scope, irs, later) {
  run <- scope$frame$run
  read <- if (length(later) > 0) {
    compact(irs[names(irs) %in% columns_named(later, scope, names(irs))])
  }
  run$earlier_types <- c(run$earlier_types, lapply(read, \(ir) ir$type %||% type_of(ir$value)))
}

# `bind()` binds a step of one live frame on the driver.
spread_binder <- function(step, frame, bind) {
  run <- frame$run
  is_fit <- step$verb %in% names(piecewise_verbs) && length(step$inputs) == 1
  spread <- function(scope, rows) {
    if (!may_have_empty_groups(frame) && can_spread(frame) && is_self_contained(step)) {
      invokeRestart("mill_spread", scope, rows)
    }
  }
  outer <- run$spread
  on.exit(run$spread <- outer)
  run$spread <- if (is_fit) spread
  withRestarts(bind(), mill_spread = function(scope, rows) {
    run$spread <- NULL
    spread_step(step, frame, scope, rows) %||% bind()
  })
}

# Whether a step's code neither follows nor changes anything outside a group.
is_self_contained <- function(step) {
  if (step$verb %in% lazy_verbs) {
    return(TRUE)
  }
  taken <- snapshot(step$args)
  names <- sub(".*::", "", taken$packaged)
  !taken$assigns && !any(grepl(paste0("^cur_group_(id|rows)$|", random_names), names, perl = TRUE))
}

spread_step <- function(step, frame, scope, rows) {
  args <- step$args
  is_grouped_by <- length(scope$by) > 0 && !frame$rowwise
  if (is_grouped_by && !scope$sorted) {
    args$by <- by_names(scope)
  }
  if (scope$summarising && is_grouped_by) {
    frame$ids <- frame$ids[names(frame$ids) %in% c(scope$by, columns_named(args$quos, scope))]
  }
  pieces <- if (is_grouped_by) scope_by(frame, scope$by) else new_scope(set_groups(frame))
  pieces$sorted <- scope$sorted
  pieces$frame[shape_fields] <- frame[shape_fields]
  work <- step_work(step$verb, args, step$call, step$memo, is_exact = !step$verb %in% lazy_verbs)
  most <- frame$run$most_rows %||% Inf
  with_mill_errors(
    partitions_frame(
      pieces,
      work,
      rows,
      piecewise_verbs[[step$verb]],
      most,
      step$verb %in% r_verbs
    ),
    step$call
  )
}

# The selection of a scope's keys, for a verb's `.by`.
by_names <- function(scope) {
  new_quosure(call2(tidyselect::all_of, scope$by), baseenv())
}

# The columns that some expressions may read.
columns_named <- function(quos, scope, all = names(scope$frame$ids)) {
  code <- as.call(c(quote(list), unname(quos)))
  names <- c(all.names(code), names_in_strings(code))
  reads_any <- snapshot(quos)$is_opaque ||
    any(names %in% c(code_readers, reflective_names, ".data", "cur_data", "cur_data_all")) ||
    any(vapply(quos, selects_columns, NA, scope))
  if (reads_any) all else names
}

# A function that binds a verb. If it is to be `exact`, code that turns out to draw random numbers
# or to change an environment must run in one place.
step_work <- function(verb, args, call, memo, is_exact) {
  list(verb, args, call, memo, is_exact)
  function(frame) {
    step <- new_step(frame$con, verb, args, call = call, in_memory = FALSE)
    env_bind(step, tables = 1L, memo = memo)
    if (!is_exact) {
      return(call_binder(step, list(frame)))
    }
    envs <- Filter(Negate(is_shared_env), unique(snapshot(args)$environments))
    contents <- \() lapply(envs, \(env) mget(sort(plain_names(env)), env))
    before <- contents()
    frame$run$whole <- TRUE
    result <- with_stream(side_stream(0, on_draw = \() need_whole_table(frame)), {
      result <- call_binder(step, list(frame))
      result$held <- if (piecewise_verbs[[verb]]) frame$held
      materialise(result)
    })
    if (!identical(contents(), before)) {
      need_whole_table(frame)
    }
    result
  }
}

# The `frame` of a scope with what places its pieces: the `goal` of its last stage, and any column
# `by` that has each row's partition, of so many `pieces` each.
piece_layout <- function(scope, rows, in_order) {
  frame <- scope$frame
  is_by_groups <- length(scope$keys) > 0
  if (!is_by_groups && is.null(rows)) {
    return(list(frame = frame, goal = if (in_order) "ranges" else "anywhere"))
  }
  frame <- if (is_by_groups || !is.na(frame$rows)) reusable(frame) else stored(frame)
  counted <- set_groups(frame)
  if (is_by_groups) {
    keys <- set_names(scope$keys, seq_along(scope$keys))
    groups <- env_clone(scope)
    env_bind(groups, frame = frame, by_ids = keys)
    counted <- stored(summarise_irs(groups, list()))
  }
  size <- min(rows %||% 1, max(counted$rows, 1))
  pieces <- max(1, ceiling(counted$rows / size / frame$con$spark$partitions))
  number <- ir_math("ceiling", ir_math("/", ir_position(), pieces * size))
  added <- add_hidden(counted, list(partition = number))
  if (is_by_groups) {
    sides <- new_sides(list(frame, added$frame), list(keys, counted$ids))
    joined <- plan_join(sides, "find each group's partition", join_keeps$left, added$ids)
    added <- list(frame = add_second_input(joined$x, joined$y, joined$spec, joined$types))
    added$ids <- joined$spec$ids
  }
  list(frame = added$frame, goal = "by", by = added$ids, pieces = pieces, all = counted$rows)
}

# The shards of `work` on each partition of a scope's pieces. See `run_partition()` for its fields.
run_partitions <- function(scope, work, rows = NULL, in_order = TRUE, keeps_order = FALSE) {
  frame <- scope$frame <- settle(scope$frame)
  layout <- piece_layout(scope, rows, in_order)
  ids <- unique(unname(frame$ids))
  plan <- whole_plan(layout$frame, ids)
  stage <- last_stage(plan, layout$frame, layout$goal, layout$by, work$spreads)
  frame[c("node", "source", "stored", "con", "run", "others", "held")] <- NULL
  order <- if (keeps_order) stage$order else integer()
  work <- c(work, list(frame = frame, ids = ids, order = length(order), pieces = layout$pieces))
  work$has_other_groups <- frame$rowwise || isTRUE(layout$all > 1)
  c(run_stage(stage, isTRUE(work$lasting), work), list(order = order))
}

# A frame with the same columns and no rows, on the driver.
without_rows <- function(frame) {
  ids <- unique(unname(c(frame$ids, frame$held)))
  set_table(frame, ids, store_columns(lapply(id_types(frame, ids), empty_column)), 0L)
}

# A list of the values of `fn(frame)`, for partitions of a scope's frame. Unless the work is
# `heavy`, few rows stay on the driver.
map_partitions <- function(scope, fn, rows = NULL, heavy = TRUE, in_order = TRUE) {
  frame <- scope$frame
  is_local <- may_have_empty_groups(frame) || !can_spread(frame) || (!heavy && !is_remote(frame))
  if (is_local) {
    return(list(fn(frame)))
  }
  work <- list(fn = fn, binds = FALSE, spreads = heavy, most = Inf)
  run_partitions(scope, work, rows, in_order)$values %||% list(fn(without_rows(settle(frame))))
}

# The frame that `fn(frame)` gives, on Spark. With `keeps_order`, rows keep their places. Only the
# first `most` are wanted. It is `NULL` if the partitions can't do it: they need the whole table, or
# give unlike columns where those may not `vary`.
partitions_frame <- function(scope, fn, rows = NULL, keeps_order = FALSE, most = Inf, vary = TRUE) {
  frame <- scope$frame
  work <- list(fn = fn, binds = TRUE, spreads = TRUE, most = most)
  shards <- run_partitions(scope, work, rows, !keeps_order, keeps_order)
  if (shards$needs_table) {
    return(NULL)
  }
  shapes <- compact(shards$shapes)
  if (length(shapes) == 0) {
    return(fn(without_rows(settle(frame))))
  }
  field <- \(name) lapply(shapes, .subset2, name)
  shape <- shapes[[1]]
  if (length(unique(field("earlier"))) > 1) {
    return(NULL)
  }
  if (length(unique(field("types"))) > 1 || length(unique(field("cells"))) > 1) {
    shape$cells <- NULL
    types <- field("types")
    shape$types <- if (vary) common_types(types) else alike_types(types, unlist(field("filled")))
    if (is.null(shape$types)) {
      return(NULL)
    }
    shards$conform <- list(from = types, to = shape$types)
  }
  shards[c("shapes", "values")] <- NULL
  count <- if (is.finite(most)) NA else sum(shards$rows)
  result <- new_frame(shards_source(shards), shape$types, frame$con, count, frame$run)
  result[c(shape_fields, "cells")] <- shape[c(shape_fields, "cells")]
  result
}

# As `add(frame)`, which adds one column whose type only its values tell. It also reads `args`.
add_in_partitions <- function(frame, args, add) {
  ids <- unique(unname(c(frame$ids, frame$held, args)))
  frame$held <- c(frame$held, args)
  frame <- settle(frame, ids)
  id <- next_ids(frame)
  bare <- set_groups(frame)
  bare$ids <- set_names(ids, ids)
  with_new <- function(frame) {
    frame <- add(frame)
    frame$ids <- c(frame$ids, new = frame$last_id)
    frame
  }
  result <- partitions_frame(new_scope(bare), with_new, keeps_order = TRUE)
  frame <- add_types(frame, column_types(result, "new"))
  if (result$source$op != "shards") {
    result <- materialise(result)
    return(set_table(frame, c(ids, id), stored_columns(result, result$ids), 0L))
  }
  set_source(frame, c(result$source[c("op", "find")], list(ids = c(ids, id))), result$rows)
}
