# How the groupby questions scale with the rows and with the threads.

source("bench/harness.R")
source("bench/h2o.R")

# The best of three times for each question.
seconds <- function(data, threads = cores) {
  con <- mill_connect(threads = threads)
  on.exit(mill_disconnect(con))
  lazy <- compute(as_mill(data, con = con))
  vapply(h2o_dplyr, FUN.VALUE = 0, function(question) {
    answer <- h2o_runner(question, lazy)
    min(replicate(3, system.time(touch(answer()))[["elapsed"]]))
  })
}

cat("Nanoseconds for each row, by the number of rows\n")
sizes <- scaled(c(1e6, 1e7, 5e7))
by_rows <- vapply(sizes, \(rows) 1e9 * seconds(make_h2o(rows)) / rows, double(10))
print(knitr::kable(by_rows, digits = 1, col.names = format(sizes)))

cat("\nSpeed over that of one thread, by the number of threads\n")
data <- make_h2o(scaled(1e7))
threads <- unique(c(1, 2, cores, 4 * cores, 32))
by_threads <- vapply(threads, seconds, double(10), data = data)
print(knitr::kable(by_threads[, 1] / by_threads, digits = 2, col.names = threads))
