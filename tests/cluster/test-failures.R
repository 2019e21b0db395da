# The short form of these tests, which CI runs.

# A function that kills the executor which calls it first, and gives its argument.
local_killer <- function(env = parent.frame()) {
  mark <- withr::local_tempfile(.local_envir = env)
  kill <- function(x) {
    if (dir.create(mark, showWarnings = FALSE)) {
      process <- ps::ps_handle()
      while (!any(grepl("CoarseGrainedExecutorBackend", ps::ps_cmdline(process)))) {
        process <- ps::ps_parent(process)
      }
      ps::ps_kill(process)
    }
    x
  }
  list(kill = mill_udf(kill, .ptype = double()), has_killed = \() dir.exists(mark))
}

test_that("an executor that is killed during a shuffle does not change the answer", {
  stored <- as_spread(some, con)
  killer <- local_killer()
  kill <- killer$kill
  # The function runs in the stage that reads the shuffle.
  pipeline <- \(x) mutate(mutate(x, total = cumsum(distance), .by = carrier), total = kill(total))
  expect_identical(collect(pipeline(stored)), mutate(some, total = cumsum(distance), .by = carrier))
  expect_true(killer$has_killed())
  expect_identical(collect(stored), some)
})

test_that("an executor that is killed during a write leaves each row once", {
  source <- withr::local_tempfile()
  mill_write_parquet(some, source, group_rows = 1000)
  killer <- local_killer()
  kill <- killer$kill
  path <- withr::local_tempfile()
  mill_write_parquet(mutate(mill_read_parquet(source, con = con), distance = kill(distance)), path)
  expect_true(killer$has_killed())
  expect_length(dir(path, all.files = TRUE, recursive = TRUE), 2)
  expect_identical(collect(mill_read_parquet(path)), some)
})
