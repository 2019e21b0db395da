#' Fold a table into one value
#'
#' Calls `.f` on each batch, and folds the values in order with `.combine`. Only one batch is in R
#' at a time. With groups, `.f` gets the rows that one group has in one batch, so a group may be
#' larger than memory. For an ungrouped table of no rows, `.f` is called once on that table.
#'
#' @inheritParams mill_apply
#' @param .f A function of a tibble, which returns any value.
#' @param .on_error `"stop"`, or `"skip"` to leave out the pieces that fail and warn once.
#' @param .combine A function of the value so far and the next one.
#' @return The value, or with groups a list of values that is named as by [mill_map()].
#' @export
#' @examples
#' mill_seq(1e6) |> mill_reduce(function(d) tabulate(d$id %% 3 + 1, 3), `+`)
#' mtcars |> mill_reduce(function(d) crossprod(cbind(d$wt, d$hp)), `+`, .by = am)
mill_reduce <- function(
  .data,
  .f,
  .combine,
  ...,
  .by = NULL,
  .parallel = FALSE,
  .seed = NULL,
  .on_error = c("stop", "skip")
) {
  .data <- as_mill(.data)
  .on_error <- check_choice(.on_error, c("stop", "skip"))
  job <- new_job(.f, list2(...), plain_results, .parallel, .seed, .on_error)
  .combine <- check_function(.combine)
  by <- enquo(.by)
  with_frame(.data, function(frame) {
    scope <- with_mill_errors(piece_scope(frame, by), quote(mill_reduce()))
    fold <- function(job, scope, rows) {
      read <- fragment_reader(scope)
      fold_results(job_results(job, read, scope$frame$run, scope$frame$con), .combine)
    }
    parts <- map_job(job, scope, NULL, fold, whole = FALSE)
    folded <- if (length(parts) == 1) parts[[1]] else fold_results(list_reader(parts), .combine)
    folded_value(folded, scope$by, scope$sorted)
  })
}

plain_results <- function(values, chunk, job) {
  list(values = values, keys = chunk$keys)
}

# Reads chunks whose pieces are the rows that each group has in one batch.
fragment_reader <- function(scope) {
  frame <- keep_groups(scope$frame, preserve = !is.null(scope$frame$kept))
  empty <- frame_ptype(frame)
  if (length(scope$by) == 0) {
    return(at_least_one(map_reader(filled_reader(frame), new_chunk), new_chunk(empty)))
  }
  unseen <- if (!is.null(frame$kept)) set_names(frame$kept, scope$by)
  read <- map_reader(filled_reader(frame), function(data) {
    groups <- vec_group_loc(data[scope$by])
    if (!is.null(unseen)) {
      unseen <<- vec_set_difference(unseen, groups$key)
    }
    new_chunk(vec_slice(data, unlist(groups$loc)), lengths(groups$loc), groups$key)
  })
  function() {
    chunk <- read()
    if (is.null(chunk) && vec_size(unseen) > 0) {
      chunk <- new_chunk(empty, integer(nrow(unseen)), unseen)
      unseen <<- NULL
    }
    chunk
  }
}

# The `values` and `keys` of the groups, in the order in which `results()` first returns them.
fold_results <- function(results, combine) {
  keys <- NULL
  values <- list()
  while (!is.null(part <- results())) {
    at <- rep(1L, length(part$values))
    if (!is.null(part$keys)) {
      keys <- vec_set_union(keys %||% part$keys, part$keys)
      at <- vec_match(part$keys, keys)
    }
    withCallingHandlers(
      for (i in seq_along(at)) {
        value <- part$values[[i]]
        if (at[[i]] <= length(values)) {
          value <- forceAndCall(2, combine, values[[at[[i]]]], value)
        }
        values[at[[i]]] <- list(value)
      },
      error = function(cnd) udf_abort(cnd, "`.combine`", slice_any(part$keys, i))
    )
  }
  list(values = values, keys = keys)
}

folded_value <- function(folded, by, sorted) {
  if (length(by) == 0) {
    return(if (length(folded$values) > 0) folded$values[[1]])
  }
  values <- set_names(folded$values, key_names(folded$keys))
  if (sorted && length(values) > 0) values[key_order(folded$keys)] else values
}

# The order in which dplyr puts groups with these keys.
key_order <- function(keys) {
  unlist(dplyr::group_rows(dplyr::grouped_df(keys, names(keys))))
}
