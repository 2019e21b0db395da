skip_if_not_installed("tidyr")

test_that("nest() makes a cell for each combination of the outer columns", {
  expect_grouped_parity(\(df) tidyr::nest(df))
  expect_grouped_parity(\(df) tidyr::nest(df, a = c(id, v), b = c(w, l)))
  expect_parity(\(df) tidyr::nest(df, .by = c(f, g), .key = "rows"), scores, native = TRUE)
  expect_parity(\(df) tidyr::nest(df, d = c(g, w), .by = g), scores)
  expect_parity(\(df) tidyr::nest(group_by(df, g), d = !f), scores)
  expect_parity(\(df) tidyr::nest(df, .by = l), scores)
  expect_parity(\(df) tidyr::nest(df), scores[0, ])
  prefixed <- tibble(x_a = 1:2, b = 3:4, k = 1)
  expect_parity(\(df) tidyr::nest(df, x = 1:2, .names_sep = "_"), prefixed)
  expect_parity(\(df) tidyr::nest(df, g = v), scores, fails = TRUE)
  expect_parity(\(df) tidyr::nest(group_by(df, g), .by = f), scores, fails = TRUE)
})

test_that("group_nest() and nest_by() follow the groups", {
  expect_grouped_parity(\(df) group_nest(df))
  expect_grouped_parity(\(df) nest_by(df))
  expect_parity(\(df) group_nest(df, g, .key = "rows", keep = TRUE), scores)
  expect_parity(\(df) nest_by(df, g, f, .key = "g"), scores)
  expect_parity(\(df) nest_by(df, f) |> mutate(n = nrow(data)), scores)
  expect_parity(\(df) nest_by(group_by(df, g), f), scores, fails = TRUE)
})

test_that("a model for each group goes round by nest() and unnest()", {
  slopes <- function(df) {
    df |>
      tidyr::nest(.by = cyl) |>
      mutate(fit = lapply(data, \(d) as_tibble(as.list(coef(lm(mpg ~ wt, d)))))) |>
      tidyr::unnest(c(fit, data), names_sep = "_")
  }
  expect_parity(slopes, as_tibble(mtcars))
})
