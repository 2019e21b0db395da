# TPC-H's queries from Parquet, with filters after joins, beside DuckDB on dbplyr's SQL of the same
# code. Then each in three wordings. QUERIES=q3,q5 runs only some.

source("bench/harness.R")
source("bench/tpch.R")

folder <- tpch_folder(Sys.getenv("SCALE", "1"))
chosen <- strsplit(Sys.getenv("QUERIES", paste(names(tpch_queries), collapse = ",")), ",")[[1]]

answers <- readRDS(data_path(paste0(basename(folder), "-answers.rds"), function(path) {
  tables <- tpch_tables(folder, \(file) collect(mill_read_parquet(file)))
  answer <- \(name) tpch_query(name, tables, "filters first")
  saveRDS(sapply(names(tpch_queries), answer, simplify = FALSE), path)
}))

duck <- duckdb_connect()
in_duckdb <- tpch_views(folder, duck)

# As DuckDB has its views, millrace has its tables before the clock starts.
tables <- tpch_tables(folder, mill_read_parquet)
for (name in chosen) {
  # dbplyr warns that SQL's summaries drop missing values, of which the data has none.
  sql <- suppressWarnings(dbplyr::sql_render(tpch_query(name, in_duckdb)))
  race(
    name,
    answers[[name]],
    millrace = \() collect(tpch_query(name, tables)),
    duckdb = \() DBI::dbGetQuery(duck, sql)
  )
}
times <- finish("tpch", bar = 0.8, worst = 1.5)
beside_polars("tpch", folder, times, answers)

for (name in chosen) {
  runners <- lapply(rlang::set_names(wordings), \(x) \() collect(tpch_query(name, tables, x)))
  times <- best_times(runners, function(wording, answer) {
    check_answer(name, wording, all.equal(answer, answers[[name]], tolerance = 1e-10))
  })
  cat(name, ": ", toString(sprintf("%s %.3f s", wordings, times)), "\n", sep = "")
  record(name, max(times), names(which.min(times)), min(times))
}
finish("tpch wordings", bar = 1.5)
