# Groups with no values, one value, only NaN, infinities, and the limits of integers.
awkward <- tibble(
  g = rep(1:7, c(2, 1, 2, 3, 2, 4, 3)),
  x = c(NA, NA, 2.5, NaN, NaN, Inf, 1, Inf, -Inf, Inf, 3, NA, 1, 8, 1e9 + 1:3),
  i = c(NA, NA, 1L, 2L, 5L, rep(.Machine$integer.max, 3), -1L, 1L, 4L, 4L, NA, 9L, 3:1),
  b = rep_len(c(NA, NA, TRUE, FALSE, TRUE), 17),
  d = as.Date("2020-01-01") + pmin(i, 99)
)

expect_summaries <- function(...) {
  expect_all(awkward, ..., verb = summarise, by = "g")
  expect_all(awkward, ..., verb = summarise)
  expect_all(awkward[0, ], ..., verb = summarise)
}

test_that("totals and moments agree", {
  for (rm in c(FALSE, TRUE)) {
    expect_summaries(
      n(),
      sum(x, na.rm = rm),
      sum(b, na.rm = rm),
      mean(x, na.rm = rm),
      mean(i, na.rm = rm),
      mean(d, na.rm = rm),
      sd(x, na.rm = rm),
      var(i, na.rm = rm),
      var(x, i, na.rm = rm),
      weighted.mean(x, g, na.rm = rm),
      any(b, na.rm = rm),
      all(b, na.rm = rm),
      anyNA(x),
      n_distinct(x, na.rm = rm),
      n_distinct(i, b, na.rm = rm)
    )
  }
  expect_each(awkward, sum(i), cor(x, i), cor(x, g, use = "pairwise"), verb = summarise, by = "g")
  expect_each(awkward, cor(x, i, use = "complete.obs"), verb = summarise, by = "g", fails = TRUE)
})

test_that("an extreme of no values is infinite, with a warning", {
  expect_summaries(median(x), median(i), median(i, na.rm = TRUE), median(d, na.rm = TRUE))
  for (df in list(awkward, awkward[0, ])) {
    expect_each(df, min(x), max(i), max(x, na.rm = TRUE), verb = summarise, by = "g")
    expect_each(df, min(i, na.rm = TRUE), max(b), min(d, na.rm = TRUE), verb = summarise)
  }
})

test_that("quantiles keep their names, and refuse missing values", {
  expect_summaries(
    quantile(x, 0.3, na.rm = TRUE),
    quantile(i, 1, TRUE, names = FALSE),
    IQR(i, na.rm = TRUE),
    mad(x),
    mad(x, na.rm = TRUE),
    mad(i, na.rm = TRUE)
  )
  expect_each(awkward, quantile(x, 0.5), verb = summarise, fails = TRUE)
})

test_that("a value is picked by its place", {
  expect_summaries(
    first(x),
    last(d),
    nth(i, 3),
    nth(x, -2, default = 0),
    first(b, na_rm = TRUE),
    last(x, order_by = i)
  )
})

test_that("other arguments and types go to R", {
  expect_in_r(
    mixed,
    mean(x, trim = 0.2),
    max(g),
    quantile(i, 0.2, TRUE, type = 6),
    verb = summarise
  )
  expect_each(mixed, sum(g), sum(f), verb = summarise, fails = TRUE)
})

test_that("in a rowwise table a summary of summaries sees only its row", {
  expect_parity(\(df) mutate(rowwise(df), a = mad(c(i, x, 1)), z = mad(i), y = desc(b)), mixed)
})
