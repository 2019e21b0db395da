#' Score each row with the model of its group
#'
#' Adds a column of predictions. The rows stream past the models in their own order, so no group has
#' to fit in memory. `.f` is called many times for each model, on some of its rows at a time, so the
#' value for a row should depend on that row alone.
#'
#' @param x A lazy table, or a data frame.
#' @param models A table with a row for each key, and one list column of models, as [mill_apply()]
#'   makes. It is brought into R. A `NULL` stands for no model.
#' @param .f A function of a model and a tibble, which returns a value for each row.
#' @param ... More arguments for `.f`.
#' @param .by The key columns, which both tables have. The default is the grouping of `x`, or else
#'   the columns that the tables share.
#' @param .name The name of the new column.
#' @return A lazy table: `x` with the new column, which is `NA` where there is no model.
#' @export
#' @examples
#' models <- mill_apply(mtcars, function(d) list(fit = lm(mpg ~ wt, d)), .by = cyl)
#' mill_score(mtcars, models, .by = cyl)
mill_score <- function(x, models, .f = predict, ..., .by = NULL, .name = ".fitted") {
  x <- as_mill(x, con = if (inherits(models, "tbl_mill")) step_of(models)$con)
  label <- function_label(enquo(.f))
  fn <- check_function(.f)
  if (!is_string(.name) || !nzchar(.name)) {
    mill_abort("{.arg .name} must be the name of a column.", "argument")
  }
  models <- dplyr::collect(second_table(models, x, "models"))
  is_list <- vapply(models, obj_is_list, NA)
  if (sum(is_list) != 1) {
    mill_abort("{.arg models} must have one list column, not {sum(is_list)}.", "argument")
  }
  by <- enquo(.by)
  keys <- bare_tibble(models)[!is_list]
  names <- if (!quo_is_null(by)) {
    with_mill_errors(
      names(tidyselect::eval_select(by, keys, allow_rename = FALSE)),
      quote(mill_score())
    )
  } else if (length(dplyr::group_vars(x)) > 0) {
    dplyr::group_vars(x)
  } else {
    shared <- intersect(names(keys), names(x))
    if (length(shared) > 1) {
      cli::cli_inform("Matching models by {.var {shared}}.", class = "millrace_message")
    }
    shared
  }
  for (name in setdiff(names, names(keys))) {
    mill_abort("{.arg models} has no column {.var {name}}.", "column", column = name)
  }
  keys <- keys[names]
  for (at in utils::head(which(duplicated(vec_group_id(keys))), 1)) {
    what <- if (length(keys) > 0) "for {format_key(keys[at, ])}" else "but no key"
    mill_abort(paste0("{.arg models} has several rows ", what, "."), "argument")
  }
  fits <- vec_data(models[[which(is_list)]])
  has_fit <- !vapply(fits, is.null, NA)
  models <- list(keys = keys[has_fit, ], fits = fits[has_fit])
  add_step(
    x,
    "score",
    list(models = models, fn = fn, args = list2(...), name = .name, label = label)
  )
}

bind_score <- function(frame, models, fn, args, name, label) {
  for (key in setdiff(names(models$keys), names(frame$ids))) {
    column_abort(key)
  }
  if (name %in% frame$groups) {
    mill_abort("{.arg .name} can't be {.var {name}}, which is a grouping column.", "argument")
  }
  need_data(frame)
  may_spread(new_scope(set_groups(frame)))
  frame <- settle(frame)
  .f <- do.call(function(...) function(model, rows) fn(model, rows, ...), args, quote = TRUE)
  models$design <- shared_design(models$fits, fn, args, names(frame$ids))
  windows <- window_reader(
    frame,
    one_batch = !is.null(models$design) || isTRUE(frame$run$on_demand)
  )
  batches <- function() NULL
  read <- function() {
    batch <- batches()
    if (is.null(batch) && length(window <- windows()) > 0) {
      batches <<- list_reader(with_scores(window, name, models, .f))
      batch <- batches()
    }
    batch
  }
  scored <- with_typed_scores(frame, read, name)
  for (field in shape_fields) {
    scored[[field]] <- frame[[field]]
  }
  scored
}

# A frame of the tibbles of `read()`. Until a row has a model, the type of its column `name` is not
# known, so the rows before that are stored.
with_typed_scores <- function(frame, read, name) {
  page <- read()
  types <- lapply(page, type_of)
  take <- function() {
    on.exit(page <<- NULL)
    page %||% read()
  }
  unscored <- function() {
    page <<- page %||% read()
    if (is.logical(page[[name]]) && all(is.na(page[[name]]))) take()
  }
  early <- batch_reader(materialise(produced_frame(frame, unscored, types)))
  types <- if (is.null(page)) types else lapply(page, type_of)
  produced_frame(frame, function() early() %||% take(), types)
}

# Reads lists of as many batches as memory allows, since each call of a model has a cost of its own.
window_reader <- function(frame, one_batch) {
  read <- at_least_one(filled_reader(frame), frame_ptype(frame))
  most <- if (one_batch) 1 else min(memory_limit(frame$con) / 6, 2^26)
  function() {
    window <- list()
    bytes <- 0
    while (bytes < most && length(window) < 256 && !is.null(batch <- read())) {
      window[[length(window) + 1L]] <- batch
      bytes <- bytes + sum(vapply(batch, value_bytes, 0))
    }
    window
  }
}

with_scores <- function(window, name, models, .f) {
  scores <- score_rows(combine_tables(window), models, .f)
  add <- function(batch, scores) {
    new_tibble(replace(as.list(batch), name, list(scores)), nrow(batch))
  }
  Map(add, window, vec_chop(scores, sizes = list_sizes(window)))
}

score_rows <- function(data, models, .f) {
  model_of <- if (length(models$keys) > 0) {
    with_mill_errors(
      vec_match(data[names(models$keys)], models$keys, needles_arg = "x", haystack_arg = "models"),
      quote(mill_score())
    )
  } else {
    rep(seq_along(models$fits)[1], nrow(data))
  }
  scores <- if (!is.null(models$design)) linear_scores(models$design, data, model_of)
  if (!is.null(scores)) {
    return(scores)
  }
  groups <- vec_group_loc(model_of)
  score <- function(at, rows) {
    if (is.na(at)) {
      return(NULL)
    }
    key <- vec_slice(models$keys, at)
    piece <- vec_slice(data, rows)
    value <- withCallingHandlers(
      with_named_warnings(.f(models$fits[[at]], piece), list(keys = key), \() 1L),
      error = function(cnd) udf_abort(cnd, "`.f`", key, piece)
    )
    if (!obj_is_vector(value) || vec_size(value) != length(rows)) {
      what <- if (obj_is_vector(value)) {
        "{vec_size(value)} value{?s}"
      } else {
        "{.obj_type_friendly {value}}"
      }
      bad_result_abort(paste0("{.arg .f} returned ", what, " for {length(rows)} row{?s}."), key)
    }
    if (length(dim(value)) == 1) as.vector(value) else vec_set_names(value, NULL)
  }
  values <- Map(score, groups$key, groups$loc)
  is_scored <- !is.na(groups$key)
  values[!is_scored] <- list(NA)
  withCallingHandlers(
    list_unchop(values, indices = groups$loc) %||% logical(),
    error = function(cnd) {
      mill_abort("The models give values of unlike types.", "ptype", parent = cnd, call = NULL)
    }
  )
}
