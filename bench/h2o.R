# The table and the ten groupby questions of the H2O db-benchmark, for each tool.
# https://github.com/duckdblabs/db-benchmark

# `draw(n, rows)` picks the keys, and `prefix` starts each text key.
make_h2o <- function(rows, k = 100, draw = \(n, rows) sample.int(n, rows, TRUE), prefix = "id") {
  set.seed(108)
  many <- max(rows %/% k, 1)
  text <- \(n, digits) sprintf("%s%0*d", prefix, digits, seq_len(n))[draw(n, rows)]
  tibble(
    id1 = text(k, 3),
    id2 = text(k, 3),
    id3 = text(many, 10),
    id4 = draw(k, rows),
    id5 = draw(k, rows),
    id6 = draw(many, rows),
    v1 = sample.int(5, rows, TRUE),
    v2 = sample.int(15, rows, TRUE),
    v3 = round(stats::runif(rows, max = 100), 6)
  )
}

# Each question as code on a table `x`, which has missing values if `na`.
h2o_dplyr <- alist(
  q1 = summarise(x, v1 = sum(v1, na.rm = na), .by = id1),
  q2 = summarise(x, v1 = sum(v1, na.rm = na), .by = c(id1, id2)),
  q3 = summarise(x, v1 = sum(v1, na.rm = na), v3 = mean(v3, na.rm = na), .by = id3),
  q4 = summarise(x, across(c(v1, v2, v3), \(v) mean(v, na.rm = na)), .by = id4),
  q5 = summarise(x, across(c(v1, v2, v3), \(v) sum(v, na.rm = na)), .by = id6),
  q6 = summarise(x, median = median(v3, na.rm = na), sd = sd(v3, na.rm = na), .by = c(id4, id5)),
  q7 = summarise(x, range = max(v1, na.rm = na) - min(v2, na.rm = na), .by = id3),
  q8 = slice_max(select(x, id6, v3), v3, n = 2, with_ties = FALSE, na_rm = na, by = id6),
  q9 = summarise(x, r2 = cor(v1, v2, use = use)^2, .by = c(id2, id4)),
  q10 = summarise(x, v3 = sum(v3, na.rm = na), count = n(), .by = id1:id6)
)

h2o_data_table <- alist(
  q1 = x[, .(v1 = sum(v1, na.rm = na)), by = id1],
  q2 = x[, .(v1 = sum(v1, na.rm = na)), by = .(id1, id2)],
  q3 = x[, .(v1 = sum(v1, na.rm = na), v3 = mean(v3, na.rm = na)), by = id3],
  q4 = x[, lapply(.SD, mean, na.rm = na), by = id4, .SDcols = c("v1", "v2", "v3")],
  q5 = x[, lapply(.SD, sum, na.rm = na), by = id6, .SDcols = c("v1", "v2", "v3")],
  q6 = x[, .(median = median(v3, na.rm = na), sd = sd(v3, na.rm = na)), by = .(id4, id5)],
  q7 = x[, .(a = max(v1, na.rm = na), b = min(v2, na.rm = na)), by = id3][, .(id3, a - b)],
  q8 = x[order(-v3, na.last = NA), .(v3 = head(v3, 2L)), by = id6],
  q9 = x[, .(r2 = cor(v1, v2, use = use)^2), by = .(id2, id4)],
  q10 = x[, .(v3 = sum(v3, na.rm = na), count = .N), by = id1:id6]
)

h2o_collapse <- alist(
  q1 = fsum(by("id1", "v1"), na.rm = na, fill = na),
  q2 = fsum(by(c("id1", "id2"), "v1"), na.rm = na, fill = na),
  q3 = fsummarise(by("id3"), v1 = fsum(v1, na.rm = na, fill = na), v3 = fmean(v3, na.rm = na)),
  q4 = fmean(by("id4", c("v1", "v2", "v3")), na.rm = na),
  q5 = fsum(by("id6", c("v1", "v2", "v3")), na.rm = na, fill = na),
  q6 = fsummarise(by(c("id4", "id5")), median = fmedian(v3, na.rm = na), sd = fsd(v3, na.rm = na)),
  q7 = fsummarise(by("id3"), range = fmax(v1, na.rm = na) - fmin(v2, na.rm = na)),
  q8 = {
    pairs <- get_vars(x, c("id6", "v3"))
    fslice(if (na) na_omit(pairs, "v3") else pairs, id6, n = 2, how = "max", order.by = v3)
  },
  q9 = {
    g <- GRP(x, c("id2", "id4"), sort = FALSE)
    a <- fwithin(if (na) x$v1 + 0 * x$v2 else x$v1, g, na.rm = na)
    b <- fwithin(if (na) x$v2 + 0 * x$v1 else x$v2, g, na.rm = na)
    dot <- \(u, v) fsum(u, g, w = v, na.rm = na, use.g.names = FALSE)
    add_vars(g$groups, r2 = dot(a, b)^2 / (dot(a, a) * dot(b, b)))
  },
  q10 = fsummarise(by(paste0("id", 1:6)), v3 = fsum(v3, na.rm = na, fill = na), count = GRPN())
)

h2o_sql <- list(
  q1 = "SELECT id1, sum(v1) FROM x GROUP BY ALL",
  q2 = "SELECT id1, id2, sum(v1) FROM x GROUP BY ALL",
  q3 = "SELECT id3, sum(v1), avg(v3) FROM x GROUP BY ALL",
  q4 = "SELECT id4, avg(v1), avg(v2), avg(v3) FROM x GROUP BY ALL",
  q5 = "SELECT id6, sum(v1), sum(v2), sum(v3) FROM x GROUP BY ALL",
  q6 = "SELECT id4, id5, median(v3), stddev(v3) FROM x GROUP BY ALL",
  q7 = "SELECT id3, max(v1) - min(v2) FROM x GROUP BY ALL",
  q8 = "SELECT id6, unnest(max(v3, 2)) FROM x GROUP BY id6",
  q9 = "SELECT id2, id4, pow(corr(v1, v2), 2) FROM x GROUP BY ALL",
  q10 = "SELECT id1, id2, id3, id4, id5, id6, coalesce(sum(v3), 0), count(*) FROM x GROUP BY ALL"
)

# A function that answers `question` about `x`.
h2o_runner <- function(question, x, na = FALSE, env = globalenv()) {
  by <- function(keys, values = names(x)) {
    collapse::fgroup_by(collapse::get_vars(x, union(keys, values)), keys, sort = FALSE)
  }
  # data.table optimises only calls whose options are written out.
  options <- list(na = na, use = if (na) "na.or.complete" else "everything")
  question <- do.call(substitute, list(question, options))
  function() collect(eval(question, list(x = x, by = by), env))
}

# Races the `questions` about `data`, each tool starting from its own table.
race_h2o <- function(data, questions = names(h2o_dplyr), label = NULL) {
  na <- anyNA(data)
  lazy <- compute(as_mill(data))
  table <- data.table::as.data.table(data)
  duck <- duckdb_connect()
  on.exit(DBI::dbDisconnect(duck, shutdown = TRUE))
  DBI::dbWriteTable(duck, "x", data)
  for (q in questions) {
    race(
      paste(c(label, q), collapse = " "),
      expected = suppressWarnings(h2o_runner(h2o_dplyr[[q]], data, na)()),
      millrace = h2o_runner(h2o_dplyr[[q]], lazy, na),
      collapse = h2o_runner(h2o_collapse[[q]], data, na, asNamespace("collapse")),
      data.table = h2o_runner(h2o_data_table[[q]], table, na),
      duckdb = \() DBI::dbGetQuery(duck, h2o_sql[[q]]),
      agree = \(x, y) if (nrow(y) > 1e6) same_totals(x, y) else same_rows(x, y)
    )
  }
}
