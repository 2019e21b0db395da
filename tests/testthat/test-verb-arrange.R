test_that("arrange() is stable, with missing values last", {
  for (key in names(mixed)) {
    expect_parity(\(df) arrange(df, .data[[key]]), mixed, native = TRUE)
    expect_parity(\(df) arrange(df, desc(.data[[key]]), b), mixed, native = TRUE)
  }
  expect_parity(\(df) arrange(df, across(c(g, i), desc)), mixed)
  expect_parity(\(df) arrange(df, rev(i)), mixed)
  expect_parity(\(df) df |> arrange(-x) |> head(3), mixed, native = TRUE)
})

test_that("groups count only with .by_group", {
  expect_parity(\(df) df |> group_by(g) |> arrange(x - min(i, na.rm = TRUE)), mixed)
  expect_parity(\(df) df |> group_by(g) |> arrange(x, .by_group = TRUE), mixed, native = TRUE)
})

test_that("text sorts in the C locale unless another is given", {
  words <- tibble(w = c("b", "\u00e4", "B", NA, "a", iconv("\u00e9", "UTF-8", "latin1"), ""))
  expect_parity(\(df) arrange(df, w), words, native = TRUE)
  skip_if_not_installed("stringi")
  expect_parity(\(df) arrange(df, desc(w), .locale = "de"), words)
})

test_that("any column can be a sort key", {
  for (key in setdiff(names(exotic), "raw")) {
    expect_parity(\(df) arrange(df, desc(.data[[key]])), exotic)
  }
})

test_that("every path of the sort gives dplyr's order", {
  withr::local_seed(1)
  rows <- \(data) data[sample.int(nrow(data), 90, replace = TRUE), ]
  data <- bind_cols(rows(mixed), rows(exotic[c("time", "big", "list")]), tibble(row = 1:90))
  data$s <- paste0(strrep("shared ", sample(0:3, 90, replace = TRUE)), sample(40, 90, TRUE))
  for (fast in c(NA, TRUE, FALSE)) {
    local_fast_paths(fast)
    expect_parity(\(df) arrange(df, g, desc(x), time), data)
    expect_parity(\(df) arrange(df, b, desc(f)), data)
    expect_parity(\(df) arrange(df, desc(s), big), data)
    expect_parity(\(df) select(arrange(df, desc(big), x, i), row), data)
  }
})
