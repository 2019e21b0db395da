test_that("base R's generics see the rows of a lazy table", {
  calls <- alist(
    summary(df),
    sapply(df, class),
    Map(class, df),
    as.matrix(df[c("i", "x")]),
    split(df, ~g),
    unique(df[c("g", "b")], fromLast = TRUE),
    duplicated(df["g"]),
    anyDuplicated(df["g"]),
    is.na(df),
    anyNA(df),
    na.omit(df),
    with(df, sum(i, na.rm = TRUE) + ncol(df))
  )
  for (call in calls) {
    expect_parity(rlang::new_function(alist(df = ), call), mixed)
  }
})

test_that("length() counts the columns, and runs nothing", {
  expect_length(as_mill(mixed), 6)
  expect_length(select(mill_seq(1e12), character()), 0)
  unknown <- mill_apply(mixed, \(d) stop("It ran."))
  expect_identical(length(unknown), NA_integer_)
})
