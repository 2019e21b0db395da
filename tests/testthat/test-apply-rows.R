skip_if_not_installed("coro")

test_that("a generator yields none, one or many rows for each tuple", {
  counts <- coro::generator(function() {
    yield(list(n = 0L))
    yield(data.frame(n = c(1L, 3L)))
  })
  repeated <- coro::generator(function(tuple, port) {
    for (i in seq_len(tuple$n)) {
      yield(list(n = tuple$n, i = i + port))
    }
  })
  for (batch_rows in c(1, 100)) {
    result <- mill_source(counts, con = mill_connect(batch_rows = batch_rows)) |>
      mill_rows(repeated)
    expect_identical(collect(result), tibble(n = c(1L, 3L, 3L, 3L), i = c(1L, 1:3)))
  }
})

test_that("an error names its row", {
  result <- mill_rows(tibble(x = 1:3), \(row) if (row$x == 2) stop("no") else row)
  error <- expect_error(collect(result), "row 2", class = "millrace_udf_error")
  expect_identical(error$data, tibble(x = 2L))
  expect_error(collect(mill_source(\() stop("dry"))), "dry", class = "millrace_udf_error")
})

test_that("a Seurat object passes as a cell through two functions and a filter", {
  skip_if_not_installed("SeuratObject")
  pbmc <- SeuratObject::pbmc_small
  result <- tibble(id = 1:3) |>
    mill_rows(\(row) list(id = row$id, cells = pbmc)) |>
    filter(id != 2) |>
    mill_rows(\(row) list(id = row$id, genes = nrow(row$cells), cells = row$cells)) |>
    collect()
  expect_equal(result[1:2], tibble(id = c(1L, 3L), genes = 230))
  expect_identical(result$cells, list(pbmc, pbmc))
})

test_that("a cached result feeds two branches, and its function runs once", {
  skip_if_not_installed("ggplot2")
  calls <- 0
  shared <- mill_cache(mill_apply(mtcars, .by = am, function(d) {
    calls <<- calls + 1
    list(cars = list(d))
  }))
  draw <- \(row) list(plot = ggplot2::ggplot(row$cars, ggplot2::aes(wt, mpg)))
  plots <- pull(mill_rows(shared, draw), plot)
  html <- pull(mill_rows(shared, \(row) list(html = sprintf("<b>%d</b>", nrow(row$cars)))), html)
  expect_s3_class(plots[[2]], "ggplot")
  expect_identical(plots[[2]]$data$mpg, mtcars$mpg[mtcars$am == 0])
  expect_identical(html, c("<b>13</b>", "<b>19</b>"))
  expect_identical(calls, 2)
})
