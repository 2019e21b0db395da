rows <- 40000L
late <- local_file(
  c("n,x,e,code\n", sprintf("%d,1,,1\n", seq_len(rows - 1)), sprintf("%d,0.5,a,007\n", rows)),
  env = teardown_env()
)
whole <- tibble(
  n = seq_len(rows),
  x = c(rep(1, rows - 1), 0.5),
  e = c(rep(NA, rows - 1), "a"),
  code = c(rep("1", rows - 1), "007")
)

test_that("a value far down widens its column, whatever the query", {
  local_guessing()
  queries <- list(
    identity,
    \(df) summarise(df, x = sum(x), .by = code),
    \(df) head(select(df, x), 2),
    \(df) select(df, where(is.character)),
    \(df) count(filter(df, startsWith(e, "a"))),
    \(df) left_join(select(df, code), tibble(code = "007", k = 1), by = "code"),
    \(df) summarise(df, type = typeof(x)),
    \(df) summarise(df, number = is.numeric(code)),
    \(df) select_if(df, is.character),
    \(df) pull(df, x)
  )
  for (query in queries) {
    result <- query(mill_read_csv(late))
    expect_identical(if (inherits(result, "tbl_mill")) collect(result) else result, query(whole))
  }
  expect_identical(collect(compute(mill_read_csv(late))), whole)
  expect_identical(round_trip(mill_read_csv(late), "parquet"), whole)
})

test_that("printing shows the guess, and other tables learn what a query found", {
  local_guessing()
  source <- mill_read_csv(late)
  earlier <- transmute(source, y = x + 1L)
  expect_match(format(earlier), "<int>", all = FALSE)
  collect(source)
  expect_match(format(earlier), "<dbl>", all = FALSE)
  expect_identical(pull(earlier), whole$x + 1)
})

test_that("a guess that holds costs no second pass", {
  local_guessing()
  source <- mill_read_csv(late)
  expect_identical(pull(summarise(source, max(n))), rows)
  expect_false(step_of(source)$guesses[[1]]$settled)
})

test_that("a function sees each row once, with its final type", {
  local_guessing()
  seen <- list()
  watch <- function(x) {
    seen[[length(seen) + 1]] <<- x
    x
  }
  streamed <- mill_udf(watch, .ptype = double())
  queries <- list(
    \(df) mill_apply(df, \(d) tibble(x = watch(d$x))),
    \(df) mutate(df, x = streamed(x)),
    \(df) mutate(df, x = watch(x))
  )
  for (query in queries) {
    seen <- list()
    collect(query(mill_read_csv(late, con = mill_connect(batch_rows = 5000))))
    expect_identical(unique(vapply(seen, typeof, "")), "double")
    expect_identical(unlist(seen), whole$x)
  }
})

test_that("late JSON keys and late large IPC numbers widen too", {
  local_guessing()
  path <- local_file(rep('{"a":1,"s":{"p":1}}\n', 20000), '{"a":1.5,"s":{"q":"x"},"b":true}\n')
  last <- tibble(a = 1.5, s = tibble(p = NA_integer_, q = "x"), b = TRUE)
  expect_identical(tail(collect(mill_read_json(path)), 1), last)
  expect_identical(collect(filter(mill_read_json(path), b)), last)
  skip_if_not_installed("arrow")
  big <- tibble(x = bit64::as.integer64(c(1, 2, 2^40)))
  arrow::write_feather(big, path, chunk_size = 1)
  expect_identical(collect(mill_read_ipc(path)), big)
})
