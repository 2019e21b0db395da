# Translations of functions that make factors, or find the places of values.

max_native_breaks <- 32L

native("base", "match", "scalar", function(.call, x, table, nomatch = NA_integer_) {
  place <- or_in_r(.call, "x", {
    ir_scalar("coalesce", list(ir_match(x, constant(table)), ir_integer(nomatch)), integer())
  })
  place$is_place <- isTRUE(is.na(constant(nomatch)))
  place
})

ir_match <- function(x, values) {
  if (!has_kinds(list(x, values), number_kinds)) {
    require_kinds(list(x, values), c("character", "factor"))
    x <- ir_text(x)
    values <- as.character(values)
  }
  ir_scalar("match", list(x), integer(), list(values = to_engine(values)))
}

native(
  "base",
  c("factor", "as.factor"),
  "scalar",
  runs = "summary first",
  function(.call, x, levels = NULL, ...) {
    lapply(list(levels, ...), constant)
    if (is.null(levels)) {
      return(of_distinct_values(.call))
    }
    require_kinds(list(x), c(number_kinds, "character", "factor"))
    factor_of_levels(.call, x, constant(levels))
  }
)

# The call's value, with `values` in the place of its one column.
call_on <- function(.call, values) {
  do.call(.call$fn, lapply(.call$args, function(x) if (is_constant(x)) constant(x) else values))
}

# R matches values to levels by their text.
factor_of_levels <- function(.call, x, levels) {
  or_in_r(.call, "x", {
    require_kinds(list(levels), c(number_kinds, "character", "factor"))
    texts <- as.character(levels)
    ir_lookup(ir_match(ir_text(x), texts), call_on(.call, texts))
  })
}

native("base", "cut", "scalar", function(.call, x, breaks, labels = NULL, ...) {
  require_kinds(list(x), number_kinds)
  breaks <- constant(breaks)
  if (length(breaks) < 2) {
    return(by_range(.call))
  }
  or_in_r(.call, "x", {
    if (!is.numeric(breaks) || length(breaks) > max_native_breaks || anyNA(breaks)) {
      decline("it is not native with these breaks")
    }
    # R says what becomes of each break, and of what lies between each two.
    breaks <- sort(as.double(breaks))
    finite <- pmin(pmax(breaks, -.Machine$double.xmax), .Machine$double.xmax)
    samples <- c(rbind(breaks, c(finite[-1] / 2 + finite[-length(finite)] / 2, NA)))
    passed <- function(op) lapply(breaks, function(at) ir_scalar(op, list(x, at), logical()))
    place <- Reduce(
      function(a, b) ir_scalar("+", list(a, b), integer()),
      c(passed(">="), passed(">"))
    )
    ir_lookup(place, call_on(.call, samples))
  })
})

# For a function of `x` that needs of the whole column only its range. R gets that with each batch.
by_range <- function(.call) {
  x <- matched_args(.call)[["x"]]
  require_kinds(list(x), number_kinds)
  if (x$level < per_row || !is_one_group(.call$scope)) {
    decline("it depends on the range of each group")
  }
  need_rows(.call$scope)
  odd <- ir_scalar("is.infinite", list(x), logical())
  if (is_ever_true(.call$scope, odd) || !is_ever_true(.call$scope, ir_present(x))) {
    decline("it has no finite range")
  }
  extremes <- lapply(c("min", "max"), ir_summary, list(x), x$type, list(na_rm = TRUE))
  range <- summary_constant(ir_summaries(extremes), .call$scope)$value
  fn <- .call$fn
  others <- lapply(matched_args(.call)[-1], constant)
  each <- function(x) do.call(fn, c(list(c(range, x)), others))[-(1:2)]
  type <- call_function(list(fn = each, expr = .call$expr), list(x$type))
  streamed(each, list(x), engine_result(type), as_label(.call$expr), .call$scope)
}

native(
  "ggplot2",
  c("cut_interval", "cut_width"),
  "scalar",
  runs = "summary first",
  function(.call, ...) by_range(.call)
)

native("scales", "rescale", "scalar", runs = "summary first", function(.call, ...) by_range(.call))

native("ggplot2", "cut_number", "scalar", runs = "summary first", function(.call, x, n, ...) {
  probs <- ir_constant(seq(0, 1, length.out = constant_number(n) + 1))
  quantiles <- translate_with(
    quote(stats::quantile),
    list(x, probs, na.rm = ir_constant(TRUE)),
    .call$env,
    .call$scope
  )
  breaks <- summary_constant(quantiles, .call$scope)
  if (anyDuplicated(constant(breaks))) {
    decline("its breaks are not distinct")
  }
  args <- list(x, breaks, include.lowest = ir_constant(TRUE), ...)
  translate_with(quote(base::cut), args, .call$env, .call$scope)
})
