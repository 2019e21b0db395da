#' Declare that a function works element by element
#'
#' A function that the engine can't translate (see [mill_functions()]) sees whole columns or groups,
#' as in dplyr. If each element of its result depends only on the same element of its arguments, say
#' so with `mill_udf()`: inside a verb it then streams, batch by batch.
#'
#' @param .f A function, or a formula.
#' @param ... Not used.
#' @param .ptype The type of the result, such as `double()`. By default it is learnt from the
#'   first results.
#' @return A function that does what `.f` does.
#' @export
#' @examples
#' library(dplyr)
#' roman <- mill_udf(function(x) as.character(as.roman(x)))
#' mill_seq(1e12) |> mutate(y = roman(id)) |> head(3)
mill_udf <- function(.f, ..., .ptype = NULL) {
  check_no_dots(...)
  .f <- check_function(.f)
  if (!is.null(.ptype) && !obj_is_vector(.ptype)) {
    mill_abort("{.arg .ptype} must be a vector, not {.obj_type_friendly {(.ptype)}}.", "argument")
  }
  type <- if (!is.null(.ptype)) type_of(.ptype)
  structure(as_closure(.f), ptype = type, class = c("mill_udf", "function"))
}

# Adds a node for the call `expr` to the function `fn`, and returns a name for its column. A call
# that is not on native columns is returned as it is, for R to evaluate.
udf_column <- function(fn, expr, env, scope) {
  args <- lapply(as.list(expr)[-1], function(arg) try_translate(new_quosure(arg, env), scope))
  usable <- function(x) is_ir(x) && x$op != "columns"
  if (!all(vapply(args, usable, NA)) || level_of(args) < per_row) {
    return(expr)
  }
  streamed_column(fn, args, as_label(expr), scope, attr(fn, "ptype"))
}

# As `udf_column()`, for translated `args`. Without a `type`, that is learnt. If it `is_eager`, all
# the calls are made now, and draw from the session's generator.
streamed_column <- function(fn, args, label, scope, type = NULL, is_eager = FALSE) {
  ids <- lower_columns(scope, unname(Filter(Negate(is_constant), args)))
  compute <- udf_caller(with_varying_args(fn, args), label)
  frame <- as_deferred(scope$frame)
  if (!is.null(frame$run$stream) && !is_eager) {
    on_draw <- if (is.null(frame$con$spark)) frame$run$stream$on_draw
    compute <- drawing_from(side_stream(next_ids(frame), on_draw), compute)
  }
  id <- next_ids(frame)
  whole <- is_one_group(scope)
  add <- \(frame) add_udf(frame, compute, ids, type, label, whole)
  on_cluster <- !is.null(frame$con$spark)
  scope$frame <- if (on_cluster && is_eager) {
    # The session's own generator and variables are here.
    add(materialise(frame, c(frame$ids, frame$held, ids)))
  } else if (on_cluster && is.null(type) && can_spread(frame)) {
    add_in_partitions(frame, ids, add)
  } else {
    add(frame)
  }
  note_r_work(scope, paste0(label, ", batch by batch"))
  hold(scope, id)
  if (is_eager) {
    scope$frame <- materialise(scope$frame)
  }
  name <- sprintf(".mill_udf_%d", id)
  scope$bound[[name]] <- ir_column(scope$frame, id)
  sym(name)
}

# Adds the column that `compute()` makes of the columns `ids` of each batch.
add_udf <- function(frame, compute, ids, type, label, whole) {
  declared <- !is.null(type)
  ahead <- list()
  if (is.null(type) && !is_live(frame)) {
    type <- unknown_type
  } else if (is.null(type)) {
    reader <- peek_reader(frame, ids)
    frame <- reader$frame
    ahead <- look_ahead(frame$run, function() if (!is.null(x <- reader$peek())) compute(x))
    type <- result_ptype(ahead, label, whole)
  }
  types <- id_types(frame, ids)
  next_ahead <- list_reader(ahead)
  rm(ahead)
  callback <- function(batch) {
    value <- next_ahead() %||% compute(import_batch(batch, types))
    value <- conform_column(value, type, label, declared)
    list(rows = batch$rows, columns = list(to_engine(value)))
  }
  node <- list(op = "udf", ids = next_ids(frame), names = label, args = ids, callback = callback)
  add_node(frame, c(node, pure = FALSE, label = paste0(label, ", batch by batch")), list(type))
}

# The type of the first `results`. Combining groups drops attributes that a `whole` column keeps.
result_ptype <- function(results, label, whole) {
  types <- unique(lapply(results, type_of))
  if (whole && length(types) == 1) {
    return(types[[1]])
  }
  type_of(list_unchop(rep(lapply(results, first_rows), 2), error_arg = label))
}

udf_caller <- function(fn, label) {
  force(fn)
  function(data) {
    value <- withCallingHandlers(fn(data), error = function(cnd) {
      udf_abort(cnd, sprintf("`%s`", label), data = data)
    })
    if (!obj_is_vector(value) || !vec_size(value) %in% c(1L, nrow(data))) {
      mill_abort("{.code {label}} must return a value for each of {nrow(data)} rows.", "size")
    }
    vec_recycle(value, nrow(data))
  }
}
