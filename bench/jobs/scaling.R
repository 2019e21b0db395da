# How the native queries scale with the rows and with the threads.

source("bench/harness.R")
source("bench/h2o.R")
source("bench/joins.R")
source("bench/trips.R")

# Each family makes its data for some rows, and then its queries for a connection.
families <- list(
  function(rows) {
    data <- make_h2o(rows)
    \(con) lapply(h2o_dplyr, h2o_runner, compute(as_mill(data, con = con)))
  },
  function(rows) {
    tables <- make_tables(rows)
    function(con) {
      lazy <- lapply(tables, \(table) compute(as_mill(table, con = con)))
      lapply(join_dplyr, \(pipeline) \() collect(pipeline(lazy)))
    }
  },
  function(rows) {
    data <- tibble(n = runif(rows, 1, 1000), x = 1, z = rnorm(rows))
    data$y <- rbinom(rows, 1, plogis(data$z))
    path <- trips_parquet(rows)
    function(con) {
      table <- compute(as_mill(data, con = con))
      roots <- mill_while(table, abs(x^2 - n) > 1e-10, x = (x + n / x) / 2)
      trips <- filter(mill_read_parquet(path, con = con), .data$riders > 3)
      list(
        "while" = \() collect(roots),
        glm = \() mill_glm(y ~ n + z, binomial(), table),
        parquet = \() collect(summarise(trips, fare = mean(.data$fare), .by = "zone"))
      )
    }
  }
)

best_of_three <- function(query) {
  once <- function(round) {
    gc()
    start <- Sys.time()
    query()
    as.numeric(Sys.time() - start, units = "secs")
  }
  min(vapply(1:3, once, 0))
}

# While a second process runs the same query, which shows what the machine gives two threads.
beside_twin <- function(query) {
  twin <- parallel::mcparallel(
    repeat {
      query()
    }
  )
  on.exit({
    tools::pskill(twin$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(twin))
  })
  best_of_three(query)
}

seconds <- function(queries, threads = cores, clock = best_of_three) {
  con <- mill_connect(threads = threads)
  on.exit(mill_disconnect(con))
  vapply(queries(con), clock, 0)
}

show_table <- function(title, rows_of_family) {
  cat("\n", title, "\n", sep = "")
  print(knitr::kable(do.call(rbind, lapply(families, rows_of_family)), digits = 1))
}

show_table("Nanoseconds for each row, by the number of rows", function(family) {
  sizes <- rlang::set_names(scaled(c(1e6, 1e7, 5e7)), format)
  sapply(sizes, \(rows) 1e9 * seconds(family(rows)) / rows)
})

show_table("Speed over that of one thread, by the number of threads", function(family) {
  queries <- family(scaled(1e7))
  times <- sapply(rlang::set_names(unique(c(1, 2, cores, 32))), seconds, queries = queries)
  times[, 1] / cbind(times[, -1], "2 processes" = seconds(queries, 1, beside_twin) / 2)
})
