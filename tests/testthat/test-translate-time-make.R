skip_if_not_installed("lubridate")
library(lubridate, warn.conflicts = FALSE)

test_that("times become dates, and change zones", {
  for (zone in odd_zones) {
    expect_all(
      tibble(t = awkward_times(zone)),
      as.Date(t),
      as.Date(t, tz = "Asia/Tokyo"),
      as_date(t),
      as_datetime(t),
      as_datetime(as_date(t)),
      hour(with_tz(t, "Asia/Kolkata")),
      force_tz(t, "Europe/Berlin"),
      force_tz(t, "UTC"),
      difftime(t, lag(t), units = "mins"),
      difftime(as_date(t), t, units = "d")
    )
  }
})

test_that("dates and times are made from fields", {
  df <- tibble(
    y = c(2023, 2024, 2023, NA, 2023),
    m = c(2L, 2L, 3L, 1L, 10L),
    d = c(29, 29, 26, 1, 29)
  )
  expect_all(
    df,
    make_date(y, m, d),
    make_date(y),
    make_date(day = d + 0.5),
    make_datetime(y, m, d, 25, 61, 1.5),
    make_datetime(y, m, d, 2, 30, tz = "Europe/Berlin"),
    as.Date(y),
    as_datetime(y)
  )
})

test_that("dates and times are made from numbers", {
  df <- tibble(x = c(0, -1.5, NA, 2e4), i = c(3L, NA, -400L, 0L), d = as.Date(x))
  expect_all(
    df,
    as.Date(i, origin = "1899-12-30"),
    as_date(i),
    as_date(x),
    as_datetime(i),
    as.POSIXct(x, "UTC"),
    as.POSIXct(i, origin = "2000-01-01"),
    as.POSIXct(d),
    as.POSIXct(d, tz = "Asia/Tokyo")
  )
})
