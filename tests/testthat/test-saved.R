test_that("every verb is saved and restored", {
  tables <- every_saved_verb()
  expect_identical(lapply(saved_and_restored(tables), collect), lapply(tables, collect))
  twice <- saved_and_restored(saved_and_restored(tables))
  expect_identical(collect(twice$other), collect(tables$other))
})

test_that("tables in version 1 of the format give what they gave", {
  sample <- readRDS(test_path("files", "saved-v1.rds"))
  frames <- readRDS(test_path("files", "saved-v1-frames.rds"))
  scores <- readRDS(test_path("files", "saved-v1-scores.rds"))
  expect_equal(lapply(scores$tables, collect), scores$results)
  # A new verb needs a place in a sample, so that a change to its arguments is noticed.
  verbs <- function(x) unlist(eapply(table_content(x)$saved$steps, .subset2, "verb"))
  binders <- sub("^bind_", "", ls(asNamespace("millrace"), pattern = "^bind_"))
  unsampled <- setdiff(
    binders,
    unlist(lapply(c(sample$tables, frames$tables, scores$tables), verbs))
  )
  expect_setequal(unsampled, c("database", "database_table", "arrow_dataset", "second"))
  expect_equal(lapply(sample$tables, collect), sample$results)
  expect_equal(lapply(frames$tables, bind_rows), frames$results)
  expect_equal(collect(withr::with_dir(test_path("files"), compute(sample$file))), sample$file_rows)
})

test_that("another session needs nothing from this one", {
  skip_if_not_installed("callr")
  path <- local_file("g,x\na,1\nb,2\na,3\n")
  build <- function(path) {
    library(dplyr)
    assign("rate", 10, globalenv())
    eval(quote(scaled <- function(v) rev(v) * rate), globalenv())
    table <- millrace::mill_read_csv(path, col_types = "fd")
    eval(quote(mutate(table, y = scaled(x), n = n(), .by = g)), list(table = table), globalenv())
  }
  use <- function(x) {
    assign("rate", 0, globalenv())
    list(dplyr::collect(x), ls(globalenv()))
  }
  result <- callr::r(use, list(callr::r(build, list(path))))
  expected <- tibble(
    g = factor(c("a", "b", "a")),
    x = c(1, 2, 3),
    y = c(30, 20, 10),
    n = c(2L, 1L, 2L)
  )
  expect_identical(result, list(expected, "rate"))
})

test_that("a table over files is saved as its plan, and not with what is around it", {
  path <- mill_write_parquet(tibble(x = runif(1e4)), file.path(local_folder(), "data"))
  unrelated <- runif(1e5)
  half <- function(unrelated) unrelated / 2
  expect_lt(length(serialize(mutate(mill_read_parquet(path), y = half(x)), NULL)), 4e5)
})

test_that("a name that was not saved is an error, and never a global", {
  query <- mutate(mill_seq(1), y = !!new_quosure(quote(get(paste0("saved_", "rate"))), globalenv()))
  withr::defer(rm("saved_rate", envir = globalenv()))
  assign("saved_rate", 1, globalenv())
  expect_error(collect(saved_and_restored(query)), "saved_rate", class = "millrace_udf_error")
})

test_that("files are read as they now are, or refused", {
  folder <- dirname(local_file("a,b\n1,x\n2,y\n"))
  bytes <- serialize(withr::with_dir(folder, filter(mill_read_csv("."), a > 1)), NULL)
  now <- function(...) {
    writeLines(c(...), file.path(folder, "data.csv"))
    collect(unserialize(bytes))
  }
  expect_identical(now("a,b,c", "2.5,z,1"), tibble(a = 2.5, b = "z", c = 1L))
  expect_file_error(now("b", "z"), "no column `a`")
  expect_file_error(now("a,b", "two,z"), "`a` was <integer>")
  unlink(file.path(folder, "data.csv"))
  restored <- unserialize(bytes)
  expect_file_error(collect(restored), "no csv files")
})

test_that("a held table is saved with its rows, and a connection with its settings", {
  con <- mill_connect(batch_rows = 2)
  named <- copy_to(con, tibble(x = 1:5), "numbers")
  restored <- saved_and_restored(named)
  mill_disconnect(con)
  expect_identical(unlist(mill_map(restored, nrow)), c(2L, 2L, 1L))
})

test_that("what can't travel is named when it is used", {
  refused <- function(x, why) {
    restored <- unserialize(serialize(x, NULL))
    expect_error(collect(restored), why, class = "millrace_state_error")
  }
  # This version has no lazy vectors, so it has the rows.
  expect_identical(collect(unserialize(serialize(mill_seq(1), NULL, version = 2))), tibble(id = 1L))
  released <- mill_uncache(compute(mill_seq(1)))
  refused(released, "released")
  later <- saved_and_restored(mill_seq(1))
  assign("version", 2L, table_content(later)$saved)
  refused(later, "later version")
  skip_if_not_installed("duckdb")
  db <- DBI::dbConnect(duckdb::duckdb())
  withr::defer(DBI::dbDisconnect(db))
  result <- DBI::dbSendQuery(db, "SELECT * FROM range(10)")
  refused(head(as_mill(result, con = mill_connect(batch_rows = 2))), "open database result")
})

test_that("a long chain is saved without recursion", {
  table <- mill_seq(1)
  for (i in 1:1500) {
    table <- mutate(table, id = id + 1L)
  }
  expect_identical(pull(saved_and_restored(table)), 1501L)
})

test_that("a mirai runs a query in the background", {
  skip_if_not_installed("mirai")
  mirai::daemons(1, dispatcher = FALSE, .compute = "saved")
  withr::defer(mirai::daemons(0, .compute = "saved"))
  query <- count(as_mill(mixed), g)
  task <- mirai::mirai(dplyr::collect(query), query = query, .timeout = 6e4, .compute = "saved")
  expect_identical(task[], count(mixed, g))
})

test_that("a table whose file is missing for a while can be saved again", {
  path <- withr::local_tempfile(fileext = ".parquet")
  mill_write_parquet(tibble(x = 1:3), path)
  loaded <- saved_and_restored(filter(mill_read_parquet(path), x > 1))
  unlink(path)
  expect_error(collect(loaded), class = "millrace_file_error")
  loaded <- saved_and_restored(loaded)
  mill_write_parquet(tibble(x = 1:4), path)
  expect_identical(loaded$x, 2:4)
})

test_that("the same query is saved as the same bytes", {
  bytes <- function() serialize(head(mill_seq(5), 2), NULL)
  expect_identical(bytes(), bytes())
})
