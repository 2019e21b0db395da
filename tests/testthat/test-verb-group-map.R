test_that("group_map() and group_walk() see each group and its key", {
  expect_grouped_parity(\(df) group_map(df, \(rows, key, z) list(rows, key, z), z = 1))
  expect_parity(\(df) group_map(group_by(df, f, g), ~.x, .keep = TRUE), scores)
  expect_parity(\(df) group_map(df, \(x) x), scores, fails = TRUE)
  seen <- character()
  group_walk(group_by(as_mill(scores), g), \(rows, key) seen <<- c(seen, key$g))
  expect_identical(seen, c("p", "q", "r", NA))
})

test_that("group_modify() binds the results under their keys", {
  expect_grouped_parity(\(df) group_modify(df, ~ head(.x, 2)))
  expect_grouped_parity(\(df) group_modify(df, ~ tibble(n = nrow(.x), k = nrow(.y))))
  widening <- \(rows, key) if (nrow(rows) > 3) data.frame(a = 0.5, b = "x") else tibble(a = 1L)
  expect_parity(\(df) group_modify(group_by(df, g), widening), scores)
  expect_parity(\(df) group_by(df, g) |> group_modify(~ .x[1, ]) |> summarise(w = sum(w)), scores)
  expect_parity(\(df) group_modify(group_by(df, g), ~1), scores, fails = TRUE)
  expect_parity(\(df) group_modify(group_by(df, g), ~.x, .keep = TRUE), scores, fails = TRUE)
})

test_that("a failure names its group", {
  fussy <- \(rows, key) if (identical(key$g, "r")) stop("too few") else rows
  cnd <- rlang::catch_cnd(collect(group_modify(group_by(as_mill(scores), g), fussy)), "error")
  expect_s3_class(cnd, "millrace_udf_error")
  expect_identical(cnd$key, tibble(g = "r"))
  expect_identical(cnd$data$id, 7L)
})

test_that("do() takes one data frame, or named values", {
  expect_grouped_parity(\(df) do(df, tibble(s = sum(.$w))), except = "no_rows")
  expect_grouped_parity(\(df) do(df, s = sum(.$w), ids = .$id))
  expect_parity(\(df) do(group_by(df, g), head(., 1)), scores)
  expect_parity(\(df) do(group_by(df, g), 1), scores, fails = TRUE)
})

test_that("group_split() gives a list of the groups", {
  expect_grouped_parity(\(df) group_split(df))
  expect_parity(\(df) group_split(df, odd = w %% 2, .keep = FALSE), scores)
  expect_parity(\(df) group_split(group_by(df, g), f), scores)
})
