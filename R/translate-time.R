# Translations of functions of dates and times.

# `+` or `-` of a time and a lubridate period or duration, or `NULL` for any other operands.
time_by_period <- function(.call, e1, e2) {
  NULL
}
