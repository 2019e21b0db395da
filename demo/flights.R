library(dplyr, warn.conflicts = FALSE)
library(millrace)
flights <- nycflights13::flights

# An ordinary R model: will this flight be over a quarter of an hour late?
model <- glm(arr_delay > 15 ~ hour + distance + origin, binomial, filter(flights, day == 1))

# An ordinary dplyr pipeline, with an R function in the middle.
score <- function(d) tibble(carrier = d$carrier, risk = unname(predict(model, d, "response")))
riskiest <- function(table, apply) {
  table |>
    filter(.data$distance > 500, !is.na(.data$arr_delay)) |>
    select("carrier", "hour", "distance", "origin") |>
    apply(score) |>
    summarise(flights = n(), risk = mean(.data$risk), .by = "carrier") |>
    arrange(desc(.data$risk))
}

query <- riskiest(as_mill(flights), mill_apply)
explain(query)
answer <- collect(query)
print(answer, n = 5)

stopifnot(all.equal(answer, riskiest(flights, \(d, f) f(d))))
cat("dplyr gives the same answer.\n\n")

# A loop on a cached table: drop outlying delays until none is left.
delays <- as_mill(flights) |>
  select(dep_delay) |>
  filter(!is.na(dep_delay)) |>
  compute()
repeat {
  now <- collect(summarise(delays, n = n(), mean = mean(dep_delay), sd = sd(dep_delay)))
  cat(sprintf("%d flights: %.1f minutes late, sd %.1f\n", now$n, now$mean, now$sd))
  delays <- compute(filter(delays, abs(dep_delay - now$mean) <= 5 * now$sd))
  if (pull(count(delays)) == now$n) {
    break
  }
}
