# Streams tidyr's verbs that make each row into some rows. tidyr itself works on each batch.

# For `separate()`, `extract()`, `unite()` and `separate_rows()`. In place of each column that it
# only passes on, tidyr gets the numbers of the rows.
stream_by_row <- function(frame, name, args) {
  data <- frame_ptype(frame)
  is_dots <- !names2(args) %in% names(formals(getExportedValue("tidyr", name)))
  if (name %in% c("separate", "extract")) {
    read <- tidyselect::vars_pull(names(data), !!args[["col"]])
    args$col <- read
  } else {
    selection <- if (any(is_dots)) expr(c(!!!args[is_dots])) else quote(everything())
    read <- names(tidyselect::eval_select(selection, data, allow_rename = FALSE))
    args <- c(args[!is_dots], as.list(read))
  }
  is_plain <- has_kinds(data[read], c(number_kinds, "character", "factor", "Date"))
  if (length(read) == 0 || !is_plain || (name == "separate_rows" && !any(is_dots))) {
    return(NULL)
  }
  converts <- isTRUE(tidyr_option(args, "convert"))
  args$convert <- NULL
  is_option <- nzchar(names2(args)) & names2(args) != "col"
  args[is_option] <- lapply(args[is_option], eval_tidy)
  run <- function(batch) {
    rows <- structure(seq_len(nrow(batch)), class = "mill_rows")
    table <- rep_named(c(names(data), ".mill_rows"), list(rows))
    table[read] <- batch
    call_tidyr(name, new_tibble(table, nrow(batch)), args)
  }
  sample <- frame_data(add_limit(reusable(frame) -> frame, 1))
  outline <- suppressWarnings(run(sample[read]))
  made <- names(outline)[!vapply(outline, inherits, NA, "mill_rows")]
  types <- lapply(outline[made], type_of)
  result <- add_chosen_rows(frame, frame$ids[read], types, name, function(batch) {
    distinct <- vec_group_id(batch)
    found <- run(vec_slice(batch, vec_unique_loc(batch)))
    sizes <- tabulate(unclass(found$.mill_rows), attr(distinct, "n"))
    at <- sequence(sizes[distinct], cumsum(c(1L, sizes))[distinct])
    c(list(rep(seq_along(distinct), sizes[distinct])), vec_slice(found[made], at))
  })
  result$ids <- result$ids[setdiff(names(outline), ".mill_rows")]
  is_new <- made %in% if (name == "separate_rows") read else tidyr_option(args, "into")
  for (column in made[converts & is_new]) {
    result <- with_converted_type(result, column)
  }
  shaped_like(result, suppressWarnings(call_tidyr(name, with_grouping(sample, frame), args)))
}

# Adds a node whose function `choose` gets the columns `ids` of each batch. It returns the rows that
# are kept, and then new columns of the named `types`.
add_chosen_rows <- function(frame, ids, types, name, choose) {
  input_types <- set_names(id_types(frame, ids), names(ids))
  label <- sprintf("%s(), batch by batch", name)
  callback <- function(batch) {
    columns <- c(list(integer()), types)
    if (batch$rows > 0) {
      columns <- with_mill_errors(choose(import_batch(batch, input_types)), call(name))
    }
    list(rows = length(columns[[1]]), columns = lapply(unname(columns), to_engine))
  }
  new <- set_names(next_ids(frame, length(types)), names2(types))
  node <- list(
    op = "pick",
    ids = unname(new),
    names = names(new),
    args = unname(ids),
    label = label
  )
  frame <- add_node(frame, c(node, callback = callback, pure = FALSE), types)
  frame$ids[names(new)] <- new
  frame
}

# As `type.convert()` of the whole column. A value of each type that any batch has decides for all.
with_converted_type <- function(frame, name) {
  frame <- stored(frame)
  examples <- c(logical = "T", integer = "1", double = "0.5", complex = "1i", character = "a")
  convert <- function(x) utils::type.convert(x, as.is = TRUE)
  read <- batch_reader(frame, frame$ids[name])
  seen <- character()
  while (!is.null(batch <- read())) {
    values <- convert(unique(batch[[1]]))
    seen <- union(seen, if (!is.logical(values) || !all(is.na(values))) examples[[typeof(values)]])
  }
  each <- function(x) convert(c(seen, x))[length(seen) + seq_along(x)]
  ir <- ir_in_r(each, list(ir_column(frame, frame$ids[[name]])), type_of(convert(seen)), "convert")
  add_columns(frame, set_names(list(ir), name))
}

stream_uncount <- function(frame, name, args) {
  if (is.null(args[["weights"]]) || !all(names2(args) %in% c("weights", ".remove", ".id"))) {
    return(NULL)
  }
  scope <- new_scope(frame)
  weights <- lower_columns(scope, list(weights = row_values(scope, args$weights)))
  sample <- with_grouping(frame_ptype(frame), regroup(frame))
  is_column <- quo_is_symbol(args$weights) && as_name(args$weights) %in% names(sample)
  args$weights <- if (is_column) quo_get_expr(args$weights) else 1L
  shape <- call_tidyr(name, sample, args)
  id <- tidyr_option(args, ".id")
  result <- add_chosen_rows(
    scope$frame,
    weights,
    rep_named(id, list(integer())),
    name,
    function(batch) {
      if (is.numeric(batch[[1]]) && sum(as.double(batch[[1]]), na.rm = TRUE) > 1e8) {
        mill_abort("{.fn uncount} can make at most 1e8 rows of one batch.", "limit", call = NULL)
      }
      rows <- vec_rep_each(seq_len(nrow(batch)), batch[[1]], times_arg = "weights")
      c(list(rows), if (!is.null(id)) list(sequence(batch[[1]])))
    }
  )
  result$ids <- result$ids[names(shape)]
  shaped_like(result, shape)
}
