# Connections whose workers the tests of a file share.

local_workers <- function(workers = 2, ..., .env = parent.frame()) {
  skip_if_not_installed("mirai")
  skip_if_not_installed("globals")
  con <- mill_connect(workers = workers, ...)
  withr::defer(mill_disconnect(con), .env)
  con
}

# Runs `test(parallel)` as two tests: in this process, and on workers.
test_both_ways <- function(description, test) {
  test_that(paste0(description, ", on the host"), test(FALSE))
  test_that(paste0(description, ", on workers"), test(TRUE))
}

# Whether `condition()` comes to hold. The limit only keeps a failure from hanging.
eventually <- function(condition) {
  wait_for(condition, 60)
}

is_running <- function(pid) {
  tryCatch(ps::ps_status(ps::ps_handle(as.integer(pid))) != "zombie", error = \(cnd) FALSE)
}
