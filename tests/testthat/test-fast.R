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
  expect_identical(engine(.Call(wrap__rust_force, "simd", NA)), NA)
  expect_error(local_fast_paths(TRUE, "warp"), class = "millrace_argument_error")
})
