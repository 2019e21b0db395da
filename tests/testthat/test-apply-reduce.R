numbers <- tibble(g = rep(c("b", "a", NA), length.out = 20), x = 1:20)

test_that("batches are folded in order", {
  lazy <- as_mill(numbers, con = mill_connect(batch_rows = 3))
  expect_identical(mill_reduce(lazy, \(d) d$x, c), 1:20)
  expect_identical(mill_reduce(lazy, \(d, by) sum(d$x) * by, `+`, by = 2L), 420L)
  expect_identical(mill_reduce(filter(lazy, x > 20), nrow, `+`), 0L)
})

test_that("each group has a value, and never arrives whole", {
  lazy <- as_mill(numbers, con = mill_connect(batch_rows = 3))
  values <- list(b = seq(1L, 20L, 3L), a = seq(2L, 20L, 3L), "NA" = seq(3L, 20L, 3L))
  expect_identical(mill_reduce(lazy, \(d) d$x, c, .by = g), values)
  expect_identical(mill_reduce(group_by(lazy, g), \(d) d$x, c), values[c(2, 1, 3)])
  expect_identical(mill_reduce(lazy, nrow, max, .by = g), lapply(values, \(x) 1L))
  expect_length(mill_reduce(filter(lazy, x > 20), nrow, `+`, .by = g), 0)
})

test_that("an error in `.combine` names the group", {
  lazy <- as_mill(numbers, con = mill_connect(batch_rows = 3))
  fold <- \() mill_reduce(lazy, nrow, \(a, b) stop("no"), .by = g)
  expect_identical(expect_error(fold(), class = "millrace_udf_error")$key, tibble(g = "b"))
})
