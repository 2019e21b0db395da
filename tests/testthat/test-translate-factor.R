test_that("a factor gets its levels from the whole column", {
  expect_all(
    mixed,
    factor(g),
    as.factor(i),
    factor(x),
    factor(f),
    as.factor(f),
    factor(b, labels = c("no", "yes")),
    factor(g, exclude = NULL),
    factor(i %/% 2L, ordered = TRUE)
  )
  expect_all(mixed[0, ], factor(g))
  expect_in_r(mixed, factor(g), by = "b")
})

test_that("values are matched to given levels by their text", {
  expect_all(
    mixed,
    factor(g, c("c", "a")),
    factor(f, levels = c("hi", "lo")),
    factor(i, 1:3, c("u", "v", "v")),
    factor(x, c(2.5, NaN)),
    factor(g, c("a", NA)),
    factor(g, c("a", NA), exclude = NULL),
    factor(b, c(TRUE, FALSE), ordered = TRUE),
    by = "b"
  )
  expect_each(mixed, factor(g, c("a", "a")), fails = TRUE)
})

test_that("cut() puts each break on R's side", {
  expect_all(
    edges,
    cut(x, c(-Inf, 0, 1, Inf)),
    cut(x, c(1, -1, 0.5), right = FALSE),
    cut(i, c(-1, 1, 7), c("a", "b")),
    cut(x, c(-Inf, Inf), include.lowest = TRUE),
    cut(x, 0:3, FALSE, TRUE, FALSE)
  )
  expect_in_r(mixed, cut(x, 3), cut(x, 0:99))
})

test_that("match() gives the first place", {
  expect_all(mixed, match(g, c("c", NA, "c", "a")), match(x, c(NaN, 4, NA, 4), 0), match(f, "hi"))
})
