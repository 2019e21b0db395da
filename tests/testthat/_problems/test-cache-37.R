# Extracted from test-cache.R:37

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "millrace", path = "..")
attach(test_env, warn.conflicts = FALSE)

# prequel ----------------------------------------------------------------------
counted_table <- function(seen, con = NULL) {
  seen$rows <- 0
  mill_apply(as_mill(tibble(x = 1:6), con = con), function(d) {
    seen$rows <- seen$rows + nrow(d)
    d
  })
}

# test -------------------------------------------------------------------------
state <- new.env()
cached <- mill_cache(mill_apply(tibble(x = 1), \(d) if (isTRUE(state$ready)) d else stop("no")))
