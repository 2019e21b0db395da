test_that("files stream through a function that runs on the executors", {
  path <- withr::local_tempfile()
  mill_write_parquet(as_spread(flights, con), path)
  expect_length(dir(path), 2)
  slope <- 0.02
  score <- \(d) tibble(carrier = d$carrier, p = plogis(slope * d$dep_delay), pid = Sys.getpid())
  pipeline <- function(con) {
    mill_read_parquet(path, con = con) |>
      filter(distance > 500) |>
      mill_apply(score) |>
      summarise(p = mean(p, na.rm = TRUE), n = n(), a = min(pid), b = max(pid), .by = carrier)
  }
  result <- collect(pipeline(con))
  expect_null(difference(result[1:3], collect(pipeline(NULL))[1:3]))
  expect_length(setdiff(c(result$a, result$b), Sys.getpid()), 2)
})

test_that("joins, windows, sorts and distinct rows are dplyr's", {
  planes <- nycflights13::planes[c("tailnum", "seats")]
  expect_spread(con, \(x, y) full_join(x, y, "tailnum"), some, planes)
  expect_spread(
    con,
    \(df) mutate(group_by(df, carrier), total = cumsum(month), before = lag(time_hour)),
    some
  )
  expect_spread(con, \(df) distinct(df, origin, carrier) |> arrange(desc(carrier)), some)
})

test_that("unions, row numbers and tidyr's verbs are dplyr's", {
  pipeline <- function(x) {
    union_all(filter(x, month == 1), filter(x, month == 7)) |>
      add_count(carrier) |>
      mutate(row = row_number()) |>
      tidyr::pivot_longer(ends_with("delay")) |>
      tail(500)
  }
  expect_spread(con, pipeline, some)
})

test_that("tables without rows are joined, written and given to sparklyr", {
  expect_spread(con, \(x, y) full_join(x, filter(y, month > 12), "tailnum"), head(some), some)
  none <- filter(as_spread(some["month"], con), month > 12)
  expect_identical(sparklyr::sdf_nrow(sparklyr::sdf_register(none)), 0)
  path <- withr::local_tempfile()
  mill_write_parquet(none, path)
  expect_identical(collect(mill_read_parquet(path)), some[0, "month"])
})

test_that("executors read object storage", {
  server <- local_minio("../testthat/proxy.py")
  url <- "s3://data/flights.parquet"
  mill_write_parquet(
    as_mill(some, con = mill_connect(storage = server$storage)),
    url,
    group_rows = 999
  )
  table <- mill_read_parquet(url, con = mill_connect(spark = sc, storage = server$storage))
  expect_identical(collect(count(table, carrier)), count(some, carrier))
})

test_that("each weekday gets a model from its whole group", {
  fit <- \(d) biglm::biglm(arr_delay ~ dep_delay + distance, d)
  fits <- mill_map(as_mill(flights, con = con), fit, .by = weekday)
  expect_named(fits, unique(flights$weekday))
  expect_length(fits, 7)
  expect_equal(lapply(fits, \(x) x$qr), lapply(mill_map(flights, fit, .by = weekday), \(x) x$qr))
})

test_that("mill_glm(), mill_reduce() and mill_while() give the local answers", {
  formula <- I(arr_delay > 15) ~ distance + origin + weekday
  table <- compute(as_mill(some, con = con))
  fit <- mill_glm(formula, binomial(), table)
  local <- glm(formula, binomial(), some)
  expect_equal(coef(summary(fit)), coef(summary(local)), tolerance = 1e-6)
  expect_equal(deviance(fit), deviance(local))
  expect_identical(mill_reduce(table, nrow, `+`), nrow(some))
  expect_identical(pull(mill_while(mill_seq(3, con), id < 6, id = id * 2L)), c(8L, 8L, 6L))
})

test_that("tables go to sparklyr and back", {
  data <- head(mutate(some, day = as.Date(time_hour), late = arr_delay > 0), 3000)
  native <- sparklyr::sdf_register(as_mill(data, con = con))
  expect_s3_class(native, "tbl_spark")
  expect_equal(sparklyr::sdf_nrow(filter(native, month == 1)), sum(data$month == 1))
  back <- collect(as_mill(native, con = con))
  attr(data$time_hour, "tzone") <- attr(back$time_hour, "tzone")
  expect_identical(back, mutate(data, origin = as.character(origin)))
})

test_that("a BIGINT has one type in every partition", {
  native <- \(top) {
    sql <- "SELECT if(id = 0, 2000000000L, %s) AS b FROM range(0, 2, 1, 2)"
    as_mill(sparklyr::sdf_sql(sc, sprintf(sql, top)), con = con)
  }
  expect_identical(pull(mutate(native("5000000000L"), b + b)), bit64::as.integer64(c(4e9, 1e10)))
  expect_identical(pull(native("1L")), c(2000000000L, 1L))
})

test_that("a task has its executor's memory, and can't end early in silence", {
  expect_identical(con$spark$settings$memory_limit, 2^30)
  quits <- \(d) if (1 %in% d$id) quit(save = "no") else d
  expect_error(collect(mill_apply(mill_seq(4, con), quits)), class = "millrace_spark_error")
})

test_that("rows are appended from the executors", {
  path <- withr::local_tempfile()
  for (i in 1:2) {
    mill_write_parquet(mutate(mill_seq(4, con), odd = id %% 2L), path, "odd", mode = "append")
  }
  expect_identical(sort(pull(mill_read_parquet(path), id)), rep(1:4, each = 2))
})

test_that("an error arrives with its message and group", {
  picky <- \(d) if (d$origin[1] == "JFK") stop("too busy") else nrow(d)
  result <- mill_apply(as_mill(some, con = con), picky, .by = origin)
  error <- expect_error(collect(result), "JFK.*too busy", class = "millrace_udf_error")
  expect_identical(error$data, filter(some, origin == "JFK"))
})

test_that("executors without this millrace say what to install", {
  failure <- function(library) {
    rscript <- file.path(R.home("bin"), "Rscript")
    variables <- paste0(c("R_LIBS=", "R_LIBS_USER=", "R_LIBS_SITE="), shQuote(library))
    sc$config$spark.r.command <- paste(c("env", variables, shQuote(rscript)), collapse = " ")
    table <- mill_seq(3, mill_connect(spark = sc))
    conditionMessage(expect_error(collect(table), class = "millrace_spark_error"))
  }
  library <- withr::local_tempdir()
  advice <- paste("Install\\s+millrace\\s+", packageVersion("millrace"), sep = "")
  expect_match(failure(library), paste0("can't\\s+load\\s+millrace.*", advice))
  older <- file.path(withr::local_tempdir(), "millrace")
  dir.create(older)
  writeLines(c("Package: millrace", "Version: 0.0.1"), file.path(older, "DESCRIPTION"))
  file.create(file.path(older, "NAMESPACE"))
  tools::Rcmd(c("INSTALL", "-l", shQuote(c(library, older))), stdout = FALSE, stderr = FALSE)
  expect_match(failure(library), paste0("has\\s+millrace\\s+0.0.1.*", advice))
})
