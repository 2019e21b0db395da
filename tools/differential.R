# Runs the random chains FROM to TO against dplyr, on the installed package, and prints each that
# differs. With `graphs`, it runs the random graphs that try the optimiser; with `changes`, chains
# that also have functions that are not generic; with `staged_chains`, chains in three partitions.
# Usage: Rscript tools/differential.R FROM TO [graphs|changes|staged_chains]

suppressPackageStartupMessages(library(millrace))
helpers <- new.env(parent = asNamespace("millrace"))
invisible(testthat::source_test_helpers("tests/testthat", helpers))

args <- commandArgs(trailingOnly = TRUE)
bounds <- as.integer(args[1:2])
kind <- if (is.na(args[3])) "chain" else sub("s$", "", args[[3]])
differing <- 0
for (seed in seq(bounds[[1]], bounds[[2]])) {
  found <- helpers[[paste0("check_", kind)]](seed)
  differing <- differing + length(found)
  writeLines(as.character(found))
}
cat(sprintf("%d of %d %ss differ\n", differing, diff(bounds) + 1, kind))
quit(status = as.integer(differing > 0))
