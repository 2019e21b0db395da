test_that("a mistake is an error at the verb that makes it", {
  table <- as_mill(mixed)
  expect_snapshot(error = TRUE, {
    mutate(table, y = xx + 1)
    filter(table, is.element(gg, "a"))
    summarise(table, m = sum(g))
    select(table, gg)
    arrange(table, desc(xx))
    filter(table, x + 1)
  })
  expect_error(mutate(table, y = g * 2), class = "millrace_type_error")
  expect_error(mutate(mutate(table, y = rev(x)), z = yy), class = "millrace_column_error")
})

test_that("nothing runs until a result is asked for", {
  query <- as_mill(mixed) |> mutate(y = stop("ran")) |> filter(b) |> mill_apply(\(d) stop("ran"))
  expect_output(explain(query), "mill_apply")
  expect_error(collect(query), "ran", class = "millrace_udf_error")
})
