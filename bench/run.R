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

plot_ratios <- function(times) {
  mapping <- ggplot2::aes(.data$ratio, factor(.data$job, rev(unique(.data$job))))
  ggplot2::ggplot(times, mapping) +
    ggplot2::geom_vline(xintercept = 1, colour = "grey40") +
    ggplot2::geom_point(ggplot2::aes(.data$bar, shape = "Bar"), size = 5, na.rm = TRUE) +
    ggplot2::geom_point(
      ggplot2::aes(shape = "Query"),
      colour = "steelblue4",
      alpha = 0.7,
      size = 2
    ) +
    ggplot2::scale_shape_manual(NULL, values = c(Bar = 124, Query = 16)) +
    ggplot2::scale_x_log10() +
    ggplot2::labs(x = "millrace's time over the fastest peer's (left is faster)", y = NULL) +
    ggplot2::theme_minimal()
}

times <- bind_rows(lapply(list.files(tempdir(), "[.]rds$", full.names = TRUE), readRDS))
if (nrow(times)) {
  cat("\n== millrace's time over the fastest peer's\n")
  print(knitr::kable(select(times, !c(bar, worst)), digits = 3))
  print(knitr::kable(summarise_job(times), digits = 2))
  path <- file.path(Sys.getenv("BENCH_DATA", "bench/data"), "ratios.png")
  ggplot2::ggsave(
    path,
    plot_ratios(times),
    width = 7,
    height = 1 + 0.2 * n_distinct(times$job),
    dpi = 110,
    bg = "white",
    create.dir = TRUE
  )
  cat("\nThe plot is in ", path, "\n", sep = "")
}
if (length(failed)) {
  stop("These jobs failed: ", toString(failed), call. = FALSE)
}
