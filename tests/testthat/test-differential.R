# `tools/differential.R` runs any number of further chains.

test_that("random chains of verbs give dplyr's answers", {
  skip_if_not_installed("tidyr")
  skip_if_not_installed("lubridate")
  skip_if_not_installed("stringr")
  for (seed in 1:300) {
    expect_null(check_chain(seed))
  }
})

test_that("random graphs over partitioned files agree with dplyr, whichever rules run", {
  for (seed in 1:200) {
    expect_null(check_graph(seed))
  }
})

test_that("verbs mixed with functions that are not generic give dplyr's answers", {
  for (package in c("tidyr", "lubridate", "stringr", "purrr")) {
    skip_if_not_installed(package)
  }
  for (seed in 1:150) {
    expect_null(check_change(seed))
  }
  skip_on_cran()
  gctorture2(2000)
  withr::defer(gctorture2(0))
  for (seed in 1:2) {
    expect_null(check_change(seed))
  }
})
