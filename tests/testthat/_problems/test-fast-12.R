# Extracted from test-fast.R:12

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "millrace", path = "..")
attach(test_env, warn.conflicts = FALSE)

# test -------------------------------------------------------------------------
con <- mill_connect(batch_rows = 16, native_only = TRUE)
pipelines <- list(
  \(df) summarise(df, n = n(), m = mean(y), v = var(y), i = max(i), .by = c(g, s)),
  \(df) summarise(group_by(arrange(df, x), x), m = median(y), s = sum(i), k = n_distinct(s)),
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
