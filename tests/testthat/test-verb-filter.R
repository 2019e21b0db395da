test_that("filter() keeps the rows that are TRUE", {
  expect_parity(\(df) filter(df, x > 0), mixed, native = TRUE)
  expect_parity(\(df) filter(df, b | i > 2, g != "c"), mixed, native = TRUE)
  expect_parity(\(df) filter(df, FALSE), mixed, native = TRUE)
  expect_parity(\(df) filter(df), mixed, native = TRUE)
  expect_parity(\(df) filter(df, if_any(c(i, x), is.na)), mixed, native = TRUE)
})

test_that("filter_out() keeps missing conditions", {
  expect_parity(\(df) filter_out(df, x > 0, b), mixed, native = TRUE)
  expect_parity(\(df) filter_out(df), mixed)
})

test_that("each condition sees the whole group", {
  expect_parity(\(df) filter(df, i > 0, row_number() > 1, .by = g), mixed, native = TRUE)
  expect_parity(\(df) df |> group_by(g) |> filter(n() > 1), mixed, native = TRUE)
  expect_parity(\(df) filter(df, !duplicated(x), .by = g), mixed)
})

test_that("empty groups stay when asked to", {
  expect_parity(\(df) df |> group_by(g) |> filter(i > 2, .preserve = TRUE), mixed)
  expect_parity(\(df) df |> group_by(f, .drop = FALSE) |> filter(i > 5) |> tally(), mixed)
})

test_that("a bad condition is an error", {
  expect_parity(\(df) filter(df, x), mixed, fails = TRUE)
  expect_parity(\(df) filter(df, c(TRUE, FALSE)), mixed, fails = TRUE)
  expect_parity(\(df) filter(df, g = "a"), mixed, fails = TRUE)
})
