# Operators that must hold rows, on five times as much data as the memory limit.

source("bench/harness.R")
source("bench/trips.R")

rows <- scaled(2e7)
path <- trips_parquet(rows)

# Each reads its whole result, checks it, and returns the number of rows that it stands for.
queries <- list(
  sort = function(trips) {
    last <- tibble(zone = "", fare = 0)
    sizes <- mill_map(arrange(trips, zone, fare), function(d) {
      keys <- bind_rows(last, d[c("zone", "fare")])
      stopifnot(!is.unsorted(order(keys$zone, keys$fare, method = "radix")))
      last <<- tail(keys, 1)
      nrow(d)
    })
    sum(unlist(sizes))
  },
  summary = function(trips) {
    groups <- summarise(trips, n = n(), tip = mean(tip), .by = c(zone, distance, fare))
    totals <- collect(summarise(groups, groups = n(), rows = sum(n), tip = max(tip)))
    stopifnot(totals$groups == totals$rows, totals$tip < 8)
    totals$rows
  },
  distinct = \(trips) pull(count(distinct(trips))),
  join = function(trips) {
    keys <- c("distance", "fare")
    both <- inner_join(trips, select(trips, all_of(keys), other = tip, place = zone), by = keys)
    pull(count(filter(both, tip == other, zone == place)))
  },
  window = function(trips) {
    ranked <- mutate(trips, rank = row_number(fare), n = n(), .by = riders)
    sums <- collect(summarise(ranked, ranks = sum(rank + 0), n = first(n), .by = riders))
    stopifnot(sums$ranks == sums$n * (sums$n + 1) / 2)
    sum(sums$n)
  },
  median = function(trips) {
    2 * pull(count(filter(trips, fare < median(fare))))
  },
  compute = \(trips) sum(unlist(mill_map(compute(trips), nrow))),
  apply = function(trips) {
    zones <- collect(mill_apply(trips, \(d) list(n = nrow(d), top = max(d$fare)), .by = zone))
    stopifnot(!anyDuplicated(zones$zone))
    sum(zones$n)
  },
  unknown_function = function(trips) {
    centre <- \(x) x - mean(x)
    centred <- mutate(trips, fare = centre(fare), .by = zone)
    zones <- collect(summarise(centred, n = n(), fare = mean(fare), .by = zone))
    stopifnot(abs(zones$fare) < 1e-9)
    sum(zones$n)
  }
)

within_limit <- function(query, path, rows) {
  stopifnot(query(mill_read_parquet(path, con = mill_connect(memory_limit = "200MB"))) == rows)
}

peaks <- bind_rows(
  lapply(queries, \(query) footprint(within_limit, query, path, rows)),
  .id = "query"
)
peaks$met <- peaks$megabytes < 600 & peaks$seconds < 120
cat("With memory_limit = \"200MB\" (bars: 600 MB, 120 s)\n")
print(knitr::kable(peaks, digits = 1))
