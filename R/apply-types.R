# Learns the types of a function's results from the first of them, and holds later ones to those.

# The first results of `produce()`, which returns `NULL` at its end.
look_ahead <- function(run, produce) {
  results <- list()
  rows <- cells <- 0
  while (!has_seen_enough(run, rows, cells) && !is.null(result <- produce())) {
    results[[length(results) + 1L]] <- result
    rows <- rows + vec_size(result)
    cells <- cells + vec_size(result) * NCOL(result)
  }
  results
}

# A sample with the type of `x`, in which a column is all `NA` only if it is so in `x`.
first_rows <- function(x) {
  columns <- if (is.data.frame(x)) x else list(x)
  known <- unlist(lapply(Filter(is.logical, columns), function(x) match(FALSE, is.na(x), 1L)))
  vec_slice(x, intersect(c(1L, known), seq_len(vec_size(x))))
}

conform_column <- function(x, type, name, declared) {
  if (identical(type_of(x), type)) {
    return(x)
  }
  fail <- function(cnd = NULL) {
    mill_abort(
      c(
        "{.var {name}} is {.cls {vec_ptype_full(x)}}, but was {.cls {vec_ptype_full(type)}}.",
        i = "Give a type that fits every result as {.arg .ptype}."
      ),
      "ptype",
      parent = cnd,
      call = NULL
    )
  }
  if (!declared) {
    common <- tryCatch(vec_ptype_common(type, x), error = fail)
    if (!identical(common, vec_ptype(type))) fail()
  }
  tryCatch(vec_cast(x, type), error = fail)
}

conform_table <- function(data, types, declared) {
  extra <- setdiff(names(data), names(types))
  if (length(extra) > 0) {
    hint <- "Give all the columns as {.arg .ptype}."
    mill_abort(c("The column {.var {extra}} is new.", i = hint), "ptype", call = NULL)
  }
  column <- function(type, name) {
    if (name %in% names(data)) {
      conform_column(data[[name]], type, name, declared)
    } else {
      vec_init(type, nrow(data))
    }
  }
  new_tibble(Map(column, types, names(types)), nrow(data))
}

# A live frame of the tibbles that `produce()` returns in turn, until it returns `NULL`.
produced_frame <- function(frame, produce, types = NULL) {
  declared <- !is.null(types)
  ahead <- list()
  if (!declared) {
    ended <- FALSE
    ahead <- look_ahead(frame$run, function() {
      result <- produce()
      ended <<- is.null(result)
      result
    })
    if (ended) {
      return(data_frame_frame(vec_rbind(!!!ahead), frame$con, frame$run))
    }
    types <- lapply(vec_rbind(!!!lapply(ahead, first_rows)), type_of)
  }
  used <- 0L
  callback <- function(nothing) {
    used <<- used + 1L
    data <- if (used <= length(ahead)) ahead[[used]] else produce()
    ahead[used[used <= length(ahead)]] <<- list(NULL)
    if (is.null(data) && used == 1L) {
      data <- new_tibble(types, 0L)
    }
    if (!is.null(data)) export_batch(conform_table(data, types, declared))
  }
  as_provisional(new_frame(
    list(op = "host", callback = callback),
    types,
    frame$con,
    run = frame$run
  ))
}
