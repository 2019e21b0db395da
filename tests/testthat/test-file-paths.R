test_that("a path is a file, several, a folder or a glob", {
  folder <- file.path(local_folder(), "my [1] data")
  files <- c("y=2023/m=01/a.csv", "y=2024/m=02/b.CSV", "y=2024/m=02/c.csv", "y=2024/notes.md")
  files <- file.path(folder, c(files, "_temporary/d.csv", "y=2023/.e.csv"))
  for (i in seq_along(files)) {
    dir.create(dirname(files[[i]]), showWarnings = FALSE, recursive = TRUE)
    writeLines(c("x", i), files[[i]])
  }
  all <- tibble(x = 1:3, y = c(2023L, 2024L, 2024L), m = c("01", "02", "02"))
  read <- function(...) collect(mill_read_csv(...))
  expect_identical(read(paste0(folder, "/")), all)
  expect_identical(read(files[1:3]), all)
  expect_identical(read(files[[1]]), all[1, "x"])
  expect_identical(
    read(folder, col_types = list(y = "c", m = "i"))[1, ],
    tibble(x = 1L, y = "2023", m = 1L)
  )
  withr::local_dir(folder)
  expect_identical(read("y=*/*/*.csv"), all[-2, ])
  expect_identical(read("**/*.csv"), all[-2, ])
  expect_identical(read("y=2024/m*"), all[-1, -2])
  relative <- mill_read_csv(".")
  withr::local_dir(tempdir())
  expect_identical(collect(relative), all)
})

test_that("a path with nothing there is named", {
  folder <- local_folder()
  for (read in readers) {
    expect_file_error(read(file.path(folder, "{gone}%s")), "{gone}%s", "does not exist")
  }
  expect_file_error(mill_read_parquet(folder), "no parquet files")
  expect_file_error(mill_read_csv(file.path(folder, "*.csv")), "no csv files")
  expect_error(mill_read_csv(NA), class = "millrace_argument_error")
})

test_that("names need not be ASCII", {
  skip_if_not(l10n_info()[["UTF-8"]])
  folder <- file.path(local_folder(), "données", c("clé=é", "clé=勾"))
  for (i in 1:2) {
    dir.create(folder[[i]], recursive = TRUE)
    mill_write_csv(tibble(x = i), file.path(folder[[i]], "ü.csv"))
  }
  expected <- set_names(tibble(1:2, c("é", "勾")), c("x", "clé"))
  expect_identical(collect(mill_read_csv(dirname(folder[[1]]))), expected)
})
