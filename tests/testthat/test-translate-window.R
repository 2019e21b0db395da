test_that("running values carry NA and NaN forward", {
  for (by in list(NULL, "g")) {
    expect_all(
      mixed,
      cumsum(x),
      cumsum(i),
      cumsum(b),
      cumprod(x),
      cummax(x),
      cummin(i),
      cummean(x),
      cummean(i),
      cumany(b),
      cumall(b),
      consecutive_id(g, b),
      seq_along(x),
      seq_len(n()),
      cur_group_id(),
      by = by
    )
  }
  expect_each(edges, cumsum(abs(i)), cummax(x), cummin(x))
})

test_that("values are shifted", {
  expect_all(
    mixed,
    lag(x),
    lead(f, 2),
    lag(d, 0),
    lag(g, 99, "none"),
    lead(i, order_by = x),
    lag(x, default = first(x)),
    by = "b"
  )
  expect_each(mixed, lag(i, default = 0.5), lag(i, -1), native = FALSE, fails = TRUE)
})

test_that("ranks agree on ties and missing values", {
  for (by in list(NULL, "g")) {
    expect_all(
      mixed,
      row_number(),
      row_number(x),
      min_rank(desc(i)),
      dense_rank(g),
      percent_rank(f),
      cume_dist(d),
      ntile(x, 3),
      ntile(n = 2),
      min_rank(pick(b, i)),
      rank(x),
      rank(-i, ties.method = "min"),
      rank(d, ties.method = "max"),
      rank(b, ties.method = "first"),
      by = by
    )
  }
})
