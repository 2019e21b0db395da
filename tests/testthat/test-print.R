test_that("a lazy table prints its first rows", {
  expect_snapshot({
    group_by(as_mill(mixed), g)
    print(filter(mill_seq(1e12), id > 2), n = 2)
    print(mill_seq(1e12), n = 1)
    print(rowwise(as_mill(mtcars), cyl), width = 40)
    filter(as_mill(mixed), i > 100)
    glimpse(as_mill(mixed))
  })
})

test_that("a short table prints whole, as a tibble does", {
  for (rows in c(0, 20, 21)) {
    expect_identical(format(mill_seq(rows))[-1], format(tibble(id = seq_len(rows)))[-1])
  }
  expect_identical(format(as_mill(exotic), n = Inf)[-1], format(exotic, n = Inf)[-1])
})

test_that("completion and str() run nothing", {
  expect_identical(utils::.DollarNames(as_mill(mtcars), "^d"), c("disp", "drat"))
  unknown <- mill_apply(as_mill(mtcars), \(d) stop("It ran."))
  expect_identical(utils::.DollarNames(unknown, ""), character())
  expect_output(str(unknown), "millrace table")
  expect_output(str(mill_uncache(compute(as_mill(mtcars)))), "millrace table")
})

test_that("a document shows the first rows, in its own style for data frames", {
  skip_if_not_installed("rmarkdown")
  skip_if_not(rmarkdown::pandoc_available())
  knit <- function(style) {
    path <- withr::local_tempfile(fileext = ".Rmd", lines = c("```{r}", "mill_seq(1e12)", "```"))
    format <- rmarkdown::html_document(df_print = style)
    made <- rmarkdown::render(path, format, run_pandoc = FALSE, quiet = TRUE, envir = new.env())
    paste(readLines(file.path(dirname(path), basename(made))), collapse = "\n")
  }
  expect_match(knit("default"), "## # A millrace table: 1,000,000,000,000", fixed = TRUE)
  expect_match(knit("kable"), "\\| +10\\|.*The first 10 of 1,000,000,000,000 rows")
  expect_match(knit("paged"), "data-pagedtable.*The first 1,000 of")
})
