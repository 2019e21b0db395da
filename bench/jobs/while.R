# The Babylonian square root of each row, to 1e-10.

source("bench/harness.R")

set.seed(1)
numbers <- tibble(n = runif(scaled(1e7), 1, 1000), x = 1)
table <- compute(as_mill(numbers))
duck <- duckdb_connect()
DBI::dbWriteTable(duck, "numbers", numbers)

# Each row stops by itself, as in a plain loop.
by_row <- function(n, x) {
  going <- seq_along(n)
  while (length(going <- going[abs(x[going]^2 - n[going]) > 1e-10]) > 0) {
    x[going] <- (x[going] + n[going] / x[going]) / 2
  }
  tibble(n, x)
}

race(
  "while",
  by_row(numbers$n, numbers$x),
  millrace = \() collect(mill_while(table, abs(x^2 - n) > 1e-10, x = (x + n / x) / 2)),
  # Stepping every row until the last is done is faster in R than picking those that are not.
  base = function() {
    n <- numbers$n
    x <- numbers$x
    while (max(abs(x * x - n)) > 1e-10) {
      x <- (x + n / x) / 2
    }
    tibble(n, x)
  },
  duckdb = function() {
    DBI::dbExecute(duck, "CREATE OR REPLACE TABLE state AS FROM numbers")
    step <- "UPDATE state SET x = (x + n / x) / 2 WHERE abs(x * x - n) > 1e-10"
    repeat {
      if (DBI::dbExecute(duck, step) == 0) break
    }
    DBI::dbGetQuery(duck, "FROM state")
  },
  agree = \(answer, expected) all.equal(answer$x, expected$x)
)
finish("while", bar = 0.15)
