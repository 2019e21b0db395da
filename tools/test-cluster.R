# Runs the tests that need Spark, on the installed package. An argument chooses test files by name.

Sys.setenv(NOT_CRAN = "true")
testthat::test_dir(
  "tests/cluster",
  filter = if (length(commandArgs(TRUE)) > 0) commandArgs(TRUE),
  reporter = "check",
  package = "millrace",
  load_package = "installed"
)
