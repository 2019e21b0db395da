test_that("slice() takes fixed places from each group", {
  expect_grouped_parity(\(df) slice(df, 1, 3), native = TRUE)
  expect_grouped_parity(\(df) slice(df, c(2, 1, 1, NA, 0, 40)), native = TRUE)
  expect_grouped_parity(\(df) slice(df, -1, -40), native = TRUE)
  expect_parity(\(df) slice(df, 2:3, .by = g), scores, native = TRUE)
  expect_parity(\(df) slice(df), scores, native = TRUE)
  expect_parity(\(df) slice(df, 0, .by = g), scores, native = TRUE)
  expect_parity(\(df) slice(group_by(df, g), 3, .preserve = TRUE), scores)
})

test_that("slice() takes places that depend on the group", {
  expect_grouped_parity(\(df) slice(df, n()))
  expect_grouped_parity(\(df) slice(df, 1, n() - 1), except = c("empty_groups", "no_rows"))
  expect_parity(\(df) slice(groupings$no_rows(df), 1, n() - 1), scores, fails = TRUE)
  expect_grouped_parity(\(df) slice(df, rev(which(w > 1))))
  expect_parity(\(df) slice(df, -n(), .by = g), scores, native = TRUE)
  expect_parity(\(df) slice(df, which.max(w), .by = c(g, f)), scores)
  expect_parity(\(df) slice(df, rev(seq_len(n())), .by = l), scores)
})

test_that("slice() refuses what is no place", {
  expect_parity(\(df) slice(df, 1, -1), scores, fails = TRUE)
  expect_parity(\(df) slice(df, 1.5), scores, fails = TRUE)
  expect_parity(\(df) slice(df, w > 2), scores, fails = TRUE)
  expect_parity(\(df) slice(df, a = 1), scores, fails = TRUE)
  expect_error(slice(as_mill(scores), nope + 1), class = "millrace_column_error")
  expect_error(collect(slice(as_mill(scores), w - 2L, .by = g)), 'g = "q"')
})

test_that("slice_head() and slice_tail() take a number or a share", {
  expect_grouped_parity(\(df) slice_head(df, n = 2), native = TRUE)
  expect_grouped_parity(\(df) slice_tail(df, n = 2), native = TRUE)
  for (size in list(
    list(n = 0),
    list(n = -2),
    list(n = Inf),
    list(prop = 0.4),
    list(prop = -0.4)
  )) {
    expect_parity(\(df) rlang::exec(slice_head, df, !!!size, by = "g"), scores, native = TRUE)
    expect_parity(\(df) rlang::exec(slice_tail, df, !!!size, by = "g"), scores, native = TRUE)
  }
  expect_parity(\(df) slice_head(df, n = 1, prop = 1), scores, fails = TRUE)
  expect_parity(\(df) slice_head(df, n = 1.5), scores, fails = TRUE)
  expect_grouped_parity(\(df) tail(df, 3), native = TRUE)
  expect_parity(\(df) tail(df, -3), scores, native = TRUE)
})

test_that("the first rows of a vast table are read alone", {
  expect_equal(pull(slice_head(mill_seq(1e12), n = 2)), c(1, 2))
  expect_equal(pull(slice(mill_seq(1e12), 7, 2)), c(7, 2))
})
