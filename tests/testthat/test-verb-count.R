test_that("count() matches dplyr", {
  expect_parity(\(df) count(df), mixed, native = TRUE)
  expect_parity(\(df) count(df, g, big = i > 2), mixed, native = TRUE)
  expect_parity(\(df) count(df, g, wt = x, sort = TRUE, name = "total"), mixed, native = TRUE)
  expect_parity(\(df) df |> group_by(b) |> count(g), mixed, native = TRUE)
  expect_parity(\(df) df |> count(g) |> count(n), mixed, native = TRUE)
  expect_parity(\(df) count(df, f, .drop = FALSE), mixed)
})

test_that("tally() and add_count() match dplyr", {
  expect_parity(\(df) df |> group_by(g, b) |> tally(wt = i), mixed, native = TRUE)
  expect_parity(\(df) add_count(df, g, sort = TRUE), mixed, native = TRUE)
  expect_parity(\(df) df |> group_by(g) |> add_tally(x), mixed, native = TRUE)
})
