x <- tibble(k = c(1L, 2L, 2L, NA, 5L), s = c("a", NA, "c", NA, "e"), v = c(NA, 2, NaN, 4, 5))
known <- tibble(k = c(2, NA, 1), v = c(NA, 40L, 10L), s = c("B", "D", NA))
some_new <- tibble(k = c(7L, 2L, 6L), s = c("G", "B", NA))

test_that("rows are added", {
  expect_parity(rows_append, x, some_new, native = TRUE)
  expect_parity(rows_insert, x, some_new[c(1, 3, 1), ], native = TRUE)
  expect_parity(\(x, y) rows_insert(x, y, conflict = "ignore"), x, some_new[c(1:3, 2), ])
  expect_parity(rows_upsert, x, some_new, native = TRUE)
  expect_parity(rows_insert, exotic, mutate(exotic[3:2, ], id = 8:9))
  expect_parity(rows_append, exotic, exotic[3:2, 1:9])
  expect_parity(rows_upsert, exotic, mutate(exotic[3:2, ], id = c(1L, 9L)))
  expect_parity(\(x, y) rows_upsert(x, y, c("k", "s")), x, known)
})

test_that("rows are changed and deleted", {
  for (verb in list(rows_update, rows_patch, rows_delete)) {
    expect_parity(verb, x, known)
    expect_parity(\(x, y) verb(x, y, unmatched = "ignore"), group_by(x, s), some_new)
    expect_parity(verb, exotic, mutate(exotic[3:2, ], id = 1:2))
  }
})

test_that("keys and values that do not fit are errors", {
  expect_parity(rows_insert, x, some_new, fails = TRUE)
  expect_parity(rows_update, x, some_new, fails = TRUE)
  expect_parity(rows_delete, x, some_new, fails = TRUE)
  expect_parity(rows_upsert, x, known[c(1, 1), ], fails = TRUE)
  expect_parity(rows_append, x, tibble(k = 1.5), fails = TRUE)
  expect_parity(rows_append, x, tibble(other = 1), fails = TRUE)
  expect_parity(\(x, y) rows_patch(x, y, in_place = TRUE), x, known, fails = TRUE)
  expect_error(collect(rows_update(as_mill(x), some_new, "k")), "Rows of `y`: 1, 3")
})
