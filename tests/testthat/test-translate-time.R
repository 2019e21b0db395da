skip_if_not_installed("lubridate")
library(lubridate, warn.conflicts = FALSE)

dates <- tibble(
  d = as.Date(c("2024-02-29", "2021-01-03", "1969-12-31", "2018-12-31", "0987-07-01", NA))
)

test_that("the parts of a time are those of its own zone", {
  for (zone in odd_zones) {
    expect_all(
      tibble(t = awkward_times(zone)),
      year(t),
      quarter(t),
      month(t),
      day(t),
      yday(t),
      wday(t),
      hour(t),
      minute(t),
      second(t),
      isoweek(t),
      lubridate::date(t),
      pm(t),
      format(t, "%F %T")
    )
  }
})

test_that("dates have parts and labels", {
  expect_all(
    dates,
    year(d),
    semester(d),
    mday(d),
    week(d),
    isoweek(d),
    isoyear(d),
    epiweek(d),
    epiyear(d),
    hour(d),
    month(d, label = TRUE),
    month(d, TRUE, abbr = FALSE),
    month(month(d), label = TRUE),
    wday(d, label = TRUE, week_start = 1),
    wday(d, week_start = 3),
    weekdays(d),
    months(d, TRUE),
    format(d),
    format(d, "%a %e %B '%y, day %j, 100%%"),
    as.character(d),
    paste("on", d)
  )
  withr::local_options(lubridate.week.start = 1)
  expect_all(dates, wday(d), floor_date(d, "week"))
  expect_each(tibble(m = c(1, 13)), month(m, label = TRUE), fails = TRUE)
})

test_that("a time without a zone is in the session's", {
  withr::local_timezone("Asia/Tokyo")
  local_no_partitions()
  df <- tibble(t = .POSIXct(c(0, 1e9 + 5e4)), u = .POSIXct(c(0, 1e9 + 5e4), "America/Denver"))
  expect_all(df, hour(t), floor_date(t, "day"), strftime(u, "%d %H"), format(u, "%H", tz = "UTC"))
})

test_that("times are rounded on the wall clock", {
  for (zone in odd_zones) {
    expect_all(
      tibble(t = awkward_times(zone)),
      floor_date(t),
      floor_date(t, "15 mins"),
      floor_date(t, "hour"),
      floor_date(t, "day"),
      floor_date(t, "quarter"),
      ceiling_date(t, "hour"),
      ceiling_date(t, "day"),
      ceiling_date(t, "month", change_on_boundary = TRUE),
      round_date(t, "6 hours"),
      round_date(t, "week")
    )
  }
})

test_that("dates are rounded", {
  expect_all(
    dates,
    floor_date(d, "month"),
    floor_date(d, "week", week_start = 1),
    ceiling_date(d, "month"),
    ceiling_date(d, "day"),
    ceiling_date(d, "halfyear", FALSE),
    round_date(d, "year")
  )
})

test_that("other units, formats and types go to R", {
  df <- tibble(t = awkward_times("Europe/Berlin"), d = as_date(t), s = format(d))
  expect_in_r(
    df,
    floor_date(t, "7 mins"),
    floor_date(d, "hour"),
    format(t),
    format(t, "%Z"),
    as.character(t),
    year(s),
    quarter(t, fiscal_start = 4)
  )
})

test_that("times of day and years have their parts", {
  skip_if_not_installed("hms")
  df <- tibble(h = hms::hms(c(0, 4000.5, NA, 86399)), y = c(1900, 2000, NA, 2024))
  expect_all(
    df,
    hour(h),
    minute(h),
    second(h),
    as.numeric(h),
    leap_year(y),
    leap_year(make_date(y))
  )
})

test_that("a column's own attributes and digits are treated as R treats them", {
  skip_if_not_installed("hms")
  df <- tibble(d = structure(dates$d, label = "Born"), h = hms::hms(c(1:5, 0.5)))
  expect_all(df, d + 1, year(d), d > lag(d), floor_date(d, "month"), format(d))
  expect_in_r(df, as.character(h), paste("at", h))
})
