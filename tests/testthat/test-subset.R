test_that("`[` takes columns and rows, as on a tibble", {
  expect_grouped_parity(\(df) df[c("w", "g")], native = TRUE)
  expect_grouped_parity(\(df) df[, -2], native = TRUE)
  expect_grouped_parity(\(df) df[c(3, 1, 1), c("f", "v")], except = "no_rows", native = TRUE)
  expect_parity(\(df) list(collect(df[df$w > 2, ]), df[-1, "w", drop = TRUE]), scores)
  expect_parity(\(df) df[][0], scores)
  expect_parity(\(df) df["nope"], scores, fails = TRUE)
  expect_error(collect(as_mill(scores)[11, ]), class = "millrace_error")
})

test_that("a column can be set or dropped by assignment", {
  assign_all <- function(df) {
    df$value <- 1
    df$w <- df$w * 2
    df[["l"]] <- NULL
    df[[2]] <- rev(df$g)
    df
  }
  expect_grouped_parity(assign_all, except = "rowwise")
  expect_parity(\(df) `$<-`(df, "a", 1:3), scores, fails = TRUE)
  expect_error(`[<-`(as_mill(scores), 1, 1, value = 0), class = "millrace_argument_error")
})
