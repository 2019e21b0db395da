# Translations of comparisons, logic, and tests for missing values.

native("base", c("==", "!=", "<", "<=", ">", ">="), "scalar", function(.call, e1, e2) {
  args <- list(e1, e2)
  kinds <- vapply(args, ir_kind, "")
  fixed <- vapply(args, is_constant, NA)
  if (any(fixed) && kinds[!fixed] == "factor") {
    return(by_level(.call, args, which(!fixed)))
  }
  if (any(fixed) && kinds[!fixed] %in% c("Date", "POSIXct") && kinds[fixed] == "character") {
    convert <- if (kinds[!fixed] == "Date") as.Date else as.POSIXct
    args[fixed] <- list(ir_constant(convert(constant(args[fixed][[1]]))))
    kinds[fixed] <- kinds[!fixed]
  }
  if (all(kinds %in% c("character", "factor")) && .call$name %in% c("==", "!=")) {
    has_na_level <- anyNA(c(levels(e1$type), levels(e2$type)))
    if (!has_na_level) {
      return(scalar(.call, args = lapply(args, ir_cast, character())))
    }
  }
  if (is_comparable(args, kinds)) scalar(.call, args = args) else in_r(.call)
})

# Whether the storage of these compares as their values do.
is_comparable <- function(args, kinds = vapply(args, ir_kind, "")) {
  classed <- args[!kinds %in% number_kinds]
  kinds <- unique(kinds[!kinds %in% number_kinds])
  if (identical(kinds, "integer64")) {
    return(length(classed) == length(args))
  }
  units <- unique(lapply(classed, function(x) attr(x$type, "units")))
  length(kinds) <= 1 && all(kinds %in% time_kinds) && length(units) <= 1
}

# Has R work out an elementwise call once for each level of the factor `args[[at]]`, and for `NA`.
by_level <- function(.call, args, at) {
  x <- args[[at]]
  lapply(args[-at], if (.call$name == "%in%") constant else as_operand)
  result_type(.call)
  every <- c(seq_along(levels(x$type)), NA)
  attributes(every) <- attributes(x$type)
  args[-at] <- lapply(args[-at], constant)
  args[[at]] <- every
  values <- do.call(.call$fn, args)
  require_kinds(list(values), c(number_kinds, "character"))
  codes <- ir_scalar("coalesce", list(x, length(every)), integer())
  ir_lookup(codes, values)
}

native("base", "%in%", "scalar", function(.call, x, table) {
  values <- constant(table)
  if (ir_kind(x) == "factor") {
    return(by_level(.call, list(x, table), 1L))
  }
  if (is.factor(values) || is.null(values)) {
    values <- as.character(values)
  }
  names(values) <- NULL
  kinds <- c(ir_kind(x), kind_of(values))
  if (kinds[[1]] == "character" && is.logical(values) && all(is.na(values))) {
    values <- as.character(values)
  } else if (!all(kinds %in% number_kinds) && !all(kinds == "character") && !all(kinds == "Date")) {
    return(in_r(.call, "x"))
  }
  ir_scalar("is_in", list(x), logical(), list(values = to_engine(values)))
})

native("dplyr", "between", "scalar", function(.call, x, left, right) {
  args <- list(x, left, right)
  kinds <- vapply(args, ir_kind, "")
  if (x$level < level_of(args)) {
    decline("its bounds vary more than its values")
  }
  type <- result_type(.call)
  if (!is_comparable(args, kinds) && !all(kinds == "character")) {
    return(in_r(.call))
  }
  above <- ir_scalar(">=", list(x, left), logical())
  ir_scalar("&", list(above, ir_scalar("<=", list(x, right), logical())), type)
})

native("dplyr", "near", "scalar", function(.call, x, y, tol = .Machine$double.eps^0.5) {
  require_kinds(.call$args, number_kinds)
  gap <- ir_scalar("abs", list(ir_scalar("-", list(x, y), double())), double())
  scalar(.call, "<", list(gap, tol))
})

native("base", c("&", "|", "!"), "scalar", function(.call, ...) {
  if (!has_kinds(.call$args, number_kinds)) {
    return(in_r(.call))
  }
  scalar(.call, args = lapply(.call$args, ir_logical))
})

native("base", "xor", "scalar", function(.call, x, y) {
  require_kinds(.call$args, number_kinds)
  scalar(.call, "!=", lapply(.call$args, ir_logical))
})

native("base", c("&&", "||"), "scalar", quoted = TRUE, function(.call) {
  # The right side is evaluated only if it is needed, so its errors are not the call's.
  left <- translate_arg(.call$expr[[2]], .call$env, .call$scope)
  if (is_constant(left) && identical(left$value, .call$name == "||")) {
    return(left)
  }
  right <- tryCatch(
    translate_arg(.call$expr[[3]], .call$env, .call$scope),
    error = function(cnd) decline("its right side may fail")
  )
  args <- lapply(list(left, right), as_operand)
  require_kinds(args, "logical")
  if (level_of(args) == per_row && !.call$scope$frame$rowwise) {
    decline("it takes single values")
  }
  if (level_of(args) == per_table) {
    return(ir_constant(.call$fn(left$value, right$value)))
  }
  ir_scalar(substr(.call$name, 1, 1), args, logical())
})

native("base", "is.na", "scalar", function(.call, x) {
  require_kinds(list(x), engine_kinds)
  scalar(.call)
})

native("base", c("is.nan", "is.finite", "is.infinite"), "scalar", function(.call, x) {
  if (has_kinds(list(x), c(number_kinds, time_kinds))) scalar(.call) else in_r(.call)
})
