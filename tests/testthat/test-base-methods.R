rows <- tibble(
  g = factor(c("a", "b", "a", "a"), c("a", "b", "c")),
  x = c(1, NA, 3, 3),
  y = c(4L, 2L, 1L, 1L)
)

test_that("subset(), unique() and rev() stay lazy", {
  lazy <- list(
    \(df) subset(df, x > 1),
    \(df) subset(df, x > 1, c(y, g)),
    \(df) subset(df, select = -(x:y)),
    \(df) subset(group_by(df, g, .drop = FALSE), y >= mean(y)),
    \(df) unique(df),
    \(df) unique(group_by(df, g)),
    \(df) rev(df)
  )
  for (pipeline in lazy) {
    expect_parity(pipeline, rows, native = TRUE)
    expect_s3_class(pipeline(as_mill(rows)), "tbl_mill")
  }
  expect_parity(\(df) subset(df, x > 1, y, drop = TRUE), rows)
})

test_that("na.omit() drops the rows that R does, and stays lazy", {
  rows$cell <- list(NULL, 1, NA, 2)
  for (df in list(rows, rows["cell"], group_by(rows, g))) {
    kept <- na.omit(as_mill(df))
    expect_s3_class(kept, "tbl_mill")
    expect_identical(collect(kept), structure(na.omit(df), na.action = NULL))
  }
})

test_that("base R's other generics see the rows", {
  k <- 2
  expect_parity(\(df) summary(df), rows)
  expect_parity(\(df) colSums(is.na(df)), rows)
  expect_parity(\(df) c(anyNA(df), anyNA(df["y"])), rows)
  expect_parity(\(df) list(duplicated(df), anyDuplicated(df), unique(df, fromLast = TRUE)), rows)
  expect_parity(\(df) list(split(df, df$g), split(df, ~g, drop = TRUE)), rows)
  expect_parity(\(df) c(by(df, df$y, nrow)), rows)
  expect_parity(\(df) sapply(df, class), rows)
  expect_parity(\(df) scale(df[c("x", "y")]), rows)
  expect_parity(\(df) list(droplevels(df), na.exclude(df)), rows)
  expect_parity(\(df) list(with(df, x * k), within(df, z <- y * k)), rows)
  expect_parity(\(df) list(all.equal(df, rows), all.equal(df, arrange(df, y))), rows)
})
