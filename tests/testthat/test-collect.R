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
