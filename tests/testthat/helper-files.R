# Files for the tests of readers and writers. All are removed when the test ends.

local_folder <- function(env = parent.frame()) {
  withr::local_tempdir(.local_envir = env)
}

# A file with just this text, or these bytes.
local_file <- function(..., name = "data.csv", env = parent.frame()) {
  path <- file.path(local_folder(env), name)
  bytes <- lapply(list(...), function(x) if (is.raw(x)) x else charToRaw(paste(x, collapse = "")))
  writeBin(unlist(bytes), path)
  path
}

# Reads text as CSV, in one chunk and in many, and expects the same table from both.
csv <- function(text, ...) {
  path <- local_file(text)
  result <- collect(mill_read_csv(path, ...))
  small <- outcome(collect(mill_read_csv(path, ..., con = mill_connect(batch_rows = 2))))
  expect_identical(small$value, result)
  result
}

expect_file_error <- function(code, ..., class = "millrace_file_error") {
  message <- gsub("\\s+", " ", conditionMessage(expect_error(code, class = class)))
  for (part in c(...)) {
    expect_match(message, part, fixed = TRUE)
  }
}

# Makes small files behave as large ones do, whose types are a guess.
local_guessing <- function(env = parent.frame()) {
  local_mocked_bindings(settled_bytes = 0, .package = "millrace", .env = env)
}

duckdb_query <- function(sql, ...) {
  con <- DBI::dbConnect(duckdb::duckdb(config = list(autoinstall_known_extensions = "false")))
  on.exit(DBI::dbDisconnect(con, shutdown = TRUE))
  sql <- sprintf(sql, ...)
  if (startsWith(sql, "COPY")) DBI::dbExecute(con, sql) else as_tibble(DBI::dbGetQuery(con, sql))
}

# The contents of every file in a folder, by name.
folder_contents <- function(path) {
  files <- list.files(path, all.files = TRUE, recursive = TRUE)
  set_names(tools::md5sum(file.path(path, files)), files)
}

writers <- list(
  parquet = mill_write_parquet,
  ipc = mill_write_ipc,
  csv = mill_write_csv,
  json = mill_write_json
)
readers <- list(
  parquet = mill_read_parquet,
  ipc = mill_read_ipc,
  csv = mill_read_csv,
  json = mill_read_json
)

round_trip <- function(x, format, ..., con = NULL, read = list()) {
  path <- file.path(local_folder(), "data")
  writers[[format]](as_mill(x, con = con), path, ...)
  collect(do.call(readers[[format]], c(list(path, con = con), read)))
}
