# These are in two files, so that both of the tests' processes share them.

test_that("random chains give dplyr's answers in three partitions", {
  expect_staged_chains(1001:2000)
})
