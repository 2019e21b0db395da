# Runs the R tests on the installed package. An argument chooses test files by name.

Sys.setenv(NOT_CRAN = "true")
# Tests can see global variables, so this script makes none.
testthat::test_dir(
  "tests/testthat",
  filter = if (length(commandArgs(TRUE))) commandArgs(TRUE),
  reporter = "check",
  package = "millrace",
  load_package = "installed"
)
