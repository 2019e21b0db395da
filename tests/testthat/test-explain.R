test_that("explain() says what runs in R, and why", {
  shift <- function(v) v - min(v)
  query <- as_mill(mixed) |> filter(i > 0) |> mutate(y = shift(x), p = pnorm(x), .by = g)
  expect_snapshot({
    explain(query)
    explain(summarise(filter(as_mill(mixed), b), m = mean(x), .by = g))
  })
})
