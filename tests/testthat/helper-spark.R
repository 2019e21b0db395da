# A stand-in for Spark, which routes lines as it does but runs each task in this process. It tests
# the distributed plan and the tasks. `make test-cluster` tests them on the real thing.

# A connection whose tables have three partitions. Up to `small` bytes stay on the driver, and up to
# `broadcast` bytes go to every task.
local_staged <- function(small = 0, broadcast = small, ..., .env = parent.frame()) {
  kind <- \(line) rawToChar(line[[1]])
  pipe <- function(spark, inputs, job) {
    tasks <- lapply(names(inputs), function(number) {
      input <- inputs[[number]]
      lapply(seq_along(input$lines), function(at) {
        lines <- Filter(\(line) kind(line) != "m", input$lines[[at]])
        bucket <- vapply(lines, \(line) (line_header(line)$bucket - 1L) %% spark$partitions, 0L)
        task <- switch(
          input$route,
          own = paste(number, at),
          shuffle = paste(bucket),
          gather = "all"
        )
        lines <- lapply(lines, replace, 3:7, charToRaw(sprintf("%5s", number)))
        data_frame(task = task, line = lines, .size = length(lines))
      })
    })
    tasks <- vec_rbind(!!!unlist(tasks, recursive = FALSE))
    bytes <- serialize(job, NULL, refhook = check_portable)
    spark$jobs <- c(spark$jobs, length(bytes))
    lapply(unname(split(rev(tasks$line), rev(tasks$task))), function(lines) {
      written <- list()
      serve_lines(bytes, list_reader(lines), \(line) written <<- c(written, list(line)))
      written
    })
  }
  read <- function(spark, lines, condition, few) {
    is_wanted <- \(line) (kind(line) == "x") == (condition == "value LIKE 'x%'")
    list_reader(Filter(is_wanted, unlist(lines, FALSE)))
  }
  testthat::local_mocked_bindings(
    upload_lines = \(spark, lines) lapply(lines, list),
    pipe_lines = pipe,
    persist_lines = \(spark, lines, lasting, run) lines,
    line_reader = read,
    namespaces_for = \(classes) character(),
    .package = "millrace",
    .env = .env
  )
  withr::local_options(
    millrace.spark_gather_bytes = small,
    millrace.spark_broadcast_bytes = broadcast,
    .local_envir = .env
  )
  new_spark_connection(mill_connect(...), NULL, partitions = 3L)
}

# A job must not take along a connection, and with it the session's tables.
check_portable <- function(x) {
  if (is.environment(x) && inherits(x, "mill_connection") && !is.null(x$spark)) {
    stop("A job holds its connection.")
  }
  NULL
}

# A data frame as a table whose rows are in the partitions of `con`.
as_spread <- function(x, con) {
  force(con)
  withr::with_options(list(millrace.spark_gather_bytes = 0), compute(as_mill(x, con = con)))
}

# Expects `pipeline(...)` to give dplyr's result on the connection `con`.
expect_spread <- function(con, pipeline, ...) {
  tables <- list(...)
  expected <- outcome(do.call(pipeline, tables))
  found <- departure(lazy_outcome(pipeline, tables, con), expected)
  found <- c(found, if (!is.null(expected$error)) conditionMessage(expected$error))
  expect(length(found) == 0, c(deparse1(body(pipeline)), found))
}

# The Spark jobs that it takes to collect a table.
count_jobs <- function(x) {
  spark <- step_of(x)$con$spark
  before <- length(spark$jobs)
  collect(x)
  length(spark$jobs) - before
}

# As `check_chain()`, in three partitions. Some chains gather or broadcast their smallest results.
check_staged_chain <- function(seed) {
  sizes <- list(c(0, 0), c(0, 1e6), c(300, 600))[[seed %% 3 + 1]]
  connect <- \(..., .env = parent.frame()) local_staged(sizes[[1]], sizes[[2]], ..., .env = .env)
  check_chain(seed, connect = connect)
}

expect_staged_chains <- function(seeds) {
  for (package in c("tidyr", "lubridate", "stringr")) {
    skip_if_not_installed(package)
  }
  for (seed in if (identical(Sys.getenv("NOT_CRAN"), "true")) seeds else head(seeds, 20)) {
    expect_null(check_staged_chain(seed))
  }
}
