# On a Spark cluster of two executors: the stream job beside sparklyr's own spark_apply(), some
# TPC-H queries beside its SQL, and what one stage costs.

source("bench/harness.R")
source("bench/trips.R")
source("bench/tpch.R")
source("tests/cluster/helper-cluster.R")

path <- normalizePath(trips_parquet(scaled(6e6)))
sc <- start_cluster()
con <- mill_connect(spark = sc)

score <- function(d) {
  data.frame(
    zone = d$zone,
    p = stats::plogis(-1 + 0.2 * d$distance - 0.03 * d$minutes + 0.02 * d$fare)
  )
}

scored_by_zone <- function(trips, apply) {
  trips |>
    filter(.data$riders > 3) |>
    select("zone", "distance", "minutes", "fare") |>
    apply() |>
    summarise(p = mean(.data$p, na.rm = TRUE), .by = "zone") |>
    collect()
}

with_millrace <- \(con) {
  scored_by_zone(mill_read_parquet(path, con = con), \(x) mill_apply(x, score))
}

# With arrow attached and the columns given, spark_apply() is at its fastest.
suppressPackageStartupMessages(library(arrow))
trips <- sparklyr::spark_read_parquet(sc, "trips", path, memory = FALSE)
with_sparklyr <- \(x) sparklyr::spark_apply(x, score, columns = c(zone = "character", p = "double"))

race(
  "cluster",
  with_millrace(NULL),
  millrace = \() with_millrace(con),
  spark_apply = \() scored_by_zone(trips, with_sparklyr)
)
finish("cluster", bar = 0.35)

folder <- normalizePath(tpch_folder(Sys.getenv("SCALE", "1")))
ours <- tpch_tables(folder, \(file) mill_read_parquet(file, con = con))
theirs <- tpch_tables(folder, \(file) sparklyr::spark_read_parquet(sc, path = file, memory = FALSE))
for (name in c("q1", "q3", "q5", "q18")) {
  race(
    name,
    collect(tpch_query(name, tpch_tables(folder, mill_read_parquet))),
    millrace = \() collect(tpch_query(name, ours)),
    sparklyr = \() suppressWarnings(collect(tpch_query(name, theirs))),
    # Spark rounds the mean of decimals to six places.
    agree = \(x, y) same_rows(x, y, tolerance = 1e-4)
  )
}
finish("tpch on Spark", bar = NA_real_)

# Every row goes through the executors, however few there are.
options(millrace.spark_gather_bytes = 0)
seconds <- \(x) min(replicate(3, system.time(collect(x))[["elapsed"]]))
stage <- seconds(count(mill_seq(10, con))) / 2
trips <- mill_read_parquet(path, con = con)
totals <- \(x) summarise(x, across(where(is.numeric), max))
scan <- seconds(totals(trips)) - 2 * stage
shuffle <- seconds(totals(mutate(trips, row = row_number(), .by = "fare"))) - 3 * stage - scan
megabytes <- scaled(6e6) * (36 + 8) / 1e6
cat(sprintf("A stage: %.2f s. Scanning %.0f MB: %.2f s. ", stage, megabytes, scan))
cat(sprintf("Shuffling them: %.2f s.\n", shuffle))
sparklyr::spark_disconnect(sc)
