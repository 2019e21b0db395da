con <- local_workers(1)
cars <- as_mill(mtcars, con = con)
folder <- withr::local_tempdir()

test_both_ways("a script scores each group with a model from its resources", function(parallel) {
  model <- lm(mpg ~ wt, mtcars)
  save(model, file = file.path(folder, "model.rda"))
  path <- file.path(folder, "score.R")
  writeLines(c("load('model.rda')", "to <- data.frame(guess = predict(model, from))"), path)
  score <- mill_script(path, NULL, "from", "to", file.path(folder, "model.rda"))
  home <- getwd()
  expect_equal(
    collect(mill_apply(cars, score, .by = cyl, .parallel = parallel)),
    reframe(as_tibble(mtcars), guess = unname(predict(model, pick(wt))), .by = cyl)
  )
  expect_identical(getwd(), home)
})

test_both_ways("a script loads a package from a resource folder", function(parallel) {
  package <- file.path(folder, "tripler")
  dir.create(file.path(package, "R"), recursive = TRUE, showWarnings = FALSE)
  writeLines(c("Package: tripler", "Version: 1.0"), file.path(package, "DESCRIPTION"))
  writeLines("export(triple)", file.path(package, "NAMESPACE"))
  writeLines("triple <- function(x) 3L * x", file.path(package, "R", "triple.R"))
  withr::defer(if (isNamespaceLoaded("tripler")) unloadNamespace("tripler"))
  script <- mill_script(
    text = "library(tripler); output <- triple(nrow(input))",
    resources = package
  )
  expect_identical(pull(mill_apply(cars, script, .by = am, .parallel = parallel)), c(39L, 57L))
})

test_that("an archive is there by its name, and unpacked", {
  withr::local_dir(folder)
  writeLines("inside", "note.txt")
  utils::tar("notes.tar.gz", "note.txt", compression = "gzip")
  text <- "output <- c(file.exists('notes.tar.gz'), readLines('note.txt'))"
  expect_identical(mill_script(text = text, resources = "notes.tar.gz")(), c("TRUE", "inside"))
})

test_both_ways("two scripts do not see each other's variables", function(parallel) {
  writeLines("sourced <- 1", file.path(folder, "helper.R"))
  first <- mill_script(
    text = "secret <- 1; leaked <<- 2; source('helper.R'); output <- input[sourced, ]",
    resources = file.path(folder, "helper.R")
  )
  second <- mill_script(text = "output <- sapply(c('secret', 'leaked', 'sourced'), exists)")
  result <- mill_apply(cars, first, .parallel = parallel) |>
    mill_apply(second, .parallel = parallel)
  expect_identical(unname(pull(result)), c(FALSE, FALSE, FALSE))
})

test_that("a script can give what it prints, and take factors and arguments", {
  text <- c("class(input$x)", "hidden <- 1", "cat(extra, '\n', sep = '')")
  script <- mill_script(text = text, output = NULL, strings_as_factors = TRUE)
  expect_identical(pull(mill_apply(tibble(x = "a"), script, extra = 7)), c('[1] "factor"', "7"))
})

test_that("a bad script is refused with its cause", {
  expect_error(mill_script("absent.R"), "absent.R", class = "millrace_file_error")
  expect_error(mill_script(text = "1", resources = "gone"), "gone", class = "millrace_file_error")
  expect_error(mill_script(text = c("1", "2 +)")), ":2:", class = "millrace_script_error")
  expect_error(mill_map(cars, mill_script(text = "1")), "output", class = "millrace_udf_error")
})
