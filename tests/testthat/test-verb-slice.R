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

test_that("slice_min() and slice_max() rank with ties and missing values", {
  expect_grouped_parity(\(df) slice_min(df, v, n = 2))
  for (ties in c(TRUE, FALSE)) {
    for (na_rm in c(TRUE, FALSE)) {
      top <- \(slicer, ...) slicer(..., by = g, with_ties = ties, na_rm = na_rm)
      expect_parity(\(df) top(slice_min, df, v), scores, native = TRUE)
      expect_parity(\(df) top(slice_max, df, v, n = 3), scores, native = TRUE)
      expect_parity(\(df) top(slice_max, df, tibble(f, v), n = 2), scores, native = TRUE)
      expect_parity(\(df) top(slice_min, df, rev(v), prop = 0.7), scores)
    }
  }
  expect_parity(\(df) slice_max(df, g, n = -3), scores, native = TRUE)
  expect_parity(\(df) slice_max(df, abs(w - mean(w)), prop = 0.5, by = f), scores, native = TRUE)
  expect_parity(\(df) slice_min(df, mean(w)), scores, fails = TRUE)
  expect_error(slice_min(as_mill(scores), nope), class = "millrace_column_error")
})

test_that("top-k is exact when its shortlist is thinned many times", {
  withr::local_seed(1)
  df <- tibble(id = 1:600, g = sample(9, 600, TRUE), v = sample(c(1:30, NA), 600, TRUE))
  expect_parity(\(df) slice_max(df, v, n = 3, by = g), df, native = TRUE)
  expect_parity(\(df) slice_min(df, v, n = 3, by = g, with_ties = FALSE), df, native = TRUE)
  expect_parity(\(df) slice_tail(df, n = 3, by = g), df, native = TRUE)
  expect_output(explain(slice_max(as_mill(df), v, by = g)), "shortlist the greatest 1 of v by g")
})

test_that("top_n() and top_frac() work", {
  expect_parity(\(df) top_n(group_by(df, g), 2, v), scores, native = TRUE)
  expect_parity(\(df) top_n(df, -2, w), scores, native = TRUE)
  expect_parity(\(df) top_n(rowwise(df), 1, v), scores)
  expect_parity(\(df) top_frac(df, 0.3, w), scores)
})
