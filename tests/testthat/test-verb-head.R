test_that("head() matches, and stops its source", {
  for (n in c(0, 3, 100, -2)) {
    expect_parity(\(df) head(df, n), mixed, native = TRUE)
  }
  expect_parity(\(df) df |> group_by(g) |> head(2), mixed, native = TRUE)
  expect_equal(mill_seq(1e12) |> filter(id %% 5 == 0) |> head(3) |> pull(), c(5, 10, 15))
})

test_that("head() and tail() round a fraction of a row as utils does", {
  for (n in c(2.5, 0.5, -0.5, -2.5)) {
    expect_parity(\(df) head(df, n), mixed, native = TRUE)
    expect_parity(\(df) tail(df, n), mixed, native = TRUE)
  }
  expect_error(tail(as_mill(mixed), 1:2), "single number", class = "millrace_argument_error")
})
