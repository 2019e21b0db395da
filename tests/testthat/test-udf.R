test_that("a declared function streams, and sees each row once", {
  seen <- list()
  double <- mill_udf(function(x) {
    seen[[length(seen) + 1]] <<- x
    2 * x
  })
  table <- as_mill(tibble(x = 1:5), con = mill_connect(batch_rows = 2, native_only = TRUE))
  expect_identical(pull(mutate(table, y = double(x) + 1)), c(3, 5, 7, 9, 11))
  expect_identical(seen, list(1:2, 3:4, 5L))
  expect_identical(pull(head(mutate(mill_seq(1e12), y = double(id)), 2)), c(2, 4))
})

test_that("it works wherever an expression does", {
  half <- mill_udf(function(x, by = 2) x / by)
  expect_parity(\(df) filter(df, half(i) > 1), mixed, native = TRUE)
  expect_parity(\(df) arrange(df, half(-i, by = x)), mixed, native = TRUE)
  expect_parity(\(df) count(df, k = half(half(i))), mixed, native = TRUE)
  expect_parity(\(df) mutate(df, across(c(i, x), half)), mixed, native = TRUE)
  expect_parity(\(df) summarise(df, s = sum(half(x)), .by = g), mixed, native = TRUE)
  expect_parity(\(df) mutate(df, y = half(x - mean(i)), .by = g), mixed, native = TRUE)
  expect_parity(\(df) mutate(df, y = half(x)), mixed[0, ], native = TRUE)
  expect_parity(\(df) mutate(df, y = case_when(b ~ half(x), .default = 0)), mixed, native = TRUE)
  expect_parity(\(df) summarise(df, s = half(sum(i)), .by = g), mixed)
  expect_parity(\(df) mutate(df, y = half(rev(x))), mixed)
})

test_that("its results keep their class and attributes", {
  same <- mill_udf(identity)
  expect_parity(\(df) mutate(df, across(!id, same)), exotic, native = TRUE)
  expect_parity(\(df) mutate(df, y = same(labelled), .by = id), exotic, native = TRUE)
})

test_that("a bad result or an error names the call", {
  run <- function(f, ...) collect(mutate(as_mill(mixed), y = mill_udf(f, ...)(i)))
  expect_error(run(\(x) x[-1]), class = "millrace_size_error")
  expect_error(run(\(x) stop("no luck")), "no luck", class = "millrace_udf_error")
  expect_error(run(\(x) x / 2, .ptype = integer()), class = "millrace_ptype_error")
})
