test_that("an argument that would be ignored is refused, or warned of", {
  cnd <- expect_error(mill_udf(abs, double()), "must be empty", class = "millrace_error")
  expect_identical(conditionCall(cnd), quote(mill_udf()))
  expect_warning(as_mill(mixed, mill_connect()), "con =", class = "millrace_warning")
})

test_that("an option that dplyr has dropped does not become a column", {
  expect_parity(\(df) group_by(df, g, add = TRUE), mixed, fails = TRUE)
  expect_parity(\(df) add_count(df, g, .drop = FALSE), mixed, fails = TRUE)
  expect_parity(\(df) group_split(df, g, keep = FALSE), mixed, fails = TRUE)
})

test_that("an argument of the wrong kind is named in a classed error", {
  table <- as_mill(mixed)
  path <- withr::local_tempfile(fileext = ".csv", lines = c("a", "1"))
  calls <- alist(
    .f = mill_udf(1),
    .ptype = mill_udf(abs, .ptype = mean),
    .fn = rename_with(table, 1),
    .drop = count(table, g, .drop = NA),
    multiple = left_join(table, mixed, "g", multiple = c("all", "any")),
    locale = mill_read_csv(path, locale = "de"),
    col_types = mill_read_csv(path, col_types = as.integer)
  )
  for (arg in names(calls)) {
    expect_error(eval(calls[[arg]]), arg, fixed = TRUE, class = "millrace_argument_error")
  }
})
