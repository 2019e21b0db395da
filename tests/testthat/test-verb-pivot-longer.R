skip_if_not_installed("tidyr")
longer <- tidyr::pivot_longer
visits <- tibble(
  id = 1:3,
  x_1 = c(1L, NA, 3L),
  x_2 = c(0.5, NA, NaN),
  y_1 = c("a", NA, "c"),
  y_3 = factor(c("u", "v", NA))
)

test_that("columns are stacked in their common type", {
  expect_grouped_parity(\(df) longer(df, c(v, w)), native = TRUE)
  expect_parity(\(df) longer(df, starts_with("y"), values_to = "y"), visits, native = TRUE)
  expect_parity(\(df) longer(group_by(df, w), c(v, w)), scores, native = TRUE)
  expect_parity(\(df) longer(df, everything()), tibble(a = NA, b = "x", c = NA))
  expect_parity(\(df) longer(df, everything()), tibble(a = c(TRUE, NA), b = 2:3))
  expect_parity(\(df) longer(df, a:b, values_drop_na = TRUE), tibble(a = list(1, NULL), b = a))
  expect_parity(\(df) longer(df, a:b), tibble(a = as.Date("2020-01-01"), b = .POSIXct(0, "UTC")))
  expect_parity(\(df) longer(df, a:b), tibble(a = c(k = 1), b = 2))
  expect_parity(\(df) longer(summarise(df, q = quantile(w, 0.25), m = sum(w)), q:m), scores)
  expect_parity(\(df) longer(df, a:b), tibble(a = TRUE, b = "x"), fails = TRUE)
  expect_parity(\(df) longer(filter(df, is.na(a)), a:b), tibble(a = c(TRUE, NA), b = "x"))
  expect_error(longer(as_mill(tibble(a = TRUE, b = "x")), a:b), class = "millrace_error")
  expect_error(longer(as_mill(visits), !id), "x_2.*y_1", class = "millrace_error")
})

test_that("names are split, converted and repaired", {
  split <- \(df, ...) longer(df, !id, names_to = c(".value", "time"), names_sep = "_", ...)
  expect_parity(\(df) split(df, names_transform = list(time = as.integer)), visits, native = TRUE)
  expect_parity(\(df) split(df, names_transform = nchar), visits, fails = TRUE)
  expect_parity(
    \(df) split(df, values_drop_na = TRUE, cols_vary = "slowest"),
    visits,
    native = TRUE
  )
  expect_parity(\(df) longer(df, !id, names_to = c(".value", NA), names_sep = "_"), visits)
  expect_parity(\(df) longer(df, 2:3, names_to = "k", names_pattern = "(.)_"), visits)
  expect_parity(\(df) longer(df, 2:3, names_to = NULL), visits)
  expect_parity(\(df) longer(df, 2:3, names_prefix = "x_", names_ptypes = factor()), visits)
  expect_parity(\(df) longer(df, 2:3, names_to = "id", names_repair = "unique"), visits)
  expect_parity(\(df) longer(df, 2:3, names_to = "id"), visits, fails = TRUE)
  expect_parity(\(df) longer(df, starts_with("z")), visits, fails = TRUE)
})

test_that("values are converted", {
  expect_parity(\(df) longer(df, !id, values_transform = as.character), visits)
  expect_parity(\(df) longer(df, 2:3, values_transform = list(value = ~ rev(.x))), visits)
  expect_parity(\(df) longer(df, x_1, values_ptypes = double()), visits, native = TRUE)
  expect_parity(
    \(df) longer(df, 2:3, values_ptypes = list(value = integer())),
    visits,
    fails = TRUE
  )
  split <- \(df, ...) longer(df, !id, names_to = c(".value", "time"), names_sep = "_", ...)
  expect_parity(\(df) split(df, values_transform = list(x = is.na)), visits)
})

test_that("it streams", {
  long <- mill_seq(1e12) |> mutate(twice = id * 2) |> longer(everything())
  expect_identical(pull(head(long, 3)), c(1, 2, 2))
})

test_that("`.value` may be any part of the names", {
  wide <- tibble(id = 1:2, min_x_a = 1:2, max_x_a = 3:4, min_y_b = c(0.5, 1), max_y_a = c(2, NA))
  for (at in 0:2) {
    to <- append(c("p", "q"), ".value", at)
    expect_parity(\(df) tidyr::pivot_longer(df, -id, names_to = to, names_sep = "_"), wide)
  }
  to <- c("stat", ".value", NA)
  expect_parity(\(df) tidyr::pivot_longer(df, -id, names_to = to, names_sep = "_"), wide)
})
