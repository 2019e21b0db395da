# The `trips` data set: eight columns of made-up taxi rides.

make_trips <- function(rows, seed = 1) {
  set.seed(seed)
  notes <- c("cash", "card", "airport run", "shared, late", "no show", NA, NA, NA)
  tibble::tibble(
    zone = sample(sprintf("zone-%03d", 1:240), rows, replace = TRUE),
    day = as.Date("2024-01-01") + sample(0:365, rows, replace = TRUE),
    riders = sample(6L, rows, replace = TRUE),
    distance = stats::rexp(rows, 1 / 4),
    minutes = stats::rgamma(rows, 3, 1 / 5),
    fare = stats::rlnorm(rows, 2.5, 0.5),
    tip = stats::runif(rows, 0, 8),
    note = sample(notes, rows, replace = TRUE)
  )
}

# A folder of Parquet files of 2e6 rows in row groups of 250,000, written by the arrow package.
trips_parquet <- function(rows) {
  data_path(sprintf("trips-%.0f", rows), function(path) {
    dir.create(path, showWarnings = FALSE)
    sizes <- diff(unique(c(seq(0, rows, by = 2e6), rows)))
    for (i in seq_along(sizes)) {
      file <- file.path(path, sprintf("part-%03d.parquet", i))
      arrow::write_parquet(make_trips(sizes[[i]], seed = i), file, chunk_size = 250000)
    }
  })
}
