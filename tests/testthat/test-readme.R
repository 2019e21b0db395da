test_that("the README's R code runs, and gives dplyr's answer", {
  # R CMD check keeps the sources beside the tests.
  places <- test_path("..", "..", c("README.md", "00_pkg_src/millrace/README.md"))
  skip_if_not(any(file.exists(places)), "The README is not installed")
  lines <- readLines(places[file.exists(places)][[1]])
  fences <- matrix(grep("^```", lines), 2)
  blocks <- fences[, lines[fences[1, ]] == "```r", drop = FALSE]
  code <- unlist(Map(\(from, to) lines[seq(from + 1, to - 1)], blocks[1, ], blocks[2, ]))
  env <- new.env(parent = globalenv())
  result <- eval(parse(text = code), env)

  strong <- filter(mtcars, hp > 100)
  expected <- tibble(cyl = strong$cyl, fit = predict(env$model, strong))
  expect_equal(result, summarise(expected, fit = mean(fit), .by = cyl))
})
