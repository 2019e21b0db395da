#' Run an R function on the matching groups of two tables
#'
#' Calls `.f(x_group, y_group)` once for each key that either table has: first the keys of `x`, in
#' the order of [dplyr::reframe()], and then those that only `y` has. A side without the key is a
#' tibble of no rows. Missing keys match each other.
#'
#' @param x,y Lazy tables, or data frames.
#' @param .f A function of two tibbles. Its results are as for [mill_apply()].
#' @param .by Columns that both tables have. The default is the grouping of `x`.
#' @inheritParams mill_apply
#' @return A lazy table of the results, with the keys in front.
#' @export
#' @examples
#' models <- mtcars |> mill_apply(function(d) list(fit = lm(mpg ~ wt, d)), .by = cyl)
#' score <- function(cars, model) list(wt = cars$wt, mpg = predict(model$fit[[1]], cars))
#' mill_cogroup(mtcars, models, score, .by = cyl)
mill_cogroup <- function(
  x,
  y,
  .f,
  ...,
  .by = NULL,
  .ptype = NULL,
  .parallel = FALSE,
  .seed = NULL,
  .on_error = c("stop", "skip", "keep"),
  .timeout = NULL,
  .checkpoint = NULL
) {
  x <- as_mill(x, con = if (inherits(y, "tbl_mill")) step_of(y)$con)
  label <- function_label(enquo(.f))
  job <- new_job(
    .f,
    list2(...),
    NULL,
    .parallel,
    .seed,
    .on_error,
    spread = TRUE,
    .timeout = .timeout,
    .checkpoint = .checkpoint
  )
  by <- capture(enquo(.by))
  declared <- ptype_columns(.ptype)
  add_step(x, "cogroup", list(job = job, by = by, declared = declared, label = label), list(y))
}

bind_cogroup <- function(x, y, job, by, declared, label) {
  job$cut <- cut_pairs
  scope <- piece_scope(x, by)
  sides <- list(x = scope$frame, y = settle_types(y))
  keys <- common_key_types(sides, scope$by)
  types <- with_key_types(declared, keys)
  if (!is_live(x)) {
    return(results_frame(x, job, types, NULL))
  }
  if (scope$sorted) {
    sides <- lapply(sides, \(side) sort_frame(side, side$ids[scope$by]))
  }
  stack <- stacked_pairs(sides, keys)
  columns <- lapply(sides, \(side) names(side$ids))
  results <- \(stack) results_frame(stack, job, types, \() pair_reader(stack, names(keys), columns))
  is_spread <- can_spread(stack) && !stays_here(job)
  if (is_spread) partitions_frame(pair_scope(stack), results) else results(stack)
}

common_key_types <- function(sides, by) {
  if (length(by) == 0) {
    mill_abort("{.arg .by} must name a column, unless {.arg x} is grouped.", "argument")
  }
  for (name in setdiff(by, names(sides$y$ids))) {
    mill_abort("{.arg y} has no column {.var {name}}.", "column", column = name)
  }
  keys <- lapply(sides, function(frame) frame_ptype(settle(frame, frame$ids[by]))[by])
  as.list(vec_ptype2(keys$x, keys$y, x_arg = "x", y_arg = "y"))
}

# Stacks the two tables, so that the engine can gather each key's rows within its memory limit. The
# stack has the keys, the side, and the columns of both.
stacked_pairs <- function(sides, keys) {
  own <- Map(\(side, name) set_names(side$ids, pair_labels(name, side$ids)), sides, names(sides))
  types <- c(keys, list(logical()), column_types(sides$x), column_types(sides$y))
  names(types) <- c(pair_labels("key", keys), "in_y", names(own$x), names(own$y))
  as_side <- function(frame, own, in_y) {
    added <- add_hidden(set_groups(frame), list(in_y = ir_constant(in_y)))
    ids <- c(set_names(c(frame$ids[names(keys)], added$ids), names(types)[0:length(keys) + 1]), own)
    cast_side(new_side(added$frame, set_names(ids[names(types)], names(types))), types)
  }
  stack_sides(unname(Map(as_side, sides, own, c(FALSE, TRUE))))$frame
}

pair_labels <- function(kind, columns) {
  sprintf("%s%d", kind, seq_along(columns))
}

pair_scope <- function(stack) {
  new_scope(stack, quo(c(!!!grep("^key", names(stack$ids), value = TRUE))))
}

# `keys` and the `columns` of each side are their names.
pair_reader <- function(stack, keys, columns) {
  map_reader(group_reader(pair_scope(stack)), function(chunk) {
    part <- \(side) set_names(chunk$data[pair_labels(side, columns[[side]])], columns[[side]])
    data <- list(in_y = chunk$data$in_y, x = part("x"), y = part("y"))
    new_chunk(new_tibble(data, nrow(chunk$data)), chunk$sizes, set_names(chunk$keys, keys))
  })
}

cut_pairs <- function(chunk) {
  group <- rep(seq_along(chunk$sizes), chunk$sizes)
  cut_side <- function(data, mine) {
    cut_tibbles(new_chunk(vec_slice(data, mine), tabulate(group[mine], length(chunk$sizes))))
  }
  data <- chunk$data
  .mapply(list, list(x = cut_side(data$x, !data$in_y), y = cut_side(data$y, data$in_y)), NULL)
}
