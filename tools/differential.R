# Runs the random chains FROM to TO against dplyr, on the installed package, and prints each that
# differs. Usage: Rscript tools/differential.R FROM TO

suppressPackageStartupMessages(library(millrace))
helpers <- new.env(parent = asNamespace("millrace"))
invisible(testthat::source_test_helpers("tests/testthat", helpers))

bounds <- as.integer(commandArgs(trailingOnly = TRUE))
differing <- 0
for (seed in seq(bounds[[1]], bounds[[2]])) {
  found <- helpers$check_chain(seed)
  differing <- differing + length(found)
  writeLines(as.character(found))
}
cat(sprintf("%d of %d chains differ\n", differing, diff(bounds) + 1))
quit(status = as.integer(differing > 0))
