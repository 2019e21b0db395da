test_that("group_by() sorts groups, and .by keeps their first order", {
  expect_parity(\(df) df |> group_by(g, b) |> summarise(s = sum(x), n = n()), mixed, native = TRUE)
  expect_parity(\(df) summarise(df, m = mean(i), .by = c(f, x)), mixed, native = TRUE)
  expect_parity(\(df) summarise(df, m = max(d, na.rm = TRUE)), mixed, native = TRUE)
})

test_that("summarise() works without rows or summaries", {
  expect_parity(\(df) summarise(df, n = n(), m = mean(x)), mixed[0, ], native = TRUE)
  expect_parity(\(df) summarise(df, n = n(), .by = g), mixed[0, ], native = TRUE)
  expect_parity(\(df) summarise(df, t = toString(x), .by = g), mixed[0, ])
  expect_parity(\(df) summarise(df), mixed)
  expect_parity(\(df) summarise(df, .by = g), mixed)
})

test_that("later summaries see earlier ones, from the engine or from R", {
  expect_parity(\(df) summarise(df, i = sum(i), j = i * 2, .by = g), mixed, native = TRUE)
  expect_parity(\(df) summarise(df, n = n(), t = strrep(toString(i), n), u = nchar(t)), mixed)
  expect_parity(\(df) summarise(df, all = list(x), n = lengths(all), .by = g), mixed)
})

test_that(".groups and .drop decide the groups of the result", {
  for (how in c("drop_last", "drop", "keep", "rowwise")) {
    expect_parity(\(df) df |> group_by(g, b) |> summarise(n = n(), .groups = how), mixed)
  }
  expect_parity(\(df) df |> group_by(f, .drop = FALSE) |> summarise(mean(x), toString(i)), mixed)
  expect_parity(\(df) df |> rowwise(g) |> summarise(s = sum(i, x)), mixed)
})

test_that("only reframe() takes any number of rows", {
  expect_parity(\(df) summarise(df, r = range(i), .by = g), mixed, fails = TRUE)
  expect_parity(\(df) reframe(df, r = range(i), n = n(), .by = g), mixed)
  expect_parity(\(df) df |> group_by(g) |> reframe(tibble(v = x[which(x > 1)])), mixed)
})

test_that("a weighted mean of integers overflows as R's does", {
  df <- tibble(x = c(2147483647L, 1L), w = c(2L, 1L))
  expect_parity(\(df) summarise(df, m = weighted.mean(x, w)), df, native = TRUE)
})

test_that("a native summary warns even if R reads it first", {
  df <- tibble(x = NA_real_)
  expect_parity(\(df) summarise(df, a = min(x, na.rm = TRUE), b = rev(a + n())), df)
})
