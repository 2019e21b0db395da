test_that("a loop's later rounds reuse the first one's nodes", {
  the$recalled <- NULL
  state <- as_mill(tibble(n = 2, x = 1))
  for (round in 1:6) {
    state <- compute(mutate(state, x = (x + n / x) / 2, y = x * 2, n = NULL, n = 2))
  }
  expect_equal(collect(state), tibble(n = 2, x = sqrt(2), y = 2 * x))
  expect_lte(length(the$recalled), 3)
  expect_gte(length(the$recalled), 1)
})

test_that("the same words follow their variables, functions and columns", {
  step <- function(df, k, abs = base::abs) mutate(df, y = abs(i) / k + x)
  tables <- list(
    mixed,
    rev(mixed),
    mutate(mixed, x = d),
    mutate(mixed, k = 5L),
    group_by(mutate(mixed, y = g), y),
    rowwise(mixed)
  )
  for (table in tables) {
    for (k in list(2, 2L, 0, -0, TRUE)) {
      expect_parity(\(df) step(df, k), table)
    }
    expect_parity(\(df) step(df, 2, abs = \(x) -x), table)
    expect_parity(\(df) step(df, 2, abs = sign), table)
  }
})

test_that("a constant warns each time", {
  for (round in 1:2) {
    expect_warning(mutate(as_mill(mixed), y = x + sqrt(-1)), "NaN")
  }
})
