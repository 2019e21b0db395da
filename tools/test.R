# Runs the R tests on the installed package. An argument chooses test files by name.

filter <- commandArgs(trailingOnly = TRUE)
Sys.setenv(NOT_CRAN = "true")
testthat::test_dir(
  "tests/testthat",
  filter = if (length(filter)) filter,
  reporter = "check",
  package = "millrace",
  load_package = "installed"
)
