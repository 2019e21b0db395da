# Runs pipelines with so little memory that they go to disk.

memory_state <- function(con) {
  engine(.Call(wrap__rust_memory, con$settings))
}

# One large group and many small ones, with ties and missing values.
skewed <- withr::with_seed(1, {
  gaps <- function(x) replace(x, sample(60, 6), NA)
  tibble::tibble(
    g = gaps(sample(c(rep("big", 26), letters), 60, replace = TRUE)),
    i = gaps(sample(-4:9, 60, replace = TRUE)),
    x = replace(gaps(round(stats::rnorm(60), 1)), 50, NaN),
    y = stats::runif(60),
    s = gaps(sample(month.name, 60, replace = TRUE))
  )
})

# How `pipeline(data)` on a connection departs from dplyr, or `NULL`.
departure_on <- function(con, pipeline, data) {
  expected <- withr::with_seed(1, outcome(pipeline(data)))
  found <- departure(withr::with_seed(1, lazy_outcome(pipeline, list(data), con)), expected)
  c(found, if (!is.null(expected$error)) conditionMessage(expected$error))
}

# Expects dplyr's answer at each batch size, with a memory limit of one byte.
expect_on_disk <- function(pipeline, data = skewed, batch_rows = c(1, 7), native = TRUE) {
  problems <- unlist(lapply(batch_rows, function(rows) {
    con <- mill_connect(memory_limit = 1, batch_rows = rows, native_only = native)
    departure_on(con, pipeline, data)
  }))
  expect(length(problems) == 0, c(deparse1(body(pipeline)), problems))
}
