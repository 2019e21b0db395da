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

# The seconds that `query` takes, and how many cores it keeps busy.
timing <- function(query) {
  used <- \() sum(proc.time()[c("user.self", "sys.self")])
  before <- used()
  start <- Sys.time()
  query()
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  c(seconds = seconds, busy = (used() - before) / seconds)
}

# The best timing of each of `runs`. They take turns, since the machine's speed drifts.
best_of <- function(rounds, runs) {
  timings <- replicate(rounds, lapply(runs, \(run) run()), simplify = FALSE)
  sapply(rlang::set_names(names(runs)), function(name) {
    all <- sapply(timings, `[[`, name)
    all[, which.min(all["seconds", ])]
  })
}

# The speed of two processes that each run `query`, over that of one. They share nothing but the
# machine, so this is about the most that it gives two threads.
two_processes <- function(query) {
  twin <- parallel::mcparallel(
    repeat {
      query()
    }
  )
  on.exit({
    tools::pskill(twin$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(twin))
  })
  with_twin <- function(signal) {
    tools::pskill(twin$pid, signal)
    timing(query)[["seconds"]]
  }
  times <- replicate(7, c(with_twin(tools::SIGCONT), with_twin(tools::SIGSTOP)))
  2 * median(times[2, ] / times[1, ])
}

# `...` is the same query for each count of threads.
speedups <- function(...) {
  best <- best_of(9, lapply(list(...), \(query) \() timing(query)))
  c(
    best["seconds", 1] / best["seconds", -1],
    "cores busy of 2" = best[["busy", "2"]],
    "2 processes" = two_processes(..1)
  )
}

show_table <- function(title, digits, rows_of_family) {
  cat("\n", title, "\n", sep = "")
  print(knitr::kable(do.call(rbind, lapply(families, rows_of_family)), digits = digits))
}

show_table("Nanoseconds for each row, by the number of rows", 1, function(family) {
  sapply(rlang::set_names(scaled(c(1e6, 1e7, 5e7)), format), function(rows) {
    gc()
    queries <- family(rows)(mill_connect())
    1e9 * sapply(queries, \(query) min(replicate(3, timing(query)[["seconds"]]))) / rows
  })
})

show_table("Speed over that of one thread, by the number of threads", 2, function(family) {
  queries <- family(scaled(1e7))
  threads <- rlang::set_names(unique(c(1, 2, cores, 32)))
  by_threads <- lapply(threads, \(threads) queries(mill_connect(threads = threads)))
  t(do.call(mapply, c(speedups, by_threads)))
})
