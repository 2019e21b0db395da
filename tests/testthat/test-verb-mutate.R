test_that("mutate() adds, replaces and drops columns in order", {
  expect_parity(\(df) mutate(df, y = x * i, x = y + 1, i = NULL, k = "a"), mixed, native = TRUE)
  expect_parity(\(df) mutate(df, x + 1, i), mixed, native = TRUE)
  expect_parity(\(df) mutate(df, y = x / 2), mixed[0, ], native = TRUE)
  expect_parity(\(df) mutate(df, tibble(p = x, q = -x), whole = tibble(i)), mixed)
  expect_parity(\(df) transmute(group_by(df, g), y = -x, i), mixed, native = TRUE)
})

test_that("mutate() places and keeps columns", {
  for (keep in c("all", "used", "unused", "none")) {
    expect_parity(\(df) mutate(df, y = x + i, .keep = keep, .by = g), mixed, native = TRUE)
    expect_parity(\(df) mutate(df, y = rev(x), .keep = keep), mixed)
  }
  expect_parity(\(df) mutate(df, y = x, .before = 1), mixed)
  expect_parity(\(df) mutate(df, y = x, x = 1, .after = f), mixed)
})

test_that("groups are seen whole", {
  expect_parity(\(df) mutate(df, y = x - mean(x, na.rm = TRUE), .by = g), mixed, native = TRUE)
  expect_parity(\(df) df |> group_by(f) |> mutate(y = cumsum(i), f = b), mixed, native = TRUE)
  centre <- function(v) v - mean(v, na.rm = TRUE)
  expect_parity(\(df) mutate(df, y = centre(x), z = y * 2), mixed)
  expect_parity(\(df) mutate(df, y = centre(x), id = cur_group_id(), .by = c(g, b)), mixed)
})

test_that("a rowwise table is evaluated row by row", {
  expect_parity(\(df) df |> rowwise() |> mutate(s = sum(c_across(c(i, x)), na.rm = TRUE)), mixed)
  expect_parity(\(df) df |> rowwise(id) |> mutate(n = length(list)), exotic[c("id", "list")])
})

test_that("a result of the wrong size is an error", {
  expect_parity(\(df) mutate(df, y = 1:2), mixed, fails = TRUE)
  expect_parity(\(df) mutate(df, y = range(i), .by = g), mixed, fails = TRUE)
  expect_parity(\(df) mutate(df, y = mean), mixed, fails = TRUE)
})

test_that("R sees the new values of a key that the verb has overwritten", {
  expect_parity(\(df) mutate(df, g = toupper(g), y = rev(paste(g, n())), .by = g), mixed)
  expect_parity(\(df) mutate(group_by(df, g), g = 0, y = rev(g + row_number())), mixed)
})
