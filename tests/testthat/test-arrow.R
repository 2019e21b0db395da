skip_if_not_installed("arrow")

# A reader of `make(1)`, `make(2)` and so on, up to `n`.
reader_of <- function(make, n = Inf, schema = arrow::record_batch(make(1))$schema) {
  i <- 0
  read <- \() if ((i <<- i + 1) <= n) arrow::record_batch(make(i))
  arrow::as_record_batch_reader(read, schema = schema)
}

test_that("tables, batches, readers, data sets and queries come in", {
  table <- arrow::arrow_table(mixed)
  chunked <- arrow::concat_tables(table[1:3, ], table$Slice(0, 0), table[4:7, ])
  folder <- withr::local_tempdir()
  arrow::write_dataset(table, folder, format = "arrow")
  for (rows in c(2, 65536)) {
    reader <- arrow::as_record_batch_reader(chunked)
    for (source in list(
      chunked,
      arrow::record_batch(mixed),
      reader,
      arrow::open_dataset(folder, format = "arrow")
    )) {
      x <- as_mill(source, con = mill_connect(batch_rows = rows))
      expect_error(select(x, nope), class = "millrace_error")
      expect_identical(collect(x), mixed)
      expect_identical(collect(count(x, g)), count(mixed, g))
    }
  }
  query <- \(df) group_by(filter(df, i > 1), g)
  expect_identical(collect(as_mill(query(table))), query(mixed))
  expect_identical(collect(as_mill(table$Slice(0, 0)[c("i", "g")])), mixed[0, c("i", "g")])
})

test_that("a table's types fit all its chunks", {
  chunk <- function(label, n) {
    arrow::arrow_table(
      f = factor(label),
      small = bit64::as.integer64(1),
      big = bit64::as.integer64(n)
    )
  }
  x <- as_mill(arrow::concat_tables(chunk("b", 1), chunk("a", 2^40)))
  expected <- tibble(
    f = factor(c("b", "a"), c("b", "a")),
    small = 1L,
    big = bit64::as.integer64(c(1, 2^40))
  )
  expect_identical(collect(x), expected)
  expect_identical(dim(x), 2:3)
})

test_that("every kind of column goes out and comes back", {
  data <- exotic[names(exotic) != "list"]
  data$parts <- list(1:2, NULL, integer(), 3L)
  for (df in list(mixed, data, mixed[0, ])) {
    x <- as_mill(df, con = mill_connect(batch_rows = 3))
    expect_identical(collect(as_mill(arrow::as_record_batch_reader(x))), df)
  }
  expect_identical(as_tibble(as.data.frame(arrow::as_arrow_table(as_mill(mixed)))), mixed)
})

test_that("numbers cross both ways without a copy", {
  skip_if_not_installed("data.table")
  origin <- data.table::data.table(x = rep(0.5, 1e4), i = rep(1L, 1e4))
  back <- arrow::as_arrow_table(as_mill(arrow::arrow_table(x = origin$x, i = origin$i)))
  # A change in place shows at the far end only if every step shared the memory.
  data.table::set(origin, 1L, c("x", "i"), list(9, 9L))
  expect_identical(c(back$x[1]$as_vector(), back$i[1]$as_vector()), c(9, 9))
})

test_that("a long stream is read as far as it is needed, and once", {
  rows <- \(i) tibble(x = rep(i, 1e6))
  x <- as_mill(reader_of(rows))
  expect_identical(pull(head(x, 2)), c(1, 1))
  expect_identical(pull(summarise(head(x, 6e6), sum(x))), 21e6)
  expect_error(pull(head(x, 2)), "compute", class = "millrace_state_error")
})

test_that("a stream that fails or surprises is an error, and stays one", {
  x <- as_mill(reader_of(\(i) if (i < 3) tibble(x = i) else stop("No more.")))
  expect_error(collect(x), "No more", class = "millrace_source_error")
  expect_error(collect(x), class = "millrace_state_error")
  late <- reader_of(\(i) tibble(f = factor(rep(letters[[i]], 4e6))), 2)
  expect_error(collect(count(as_mill(late), f)), '`f`.*"b"', class = "millrace_source_error")
  expect_error(as_mill(arrow::schema()), class = "millrace_argument_error")
})

test_that("DuckDB reads a result that spilled, and gives one", {
  skip_if_not_installed("duckdb")
  db <- DBI::dbConnect(duckdb::duckdb())
  withr::defer(DBI::dbDisconnect(db))
  con <- mill_connect(memory_limit = "200KB", batch_rows = 5000)
  x <- mutate(mill_seq(1e5, con), odd = if_else(id %% 2 == 1, "yes", "no"))
  duckdb::duckdb_register_arrow(db, "x", arrow::as_record_batch_reader(x))
  sql <- "SELECT odd, count(*) AS n, max(id) AS last FROM x GROUP BY odd ORDER BY odd"
  result <- DBI::dbSendQuery(db, sql, arrow = TRUE)
  withr::defer(DBI::dbClearResult(result))
  expected <- tibble(odd = c("no", "yes"), n = 50000L, last = c(100000L, 99999L))
  expect_identical(collect(as_mill(result)), expected)
})

test_that("nanoarrow's streams go in and out", {
  skip_if_not_installed("nanoarrow")
  plain <- mixed[c("g", "i", "b", "d")]
  expect_identical(collect(as_mill(nanoarrow::as_nanoarrow_array_stream(plain))), plain)
  expect_identical(collect(as_mill(nanoarrow::as_nanoarrow_array(plain))), plain)
  stream <- nanoarrow::as_nanoarrow_array_stream(as_mill(plain))
  expect_identical(as_tibble(as.data.frame(stream)), plain)
})
