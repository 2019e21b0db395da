# Runs the jobs named on the command line, or all of them, each in an R process of its own.

source("bench/harness.R")

known <- sub("[.]R$", "", list.files("bench/jobs"))
jobs <- commandArgs(trailingOnly = TRUE)
if (!all(jobs %in% known)) {
  stop("The jobs are: ", toString(known), call. = FALSE)
}

Sys.setenv(BENCH_RESULTS = tempdir())
failed <- Filter(x = if (length(jobs)) jobs else known, function(job) {
  cat("\n== ", job, "\n", sep = "")
  system2(file.path(R.home("bin"), "Rscript"), sprintf("bench/jobs/%s.R", job)) != 0
})

times <- bind_rows(lapply(list.files(tempdir(), "[.]rds$", full.names = TRUE), readRDS))
if (nrow(times)) {
  cat("\n== millrace's time over the fastest peer's\n")
  print(knitr::kable(select(times, !c(bar, worst)), digits = 3))
  print(knitr::kable(summarise_job(times), digits = 2))
}
if (length(failed)) {
  stop("These jobs failed: ", toString(failed), call. = FALSE)
}
