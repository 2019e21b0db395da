# Translations of arithmetic on dates and times: differences, durations and periods.

foldable("lubridate", c("period", "duration"))

time_arithmetic <- function(.call, e1, e2) {
  type <- result_type(.call)
  kinds <- c(ir_kind(e1), ir_kind(e2))
  kinds[kinds %in% number_kinds] <- "number"
  args <- switch(
    paste(kinds[[1]], .call$name, kinds[[2]]),
    "Date + number" = ,
    "number + Date" = ,
    "Date - number" = ,
    "Date - Date" = ,
    "POSIXct + number" = ,
    "number + POSIXct" = ,
    "POSIXct - number" = ,
    "difftime * number" = ,
    "number * difftime" = ,
    "difftime / number" = list(e1, e2),
    "Date + difftime" = ,
    "Date - difftime" = if (units(e2$type) == "days") {
      list(e1, ir_scalar("round", list(e2), double(), list(digits = 0)))
    },
    "POSIXct + difftime" = ,
    "POSIXct - difftime" = list(e1, in_units(e2, "secs")),
    "difftime + difftime" = ,
    "difftime - difftime" = if (units(e1$type) == units(e2$type)) list(e1, e2),
    "POSIXct - POSIXct" = return(in_fitting_units(ir_gap(e1, e2), .call$scope))
  )
  if (is.null(args)) {
    return(with_constant_span(.call) %||% in_r(.call))
  }
  ir_scalar(.call$name, args, type)
}

# A difference of times as a plain number.
in_units <- function(x, units) {
  ratio <- as.numeric(as.difftime(1, units = units(x$type)), units = units)
  ir_scalar("*", list(x, ratio), double())
}

ir_gap <- function(later, earlier) {
  ir_scalar("-", list(ir_seconds(later), ir_seconds(earlier)), new_duration())
}

gap_in <- function(gap, units) {
  ir_scalar("/", list(gap, unit_seconds[[units]]), new_duration(units = units))
}

native("base", "difftime", "scalar", function(.call, time1, time2, tz = NULL, units = "auto") {
  if (!is.null(tz)) {
    decline("it is not native with these arguments")
  }
  choices <- c("auto", names(unit_seconds))
  units <- constant_choice(choices[pmatch(constant_string(units), choices)], choices)
  gap <- ir_gap(time1, time2)
  if (units == "auto") in_fitting_units(gap, .call$scope) else gap_in(gap, units)
})

native("lubridate", "time_length", "scalar", function(.call, x, unit = "second") {
  if (inherits(x$type, span_classes)) {
    return(in_r(.call, "x"))
  }
  require_kinds(list(x), "difftime")
  size <- as.numeric(lubridate::duration(1, constant_string(unit)))
  scalar(.call, "/", list(in_units(x, "secs"), size))
})

# R picks the largest unit that fits in the smallest gap of each group. Groups that differ in
# their units are combined in seconds.
in_fitting_units <- function(gap, scope) {
  if (may_have_empty_groups(scope$frame) || scope$frame$rowwise) {
    decline("the units of a difference of times depend on its groups")
  }
  if (!can_probe(scope)) {
    return(gap)
  }
  least <- ir_scalar("coalesce", list(ir_scalar("abs", list(gap), double()), Inf), double())
  if (least$level == per_row) {
    least <- ir_summary("nth", list(least, least), double(), list(n = 1, ordered = TRUE))
  }
  sizes <- unname(unit_seconds[1:4])
  below <- lapply(c(sizes[-1], Inf), function(size) ir_scalar("<", list(least, size), logical()))
  size <- ir_scalar("case_when", c(below, sizes, 1), double())
  units <- names(unit_seconds)[unit_seconds %in% distinct_values(scope, size)]
  if (length(units) <= 1) {
    return(gap_in(gap, c(units, "secs")[[1]]))
  }
  ir_partial("a difference of times", list(gap), alone = gap, function(.call) {
    if (!.call$name %in% c("as.numeric", "as.double") || length(.call$args) > 2) {
      decline("the units of a difference of times depend on its groups")
    }
    if (length(.call$args) == 1) {
      return(ir_scalar("/", list(gap, size), double()))
    }
    in_units(gap, constant_string(.call$args[["units"]]))
  })
}

# Each kind of period in the unit by which the engine moves a wall clock.
period_units <- list(
  years = list(unit = "month", size = 12),
  months = list(unit = "month", size = 1),
  weeks = list(unit = "second", size = 604800),
  days = list(unit = "second", size = 86400),
  hours = list(unit = "second", size = 3600),
  minutes = list(unit = "second", size = 60)
)

native("lubridate", setdiff(names(period_units), "months"), "scalar", function(.call, x) {
  ir_period(.call, x)
})
foldable("lubridate", "seconds")

ir_period <- function(.call, count) {
  require_kinds(list(count), c("integer", "double"))
  period <- c(list(count = count), period_units[[.call$name]])
  ir_span(.call, count, function(.call) with_period(.call, period))
}

durations <- c("dseconds", "dminutes", "dhours", "ddays", "dweeks", "dyears")

native("lubridate", durations, "scalar", function(.call, x) {
  require_kinds(list(x), c("integer", "double"))
  seconds <- ir_scalar("*", list(x, as.numeric(.call$fn(1))), double())
  ir_span(.call, x, function(.call) with_duration(.call, seconds))
})

# The engine holds no periods or durations. It can only `use` one on a time.
ir_span <- function(.call, count, use) {
  ir_partial("a period or a duration", list(count), type = type_of(.call$fn(1)), function(.call) {
    use(.call) %||% decline("the engine does not compute on this type")
  })
}

native("lubridate", c("%m+%", "%m-%"), "scalar", function(.call, e1, e2) {
  with_constant_span(.call) %||% decline("it is not native with these arguments")
})

# An operator on a column and a constant period or duration, or `NULL` for any other operands.
with_constant_span <- function(.call) {
  span <- Find(is_constant, .call$args)$value
  if (length(span) != 1 || !inherits(span, c("Period", "Duration"))) {
    return(NULL)
  }
  if (inherits(span, "Duration")) {
    return(with_duration(.call, span@.Data))
  }
  months <- 12 * span@year + span@month
  seconds <- 86400 * span@day + 3600 * span@hour + 60 * span@minute + span@.Data
  if (isTRUE(seconds == 0)) {
    with_period(.call, list(count = months, unit = "month", size = 1))
  } else if (isTRUE(months == 0 && seconds == trunc(seconds))) {
    with_period(.call, list(count = seconds, unit = "second", size = 1))
  }
}

# The operand that a span acts on, if it is one of `kinds`. Only `+` may have the span first.
span_target <- function(.call, operators, kinds) {
  if (.call$name %in% operators && length(.call$args) == 2) {
    Find(function(x) ir_kind(x) %in% kinds, .call$args[seq_len(1 + (.call$name == "+"))])
  }
}

with_duration <- function(.call, seconds) {
  if (!is.null(x <- span_target(.call, c("+", "-"), "POSIXct"))) {
    ir_scalar(.call$name, list(x, seconds), time_type(.call))
  } else if (!is.null(x <- span_target(.call, c("/", "<", "<=", ">", ">="), "difftime"))) {
    ir_scalar(.call$name, list(in_units(x, "secs"), seconds), time_type(.call))
  }
}

with_period <- function(.call, period) {
  roll_back <- startsWith(.call$name, "%m")
  x <- span_target(.call, c("+", "-", "%m+%", "%m-%"), c("Date", if (!roll_back) "POSIXct"))
  if (is.null(x)) {
    return(NULL)
  }
  type <- time_type(.call)
  partial_days <- !is_constant(period$count) && period$unit == "second" && period$size < 86400
  if (kind_of(type) != ir_kind(x) || (ir_kind(x) == "Date" && partial_days)) {
    decline("it makes times of dates")
  }
  count <- period$count
  if (grepl("-", .call$name, fixed = TRUE)) {
    count <- ir_scalar("negate", list(count), double())
  }
  options <- c(period[c("unit", "size")], list(zone = zone_of(x), roll_back = roll_back))
  ir_scalar("add_period", list(x, count), type, options)
}
