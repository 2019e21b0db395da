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

test_that("periods move the wall clock", {
  for (zone in odd_zones) {
    df <- tibble(t = awkward_times(zone), n = rep_len(c(1L, -1L, 0L, NA, 13L), length(t)))
    expect_all(
      df,
      t + days(1),
      t - hours(1),
      t + minutes(n),
      t - months(n),
      t + years(1),
      t + dhours(1)
    )
  }
  df <- tibble(d = as.Date(c("2024-01-31", "2024-02-29", NA)), n = c(1, 12, 1))
  expect_all(df, d + months(1), d + months(n), d - weeks(n), d + years(1))
  expect_in_r(df, days(n), d + hours(n), d + (months(1) + days(1)))
  expect_each(df, d + days(n / 2), fails = TRUE)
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

test_that("dates are read from text, in the format of each group's first", {
  s <- c(NA, "2024-02-29", "2023-02-29", "2024/1/5", "", "2024-3-4 noon", "99-1-1", "x")
  df <- tibble(s, g = c(1, 1, 1, 2, 2, 1, 2, 2))
  expect_all(df, as.Date(s), as.Date(s, "%Y/%m/%d"), as.Date(s, format = "%y-%m-%d"), by = "g")
  expect_each(tibble(s = c("soon", "2024-01-01")), as.Date(s), fails = TRUE)
  expect_in_r(df, as.Date(s, "%d %b %Y"))
})
