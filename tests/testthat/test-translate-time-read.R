skip_if_not_installed("lubridate")
library(lubridate, warn.conflicts = FALSE)

test_that("regular text is read by the engine", {
  df <- tibble(
    a = c("2024-02-29", "1999/1/5", NA, "20200301", "2021 12 31"),
    b = c("1/2/2003", "12-11-1999", "03.04.2020", NA, "1 1 1000"),
    s = c(
      "2024-02-29 23:59:59",
      NA,
      "1960-1-5 1:02:03.25",
      "2018-10-28 03:00:00",
      "2000-01-01 00:00:00"
    )
  )
  expect_all(
    df,
    ymd(a),
    ymd(factor(a), tz = "Asia/Tokyo"),
    as_date(a),
    mdy(b),
    dmy(b),
    ymd(20240100 + row_number()),
    ymd_hms(s),
    ymd_hms(s, tz = "Europe/Berlin"),
    as_datetime(s),
    as.POSIXct(s, tz = "America/Denver"),
    ymd_hms(sub(" (.*)", "T\\1Z", s)),
    dmy_hm(paste(coalesce(b, "1/1/2001"), "7:05"))
  )
})

test_that("one irregular text sends the column to R", {
  for (odd in c("2023-02-29", "24-01-05", "2024 Jan 5", "")) {
    expect_in_r(tibble(s = c("2024-01-01", odd)), ymd(s))
  }
  df <- tibble(s = c("2018-01-01 10:00:00", "2018-10-28 02:30:00"), t = c(s[[1]], "2018-01-02"))
  expect_in_r(df, ymd_hms(s, tz = "Europe/Berlin"), as.POSIXct(t), as.POSIXct(s, format = "%F %H"))
})

test_that("dates are read from text, in the format of each group's first", {
  s <- c(NA, "2024-02-29", "2023-02-29", "2024/1/5", "", "2024-3-4 noon", "99-1-1", "x")
  df <- tibble(s, g = c(1, 1, 1, 2, 2, 1, 2, 2))
  expect_all(df, as.Date(s), as.Date(s, "%Y/%m/%d"), as.Date(s, format = "%y-%m-%d"), by = "g")
  expect_each(tibble(s = c("soon", "2024-01-01")), as.Date(s), fails = TRUE)
  expect_in_r(df, as.Date(s, "%d %b %Y"))
})
