test_that("a source function feeds a function of the whole table and its port", {
  con <- mill_connect(batch_rows = 2)
  whole <- \(table, port) tibble(rows = nrow(table), port = port)
  result <- mill_source(\() data.frame(x = 1:5), con = con) |> mill_apply(whole, .rows = Inf)
  expect_identical(collect(result), tibble(rows = 5L, port = 0L))
})

test_that("an endless source ends at head(), and is closed", {
  closed <- FALSE
  endless <- coro::generator(function() {
    on.exit(closed <<- TRUE)
    n <- 0
    repeat {
      n <- n + 1
      yield(list(n = n))
    }
  })
  expect_identical(pull(head(filter(mill_source(endless), n %% 50 == 0), 3)), c(50, 100, 150))
  expect_true(closed)
})
