skip_if_not_installed("tidyr")

test_that("drop_na() looks at the chosen columns, or all", {
  expect_grouped_parity(\(df) tidyr::drop_na(df), native = TRUE)
  expect_parity(\(df) tidyr::drop_na(df, where(is.numeric)), scores, native = TRUE)
  expect_parity(\(df) tidyr::drop_na(df, starts_with("z")), scores)
  packed <- tibble(d = tibble(a = c(1, NA, 3)), m = matrix(c(1:5, NA), 3))
  expect_parity(\(df) tidyr::drop_na(df), packed)
  expect_error(tidyr::drop_na(as_mill(scores), nope), class = "millrace_error")
})

test_that("replace_na() keeps each column's type", {
  values <- list(g = "p", v = 0L, l = list("none"), f = "b", nope = 1)
  expect_grouped_parity(\(df) tidyr::replace_na(df, values), except = "rowwise", native = TRUE)
  dated <- tibble(d = as.Date(c(NA, "2020-02-02")), f = factor(c("a", NA)), i = c(NA, 1L))
  values <- list(d = as.Date("1999-01-01"), f = "a", i = 2)
  expect_parity(\(df) tidyr::replace_na(df, values), dated)
  expect_parity(\(df) tidyr::replace_na(df, list(w = "unused")), scores)
  expect_parity(\(df) tidyr::replace_na(df, list(i = 0.5)), dated, fails = TRUE)
  expect_parity(\(df) tidyr::replace_na(df, list(i = 1:2)), dated, fails = TRUE)
})

test_that("fill() carries values in each direction", {
  gappy <- tibble(g = rep(1:2, 4), x = c(NaN, NA, NA, 2, 3, NA, NA, NaN), s = letters[x])
  for (way in c("down", "up", "downup", "updown")) {
    expect_parity(\(df) tidyr::fill(df, x, s, .by = g, .direction = way), gappy, native = TRUE)
  }
  expect_grouped_parity(\(df) tidyr::fill(df, g, v, l), except = "rowwise")
  expect_parity(\(df) tidyr::fill(rowwise(df), v), scores)
  expect_parity(\(df) tidyr::fill(df, x, .direction = "left"), gappy, fails = TRUE)
})
