test_that("pull() matches dplyr", {
  expect_parity(\(df) pull(df), mixed)
  expect_parity(\(df) df |> filter(b) |> pull(x, name = g), mixed)
  expect_parity(\(df) pull(df, 2), mixed)
  expect_parity(\(df) pull(df, nothing), mixed, fails = TRUE)
})

test_that("compute() keeps rows, types and groups", {
  expect_parity(\(df) df |> group_by(g) |> filter(i > 0) |> compute() |> tally(), mixed)
  expect_parity(\(df) df |> summarise(m = median(i), .by = g) |> compute(), mixed)
})

test_that("a lazy table describes itself as a tibble does", {
  expect_parity(\(df) df |> filter(b) |> dim(), mixed)
  expect_parity(\(df) df |> mutate(y = rev(x)) |> names(), mixed)
  expect_parity(\(df) df |> group_by(g) |> as.data.frame(), mixed)
  expect_parity(\(df) df |> group_by(g) |> as_tibble(), mixed)
})

test_that("mill_seq() counts from 1", {
  expect_identical(pull(mill_seq(5, con = mill_connect(batch_rows = 2))), 1:5)
  expect_identical(pull(mill_seq(0)), integer())
  expect_identical(nrow(mill_seq(1e12)), 1e12)
  expect_error(mill_seq(-1), class = "millrace_argument_error")
})
