# A filter and a grouped summary of Parquet, of CSV and of 1,000 small files; and a CSV into R.

source("bench/harness.R")
source("bench/trips.R")

duck <- duckdb_connect()

by_zone <- function(trips) {
  trips |>
    filter(.data$riders > 3) |>
    summarise(n = n(), fare = mean(.data$fare), tip = sum(.data$tip), .by = "zone") |>
    collect()
}

# DuckDB is told a CSV's columns, because guessing them for each of many files takes it far longer.
duckdb_table <- function(files) {
  if (endsWith(files, ".parquet")) {
    return(sprintf("'%s'", files))
  }
  types <- toString(paste0(names(make_trips(0)), ": '", trip_types, "'"))
  sprintf("read_csv('%s', auto_detect = false, header = true, columns = {%s})", files, types)
}

trip_types <- c("TEXT", "DATE", "INTEGER", rep("DOUBLE", 4), "TEXT")

with_duckdb <- function(files) {
  sql <- "SELECT zone, count(*), avg(fare), sum(tip) FROM %s WHERE riders > 3 GROUP BY zone"
  DBI::dbGetQuery(duck, sprintf(sql, duckdb_table(files)))
}

race_summary <- function(query, path, format, glob = path) {
  read <- if (format == "csv") mill_read_csv else mill_read_parquet
  columns <- c("zone", "riders", "fare", "tip")
  read_one <- function(file) {
    (if (format == "csv") arrow::read_csv_arrow else arrow::read_parquet)(
      file,
      col_select = all_of(columns)
    )
  }
  race(
    query,
    by_zone(bind_rows(lapply(Sys.glob(glob), read_one))),
    millrace = \() by_zone(read(path)),
    duckdb = \() with_duckdb(glob),
    arrow = \() by_zone(arrow::open_dataset(path, format = format))
  )
}

parquet <- trips_parquet(scaled(2e7))
race_summary("parquet", parquet, "parquet", file.path(parquet, "*.parquet"))

rows <- scaled(5e6)
csv <- data_path(sprintf("trips-%.0f.csv", rows), \(path) {
  data.table::fwrite(make_trips(rows), path)
})
race_summary("csv", csv, "csv")

fread <- \() data.table::fread(csv, na.strings = "", data.table = FALSE)
race(
  "csv into R",
  mutate(as_tibble(fread()), day = .Date(as.double(.data$day))),
  millrace = \() collect(mill_read_csv(csv)),
  fread = fread,
  duckdb = \() DBI::dbGetQuery(duck, paste("FROM", duckdb_table(csv))),
  agree = \(x, y) all.equal(lapply(x, as.vector), lapply(y, as.vector))
)
finish("files", bar = 1, worst = 1.25)

for (format in c("parquet", "csv")) {
  rows <- scaled(2000)
  folder <- data_path(sprintf("trips-1000-%s-%.0f", format, rows), function(path) {
    dir.create(path, showWarnings = FALSE)
    write <- if (format == "csv") data.table::fwrite else arrow::write_parquet
    for (i in 1:1000) {
      write(make_trips(rows, seed = i), file.path(path, sprintf("part-%04d.%s", i, format)))
    }
  })
  race_summary(
    paste("1,000", format, "files"),
    folder,
    format,
    file.path(folder, paste0("*.", format))
  )
}
finish("small files", bar = 1, worst = 1.25)
