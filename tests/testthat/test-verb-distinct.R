test_that("distinct() keeps first rows, in order", {
  expect_parity(\(df) distinct(df), mixed[c(1:7, 2, 4), ], native = TRUE)
  expect_parity(\(df) distinct(df, x, g), mixed, native = TRUE)
  expect_parity(\(df) distinct(df, odd = i %% 2, .keep_all = TRUE), mixed, native = TRUE)
  expect_parity(\(df) df |> group_by(b) |> distinct(g), mixed, native = TRUE)
  expect_parity(\(df) distinct(df, id, .keep_all = TRUE), exotic)
  expect_parity(\(df) distinct(df, frame, complex), exotic)
})
