test_that("memory limits are bytes or text", {
  limit <- function(x) mill_connect(memory_limit = x)$settings$memory_limit
  expect_equal(limit("200MB"), 2e8)
  expect_equal(limit("1.5 GiB"), 1.5 * 2^30)
  expect_equal(limit(5e6), 5e6)
  expect_error(limit("lots"), class = "millrace_argument_error")
})

test_that("bad settings are refused", {
  expect_error(mill_connect(threads = 0), "threads", class = "millrace_argument_error")
  expect_error(mill_connect(batch_rows = 1.5), "batch_rows", class = "millrace_argument_error")
  expect_error(as_mill(mixed, con = "local"), class = "millrace_argument_error")
})
