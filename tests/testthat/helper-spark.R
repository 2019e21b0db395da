# A stand-in for Spark, which routes lines as it does but runs each task in this process. It tests
# the cutting into stages and the tasks. `make test-cluster` tests them on the real thing.

# With `small`, tables are gathered as few rows usually are.
local_staged <- function(small = FALSE, ..., .env = parent.frame()) {
  field <- \(line, at) rawToChar(line[at])
  pipe <- function(spark, inputs, route, job) {
    inputs <- lapply(inputs, \(x) Filter(\(line) field(line, 1) != "m", unlist(x, FALSE)))
    inputs[-1] <- lapply(inputs[-1], lapply, \(line) replace(line, 1, charToRaw("y")))
    lines <- unlist(inputs, FALSE)
    tasks <- if (route == "gather") 1 else vapply(lines, field, "", 3:12)
    lapply(unname(split(rev(lines), rev(tasks))), function(lines) {
      written <- list()
      serve_lines(serialize(job, NULL), list_reader(lines), \(x) written <<- c(written, list(x)))
      written
    })
  }
  fetch <- function(spark, lines, condition, few) {
    wanted <- \(line) (field(line, 1) == "x") != grepl("NOT", condition)
    Filter(wanted, unlist(lines, FALSE))
  }
  local_mocked_bindings(
    upload_lines = \(spark, lines) lapply(lines, list),
    pipe_lines = pipe,
    persist_lines = \(spark, lines, lasting, run) lines,
    fetch_lines = fetch,
    namespaces_for = \(classes) character(),
    .env = .env
  )
  withr::local_options(millrace.spark_gather_bytes = if (small) 1e7 else 0, .local_envir = .env)
  new_spark_connection(mill_connect(...), NULL, buckets = 3L)
}

# Expects `pipeline(...)` to give dplyr's result on the connection `con`.
expect_spread <- function(con, pipeline, ...) {
  tables <- list(...)
  expected <- outcome(do.call(pipeline, tables))
  found <- departure(lazy_outcome(pipeline, tables, con), expected)
  found <- c(found, if (!is.null(expected$error)) conditionMessage(expected$error))
  expect(length(found) == 0, c(deparse1(body(pipeline)), found))
}

count_stages <- function(x) {
  sum(startsWith(capture.output(explain(x)), "Stage"))
}
