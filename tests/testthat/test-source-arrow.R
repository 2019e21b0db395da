skip_if_not_installed("arrow")

df <- tibble(mixed, l = as.list(mixed$i), big = bit64::as.integer64(2^40))
con <- mill_connect(batch_rows = 3)

test_that("Arrow's tables and queries are read afresh, and its readers once", {
  table <- arrow::arrow_table(df)
  for (x in list(
    table,
    arrow::as_record_batch_reader(table),
    arrow::InMemoryDataset$create(table)
  )) {
    lazy <- as_mill(x, con = con)
    expect_identical(collect(head(lazy, 2)), head(df, 2))
    expect_identical(collect(lazy), df)
  }
  expect_identical(pull(as_mill(filter(table, i > 4)), i), c(7L, 5L))
  expect_identical(collect(as_mill(arrow::arrow_table(df[0, -2]))), df[0, -2])
  expect_error(as_mill(table$schema), class = "millrace_argument_error")
})

test_that("a bare C stream is taken over", {
  stream <- structure(.Call(wrap__rust_new_stream), class = "nanoarrow_array_stream")
  arrow::as_record_batch_reader(mixed)$export_to_c(stream)
  expect_identical(collect(as_mill(stream)), mixed)
  expect_error(as_mill(stream), "released", class = "millrace_source_error")
})

test_that("a lazy table is an Arrow stream", {
  lazy <- as_mill(mixed, con = con)
  expect_identical(collect(arrow::as_arrow_table(lazy)), mixed)
  expect_identical(collect(arrow::as_arrow_table(filter(lazy, i > 99))[-2]), mixed[0, -2])
  expect_identical(collect(as_mill(arrow::as_record_batch_reader(lazy))), mixed)
})

test_that("DuckDB's results stream in", {
  skip_if_not_installed("duckdb")
  duck <- withr::local_db_connection(DBI::dbConnect(duckdb::duckdb()))
  result <- DBI::dbSendQuery(duck, "SELECT range::INTEGER AS x FROM range(5000)", arrow = TRUE)
  lazy <- as_mill(duckdb::duckdb_fetch_record_batch(result, 2048))
  expect_identical(pull(lazy), 0:4999)
})
