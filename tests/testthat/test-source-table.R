test_that("mill_seq() counts from 1", {
  expect_identical(pull(mill_seq(5, con = mill_connect(batch_rows = 2))), 1:5)
  expect_identical(pull(mill_seq(0)), integer())
  expect_identical(nrow(mill_seq(1e12)), 1e12)
  expect_error(mill_seq(-1), class = "millrace_argument_error")
})
