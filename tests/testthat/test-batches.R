test_that("mill_batches() reads in order, and can be left early", {
  ids <- mill_seq(5, mill_connect(batch_rows = 2))
  expect_identical(lapply(coro::collect(mill_batches(ids)), \(d) d$id), list(1:2, 3:4, 5L))
  coro::loop(
    for (batch in mill_batches(mill_seq(1e12))) {
      break
    }
  )
  expect_identical(batch$id[1:2], c(1, 2))
})
