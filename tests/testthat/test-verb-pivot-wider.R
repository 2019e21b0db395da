skip_if_not_installed("tidyr")
wider <- tidyr::pivot_wider
sales <- tibble(
  shop = c("b", "a", "b", NA, "a"),
  name = factor(c("z", "x", "x", "z", NA), levels = c("x", "y", "z")),
  value = c(1L, NA, 3L, 4L, 5L),
  note = c("one", "two", "three", "four", "five")
)

test_that("values are spread over new columns", {
  expect_parity(\(df) wider(df), sales, native = TRUE)
  expect_parity(\(df) wider(df, id_cols = shop, values_fill = 0), sales, native = TRUE)
  expect_parity(\(df) wider(df, id_cols = c(), names_from = note), sales, native = TRUE)
  expect_parity(\(df) wider(df, names_from = c(shop, name), values_from = value:note), sales)
  expect_grouped_parity(\(df) wider(df, names_from = id, values_from = v), native = TRUE)
  expect_parity(\(df) wider(df, id_cols = g, names_from = id, values_from = c(l, f)), scores)
  expect_parity(\(df) wider(df, id_cols = id, names_from = l, values_from = w), scores)
  expect_parity(\(df) wider(df, id_cols = c()), sales[0, ])
  expect_parity(\(df) wider(df, values_fn = first), sales[0, ])
  expect_parity(\(df) wider(df, values_fill = "none"), sales, fails = TRUE)
  expect_error(wider(as_mill(sales), names_from = nope), class = "millrace_error")
})

test_that("names are ordered, expanded, glued and repaired", {
  both <- \(df, ...) wider(df, values_from = c(value, note), ...)
  expect_parity(\(df) both(df, names_sort = TRUE, names_vary = "slowest", names_sep = "."), sales)
  expect_parity(\(df) both(df, names_expand = TRUE, values_fill = list(note = "")), sales)
  expect_parity(\(df) both(df, names_glue = "{name}:{.value}"), sales)
  expect_parity(\(df) wider(df, names_prefix = "n_"), sales)
  clash <- tibble(a = 1, name = "a", value = 2)
  expect_parity(\(df) wider(df, names_repair = "unique"), clash)
  expect_parity(\(df) wider(df), clash, fails = TRUE)
})

test_that("a cell with several values is summarised, or becomes a list", {
  cells <- \(df, ...) wider(df, id_cols = g, names_from = f, ...)
  expect_parity(\(df) cells(df, values_from = w), scores)
  expect_parity(\(df) cells(df, values_from = w, values_fn = list), scores)
  expect_parity(\(df) cells(df, values_from = v:w, values_fn = sum), scores, native = TRUE)
  expect_parity(\(df) cells(df, values_from = w, values_fn = toString, values_fill = ""), scores)
  expect_parity(\(df) cells(df, values_from = v:w, values_fn = list(w = ~ max(.x))), scores)
  expect_parity(\(df) wider(df, values_from = 3:4, values_fn = list(value = sqrt)), sales)
  expect_parity(\(df) cells(df, values_from = w, values_fn = range), scores, fails = TRUE)
  quartiles <- \(df) summarise(df, value = quantile(w, 0.25), .by = c(g, f))
  expect_parity(\(df) wider(quartiles(df), names_from = f), scores)
  expect_parity(\(df) wider(quartiles(df), names_from = f, values_fill = 0), scores)
  named <- tibble(id = c(1, 1, 2), name = c("a", "b", "a"), value = c(x = 1, y = 2, z = 3))
  expect_parity(\(df) wider(df), named)
  expect_parity(\(df) wider(df, values_fill = 0), named)
})

test_that("unused columns are summarised, and ids expanded", {
  expect_parity(\(df) wider(df, id_cols = shop, unused_fn = list), sales)
  expect_parity(\(df) wider(df, id_cols = shop, unused_fn = list(note = toString)), sales)
  expect_parity(\(df) wider(df, names_from = note, id_expand = TRUE, values_fill = 0), sales)
  expanded <- \(df, ...) wider(df, id_cols = name, names_from = shop, id_expand = TRUE, ...)
  expect_parity(\(df) expanded(df, unused_fn = length, values_fill = 9), sales)
})
