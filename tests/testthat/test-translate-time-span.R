skip_if_not_installed("lubridate")
library(lubridate, warn.conflicts = FALSE)

test_that("a difference of times has the units that fit each group", {
  df <- tibble(
    g = rep(1:4, each = 3),
    t = .POSIXct(c(0, 60, 900, 0, 1e5, 3e5, NA, 0, NA, 0, 3600, Inf), "UTC")
  )
  for (rows in list(1:3, 4:6, 7:9, 10:12, 0)) {
    expect_all(df[rows, ], t - lag(t), difftime(t, first(t)), t - lag(t) > 2)
  }
  expect_all(
    df,
    t - lag(t),
    as.numeric(t - lag(t)),
    as.numeric(t - lag(t), units = "mins"),
    by = "g"
  )
  expect_all(df, max(t) - min(t), as.numeric(last(t) - first(t)), verb = summarise, by = "g")
  expect_in_r(df, t - lag(t) > 2, by = "g")
})

test_that("differences are scaled, compared and added", {
  df <- tibble(
    d = as.Date("2024-01-31") + c(0, 45, NA, -3),
    gap = d - lag(d, default = d[[1]] + 2.5),
    n = 1:4
  )
  expect_all(
    df,
    abs(gap),
    round(gap / 7, 1),
    d + gap,
    d - gap,
    gap / ddays(1),
    gap / dweeks(n),
    time_length(gap, "year"),
    as.numeric(gap, units = "hours"),
    as_datetime(d) + dminutes(n)
  )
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
  expect_all(
    df,
    d + months(1),
    d + months(n),
    d - weeks(n),
    d + years(1),
    days(n) + d,
    d %m+% months(n),
    d %m-% years(1)
  )
  expect_in_r(df, days(n), d + hours(n), d + (months(1) + days(1)))
  expect_each(df, d + days(n / 2), fails = TRUE)
})
