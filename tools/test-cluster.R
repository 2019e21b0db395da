# Runs the tests that need Spark, on the installed package.

testthat::test_dir("tests/cluster", package = "millrace", load_package = "installed")
