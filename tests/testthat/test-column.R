test_that("every type of column passes through the engine unchanged", {
  expect_parity(identity, exotic, native = TRUE)
  expect_parity(\(df) filter(df, id < 3), exotic, native = TRUE)
  expect_parity(\(df) filter(df, id > 9), exotic, native = TRUE)
  expect_parity(\(df) df |> arrange(id) |> compute() |> head(3), exotic, native = TRUE)
})

test_that("R's own methods run on classes that the engine does not know", {
  expect_parity(\(df) mutate(df, a = complex * 2, b = matrix + 1L, c = frame$u), exotic)
  expect_parity(\(df) mutate(df, a = named * 2, b = labelled + 1, c = big + 1L), exotic)
  series <- tibble(x = stats::ts(c(3, NA, 1)))
  expect_parity(\(df) df |> mutate(y = x + 1, z = is.na(x)) |> arrange(x), series)
  expect_parity(\(df) mutate(df, classed + 1), exotic, fails = TRUE)
})

test_that("a data frame's attributes are kept where dplyr keeps them", {
  noted <- structure(mixed, source = "survey")
  expect_parity(\(df) df |> filter(b) |> mutate(y = 1) |> select(y, g), noted)
  expect_parity(\(df) summarise(df, n = n(), .by = g), noted)
})

test_that("a result does not share memory that later changes", {
  x <- c(1, 2, 3)
  table <- as_mill(tibble(x))
  first <- pull(table)
  first[[1]] <- 100
  x[[2]] <- 200
  expect_identical(pull(mutate(table, x + 0)), c(1, 2, 3))
})

test_that("text that the bridge stores itself survives every collection", {
  stored <- compute(mutate(mill_seq(40), s = paste0("made ", id %% 3L)))
  handle <- step_of(stored)$frame$stored[[2]]$handle
  settings <- step_of(stored)$con$settings
  rm(stored)
  gctorture2(3)
  text <- tryCatch(
    .Call(wrap__rust_export, list(handle), settings)[[1]],
    finally = gctorture(FALSE)
  )
  free_columns(list(list(handle = handle)))
  gc(full = FALSE)
  gc()
  expect_identical(text, paste0("made ", 1:40 %% 3L))
})

test_that("text with very many distinct strings keeps its gaps, repeats and encodings", {
  spellings <- c("caf\u00e9", iconv("caf\u00e9", "UTF-8", "latin1"))
  data <- tibble(s = c(sprintf("%06d", 1:2e5), NA, "", spellings, "000007", NA))
  table <- as_mill(data)
  expect_identical(collect(table), data)
  repeats <- \(df) filter(count(df, s), n > 1)
  expect_identical(collect(repeats(table)), repeats(data))
})
