test_that("a data.table that is changed in place leaves its lazy table alone", {
  skip_if_not_installed("data.table")
  dt <- data.table::data.table(k = c("b", "a"), v = c(1, 2), key = "k")
  x <- as_mill(dt)
  data.table::set(dt, 1L, "v", 99)
  data.table::setnames(dt, "k", "key")
  expect_identical(collect(x), tibble(k = c("a", "b"), v = c(2, 1)))
  expect_identical(
    data.table::as.data.table(x),
    data.table::data.table(k = c("a", "b"), v = c(2, 1))
  )
})

test_that("ggplot() and its layers take lazy tables", {
  skip_if_not_installed("ggplot2")
  layers <- function(df) {
    plot <- ggplot2::ggplot(group_by(df, am), ggplot2::aes(cyl, mpg)) +
      ggplot2::geom_point() +
      ggplot2::geom_line(data = summarise(df, mpg = mean(mpg), .by = cyl))
    ggplot2::ggplot_build(plot)$data
  }
  expect_equal(layers(as_mill(mtcars)), layers(as_tibble(mtcars)))
})

run_script <- function(...) {
  skip_on_cran()
  skip_if_not_installed("callr")
  path <- withr::local_tempfile(fileext = ".R", lines = c(...))
  callr::rscript(path, fail_on_status = FALSE, show = FALSE)
}

test_that("code that sees only its own imports needs nothing attached, and prints nothing", {
  job <- run_script(
    "options(cli.progress_show_after = 0)",
    "imports <- list2env(list(n = dplyr::n, .data = dplyr::.data), parent = baseenv())",
    "total <- function(rows) {",
    "  x <- dplyr::mutate(millrace::mill_seq(rows), odd = .data$id %% 2 == 1)",
    "  x <- dplyr::slice_max(dplyr::summarise(x, k = n(), .by = 'odd'), .data$k)",
    "  dplyr::pull(millrace::mill_apply(x, function(d) d), 'k')",
    "}",
    "environment(total) <- imports",
    "cat(total(2000001), any(c('package:millrace', 'package:dplyr') %in% search()))"
  )
  expect_identical(
    job[c("status", "stdout", "stderr")],
    list(status = 0L, stdout = "1000001 FALSE", stderr = "")
  )
})

test_that("a script that fails says why, and exits with an error", {
  job <- run_script(
    "x <- millrace::mill_apply(mtcars, function(d) stop('no fit'), .by = cyl)",
    "dplyr::collect(x)",
    "cat('went on')"
  )
  expect_identical(job[c("status", "stdout")], list(status = 1L, stdout = ""))
  expect_match(job$stderr, "cyl = 6.*no fit")
})
