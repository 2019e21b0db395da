# Extracted from test-queries.R:59

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "millrace", path = "..")
attach(test_env, warn.conflicts = FALSE)

# test -------------------------------------------------------------------------
formula <- I(arr_delay > 15) ~ distance + origin + weekday
table <- compute(as_mill(some, con = con))
fit <- mill_glm(formula, binomial(), table)
