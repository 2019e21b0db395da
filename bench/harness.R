# What every job shares: the clock, the check of answers, and the record of results.

suppressPackageStartupMessages({
  library(dplyr)
  library(millrace)
})

cores <- parallel::detectCores()
data.table::setDTthreads(cores)
collapse::set_collapse(nthreads = cores, na.rm = FALSE)

# A job's size, times the environment variable `SCALE`.
scaled <- function(rows) {
  round(rows * as.numeric(Sys.getenv("SCALE", "1")))
}

# The path of a data set, which `write(path)` makes the first time.
data_path <- function(name, write) {
  path <- file.path(Sys.getenv("BENCH_DATA", "bench/data"), name)
  if (!file.exists(path)) {
    dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
    partial <- file.path(dirname(path), paste0("partial-", name))
    write(partial)
    file.rename(partial, path)
  }
  path
}

# `...` are DuckDB's settings.
duckdb_connect <- function(...) {
  DBI::dbConnect(duckdb::duckdb(config = list(threads = as.character(cores), ...)))
}

# Reads every value, so that a lazy vector gains nothing.
touch <- function(x) {
  if (is.data.frame(x)) {
    for (column in x) {
      sum(is.na(column))
    }
  }
  x
}

# Whether two tables hold the same rows, whatever their order, names and classes.
same_rows <- function(x, y, tolerance = 1e-6) {
  plain <- function(column) if (is.factor(column)) as.character(column) else as.vector(column)
  sorted <- function(data) {
    data <- lapply(unname(as.list(data)), plain)
    rounded <- lapply(data, \(column) if (is.double(column)) signif(column, 7) else column)
    lapply(data, `[`, do.call(order, c(rounded, method = "radix")))
  }
  all.equal(sorted(x), sorted(y), tolerance = tolerance)
}

# As `same_rows()`, by the sums of the columns, for tables that cost more to sort than to race.
same_totals <- function(x, y) {
  total <- function(column) {
    text <- is.character(column) || is.factor(column)
    numbers <- if (text) collapse::vlengths(as.character(column)) else as.double(column)
    c(sum(is.na(column)), sum(numbers[!is.na(column)]))
  }
  x <- if (setequal(names(x), names(y))) as.list(x)[names(y)] else x
  all.equal(lapply(x, total), lapply(y, total), tolerance = 1e-6, check.attributes = FALSE)
}

# The best time of each of the `runners`, which run in turn, three times over. `check()` gets the
# name and the first answer of each.
best_times <- function(runners, check) {
  best <- vapply(runners, \(runner) Inf, 0)
  for (round in 1:3) {
    for (name in names(runners)) {
      gc()
      start <- Sys.time()
      answer <- touch(runners[[name]]())
      best[[name]] <- min(best[[name]], as.numeric(Sys.time() - start, units = "secs"))
      if (round == 1) {
        check(name, answer)
      }
      rm(answer)
    }
  }
  best
}

# Records the best time of the function `millrace` over that of the fastest of `...`, its peers.
# `expected` is dplyr's answer, which millrace's must equal, order included. A peer's answer must
# pass `agree(answer, expected)`.
race <- function(query, expected, millrace, ..., agree = same_rows, tolerance = 1e-10) {
  exact <- \(x, y) all.equal(x, y, tolerance = tolerance)
  best <- best_times(list(millrace = millrace, ...), function(name, answer) {
    check_answer(query, name, (if (name == "millrace") exact else agree)(answer, expected))
  })
  peer <- names(which.min(best[-1]))
  cat(query, ": ", toString(sprintf("%s %.3f s", names(best), best)), "\n", sep = "")
  record(query, best[["millrace"]], peer, best[[peer]])
}

check_answer <- function(query, name, verdict) {
  if (!isTRUE(verdict)) {
    stop(query, ": ", name, " gave another answer. ", toString(verdict), call. = FALSE)
  }
}

results <- new.env()

record <- function(query, seconds, peer, peer_seconds) {
  row <- tibble(query, seconds, peer, peer_seconds, ratio = seconds / peer_seconds)
  results$times <- bind_rows(results$times, row)
  invisible(row)
}

# Reports millrace's `times` in a job over those of Polars, which reads `data` in Python. No bar
# depends on this.
beside_polars <- function(job, data, times, answers) {
  out <- withr::local_tempdir()
  arguments <- shQuote(c("bench/polars_peer.py", job, data, out, times$query))
  seconds <- system2("python3", arguments, stdout = TRUE)
  if (!is.null(attr(seconds, "status"))) {
    stop("Can't run Polars. Run `pip install polars`.", call. = FALSE)
  }
  for (i in seq_len(nrow(times))) {
    query <- times$query[[i]]
    answer <- collect(mill_read_parquet(file.path(out, paste0(query, ".parquet"))))
    check_answer(query, "polars", same_rows(answer, answers[[query]]))
    record(query, times$seconds[[i]], "polars", as.numeric(seconds[[i]]))
  }
  finish(paste(job, "beside Polars"), bar = NA_real_)
}

# Ends a job: prints the geometric mean and the worst of its ratios beside their bars.
finish <- function(job, bar, worst = bar) {
  times <- mutate(results$times, job = job, bar = bar, worst = worst, .before = 1)
  results$times <- NULL
  print(summarise_job(times), width = Inf)
  if (nzchar(Sys.getenv("BENCH_RESULTS"))) {
    saveRDS(times, file.path(Sys.getenv("BENCH_RESULTS"), paste0(job, ".rds")))
  }
  invisible(times)
}

summarise_job <- function(times) {
  summarise(
    times,
    mean_ratio = exp(mean(log(.data$ratio))),
    worst_ratio = max(.data$ratio),
    bar = first(.data$bar),
    worst_bar = first(.data$worst),
    met = .data$mean_ratio <= .data$bar & .data$worst_ratio <= .data$worst_bar,
    .by = "job"
  )
}

# The `seconds` of `f(...)` in a fresh R process, its peak resident `megabytes`, and how many of
# those `f()` has `added`. Needs Linux.
footprint <- function(f, ...) {
  measure <- function(f, args) {
    suppressPackageStartupMessages(library(dplyr))
    library(millrace)
    peak <- function() {
      line <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
      as.numeric(gsub("\\D", "", line)) * 1024 / 1e6
    }
    before <- peak()
    seconds <- system.time(do.call(f, args))[["elapsed"]]
    c(seconds = seconds, megabytes = peak(), added = peak() - before)
  }
  callr::r(measure, list(f, list(...)))
}
