nested <- function(depth, leaf = quote(i)) {
  Reduce(\(expr, i) call("+", expr, 1), seq_len(depth), leaf)
}

test_that("an expression as deep as the limit works, and gets dplyr's name", {
  expect_parity(\(df) mutate(df, y = !!nested(most_nesting)), mixed)
  expect_parity(\(df) mutate(df, y = !!nested(most_nesting - 2, quote(get("i") + n()))), mixed)
  expect_parity(\(df) mutate(df, !!nested(70)), mixed, native = TRUE)
})

test_that("a deeper one is refused at its verb", {
  for (depth in c(most_nesting + 1, 1e5)) {
    too_deep <- \() filter(as_mill(mixed), !!nested(depth))
    expect_error(too_deep(), "1000", class = "millrace_limit_error")
  }
})
