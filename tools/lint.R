# Runs lintr on every R file of the project, a file to a core.

folders <- c("R", "tests", "bench", "demo", "tools", "vignettes")
files <- list.files(folders, "[.](R|Rmd)$", recursive = TRUE, full.names = TRUE)
cores <- if (.Platform$OS.type == "unix") parallel::detectCores() else 1
invisible(lapply(c("lintr", "millrace"), loadNamespace))
lints <- Filter(length, parallel::mclapply(files, lintr::lint, mc.cores = cores))
for (found in lints) {
  print(found)
}
quit(status = as.integer(length(lints) > 0))
