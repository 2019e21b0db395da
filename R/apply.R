#' Run an R function on each batch or group
#'
#' @param .data A lazy table, or a data frame.
#' @param .f A function of a tibble: each batch in order, or each whole group with its keys. It
#'   returns a data frame, a named list, a matrix, a vector or `NULL`.
#' @param ... More arguments for `.f`.
#' @param .by Columns to group by, as in [dplyr::reframe()].
#' @return A lazy table of the results, with the keys in front.
#' @export
#' @examples
#' as_mill(mtcars) |> mill_apply(function(d) list(slope = coef(lm(mpg ~ wt, d))[[2]]), .by = cyl)
mill_apply <- function(.data, .f, ..., .by = NULL) {
  .data <- as_mill(.data)
  label <- enquo(.f)
  .f <- as_function(.f)
  list(...)
  by <- capture(enquo(.by), .data)
  add_step(.data, quos = list(label), calls_r = TRUE, function(frame) {
    scope <- new_scope(frame, by)
    need_data(frame)
    each <- function(data) .f(data, ...)
    produced_frame(
      frame,
      if (length(scope$by) > 0) group_results(scope, each) else batch_results(frame, each)
    )
  })
}

batch_results <- function(frame, each) {
  read <- batch_reader(frame)
  function() {
    data <- read()
    if (!is.null(data)) {
      as_result(withCallingHandlers(each(data), error = function(cnd) {
        udf_abort(cnd, "`.f`", NULL, data)
      }))
    }
  }
}

group_results <- function(scope, each) {
  id <- next_ids(scope$frame)
  node <- list(op = "cluster", keys = scope$keys, sorted = scope$sorted, ids = id, names = "group")
  frame <- add_node(scope$frame, node, list(integer()))
  read <- batch_reader(frame, c(id, frame$ids))
  function() {
    batch <- read()
    if (is.null(batch)) {
      return(NULL)
    }
    sizes <- vec_run_sizes(batch[[1]])
    data <- new_tibble(as.list(batch)[-1], nrow(batch))
    keys <- vec_slice(data[scope$by], cumsum(sizes))
    groups <- vec_chop(data, sizes = sizes)
    results <- vector("list", length(groups))
    withCallingHandlers(
      for (i in seq_along(groups)) {
        results[i] <- list(forceAndCall(1, each, groups[[i]]))
      },
      error = function(cnd) udf_abort(cnd, "`.f`", vec_slice(keys, i), groups[[i]])
    )
    results <- lapply(results, as_result)
    values <- vec_rbind(!!!results)
    vec_cbind(vec_rep_each(keys, list_sizes(results)), values[setdiff(names(values), scope$by)])
  }
}

as_result <- function(x) {
  if (is.null(x)) {
    new_tibble(list(), 0L)
  } else if (is.data.frame(x)) {
    new_tibble(as.list(vec_data(x)), nrow(x))
  } else if (is.matrix(x) || is_bare_list(x)) {
    tibble::as_tibble(x, .name_repair = "unique_quiet")
  } else {
    tibble::tibble(value = x)
  }
}
