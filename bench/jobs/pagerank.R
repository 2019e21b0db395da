# Twenty rounds of PageRank on a random graph whose links favour a few nodes.

source("bench/harness.R")

set.seed(1)
size <- scaled(5e5)
links <- scaled(5e6)
rounds <- 20
edges <- tibble(
  src = sample.int(size, links, replace = TRUE),
  dst = sample.int(size)[ceiling(size * runif(links)^2)]
)
nodes <- tibble(id = seq_len(size))

# The same verbs run on tibbles and on lazy tables.
with_verbs <- function(nodes, edges, iterate) {
  start <- nodes |>
    left_join(count(edges, id = src, name = "degree"), by = "id") |>
    mutate(rank = 1 / size)
  step <- function(ranks) {
    received <- edges |>
      inner_join(transmute(ranks, src = id, share = rank / degree), by = "src") |>
      summarise(total = sum(share), .by = dst)
    ranks |>
      left_join(received, by = c(id = "dst")) |>
      transmute(id, degree, rank = 0.15 / size + 0.85 * coalesce(total, 0))
  }
  collect(select(iterate(start, step), id, rank))
}

lazy <- lapply(list(nodes = nodes, edges = edges), \(x) compute(as_mill(x)))
keyed <- data.table::as.data.table(edges)
duck <- duckdb_connect()
DBI::dbWriteTable(duck, "nodes", nodes)
DBI::dbWriteTable(duck, "edges", edges)

first_sql <- "
  CREATE OR REPLACE TABLE ranks AS SELECT id, degree, 1 / $1::DOUBLE AS rank
  FROM nodes LEFT JOIN (SELECT src AS id, count(*) AS degree FROM edges GROUP BY src) USING (id)"
step_sql <- "
  CREATE OR REPLACE TABLE ranks AS
  SELECT id, degree, 0.15 / $1::DOUBLE + 0.85 * coalesce(total, 0) AS rank
  FROM ranks LEFT JOIN (
    SELECT dst AS id, sum(share) AS total
    FROM edges JOIN (SELECT id AS src, rank / degree AS share FROM ranks) USING (src) GROUP BY dst
  ) USING (id)"

race(
  "pagerank",
  with_verbs(nodes, edges, \(x, step) Reduce(\(x, round) step(x), seq_len(rounds), x)),
  millrace = \() with_verbs(lazy$nodes, lazy$edges, \(...) mill_iterate(..., .times = rounds)),
  duckdb = function() {
    for (sql in c(first_sql, rep(step_sql, rounds))) {
      DBI::dbExecute(duck, sql, list(size))
    }
    DBI::dbGetQuery(duck, "SELECT id, rank FROM ranks")
  },
  data.table = function() {
    graph <- data.table::setkey(data.table::copy(keyed), dst)
    ranks <- data.table::data.table(id = nodes$id, rank = 1 / size, key = "id")
    ranks[graph[, .N, by = src], degree := i.N, on = c(id = "src")]
    for (round in seq_len(rounds)) {
      ranks[, share := rank / degree]
      graph[, share := ranks[graph, x.share, on = c(id = "src")]]
      received <- graph[, list(total = sum(share)), keyby = dst]
      ranks[, rank := 0.15 / size][received, rank := rank + 0.85 * i.total]
    }
    ranks[, list(id, rank)]
  }
)
finish("pagerank", bar = 0.5)
