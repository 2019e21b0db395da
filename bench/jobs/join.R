# Two joins, a sort and two grouped windows on 1e7 rows. `SHAPE=skewed,sorted` runs other shapes of
# the same tables: see `shapes`.

source("bench/harness.R")
source("bench/joins.R")

# Applies `change` to each column that has one of these names.
changed <- function(tables, names, change) {
  lapply(tables, \(table) mutate(table, across(any_of(names), change)))
}

shapes <- list(
  plain = make_tables,
  skewed = \(rows) make_tables(rows, skew = 1.2),
  sorted = \(rows) changed(make_tables(rows), c("key", "id", "group"), \(x) vctrs::vec_sort(x)),
  missing = function(rows) {
    tables <- make_tables(rows)
    holes <- \(x) replace(x, runif(length(x)) < 0.05, NA)
    replace(tables, "x", changed(tables["x"], names(tables$x), holes))
  },
  long = \(rows) make_tables(rows, prefix = strrep("a long way to say it/", 5)),
  sparse = \(rows) changed(make_tables(rows), c("id", "group"), \(x) x * 179L - 1000000000L),
  wide = function(rows) {
    tables <- make_tables(rows / 50)
    tables$x[paste0("c", 1:196)] <- replicate(196, runif(nrow(tables$x)), simplify = FALSE)
    tables
  }
)

race_all <- function(tables, label) {
  duck <- duckdb_connect()
  on.exit(DBI::dbDisconnect(duck, shutdown = TRUE))
  Map(DBI::dbWriteTable, list(duck), names(tables), tables)
  sql <- \(...) \() DBI::dbGetQuery(duck, paste(...))
  dt <- lapply(tables, data.table::as.data.table)
  lazy <- lapply(tables, \(table) compute(as_mill(table)))
  run <- function(query, ...) {
    pipeline <- join_dplyr[[query]]
    millrace <- \() collect(pipeline(lazy))
    race(paste0(query, label), pipeline(tables), millrace, ..., agree = same_totals)
  }
  run(
    "left join, text",
    collapse = \() collapse::join(tables$x, tables$small, "key", verbose = 0),
    data.table = \() dt$small[dt$x, on = "key"],
    duckdb = sql("SELECT * FROM x LEFT JOIN small USING (key)")
  )
  run(
    "inner join, integer",
    collapse = \() collapse::join(tables$x, tables$large, "id", how = "inner", verbose = 0),
    data.table = \() dt$large[dt$x, on = "id", nomatch = NULL],
    duckdb = sql("SELECT * FROM x JOIN large USING (id)")
  )
  run(
    "sort",
    collapse = \() collapse::roworderv(tables$x, c("key", "v")),
    data.table = \() data.table::setorderv(data.table::copy(dt$x), c("key", "v"), na.last = TRUE),
    duckdb = sql("SELECT * FROM x ORDER BY key, v")
  )
  windows <- quote(list(cumsum(v), v / mean(v)))
  run(
    "windows",
    collapse = function() {
      groups <- collapse::group(tables$x$group)
      running <- collapse::fcumsum(tables$x$v, groups)
      c(
        tables$x,
        list(running = running, share = collapse::fmean(tables$x$v, groups, TRA = "/"))
      ) |>
        collapse::qDF()
    },
    data.table = function() {
      new <- dt$x[, c("group", "v")][, c("running", "share") := eval(windows), by = "group"]
      data.table::setDT(c(dt$x, as.list(new)[c("running", "share")]))
    }
  )
}

for (shape in strsplit(Sys.getenv("SHAPE", "plain"), ",")[[1]]) {
  race_all(shapes[[shape]](scaled(1e7)), if (shape != "plain") paste0(" (", shape, ")"))
}
finish("join", bar = 0.9, worst = 1.5)
