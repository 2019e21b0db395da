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

seconds <- function(query) {
  start <- Sys.time()
  query()
  as.numeric(Sys.time() - start, units = "secs")
}

# `query` is the same for each count of threads. The counts take turns, since the machine's speed
# drifts. One thread is also timed while a second process does the same, which shows the most that
# the machine gives two threads.
speedups <- function(...) {
  query <- list(...)
  twin <- parallel::mcparallel(
    repeat {
      query[[1]]()
    }
  )
  on.exit({
    tools::pskill(twin$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(twin))
  })
  each_once <- function(round) {
    tools::pskill(twin$pid, tools::SIGCONT)
    beside <- seconds(query[[1]])
    tools::pskill(twin$pid, tools::SIGSTOP)
    c(vapply(query, seconds, 0), "2 processes" = beside / 2)
  }
  times <- apply(sapply(1:7, each_once), 1, median)
  times[[1]] / times[-1]
}

show_table <- function(title, digits, rows_of_family) {
  cat("\n", title, "\n", sep = "")
  print(knitr::kable(do.call(rbind, lapply(families, rows_of_family)), digits = digits))
}

show_table("Nanoseconds for each row, by the number of rows", 1, function(family) {
  sapply(rlang::set_names(scaled(c(1e6, 1e7, 5e7)), format), function(rows) {
    gc()
    queries <- family(rows)(mill_connect())
    vapply(queries, \(query) 1e9 * min(replicate(3, seconds(query))) / rows, 0)
  })
})

show_table("Speed over that of one thread, by the number of threads", 2, function(family) {
  queries <- family(scaled(1e7))
  threads <- rlang::set_names(unique(c(1, 2, cores, 32)))
  by_threads <- lapply(threads, \(threads) queries(mill_connect(threads = threads)))
  t(do.call(mapply, c(speedups, by_threads)))
})
