skip_if_not_installed("tidyr")
unnest <- tidyr::unnest
cells <- tibble(
  id = 1:5,
  a = list(NULL, NULL, 1:2, integer(), 0.5),
  b = list(NULL, "k", c("x", "y"), NULL, c("p", "q", "r")),
  d = list(NULL, tibble(u = 1L), tibble(u = 2:3), NULL, data.frame(u = 0.5, v = "new"))
)

test_that("cells become rows, in a type that fits them all", {
  for (keep in c(FALSE, TRUE)) {
    expect_parity(\(df) unnest(df, a, keep_empty = keep), cells)
    expect_parity(\(df) unnest(df, c(d, a, b), keep_empty = keep), cells)
    expect_parity(\(df) unnest(df, c(id, a), keep_empty = keep), cells)
    expect_parity(\(df) unnest(df, a, keep_empty = keep), cells[1:2, ])
  }
  expect_parity(\(df) unnest(df, a), cells[0, ])
  expect_parity(\(df) unnest(df, c()), cells)
  expect_parity(\(df) unnest(df, x), tibble(x = list(1, 2, c(k = 3))))
  expect_parity(\(df) unnest(df, x), tibble(x = list(list(1, "a"), list(NULL))))
  expect_parity(\(df) unnest(df, x), tibble(x = list(factor("a"), NA, factor("b"))))
  expect_parity(\(df) unnest(df, x), tibble(x = vctrs::list_of(.ptype = tibble(z = 1))))
  expect_parity(\(df) unnest(df, x), tibble(i = 1:2, x = tibble(p = 3:4, q = "r")))
  expect_grouped_parity(\(df) unnest(mutate(df, l = list(1:2)), l), except = "no_rows")
})

test_that("types and names can be given", {
  expect_parity(\(df) unnest(df, b, ptype = list(b = factor(levels = letters))), cells)
  expect_parity(\(df) unnest(df, d, names_sep = "."), cells)
  expect_parity(\(df) unnest(rename(df, u = id), d, names_repair = "unique"), cells)
  expect_parity(\(df) unnest(rename(df, u = id), d), cells, fails = TRUE)
  expect_parity(\(df) unnest(df, l), scores, fails = TRUE)
  expect_parity(\(df) unnest(df, 1:2), tibble(x = list(1:2), y = list(1:3)), fails = TRUE)
})

test_that("it streams, and a type that comes too late is an error", {
  pairs <- function(late, early = 1:2) {
    mill_seq(1e12, con = mill_connect(batch_rows = 2)) |>
      mill_apply(\(d) tibble(x = list(if (d$id[[1]] == 1) early else late))) |>
      unnest(x) |>
      head(3)
  }
  expect_identical(pull(pairs(7L)), c(1L, 2L, 7L))
  expect_identical(pull(pairs("a", early = NULL)), c("a", "a", "a"))
  expect_error(pull(pairs(0.5)), class = "millrace_ptype_error")
})
