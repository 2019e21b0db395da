# Translations of functions that make dates and times from numbers, and from each other.

foldable("lubridate", c("today", "now"))

native("base", "as.Date", "scalar", function(.call, x, ...) {
  options <- lapply(list(...), constant)
  given <- paste(names2(options), collapse = ",")
  require_bare(x)
  if (ir_kind(x) == "character" && length(options) == 1 && given %in% c("", "format")) {
    return(or_in_r(.call, "x", ir_strptime(x, constant_string(options[[1]]))))
  }
  if (ir_kind(x) == "POSIXct" && given == "tz") {
    return(ir_date(x, zone_name(constant_string(options$tz))))
  }
  if (has_kinds(list(x), c("integer", "double")) && given == "origin") {
    return(from_origin(.call, x))
  }
  if (length(options) > 0) {
    decline("it is not native with these arguments")
  }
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

# Adds the number `x` to the date or time that the call gives for zero.
from_origin <- function(.call, x) {
  args <- lapply(.call$args, function(arg) if (is_constant(arg)) constant(arg) else 0)
  ir_scalar("+", list(x, do.call(.call$fn, args)), time_type(.call))
}

native("base", "as.POSIXct", "scalar", function(.call, x, tz = NULL, format = NULL, origin = NULL) {
  lapply(list(tz, format, origin), constant)
  require_bare(x)
  require_kinds(list(x), c("character", "double", "Date", if (!is.null(origin)) "integer"))
  if (ir_kind(x) == "Date") {
    return(with_type(ir_seconds(x), time_type(.call)))
  }
  if (ir_kind(x) != "character") {
    return(from_origin(.call, x))
  }
  if (is.null(format)) read_regular(.call, x, "%Y-%m-%d %H:%M:%S") else in_r(.call, "x")
})

native("lubridate", "as_date", "scalar", function(.call, x, tz = NULL) {
  if (ir_kind(x) == "POSIXct") {
    return(ir_date(x, if (is.null(tz)) zone_of(x) else zone_name(constant_string(tz))))
  }
  if (!is.null(tz)) {
    decline("it is not native with these arguments")
  }
  require_bare(x)
  require_kinds(list(x), c("character", "integer", "double", "Date"))
  switch(
    ir_kind(x),
    Date = x,
    character = read_regular(.call, x, order_formats("ymd")),
    from_origin(.call, x)
  )
})

native("lubridate", "as_datetime", "scalar", function(.call, x, tz = NULL) {
  constant(tz)
  require_bare(x)
  require_kinds(list(x), c("character", "integer", "double", "POSIXct", if (is.null(tz)) "Date"))
  switch(
    ir_kind(x),
    character = read_regular(.call, x, order_formats("ymd_hms", tz)),
    Date = with_type(ir_seconds(x), time_type(.call)),
    with_type(ir_double(x), time_type(.call))
  )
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
