# Runs the R tests on the installed package. An argument chooses test files by name. Without one,
# two processes share them all.

Sys.setenv(NOT_CRAN = "true")
# Tests can see global variables, so this script makes none.
if (length(commandArgs(TRUE)) > 0) {
  testthat::test_dir(
    "tests/testthat",
    filter = commandArgs(TRUE),
    reporter = "check",
    package = "millrace",
    load_package = "installed"
  )
} else {
  local({
    names <- gsub("^test-|[.]R$", "", list.files("tests/testthat", "^test-.*[.]R$"))
    # The longest files start first, and each process takes another share when it has finished one.
    is_long <- grepl("^(spark-chains|differential)", names)
    waiting <- c(as.list(names[is_long]), split(names[!is_long], seq_len(sum(!is_long)) %% 10))
    start <- function(names) {
      args <- c("tools/test.R", sprintf("^(%s)$", paste(names, collapse = "|")))
      rscript <- file.path(R.home("bin"), "Rscript")
      processx::process$new(rscript, args, stdout = tempfile(), stderr = "2>&1")
    }
    running <- list()
    failed <- FALSE
    while (length(waiting) + length(running) > 0) {
      if (length(running) < 2 && length(waiting) > 0) {
        running <- c(running, start(waiting[[1]]))
        waiting <- waiting[-1]
      }
      Sys.sleep(0.2)
      is_alive <- vapply(running, \(share) share$is_alive(), NA)
      for (share in running[!is_alive]) {
        writeLines(c(readLines(share$get_output_file()), "-- end of a share of the tests"))
        failed <- failed || share$get_exit_status() != 0
      }
      running <- running[is_alive]
    }
    quit(status = as.integer(failed))
  })
}
