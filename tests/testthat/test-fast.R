test_that("no fast path changes an answer, whether it is forced on or off", {
  con <- mill_connect(batch_rows = 16, native_only = TRUE)
  pipelines <- list(
    \(df) summarise(df, n = n(), m = mean(y), v = var(y), i = max(i), .by = c(g, s)),
    \(df) summarise(group_by(arrange(df, x), x), m = median(y), t = sum(i), k = n_distinct(s)),
    \(df) mutate(df, r = min_rank(x), l = lag(s), c = cumsum(y), z = y / sum(y), .by = g),
    \(df) head(arrange(df, s, desc(i), x), 9)
  )
  departures <- \() unlist(lapply(pipelines, departure_on, con = con, data = skewed))
  for (taken in c(TRUE, FALSE)) {
    local_fast_paths(taken)
    expect_null(departures())
    for (path in fast_paths()) {
      local({
        local_fast_paths(!taken, path)
        expect_null(departures(), label = paste(path, !taken))
      })
    }
  }
})

test_that("a fast path goes back to what it was", {
  local(local_fast_paths(TRUE, "simd"))
  expect_null(engine(.Call(wrap__rust_force, "simd", NA)))
  expect_error(local_fast_paths(TRUE, "warp"), class = "millrace_argument_error")
})

test_that("the number of threads changes no bit of an answer", {
  withr::local_seed(7)
  rows <- 3e5
  data <- tibble(
    few = sample(letters, rows, replace = TRUE),
    many = sample.int(2000, rows, replace = TRUE, prob = 1 / 1:2000),
    late = seq_len(rows) %/% 5000 * 1e7,
    x = rnorm(rows) * 10^sample(0:8, rows, replace = TRUE),
    y = runif(rows)
  )
  pipelines <- list(
    \(df) summarise(df, x = sum(x), y = sum(y), .by = few),
    \(df) summarise(df, s = sd(x), r = cor(x, y), m = mean(y), .by = many),
    \(df) slice_max(df, x, n = 2, by = many),
    \(df) mutate(df, a = cumsum(y), b = x / mean(y), .by = c(few, late))
  )
  answers <- function(threads) {
    table <- as_mill(data, con = mill_connect(threads = threads, batch_rows = 1024))
    lapply(pipelines, \(pipeline) collect(pipeline(table)))
  }
  alone <- answers(1)
  expect_equal(alone, lapply(pipelines, \(pipeline) pipeline(data)), tolerance = 1e-12)
  expect_identical(answers(2), alone)
  expect_identical(answers(32), alone)
})

test_that("sums that share a pass keep their own missing and infinite values", {
  local_fast_paths(TRUE, "paired_sums")
  data <- tibble(
    g = rep(1:4, 3),
    a = c(1, NA, Inf, 1e308, 2, 1, -Inf, 1e308, 3, 1, 1, -1e308),
    b = c(NaN, 1, 2, 0.1, 1, 2, Inf, 0.2, 1, 3, 1, 0.3),
    i = c(1:11, NA)
  )
  for (drop in c(FALSE, TRUE)) {
    sums <- \(df) summarise(df, across(everything(), \(x) sum(x, na.rm = drop)), .by = g)
    means <- \(df) summarise(df, across(everything(), \(x) mean(x, na.rm = drop)), .by = g)
    expect_parity(sums, data, native = TRUE)
    expect_parity(means, data, native = TRUE)
  }
})

test_that("sums are paired by kind, wherever they stand among the other summaries", {
  local_fast_paths(TRUE, "paired_sums")
  data <- tibble(g = rep(1:3, 4), i = 1:12, x = c(1:11 / 4, NA), l = i > 4, gaps = c(NA, 12:2))
  mixed <- function(df) {
    summarise(
      df,
      a = sum(x),
      b = mean(i),
      c = max(x),
      d = sum(x, na.rm = TRUE),
      e = sum(l),
      f = mean(x),
      h = sum(gaps),
      j = mean(x, na.rm = TRUE),
      k = sum(i),
      .by = g
    )
  }
  expect_parity(mixed, data, native = TRUE)
})

test_that("windows that run side by side give way to any memory limit", {
  data <- skewed[rep(1:60, 20), ]
  windows <- function(df) {
    mutate(df, a = cumsum(y), b = y / mean(y), c = lag(s), d = min_rank(x), e = max(a), .by = g)
  }
  for (limit in 2^(13:20)) {
    con <- mill_connect(memory_limit = limit, batch_rows = 100, native_only = TRUE)
    expect_null(departure_on(con, windows, data), label = limit)
  }
})

test_that("text that repeats is written to the same bytes with or without its dictionary", {
  data <- tibble(
    few = rep_len(c("b", NA, "", "\u00e9", "a"), 3000),
    many = paste("row", 1:3000),
    none = NA_character_
  )
  # The halves have dictionaries of their own, which the sort joins with their repeats.
  table <- arrange(union_all(as_mill(data), as_mill(data[3000:1, ])), many)
  written <- function(taken) {
    local_fast_paths(taken, "repeated_strings")
    path <- mill_write_parquet(table, withr::local_tempfile())
    expect_identical(collect(mill_read_parquet(path)), collect(table))
    readBin(path, "raw", file.size(path))
  }
  expect_identical(written(TRUE), written(FALSE))
})
