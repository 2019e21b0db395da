test_that("select() chooses, orders and renames", {
  expect_parity(\(df) select(df, x, key = g, 3), mixed, native = TRUE)
  expect_parity(\(df) select(df, !c(g, f)), mixed, native = TRUE)
  expect_parity(\(df) select(df, where(is.numeric) | last_col()), mixed, native = TRUE)
  expect_parity(\(df) select(df, one = x, two = x), mixed, native = TRUE)
  expect_parity(\(df) select(df), mixed, native = TRUE)
  expect_parity(\(df) select(df, nothing), mixed, fails = TRUE)
})

test_that("a predicate that looks at values sees them", {
  expect_parity(\(df) df |> filter(!is.na(x)) |> select(where(\(v) !anyNA(v))), mixed)
})

test_that("groups follow their columns", {
  expect_parity(\(df) df |> group_by(g) |> select(x), mixed)
  expect_parity(\(df) df |> group_by(g, f) |> select(k = f, x), mixed)
  expect_parity(\(df) df |> group_by(g) |> rename(k = g), mixed)
  expect_message(select(group_by(as_mill(mixed), g), x), "Adding missing grouping")
})

test_that("rename(), rename_with() and relocate() match dplyr", {
  expect_parity(\(df) rename(df, x = i, i = x), mixed, native = TRUE)
  expect_parity(\(df) rename(df, any_of(c(k = "g", z = "absent"))), mixed)
  expect_parity(\(df) rename(df, x = i), mixed, fails = TRUE)
  expect_parity(\(df) rename_with(df, paste0, c(i, x), "_n"), mixed)
  expect_parity(\(df) relocate(df, d, b), mixed)
  expect_parity(\(df) relocate(df, key = g, .after = where(is.numeric)), mixed)
  expect_parity(\(df) relocate(df, where(is.numeric), .before = f), mixed)
})
