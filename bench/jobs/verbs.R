# Five verbs on 1,000 rows, from a tibble to a tibble, where the cost is that of planning in R.

source("bench/harness.R")

set.seed(1)
small <- tibble(g = sample(letters, 1000, TRUE), k = sample(50, 1000, TRUE), x = runif(1000))
small$y <- rnorm(1000)
names <- tibble(k = 1:50, label = paste("item", k))

pipelines <- list(
  summary = function(data) {
    data |>
      filter(x > 0.2) |>
      mutate(z = x * y + 1) |>
      group_by(g) |>
      summarise(mean = mean(z), n = n()) |>
      arrange(desc(mean))
  },
  join = function(data) {
    data |>
      select(g, k, x) |>
      left_join(names, by = "k") |>
      mutate(share = x / sum(x), .by = g) |>
      filter(share > 0.01) |>
      distinct(g, label)
  },
  rows = function(data) {
    data |>
      rename(value = x) |>
      mutate(a = if_else(y > 0, value, -value), b = round(log(value + 1), 2), c = a * b) |>
      filter(k %in% 1:25, !is.na(c)) |>
      select(g, a:c) |>
      head(10)
  }
)

for (name in names(pipelines)) {
  pipeline <- pipelines[[name]]
  race(
    name,
    pipeline(small),
    millrace = \() replicate(100, collect(pipeline(as_mill(small))), simplify = FALSE)[[1]],
    dplyr = \() replicate(100, pipeline(small), simplify = FALSE)[[1]]
  )
}
finish("verbs", bar = 2)
