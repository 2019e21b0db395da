# Extracted from test-memory.R:134

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "millrace", path = "..")
attach(test_env, warn.conflicts = FALSE)

# prequel ----------------------------------------------------------------------
summaries <- function(df, ...) {
  summarise(
    df,
    n = n(),
    total = sum(i),
    mean = mean(x, na.rm = TRUE),
    least = min(i),
    most = max(y),
    sd = sd(y),
    last = last(s, na_rm = TRUE),
    ...
  )
}
holistic <- function(df, ...) {
  summarise(
    df,
    mean = mean(y),
    odd = median(i, na.rm = TRUE),
    missing = median(x),
    even = median(y),
    q = quantile(x, 0.37, na.rm = TRUE),
    top = quantile(y, 1),
    kinds = n_distinct(s, i),
    present = n_distinct(x, na.rm = TRUE),
    third = nth(s, 3, na_rm = TRUE),
    back = nth(x, -2, order_by = i),
    beyond = nth(i, 99),
    ...
  )
}
holding <- list(
  \(df) arrange(df, y),
  \(df) summarise(df, n = n(), .by = y),
  \(df) summarise(df, y = median(y)),
  \(df) distinct(df, y),
  \(df) mutate(df, z = cumsum(y), .by = g),
  \(df) mill_apply(df, identity, .by = g, .ptype = skewed[-1])
)

# test -------------------------------------------------------------------------
skip_if_not(dir.exists("/proc/self/fd"))
dir <- normalizePath(withr::local_tempdir())
con <- mill_connect(memory_limit = 1, batch_rows = 7, spill_dir = dir)
open_files <- function() {
  links <- list.files("/proc/self/fd", full.names = TRUE)
  links[which(startsWith(Sys.readlink(links), dir))]
}
expect_closed <- function() {
  for (i in 1:100) {
    if (length(open_files()) > 0) Sys.sleep(0.05)
  }
  expect_length(open_files(), 0)
}
run <- function(f) collect(mill_apply(arrange(as_mill(skewed, con = con), y), f, .by = g))
modes <- run(\(d) format(file.mode(open_files())))$value
expect_in(substring(modes, 2), "00")
