# An analyst's everyday pipelines, none of which needs R.

skip_if_not_installed("nycflights13")
skip_if_not_installed("lubridate")
skip_if_not_installed("stringr")
skip_if_not_installed("tidyr")
library(lubridate, warn.conflicts = FALSE)
library(stringr)
library(tidyr)

flights <- nycflights13::flights[seq(1, nrow(nycflights13::flights), by = 8), ]
weather <- nycflights13::weather
planes <- nycflights13::planes
airports <- nycflights13::airports

expect_native <- function(pipeline, ...) {
  tables <- list(flights, ...)
  expected <- outcome(do.call(pipeline, tables))
  expect_null(expected$error)
  con <- mill_connect(batch_rows = 5000, native_only = TRUE)
  expect_null(departure(lazy_outcome(pipeline, tables, con), expected))
}

test_that("grouped medians and shares", {
  expect_native(\(df) {
    df |>
      group_by(origin, carrier) |>
      summarise(
        n = n(),
        delay = median(arr_delay, na.rm = TRUE),
        clock = median(sched_dep_time),
        worst = quantile(dep_delay, 0.95, na.rm = TRUE),
        late = mean(arr_delay > 15, na.rm = TRUE),
        planes = n_distinct(tailnum)
      ) |>
      mutate(share = round(100 * n / sum(n), 1)) |>
      arrange(desc(share), .by_group = TRUE)
  })
  expect_native(\(df) df |> count(dest, sort = TRUE) |> mutate(share = cumsum(n) / sum(n)))
  expect_native(\(df) df |> add_count(dest) |> filter(n > 500, distance > median(distance)))
})

test_that("lags, running totals and ranks by plane", {
  expect_native(\(df) {
    df |>
      filter(!is.na(tailnum), !is.na(dep_delay)) |>
      arrange(time_hour, minute) |>
      group_by(tailnum) |>
      mutate(
        before = lag(dep_delay),
        moved = origin != lag(origin, default = first(origin)),
        rest = as.numeric(difftime(time_hour, lag(time_hour), units = "hours")),
        miles = cumsum(distance),
        rank = min_rank(desc(dep_delay)),
        leg = row_number(),
        z = (dep_delay - mean(dep_delay)) / sd(dep_delay)
      )
  })
})

test_that("the top three of each month", {
  expect_native(\(df) slice_max(df, arr_delay, n = 3, by = month))
  expect_native(\(df) {
    df |> count(month, dest) |> group_by(month) |> slice_max(n, n = 3, with_ties = FALSE)
  })
})

test_that("joins to the weather, planes and airports", {
  expect_native(
    \(df, weather) {
      df |>
        left_join(select(weather, origin, time_hour, temp, precip), join_by(origin, time_hour)) |>
        summarise(delay = mean(dep_delay, na.rm = TRUE), .by = c(origin, precip))
    },
    weather
  )
  expect_native(
    \(df, weather) {
      df |>
        mutate(left = make_datetime(year, month, day, hour, minute, tz = "America/New_York")) |>
        left_join(weather, join_by(origin, closest(left >= time_hour)))
    },
    weather
  )
  expect_native(
    \(df, planes, airports) {
      df |>
        inner_join(planes, "tailnum", suffix = c("", "_built"), relationship = "many-to-one") |>
        semi_join(filter(airports, alt > 500), join_by(dest == faa)) |>
        count(manufacturer, old = year - year_built > 15)
    },
    planes,
    airports
  )
})

test_that("cases", {
  expect_native(\(df) {
    df |>
      mutate(
        status = case_when(
          is.na(arr_delay) ~ "cancelled",
          arr_delay > 60 ~ "very late",
          between(arr_delay, 1, 60) ~ "late",
          .default = "on time"
        ),
        hub = if_else(dest %in% c("ORD", "ATL"), dest, "other"),
        gain = ifelse(is.na(arr_delay), 0, pmax(dep_delay - arr_delay, 0)),
        wheels = coalesce(dep_time, sched_dep_time) %/% 100
      ) |>
      summarise(n = n(), gain = sum(gain), .by = c(status, hub, wheels))
  })
})

test_that("parts of dates", {
  expect_native(\(df) {
    df |>
      mutate(date = make_date(year, month, day), weekday = wday(time_hour, label = TRUE)) |>
      filter(date >= ymd("2013-03-01"), time_hour < "2013-12-01", !weekday %in% c("Sat", "Sun")) |>
      count(week = floor_date(date, "week"), weekday, name = "flights", at = hour(time_hour)) |>
      mutate(month = month(week, label = TRUE), label = format(week + days(6), "%d %b"))
  })
})

test_that("patterns in text", {
  expect_native(\(df) {
    df |>
      filter(str_detect(tailnum, "^N\\d{3}[A-Z]{2}$"), !str_starts(dest, "B")) |>
      transmute(
        fleet = str_to_lower(str_extract(tailnum, "[A-Z]+$")),
        number = as.integer(str_sub(tailnum, 2, 4)),
        code = str_c(carrier, str_pad(flight, 4, pad = "0")),
        route = str_replace(paste(origin, dest), " ", " to ")
      )
  })
})

test_that("across() with lambdas and formulas", {
  expect_native(\(df) {
    df |>
      filter(if_all(ends_with("delay"), \(x) !is.na(x))) |>
      mutate(across(c(air_time, ends_with("delay")), ~ .x / 60, .names = "{.col}_hours")) |>
      summarise(
        across(ends_with("hours"), list(mean = \(x) mean(x, na.rm = TRUE), top = max)),
        across(where(is.character), n_distinct),
        .by = carrier
      )
  })
})

test_that("both pivots", {
  expect_native(\(df) {
    df |>
      pivot_longer(ends_with("delay"), names_to = "stage", names_pattern = "(.*)_delay") |>
      drop_na(value) |>
      summarise(minutes = mean(value), .by = c(carrier, origin, stage)) |>
      pivot_wider(names_from = c(origin, stage), values_from = minutes, values_fill = 0)
  })
})
