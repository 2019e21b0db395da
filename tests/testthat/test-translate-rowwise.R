marks <- tibble(
  id = c("a", "b", "c", "d", "e"),
  p = c(1L, NA, 7L, NA, 4L),
  q = c(2L, 5L, .Machine$integer.max, NA, 4L),
  r = c(0.5, NaN, -1, NA, 4),
  s = c(TRUE, FALSE, NA, NA, TRUE)
) |>
  rowwise(id)

test_that("summaries of a row's cells are native", {
  for (f in rlang::exprs(sum, mean, min, max, sd, var, median, n_distinct)) {
    for (na_rm in c(FALSE, TRUE)) {
      calls <- rlang::exprs(
        whole = (!!f)(c_across(p:q), na.rm = !!na_rm),
        all = (!!f)(c_across(everything() & !whole), na.rm = !!na_rm)
      )
      expect_parity(\(df) mutate(df, !!!calls), marks, native = TRUE)
    }
  }
})

test_that("cells may be listed, pooled or computed", {
  native <- \(...) expect_parity(\(df) summarise(df, ...), marks, native = TRUE)
  native(a = mean(c(p, r, 2)), b = max(p, r, 0), c = sum(c_across(p:q), r), d = any(s, p > 3))
  native(a = sum(is.na(c_across(p:s))), b = length(c_across(p:r)), c = anyNA(c(p, q)))
  native(a = sum((c_across(p:r) - mean(c_across(p:r)))^2), b = all(c(p, q) > c(r, 1)))
  native(a = n(), b = cur_group_id(), c = row_number(), d = last(c(p, r), na_rm = TRUE))
  native(a = quantile(c_across(where(is.integer)), 0.25, na.rm = TRUE), b = a + 1)
  native(a = weighted.mean(c(p, q), c(r, 2)), b = n_distinct(c(id, "a")), c = sum(p))
  expect_parity(\(df) filter(df, mean(c_across(p:q)) > 2), marks, native = TRUE)
})

test_that("R evaluates any other use of the cells", {
  expect_parity(\(df) mutate(df, a = toString(c_across(p:r)), b = list(c_across(s))), marks)
  expect_parity(\(df) summarise(df, a = p + 1, b = toString(a), c = sum(c_across(a))), marks)
  expect_parity(\(df) reframe(df, a = c_across(p:r)), marks)
  expect_parity(\(df) mutate(df, a = sum(ifelse(s, c(p, q), 0)), b = sum(c(p, q) * 1:2)), marks)
  expect_parity(\(df) mutate(df, a = sapply("p", \(name) c_across(all_of(name)))), marks)
  expect_parity(\(df) mutate(df, a = max(c_across(p:q))), marks[0, ])
  expect_parity(\(df) mutate(df, a = sum(c_across(starts_with("z")))), marks)
  expect_parity(\(df) summarise(group_by(df, s), a = sum(c_across(p:r))), marks)
  expect_parity(\(df) mutate(df, a = c_across(p:q)), marks, fails = TRUE)
  expect_parity(\(df) mutate(ungroup(df), a = sum(c_across(id:p))), marks, fails = TRUE)
  expect_error(mutate(as_mill(marks), a = toString(c_across(nope))), class = "millrace_error")
})

test_that("a summary by row streams", {
  vast <- mill_seq(1e12) |> mutate(twice = id * 2) |> rowwise()
  expect_identical(pull(head(mutate(vast, m = mean(c_across(everything()))), 2)), c(1.5, 3))
})

test_that("the current group is known to R's functions", {
  expect_grouped_parity(\(df) summarise(df, k = list(cur_group()), r = list(cur_group_rows())))
  expect_grouped_parity(\(df) mutate(df, i = cur_group_id(), across(v:w, ~ toupper(cur_column()))))
})
