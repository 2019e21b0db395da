# Translations of functions whose value in a row depends on the other rows of its group.

native("base", c("cumsum", "cumprod", "cummax", "cummin"), "window", function(.call, x) {
  running(.call, x, number_kinds)
})

native("dplyr", "cummean", "window", function(.call, x) running(.call, x, number_kinds))

native("dplyr", c("cumany", "cumall"), "window", function(.call, x) running(.call, x, "logical"))

running <- function(.call, x, kinds) {
  require_kinds(list(x), kinds)
  ir_window(.call$name, list(x), result_type(.call))
}

native(
  "dplyr",
  c("lag", "lead"),
  "window",
  function(.call, x, n = 1, default = NULL, order_by = NULL) {
    order_by <- non_null(list(order_by))
    args <- unpack_columns(c(list(as_operand(x)), order_by))
    n <- constant_number(n)
    if (n < 0 || length(args) > 2 || !is.null(attr(x$type, "mill_name"))) {
      decline("it is not native with these arguments")
    }
    options <- list(n = n, ordered = length(order_by) > 0)
    default <- non_null(list(default))
    if (length(default) == 0) {
      return(ir_window(.call$name, args, x$type, options))
    }
    default <- as_operand(default[[1]])
    if (default$level == per_row || (!is_constant(default) && !identical(default$type, x$type))) {
      decline("its default is not a single value of the column's type")
    }
    if (is_constant(default)) {
      options$default <- to_engine(vec_cast(default$value, x$type, x_arg = "default", to_arg = "x"))
      return(ir_window(.call$name, args, x$type, options))
    }
    shifted <- ir_window(.call$name, args, x$type, options)
    outside <- ir_is_na(ir_window(.call$name, c(list(ir_position()), args[-1]), integer(), options))
    ir_scalar("if_else", list(outside, default, shifted), x$type)
  }
)

native("dplyr", "consecutive_id", "window", function(.call, ...) {
  ir_window("consecutive_id", unpack_columns(list(...)), integer())
})

ranks <- c("row_number", "min_rank", "dense_rank", "percent_rank", "cume_dist")

native("dplyr", ranks, "window", function(.call, x = NULL) {
  if (is.null(x) && .call$name == "row_number") {
    return(ir_position())
  }
  type <- if (.call$name %in% c("percent_rank", "cume_dist")) double() else integer()
  ir_rank(.call$name, unpack_columns(.call$args), type)
})

# Missing values come last, in the order of their rows.
native("base", "rank", "window", function(.call, x, ..., ties.method = "average") {
  require_kinds(list(only_column(x, ...)), c(number_kinds, time_kinds))
  ties <- constant_choice(ties.method, c("average", "first", "min", "max"))
  missing <- ir_is_na(x)
  known <- ir_summary("sum", list(ir_not(missing)), integer())
  plus <- function(a, b) ir_scalar("+", list(a, b), integer())
  least <- ir_rank(if (ties == "first") "row_number" else "min_rank", list(x))
  most <- ir_scalar(
    "-",
    list(plus(known, 1L), ir_rank("min_rank", list(x), descending = TRUE)),
    integer()
  )
  middle <- ir_scalar(
    "/",
    list(ir_scalar("+", list(ir_double(least), most), double()), 2),
    double()
  )
  rank <- switch(ties, average = middle, max = most, least)
  last <- plus(known, ir_window("cumsum", list(missing), integer()))
  ir_scalar("coalesce", list(rank, ir_cast(last, rank$type)), rank$type)
})

native("dplyr", "ntile", "window", function(.call, x = ir_position(), n) {
  n <- constant_number(n)
  if (n < 1) {
    decline("`n` is not positive")
  }
  ir_rank("ntile", unpack_columns(list(x)), n = n)
})

native("base", "seq_along", "window", function(.call, along.with) {
  require_kinds(.call$args, engine_kinds)
  if (along.with$level == per_row) ir_position() else ir_constant(1L)
})

native("base", "seq_len", "window", function(.call, length.out) {
  if (!identical(length.out, ir_count())) {
    decline("`seq_len()` is not native")
  }
  ir_position()
})

native("dplyr", "cur_group_id", "window", function(.call) {
  if (may_have_empty_groups(.call$scope$frame)) {
    decline("empty groups have numbers too")
  }
  ir_group_number(.call$scope, per_group)
})
