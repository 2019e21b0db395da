# The tables and the dplyr pipelines of the `join` job.

draw <- function(values, rows, prob = NULL) {
  values[sample.int(length(values), rows, replace = TRUE, prob = prob)]
}

# Each of `small` and `large` has a match for nine rows of `x` in ten.
make_tables <- function(rows, prefix = "key", skew = 0) {
  set.seed(1)
  keys <- sprintf("%s%05d", prefix, sample.int(1e4))
  groups <- seq_len(max(1, rows / 100))
  ids <- sample.int(1.1 * rows)
  zipf <- \(values) if (skew > 0) seq_along(values)^-skew
  list(
    x = tibble(
      key = draw(keys, rows, zipf(keys)),
      id = sample(utils::head(ids, rows)),
      group = draw(groups, rows, zipf(groups)),
      v = round(runif(rows, max = 100), 6)
    ),
    small = tibble(key = sample(keys, 9000), label = draw(month.name, 9000), w = runif(9000)),
    large = tibble(id = sample(utils::tail(ids, rows)), w = runif(rows))
  )
}

join_dplyr <- list(
  "left join, text" = \(t) left_join(t$x, t$small, "key"),
  "inner join, integer" = \(t) inner_join(t$x, t$large, "id"),
  sort = \(t) arrange(t$x, .data$key, .data$v),
  windows = function(t) {
    mutate(t$x, running = cumsum(.data$v), share = .data$v / mean(.data$v), .by = "group")
  }
)
