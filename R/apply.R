#' Run an R function on each batch or group
#'
#' `mill_apply()` is lazy, and turns one table into another. `mill_map()` runs at once, and gives a
#' list of any values. `mill_times()` calls `.f(i)` for each `i` from 1 to `n`.
#'
#' `.f` is called once for each piece of the table, as a tibble. The pieces are:
#' * with `.by` or a grouped table, whole groups with their keys, in the order of
#'   [dplyr::reframe()];
#' * with `.rows`, runs of that many rows, of which the last may be shorter;
#' * otherwise batches of up to `batch_rows` rows, in order. Their sizes vary, so the result for a
#'   row should depend on that row alone.
#'
#' For an ungrouped table of no rows, `mill_apply()` without `.ptype` calls `.f` once on that
#' table, to learn the columns. A formal argument of `.f` named `port` gets `0L`.
#'
#' @section Results of `mill_apply()`:
#' `.f` returns a data frame, a named list, a matrix, a vector (a column named `value`) or `NULL`
#' (no rows). In a named list, what is not a vector, such as a model, becomes a list cell. Results
#' combine as in [vctrs::vec_rbind()]. The keys are put in front: `.f` may return them too, but
#' changing them is an error. The result is not grouped.
#'
#' @section Errors:
#' An error in `.f` has the class `millrace_udf_error`. Its `$parent` is the original condition,
#' `$key` is the group, and `$data` holds the rows. The warning of `.on_error = "skip"` has the
#' class `millrace_skip_warning`, with the `$keys` that failed and their `$errors`.
#'
#' With `.on_error = "keep"` a piece that fails gives one row, with the message in a last column
#' `.error`, which is `NA` in other rows. In a list it gives its condition. A piece has also failed
#' if it passes `.timeout` (a `millrace_timeout_error`), or if its worker dies (a
#' `millrace_worker_error`). A local worker is then replaced, and no other piece is lost.
#'
#' A warning from `.f` names its group, and has that as `$key`.
#'
#' @section Checkpoints:
#' With `.checkpoint`, each piece's value is written to that folder as soon as it is there, as by
#' [saveRDS()]. The same call, after a crash or at any other time, takes those values and runs only
#' the other pieces, among them any that failed. With `.seed` it gives what an unbroken run gives.
#'
#' A value is used again only if the piece's rows, `.f`, its arguments, the functions and variables
#' that it names, and the versions of the packages that it calls are all the same. millrace can't
#' see a change in a file, a database or another language's object that `.f` reads itself. What `.f`
#' does besides giving a value, such as counting with `<<-`, is not done again for a finished piece.
#' Calls may share a folder. Nothing is removed from it, so delete it when you are done. Use only a
#' folder that you trust.
#'
#' @section Workers:
#' With `.parallel = TRUE`, `.f` runs in the R processes that `workers` of [mill_connect()] names.
#' They start at first use, and are kept. The variables, helpers and packages that `.f` names are
#' sent to each once. Output, messages and warnings arrive in the order of the pieces. A worker has
#' copies, so `<<-` changes nothing in your session. If a mirai profile has no daemon connected, a
#' query waits for one for 60 seconds, or as long as the option `millrace.worker_wait` says.
#' Tasks reach local workers through files in `spill_dir`. So that R collects garbage less often, a
#' worker's heap starts at up to 256 MB; the environment variable `R_VSIZE` overrides that.
#'
#' @section Models and closures:
#' A formula or function in a result keeps its environment, and so its group's rows, as in plain R.
#' Once those add up to 64 MB, or an eighth of the memory limit, later groups' rows wait in a file
#' in `spill_dir` until something reads them. A variable that `.f` does not name is not sent to a
#' worker, and a table that a model does not name is not written to a file with it. Reading such a
#' name there is an error.
#'
#' @param .data A lazy table, or a data frame.
#' @param .f A function, a formula, or a script from [mill_script()].
#' @param ... More arguments for `.f`.
#' @param .by Columns to group by, as in [dplyr::reframe()].
#' @param .rows The number of rows in each piece, or `Inf` for the whole table.
#' @param .ptype A data frame with the columns of the result; the keys may be left out. By default
#'   they are learnt from the first results, and a wider type that comes too late is an error.
#' @param .parallel Whether to run `.f` on worker processes.
#' @param .seed A whole number. Each piece then gets a random number stream of its own, which is
#'   the same in your session and on any number of workers. Your own stream is left as it was.
#' @param .on_error `"stop"`; `"skip"`, to leave out the pieces that fail and warn once; or
#'   `"keep"`, to have them in the result.
#' @param .timeout The most seconds for one piece. With it `.f` runs on a worker even without
#'   `.parallel`, one piece at a time, so that it can be stopped wherever it hangs. On a remote
#'   worker only R code can be stopped.
#' @param .checkpoint A folder in which finished pieces are kept.
#' @param n The number of calls.
#' @inheritParams as_mill
#' @return `mill_apply()` returns a lazy table. `mill_map()` and `mill_times()` return a list. With
#'   groups it is named by the keys, joined by `"."`.
#' @seealso [mill_reduce()], [mill_rows()] and [mill_cogroup()]; `vignette("functions")`.
#' @export
#' @examples
#' mtcars |> mill_apply(function(d) list(slope = coef(lm(mpg ~ wt, d))[[2]]), .by = cyl)
#'
#' fits <- mtcars |> mill_map(function(d) lm(mpg ~ wt, d), .by = cyl)
#' coef(fits$`6`)
#'
#' mill_times(3, function(i) mean(rnorm(100)), .seed = 1)
mill_apply <- function(
  .data,
  .f,
  ...,
  .by = NULL,
  .rows = NULL,
  .ptype = NULL,
  .parallel = FALSE,
  .seed = NULL,
  .on_error = c("stop", "skip", "keep"),
  .timeout = NULL,
  .checkpoint = NULL
) {
  .data <- as_mill(.data)
  label <- function_label(enquo(.f))
  job <- new_job(
    .f,
    list2(...),
    NULL,
    .parallel,
    .seed,
    .on_error,
    .timeout = .timeout,
    .checkpoint = .checkpoint
  )
  by <- capture(enquo(.by))
  check_rows(.rows)
  declared <- ptype_columns(.ptype)
  add_step(
    .data,
    "apply",
    list(job = job, by = by, rows = .rows, declared = declared, label = label)
  )
}

bind_apply <- function(frame, job, by, rows, declared, label) {
  scope <- piece_scope(frame, by, rows)
  if (!stays_here(job)) {
    may_spread(scope, rows)
  }
  types <- with_key_types(declared, column_types(scope$frame, scope$by))
  results_frame(scope$frame, job, types, \() piece_reader(scope, rows, or_empty = is.null(types)))
}

#' @rdname mill_apply
#' @export
mill_map <- function(
  .data,
  .f,
  ...,
  .by = NULL,
  .rows = NULL,
  .parallel = FALSE,
  .seed = NULL,
  .on_error = c("stop", "skip", "keep"),
  .timeout = NULL,
  .checkpoint = NULL
) {
  .data <- as_mill(.data)
  job <- new_job(
    .f,
    list2(...),
    keep_results,
    .parallel,
    .seed,
    .on_error,
    .timeout = .timeout,
    .checkpoint = .checkpoint
  )
  by <- enquo(.by)
  check_rows(.rows)
  with_frame(.data, function(frame) {
    scope <- with_mill_errors(piece_scope(frame, by, .rows), quote(mill_map()))
    parts <- unlist(map_job(job, scope, .rows, all_results), recursive = FALSE)
    values <- all_values(parts)
    if (length(scope$by) > 0) {
      names(values) <- key_names(vec_rbind(!!!lapply(parts, .subset2, "keys")))
    }
    values
  })
}

all_results <- function(job, scope, rows) {
  drain(job_results(job, piece_reader(scope, rows), scope$frame$run, scope$frame$con))
}

#' @rdname mill_apply
#' @export
mill_times <- function(
  n,
  .f,
  ...,
  .seed = NULL,
  .parallel = FALSE,
  con = NULL,
  .on_error = c("stop", "skip", "keep"),
  .timeout = NULL,
  .checkpoint = NULL
) {
  check_count(n, min = 0, max = .Machine$integer.max)
  job <- new_job(
    .f,
    list2(...),
    keep_results,
    .parallel,
    .seed,
    .on_error,
    cut = cut_numbers,
    .timeout = .timeout,
    .checkpoint = .checkpoint
  )
  with_frame(seq_tbl(n, connection_or_default(con)), function(frame) {
    read <- batch_reader(frame)
    expect_groups(frame$run$progress, n)
    numbers <- function() {
      if (!is.null(batch <- read())) {
        numbers <- new_tibble(list(i = batch$id), nrow(batch))
        new_chunk(numbers, rep(1L, nrow(batch)), numbers)
      }
    }
    all_values(drain(job_results(job, numbers, frame$run, frame$con)))
  })
}

cut_numbers <- function(chunk) {
  as.list(chunk$data$i)
}

# All that `produce()` returns before it returns `NULL`.
drain <- function(produce) {
  parts <- list()
  while (!is.null(part <- produce())) {
    parts[[length(parts) + 1L]] <- part
  }
  parts
}

all_values <- function(parts) {
  unlist(lapply(parts, .subset2, "values"), recursive = FALSE) %||% list()
}

key_names <- function(keys) {
  text <- function(x) {
    if (is.data.frame(x)) {
      key_names(x)
    } else if (is.matrix(x) || obj_is_list(x)) {
      vapply(vec_chop(x), function(cell) toString(unlist(cell)), "")
    } else {
      as.character(x)
    }
  }
  as.character(inject(paste(!!!unname(lapply(keys, text)), sep = ".")))
}
