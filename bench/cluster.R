# The stream job on a Spark cluster of two executors, beside sparklyr's own spark_apply().

source("bench/harness.R")
source("bench/trips.R")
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
sparklyr::spark_disconnect(sc)
finish("cluster", bar = 0.5)
