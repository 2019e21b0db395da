test_that("group_by() sets, adds and computes groups", {
  expect_parity(\(df) group_by(df, g, f), mixed, native = TRUE)
  expect_parity(\(df) df |> group_by(g) |> group_by(b, .add = TRUE), mixed, native = TRUE)
  expect_parity(\(df) df |> group_by(g) |> group_by(up = i > min(i, na.rm = TRUE)), mixed)
  expect_parity(\(df) group_by(df, across(c(b, f))), mixed, native = TRUE)
  expect_parity(\(df) group_by(df, f, b, .drop = FALSE), mixed)
  expect_parity(\(df) group_by(df, nothing), mixed, fails = TRUE)
})

test_that("ungroup() and rowwise() match dplyr", {
  expect_parity(\(df) df |> group_by(g, f) |> ungroup(g), mixed)
  expect_parity(\(df) df |> group_by(g) |> rowwise(), mixed)
  expect_parity(\(df) df |> rowwise(g) |> ungroup(), mixed)
  expect_parity(\(df) df |> group_by(g, f) |> group_vars(), mixed)
})

test_that("a data frame keeps its grouping", {
  expect_parity(\(df) tally(df), group_by(mixed, f, .drop = FALSE))
  expect_parity(\(df) mutate(df, y = max(i, 2)), rowwise(mixed, g))
})

test_that("any column can be a key", {
  for (key in setdiff(names(exotic), "raw")) {
    expect_parity(\(df) summarise(df, n = n(), .by = all_of(key)), exotic)
  }
  expect_parity(\(df) df |> group_by(frame, big) |> summarise(n = sum(id)), exotic)
})
