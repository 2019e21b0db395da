# Translations of functions that make dates and times: from fields, from text and from each other.

foldable("lubridate", c("ymd", "mdy", "dmy", "ymd_hms", "ymd_hm", "ymd_h", "today", "now"))
foldable("lubridate", c("dseconds", "dminutes", "dhours", "ddays", "dweeks", "period", "duration"))

native("base", "as.Date", "scalar", function(.call, x, ...) {
  options <- lapply(list(...), constant)
  given <- paste(names2(options), collapse = ",")
  if (ir_kind(x) == "character" && length(options) == 1 && given %in% c("", "format")) {
    return(or_in_r(.call, "x", ir_strptime(x, constant_string(options[[1]]))))
  }
  if (ir_kind(x) == "POSIXct" && given == "tz") {
    return(ir_date(x, zone_name(constant_string(options$tz))))
  }
  if (length(options) > 0) {
    decline("it is not native with these arguments")
  }
  require_bare(x)
  require_kinds(list(x), c("character", "double", instant_kinds))
  switch(
    ir_kind(x),
    character = date_from_text(x, .call$scope),
    POSIXct = ir_date(x, "UTC"),
    with_type(x, result_type(.call))
  )
})

ir_date <- function(x, zone) {
  ir_scalar("as.Date", list(x), new_date(), list(zone = zone))
}

ir_strptime <- function(x, format) {
  format <- sub("^%F$", "%Y-%m-%d", format)
  fields <- sort(tolower(regmatches(format, gregexpr("%.", format))[[1]]))
  if (!grepl("^(%[Yymd][-/.]?){3}$", format) || !identical(fields, c("%d", "%m", "%y"))) {
    decline("it is not native with this format")
  }
  ir_scalar("strptime", list(x), new_date(), list(format = format))
}

# R picks one of two formats for a whole group, by its first text.
date_from_text <- function(x, scope) {
  if (scope$frame$rowwise) {
    decline("the table is rowwise")
  }
  filled <- ir_scalar("nzchar", list(x), logical())
  texts <- ir_scalar("if_else", list(filled, x, NA_character_), character())
  first <- ir_summary("nth", list(texts), character(), list(n = 1, na_rm = TRUE))
  formats <- c("%Y-%m-%d", "%Y/%m/%d")
  fits <- lapply(formats, function(format) ir_not(ir_is_na(ir_strptime(first, format))))
  dates <- ir_scalar("if_else", c(fits[1], lapply(formats, ir_strptime, x = x)), new_date())
  known <- ir_connect("|", c(fits, list(ir_is_na(first))))
  message <- "character string is not in a standard unambiguous format"
  ir_scalar("insist", list(dates, known), new_date(), list(message = message))
}

native("lubridate", "as_date", "scalar", function(.call, x, tz = NULL) {
  if (ir_kind(x) == "Date" && is.null(tz)) {
    return(x)
  }
  require_kinds(list(x), "POSIXct")
  ir_date(x, if (is.null(tz)) zone_of(x) else zone_name(constant_string(tz)))
})

native("lubridate", "as_datetime", "scalar", function(.call, x, tz = NULL) {
  constant(tz)
  require_kinds(list(x), c("double", "POSIXct", if (is.null(tz)) "Date"))
  with_type(if (ir_kind(x) == "Date") ir_seconds(x) else x, time_type(.call))
})

# A date or a time, as seconds since 1970 began.
ir_seconds <- function(x) {
  require_kinds(list(x), instant_kinds)
  if (ir_kind(x) == "Date") ir_scalar("*", list(x, 86400), double()) else x
}

native("lubridate", "with_tz", "scalar", function(.call, time, tzone = "") {
  require_kinds(list(time), "POSIXct")
  zone_name(constant_string(tzone))
  with_type(time, time_type(.call))
})

native("lubridate", "force_tz", "scalar", function(.call, time, tzone = "") {
  require_kinds(list(time), "POSIXct")
  options <- list(zone = zone_of(time), to = zone_name(constant_string(tzone)))
  if (options$zone == options$to) {
    return(with_type(time, time_type(.call)))
  }
  ir_scalar("force_tz", list(time), time_type(.call), options)
})

native("lubridate", "make_date", "scalar", function(.call, year = 1970L, month = 1L, day = 1L) {
  ir_scalar("make_date", lapply(list(year, month, day), ir_integer), new_date())
})

native(
  "lubridate",
  "make_datetime",
  "scalar",
  function(
    .call,
    year = 1970L,
    month = 1L,
    day = 1L,
    hour = 0L,
    min = 0L,
    sec = 0,
    tz = "UTC"
  ) {
    fields <- list(year, month, day, hour, min, sec)
    require_kinds(fields, c("integer", "double"))
    options <- list(zone = zone_name(constant_string(tz)))
    ir_scalar("make_datetime", fields, time_type(.call), options)
  }
)

native("base", "difftime", "scalar", function(.call, time1, time2, units = "auto") {
  seconds <- c(secs = 1, mins = 60, hours = 3600, days = 86400, weeks = 604800)
  unit <- pmatch(constant_string(units), names(seconds))
  if (is.na(unit)) {
    decline("the units of a difference of times depend on its values")
  }
  gap <- ir_scalar("-", list(ir_seconds(time1), ir_seconds(time2)), double())
  scalar(.call, "/", list(gap, seconds[[unit]]))
})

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

# The engine holds no periods. This one can only be added to a time, or taken from it.
ir_period <- function(.call, count) {
  require_kinds(list(count), c("integer", "double"))
  type <- type_of(.call$fn(1))
  new_ir("period", type, count$level, count = count, unit = period_units[[.call$name]])
}

# A constant period of one kind of unit in the form that `ir_period()` gives, or else `NULL`.
constant_period <- function(x) {
  if (!inherits(x, "Period") || length(x) != 1) {
    return(NULL)
  }
  months <- 12 * x@year + x@month
  seconds <- 86400 * x@day + 3600 * x@hour + 60 * x@minute + x@.Data
  if (isTRUE(seconds == 0)) {
    list(count = months, unit = period_units$months)
  } else if (isTRUE(months == 0 && seconds == trunc(seconds))) {
    list(count = seconds, unit = list(unit = "second", size = 1))
  }
}

# `+` or `-` of a time and a lubridate period or duration, or `NULL` for any other operands.
time_by_period <- function(.call, e1, e2) {
  if (!.call$name %in% c("+", "-") || !ir_kind(e1) %in% instant_kinds) {
    return(NULL)
  }
  value <- if (is_constant(e2)) constant(e2)
  if (inherits(value, "Duration") && ir_kind(e1) == "POSIXct") {
    return(ir_scalar(.call$name, list(e1, value@.Data), time_type(.call)))
  }
  period <- if (e2$op == "period") e2 else constant_period(value)
  if (is.null(period)) {
    return(NULL)
  }
  type <- time_type(.call)
  partial_days <- e2$op == "period" && period$unit$unit == "second" && period$unit$size < 86400
  if (kind_of(type) != ir_kind(e1) || (ir_kind(e1) == "Date" && partial_days)) {
    decline("it makes times of dates")
  }
  count <- period$count
  if (.call$name == "-") {
    count <- ir_scalar("negate", list(count), double())
  }
  ir_scalar("add_period", list(e1, count), type, c(period$unit, list(zone = zone_of(e1))))
}
