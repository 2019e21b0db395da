#' Run an R function on each row
#'
#' `.f` gets one row as a named list, with list cells unwrapped. It returns a row, as a named list,
#' or `NULL` for none. To give any number of rows, it may return a data frame, or be a
#' [coro::generator()] that yields rows. A field that is no atomic scalar, such as a model or a
#' plot, becomes a list cell. A formal argument named `port` gets `0L`.
#'
#' A call for each row is slow beside [mill_apply()]; it suits rows that are each a large task. With
#' `.parallel`, a row's generator runs to its end on the worker.
#'
#' @inheritParams mill_apply
#' @param .f A function of a row, or a generator.
#' @param .ptype A data frame with the columns of the result. By default they are learnt from the
#'   first rows.
#' @return A lazy table without groups.
#' @export
#' @examplesIf rlang::is_installed("coro")
#' words <- coro::generator(function(tuple) {
#'   for (word in strsplit(tuple$text, " ")[[1]]) yield(list(id = tuple$id, word = word))
#' })
#' data.frame(id = 1:2, text = c("down the race", "over the wheel")) |> mill_rows(words)
mill_rows <- function(.data, .f, ..., .ptype = NULL, .parallel = FALSE) {
  .data <- as_mill(.data)
  label <- function_label(enquo(.f))
  job <- new_job(.f, list2(...), NULL, .parallel)
  types <- ptype_columns(.ptype)
  add_step(.data, "apply_rows", list(job = job, types = types, label = label))
}

bind_apply_rows <- function(frame, job, types, label) {
  frame <- settle_types(frame)
  may_spread(new_scope(set_groups(frame)))
  function_frame(frame, types, cells = TRUE, function() {
    if (job$parallel) parallel_row_results(job, frame) else row_results(job, frame)
  })
}

parallel_row_results <- function(job, frame) {
  job$by_row <- TRUE
  job$cut <- cut_tuples
  job$finish <- keep_results
  read <- map_reader(filled_reader(frame), \(data) new_chunk(data, rep(1L, nrow(data))))
  results <- job_results(job, read, frame$run, frame$con)
  items <- function() NULL
  next_item <- function() {
    while (is.null(item <- items())) {
      result <- results()
      if (is.null(result)) {
        return(exhausted)
      }
      items <<- list_reader(unlist(result$values, recursive = FALSE))
    }
    item
  }
  item_tables(next_item, frame$con, function(cnd) NULL)
}

cut_tuples <- function(chunk) {
  as_tuples(chunk$data)
}

# A list of the rows and tables that a function's `result` for one row stands for.
all_items <- function(result) {
  if (!is.function(result)) {
    return(compact(list(check_item(result))))
  }
  items <- list()
  while (!identical(item <- result(), exhausted)) {
    items[length(items) + 1L] <- list(check_item(item))
  }
  compact(items)
}

row_results <- function(job, frame) {
  .f <- piece_caller(job)
  read <- filled_reader(frame)
  batch <- tuples <- iterator <- NULL
  at <- number <- 0
  on_run_end(frame$run, function() close_iterator(iterator))
  calling <- FALSE
  next_item <- function() {
    calling <<- FALSE
    if (is.null(iterator)) {
      if (at == length(tuples)) {
        batch <<- read()
        tuples <<- as_tuples(batch)
        at <<- 0
      }
      if (is.null(batch)) {
        return(exhausted)
      }
      at <<- at + 1
      number <<- number + 1
      calling <<- TRUE
      item <- forceAndCall(1, .f, tuples[[at]])
      if (!is.function(item)) {
        return(check_item(item))
      }
      iterator <<- item
    }
    calling <<- TRUE
    item <- iterator()
    if (identical(item, exhausted)) iterator <<- NULL else check_item(item)
  }
  item_tables(next_item, frame$con, function(cnd) {
    if (calling) udf_abort(cnd, row_label(number), data = slice_any(batch, at))
  })
}

row_label <- function(number) {
  paste0(sprintf("`.f` on row %.0f", number), sprintf(" of partition %d", the$partition))
}

as_tuples <- function(data) {
  if (length(data) == 0) {
    return(rep(list(list()), vec_size(data)))
  }
  cells <- function(x) if (obj_is_list(x)) vec_data(x) else vec_chop(x)
  .mapply(list, lapply(data, cells), NULL)
}

# What an iterator returns at its end, in coro's protocol.
exhausted <- as.symbol(".__exhausted__.")

close_iterator <- function(iterator) {
  if (is.function(iterator) && "close" %in% names(formals(iterator))) iterator(close = TRUE)
}

check_item <- function(x) {
  is_row <- is_bare_list(x) && is_dictionaryish(x)
  if (!is_row && !is.null(x) && !is.data.frame(x) && !identical(x, exhausted)) {
    message <- "A row must be a list with distinct names, not {.obj_type_friendly {x}}."
    mill_abort(message, "result", call = NULL)
  }
  x
}

# A producer of tibbles from `next_item()`, which returns a row, a data frame, `NULL`, or
# `exhausted`. The first tibbles are small, so that `head()` causes few calls.
item_tables <- function(next_item, con, on_error) {
  most <- con$settings$batch_rows
  wanted <- min(32, most)
  ended <- FALSE
  function() {
    rows <- list()
    table <- NULL
    withCallingHandlers(
      while (!ended && is.null(table) && length(rows) < wanted) {
        item <- next_item()
        if (identical(item, exhausted)) {
          ended <<- TRUE
        } else if (is.data.frame(item)) {
          table <- as_result(item)
        } else if (length(item) > 0) {
          rows[[length(rows) + 1L]] <- item
        }
      },
      error = on_error
    )
    if (length(rows) == 0) {
      return(table)
    }
    wanted <<- min(2 * wanted, most)
    if (is.null(table)) rows_table(rows) else combine_tables(list(rows_table(rows), table))
  }
}

rows_table <- function(rows) {
  cells <- unlist(rows, recursive = FALSE)
  owners <- rep(seq_along(rows), lengths(rows))
  fields <- vec_group_loc(names(cells))
  names(cells) <- NULL
  column <- function(name, at) {
    values <- cells[at]
    scalar <- vapply(values, is.atomic, NA) & !vapply(values, is.array, NA)
    if (all(scalar) && all(lengths(values) == 1L)) {
      values <- withCallingHandlers(
        list_unchop(values, name_spec = zap(), error_arg = name, error_call = NULL),
        error = function(cnd) {
          mill_abort(
            "The rows give {.var {name}} unlike types.",
            "ptype",
            parent = cnd,
            call = NULL
          )
        }
      )
    }
    vec_slice(values, match(seq_along(rows), owners[at]))
  }
  new_tibble(Map(column, fields$key, fields$loc), length(rows))
}
