x <- tibble(k = c(1, 2, 3, 2, 5))
y <- tibble(k = c(3, 2, 2, 4))

# The dplyr classes of the condition that `code` signals, and the rows that it blames.
blame <- function(code) {
  cnd <- rlang::catch_cnd(code, c("error", "warning"))
  text <- conditionMessage(cnd)
  list(
    grep("^dplyr", class(cnd), value = TRUE),
    regmatches(text, gregexpr("Row \\d+ of `.`", text))
  )
}

expect_same_blame <- function(verb, ...) {
  join <- function(x) do.call(verb, list(x, y, "k", ...), envir = globalenv())
  for (memory_limit in c(1e6, 1)) {
    lazy <- as_mill(x, con = mill_connect(batch_rows = 2, memory_limit = memory_limit))
    expect_equal(blame(collect(join(lazy))), blame(join(x)))
  }
}

test_that("a broken relationship blames the rows that dplyr does", {
  for (relationship in c("one-to-one", "one-to-many", "many-to-one")) {
    expect_same_blame(left_join, relationship = relationship)
  }
})

test_that("unmatched rows can be errors", {
  for (verb in list(left_join, right_join, inner_join)) {
    expect_same_blame(verb, unmatched = "error", multiple = "first")
  }
  expect_same_blame(inner_join, unmatched = c("drop", "error"), multiple = "last")
  expect_same_blame(nest_join, unmatched = "error")
})

test_that("an unexpected many-to-many join warns, but not from a package's code", {
  expect_same_blame(left_join)
  in_package <- function(x, y) dplyr::left_join(x, y, "k")
  environment(in_package) <- asNamespace("stats")
  expect_no_warning(collect(in_package(as_mill(x), y)))
})

test_that("a later filter or selection hides no fault", {
  joined <- left_join(as_mill(x), y, "k", relationship = "many-to-one")
  expect_error(collect(select(filter(joined, k != 2), NULL)), class = "millrace_join_error")
})
