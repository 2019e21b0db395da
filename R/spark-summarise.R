# Summaries in two steps: each part reduces its rows to partial states, and only those are shuffled.

# For each function whose states can be merged: given its argument `x` and `skip`, its `na.rm`, the
# expression that merges them. `state(code)` names a column with the summary `code` of each part.
mergers <- list(
  n = function(state, ...) expr(base::sum(!!state(quote(dplyr::n())))),
  sum = function(state, x, skip) expr(base::sum(!!state(expr(base::sum(!!x, na.rm = !!skip))))),
  any = function(state, x, skip) expr(base::any(!!state(expr(base::any(!!x, na.rm = !!skip))))),
  all = function(state, x, skip) expr(base::all(!!state(expr(base::all(!!x, na.rm = !!skip))))),
  min = function(state, x, skip) merge_extreme(quote(base::min), state, x, skip),
  max = function(state, x, skip) merge_extreme(quote(base::max), state, x, skip),
  mean = function(state, x, skip) {
    moments <- merge_moments(state, x, skip)
    expr((!!mill_udf(with_class_of))(!!moments$mean, dplyr::first(!!moments$means)))
  },
  var = function(state, x, skip) merge_variance(state, x, skip),
  sd = function(state, x, skip) expr(base::sqrt(!!merge_variance(state, x, skip)))
)

# A part with only missing values must give a missing value, and not `Inf` and a warning.
merge_extreme <- function(fn, state, x, skip) {
  filled <- if (skip) expr(dplyr::coalesce(!!x, dplyr::first(!!x, na_rm = TRUE))) else x
  call2(fn, state(call2(fn, filled)), na.rm = skip)
}

merge_moments <- function(state, x, skip) {
  counts <- state(if (skip) expr(base::sum(!base::is.na(!!x))) else quote(dplyr::n()))
  means <- state(expr(base::mean(!!x, na.rm = !!skip)))
  total <- expr(base::sum(dplyr::if_else(!!counts > 0, base::as.double(!!means) * !!counts, 0)))
  list(counts = counts, means = means, mean = expr(!!total / base::sum(!!counts)))
}

merge_variance <- function(state, x, skip) {
  moments <- merge_moments(state, expr(base::as.double(!!x)), skip)
  counts <- moments$counts
  variances <- state(expr(stats::var(!!x, na.rm = !!skip)))
  within <- expr(base::sum(dplyr::if_else(!!counts > 1, !!variances * (!!counts - 1), 0)))
  shifts <- expr(!!counts * (!!moments$means - !!moments$mean)^2)
  between <- expr(base::sum(dplyr::if_else(!!counts > 0, !!shifts, 0)))
  total <- expr(base::sum(!!counts))
  expr(dplyr::if_else(!!total > 1, (!!within + !!between) / (!!total - 1), NA_real_))
}

with_class_of <- function(x, model) {
  if (inherits(model, "integer64")) bit64::as.integer64(x) else vec_restore(x, model)
}

# The `states` of the named quosures `code`, and the `merges` that replace them; or `NULL`.
split_summaries <- function(code) {
  states <- list()
  state <- function(code) {
    at <- Position(function(known) identical(known, code), states, nomatch = length(states) + 1L)
    name <- sprintf(".mill_state_%d", at)
    states[[name]] <<- code
    sym(name)
  }
  earlier <- character()
  convert <- function(expr, env) {
    if (is_quosure(expr)) {
      return(convert(quo_get_expr(expr), quo_get_env(expr)))
    }
    if (!is.call(expr)) {
      return(if (!is.symbol(expr) || as.character(expr) %in% earlier) expr else decline("a column"))
    }
    fn <- find_function(expr[[1]], env)
    entry <- find_entry(fn, expr[[1]])
    if (is.null(entry) || entry$quoted || entry$kind == "window") {
      decline("it is not arithmetic on summaries")
    }
    args <- as.list(expr)[-1]
    if (entry$kind != "summary") {
      return(as.call(c(fn, lapply(args, convert, env))))
    }
    skip <- args[["na.rm"]] %||% FALSE
    args[["na.rm"]] <- NULL
    x <- lapply(args, new_quosure, env)
    plain <- is_bool(skip) && length(x) == (entry$name != "n") && all(names2(x) %in% c("", "x"))
    by_row <- reach_of(x) == reaches[["row"]] && !any(earlier %in% written_in(x)) && !has_udf(x)
    if (
      !entry$name %in% names(mergers) || !plain || !by_row || !all(lengths(lapply(x, all.vars)) > 0)
    ) {
      decline("its states can't be merged")
    }
    mergers[[entry$name]](state, if (length(x) > 0) x[[1]], skip)
  }
  merge <- function(quo, name) {
    on.exit(earlier <<- c(earlier, name))
    new_quosure(convert(quo), baseenv())
  }
  tryCatch(
    {
      merges <- Map(merge, code, names(code))
      list(states = states, merges = merges)
    },
    mill_declined = function(cnd) NULL
  )
}

spark_summarise <- function(x, verb) {
  node <- node_of(x)
  shadow <- call_verb(verb, node$shadow)
  code <- verb_code(verb)
  split <- if (!node$grouping$rowwise) split_summaries(quos_auto_name(as_quosures(code)))
  groups <- verb_groups(x, verb)
  if (is.null(split) || any(names2(code) %in% groups$names)) {
    return(spark_groups(x, verb, shadow))
  }
  merge <- verb
  merge$args <- c(split$merges, verb$args[names2(verb$args) == ".groups"])
  add_spark_node(x, shadow, grouping = summary_grouping(node$grouping, verb), function(flow) {
    label <- verb_label(verb)
    if (is_single(flow)) {
      return(then(without_order(flow), verb_op(verb)))
    }
    partial <- op("partial_states", split$states, groups$keys, .label = paste(label, "in part"))
    shards <- run_stage(
      then(flow, partial),
      number = !flow$shuffled || flow$ties,
      split = op("state_splitter"),
      ending = if (groups$any) "shuffle the states by group" else "send the states to one executor"
    )
    gather <- !groups$any || are_small(shards)
    flow <- shards_flow(flow$run, shards, if (gather) "gather" else "bucket")
    if (!is.null(groups$keys)) {
      merge$args$.by <- groups$keys <- quo(c(!!!shards$key_names))
    }
    inner <- op("apply_verb", merge, .label = "merge the states")
    group_planner(inner, groups, if (gather) without_order else identity, ties = FALSE)(flow)
  })
}

partial_states <- function(frame, task, states, keys) {
  shape <- shape_of(frame)
  names <- task$keys <- split_columns(frame, keys)
  order <- order_names(names(frame$ids))
  read <- columns_read(states)
  frame <- set_groups(if (is.null(read)) frame else keep_named(frame, task, c(read, names)))
  frame <- require_rows(with_shape(frame, shape), task)
  summarise <- function(x) {
    dplyr::summarise(x, !!!states, !!!first_of(order), .by = tidyselect::all_of(names))
  }
  if (!task$alone) {
    return(with_shape(through(set_groups(frame), task, summarise), shape))
  }
  # No part has rows, so there are no states; what R says of empty input is said by the merge.
  result <- suppressWarnings(materialise(through(set_groups(frame), task, summarise)))
  with_shape(add_limit(result, 0), shape)
}

state_splitter <- function(frame, task) {
  hash_splitter(frame, task, if (!is_grouped(frame)) quo(c(!!!task$keys)))
}

# As dplyr defines `count()` and `tally()`.
spark_count <- function(x, verb) {
  args <- verb$args
  options <- c("wt", "sort", "name", ".drop")
  shadow <- suppressMessages(call_verb(verb, named_shadow(x)))
  name <- utils::tail(names(shadow), 1)
  total <- if (is_null_quosure(args[["wt"]] %||% quo(NULL))) {
    quo(dplyr::n())
  } else {
    quo(base::sum(!!args[["wt"]], na.rm = TRUE))
  }
  keys <- args[!names2(args) %in% options]
  result <- inject(dplyr::group_by(x, !!!keys, .add = TRUE, !!!args[names2(args) == ".drop"]))
  result <- dplyr::summarise(result, !!!set_names(list(total), name), .groups = "drop")
  if (isTRUE(args[["sort"]])) {
    result <- dplyr::arrange(result, dplyr::desc(!!sym(name)))
  }
  drop <- dplyr::group_by_drop_default(shadow)
  dplyr::group_by(result, !!!syms(dplyr::group_vars(shadow)), .drop = drop)
}
