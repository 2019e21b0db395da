rows <- withr::with_seed(
  1,
  tibble(
    g = sample(c("b", "a", NA, "d", "c"), 40, TRUE),
    f = factor(sample(c("u", "w"), 40, TRUE), c("w", "v", "u")),
    i = sample(c(1:6, NA), 40, TRUE),
    x = round(rnorm(40), 1),
    day = as.Date("2024-01-01") + sample(9, 40, TRUE)
  )
)
labels <- tibble(i = c(2, 9, NA, 2, 5, 1), label = letters[1:6], x = 6:1)

test_that("every kind of column travels as it is", {
  con <- local_staged()
  expect_spread(con, identity, exotic)
  expect_spread(con, \(df) group_by(df, g), mixed)
  expect_spread(con, identity, mixed[0, ])
})

test_that("verbs on rows share one stage", {
  con <- local_staged()
  twice <- mill_udf(\(x) 2 * x)
  pipeline <- function(df) {
    filter(df, x > -1) |>
      mutate(y = twice(x), across(i, \(v) v + 1L), z = ifelse(x > 2, 0.5, i)) |>
      select(!day, k = g)
  }
  expect_spread(con, pipeline, rows)
  expect_identical(count_stages(pipeline(as_mill(rows, con = con))), 1L)
  expect_spread(con, \(df) mutate(df, y = factor(x)), rows)
  times <- tibble(a = .POSIXct(c(1, 100, 5000), "UTC"), b = .POSIXct(0, "UTC"))
  expect_spread(con, \(df) mutate(df, gap = as.numeric(a - b)), times)
  expect_spread(con, \(df) mutate(rowwise(df), y = rev(c(x, i))[1]), rows)
  expect_identical(pull(mill_while(mill_seq(4, con), id < 6, id = id * 2L)), c(8L, 8L, 6L, 8L))
})

test_that("partial summaries merge to dplyr's", {
  con <- local_staged()
  summaries <- function(df, ...) {
    summarise(
      df,
      n(),
      total = sum(i, na.rm = TRUE),
      per = total / n(),
      m = mean(i),
      when = mean(day),
      low = min(i, na.rm = TRUE),
      high = max(day),
      s = sd(i, na.rm = TRUE),
      v = var(x),
      some = any(i > 5),
      ...
    )
  }
  expect_spread(con, summaries, rows)
  expect_spread(con, \(df) summaries(df, .by = c(g, f)), rows)
  expect_spread(con, \(df) summarise(group_by(df, g, i), x = mean(x)), rows)
  expect_spread(con, \(df) summarise(filter(df, x > 9), n = n(), m = mean(x)), rows)
  expect_spread(con, \(df) summarise(df, i = sum(x), .by = i), rows)
  expect_spread(con, \(df) count(df, f, .drop = FALSE), rows)
  expect_spread(con, \(df) count(group_by(df, f), g, wt = i, sort = TRUE), rows)
  expect_output(explain(summaries(as_mill(rows, con = con), .by = g)), "merge the states")
})

for (small in c(FALSE, TRUE)) {
  test_that(paste("shuffles keep dplyr's order, with", if (small) "few rows" else "many rows"), {
    con <- local_staged(small)
    expect_spread(con, \(df) summarise(df, m = median(x), r = rev(i)[1], .by = g), rows)
    expect_spread(con, \(df) mutate(df, y = cumsum(x), .by = g) |> head(25), rows)
    expect_spread(con, \(df) slice_max(group_by(df, g), x, n = 2) |> distinct(f), rows)
    expect_spread(con, \(df) arrange(df, desc(i), f) |> mutate(row = row_number()), rows)
    expect_spread(con, \(df) distinct(df, i, f, .keep_all = TRUE), rows)
    expect_spread(con, \(x, y) full_join(x, y, "i", relationship = "many-to-many"), rows, labels)
    expect_spread(
      con,
      \(x, y) inner_join(y, x, join_by(i, x > x)) |> mutate(n = row_number(), .by = g),
      rows,
      labels
    )
    expect_spread(con, \(x) left_join(x, labels[-1, ], "i") |> anti_join(labels[1, ], "i"), rows)
  })
}

test_that("a stage's job holds no rows", {
  table <- as_mill(tibble(g = 1:2e4, x = runif(2e4)), con = local_staged())
  pipe <- pipe_lines
  sizes <- NULL
  local_mocked_bindings(pipe_lines = function(spark, inputs, route, job) {
    sizes <<- c(sizes, length(serialize(job$value, NULL)))
    pipe(spark, inputs, route, job)
  })
  collect(left_join(table, summarise(table, m = sum(x), .by = g), "g"))
  expect_lt(max(sizes), 1e5)
})

test_that("verbs on the same groups share one shuffle", {
  con <- local_staged()
  pipeline <- function(df) {
    group_by(df, g) |>
      mutate(across(where(is.numeric), lag)) |>
      filter(row_number() > 1) |>
      mutate(z = rev(x))
  }
  expect_spread(con, pipeline, rows)
  expect_identical(count_stages(pipeline(as_mill(rows, con = con))), 2L)
})

test_that("functions get whole groups and exact runs, and the local random numbers", {
  con <- local_staged()
  both <- function(run) {
    expect_identical(run(as_mill(rows, con = con)), run(as_mill(rows)))
  }
  draw <- \(d) list(x = d$x, r = runif(1))
  both(\(x) collect(mill_apply(x, draw, .by = g, .seed = 1)))
  both(\(x) mill_map(group_by(x, i), draw, .seed = 1))
  both(\(x) mill_map(filter(x, x > -1), draw, .rows = 7, .seed = 1))
  both(\(x) mill_reduce(group_by(x, g), \(d) d$x, c))
  both(\(x) collect(filter(mill_apply(x, \(d) if (d$g[1] %in% "a") d["x"], .by = g), x > 0)))
  both(\(x) collect(mill_apply(filter(x, x > 9), \(d) list(n = nrow(d)))))
})

test_that("errors, skipped groups and output arrive", {
  table <- as_mill(rows, con = local_staged())
  picky <- \(d) if (d$g[1] %in% c("a", "b", "c")) stop("no") else nrow(d)
  error <- expect_error(mill_map(table, picky, .by = g), "no", class = "millrace_udf_error")
  expect_identical(error$data, filter(rows, g == error$key$g))
  expect_warning(mill_map(table, picky, .by = g, .on_error = "skip"), "3 times")
  expect_output(mill_map(table, \(d) cat("seen"), .rows = Inf), "seen")
})

test_that("what can't be spread is refused, and says why", {
  table <- as_mill(rows, con = local_staged())
  centre <- \(x) x - mean(x)
  expect_error(mutate(table, y = centre(x)), "centre.*mill_udf", class = "millrace_spread_error")
  late <- mutate(mill_apply(table, identity), y = paste(g, collapse = ""))
  expect_error(collect(late), "compute", class = "millrace_spread_error")
  expect_error(left_join(table, table, join_by(x > x)), "equality", class = "millrace_spread_error")
  expect_error(group_split(table, g), "collect", class = "millrace_spread_error")
  expect_error(mill_lm(x ~ scale(i), table), "scale", class = "millrace_spread_error")
})

test_that("a stored table, or one whose names were asked for, is not computed again", {
  con <- local_staged()
  log <- withr::local_tempfile()
  noted <- mill_apply(as_mill(rows, con = con), function(d) {
    cat(d$x, "", file = log, append = TRUE)
    d
  })
  expect_named(noted, names(rows))
  compute(noted, "kept")
  expect_identical(collect(tbl(con, "kept")), rows)
  expect_output(print(tbl(con, "kept")), "on Spark: \\?\\? . 5")
  expect_setequal(scan(log, quiet = TRUE), rows$x)
  expect_length(scan(log, quiet = TRUE), 40)
})

test_that("files are written and read in parts", {
  con <- local_staged()
  path <- withr::local_tempfile()
  mill_write_parquet(arrange(as_mill(rows, con = con), x), path)
  expect_length(dir(path), 3)
  expect_identical(collect(mill_read_parquet(path, con = con)), arrange(rows, x))
  text <- withr::local_tempfile()
  mill_write_csv(mill_read_parquet(path, con = con), text, "f")
  expect_identical(collect(mill_read_csv(text, con = con)), collect(mill_read_csv(text)))
})

test_that("a model is the local one", {
  table <- as_mill(rows, con = local_staged())
  formula <- I(x > 0) ~ g + f + factor(i %% 2) + log(i)
  fit <- mill_glm(formula, binomial(), table)
  local <- glm(formula, binomial(), rows)
  expect_equal(coef(fit), coef(local), tolerance = 1e-6)
  expect_equal(vcov(fit), vcov(local), tolerance = 1e-6)
  expect_equal(AIC(fit), AIC(local), tolerance = 1e-6)
  weighted <- mill_lm(x ~ g, table, weights = i - 1)
  expect_equal(logLik(weighted), logLik(lm(x ~ g, rows, weights = i - 1)), ignore_attr = TRUE)
})

test_that("named tables are listed, replaced only on request, and go with their connection", {
  con <- local_staged()
  table <- copy_to(con, mixed, "first")
  expect_identical(src_tbls(con), "first")
  expect_identical(utils::.DollarNames(table, "^[gx]"), c("g", "x"))
  expect_error(copy_to(con, mixed, "first"), "exists", class = "millrace_argument_error")
  expect_error(copy_to(con, mixed, "new", overwrite = NA), class = "millrace_argument_error")
  copy_to(con, mixed[1:2, ], "first", overwrite = TRUE)
  expect_identical(collect(table), mixed[1:2, ])
  expect_error(summary(table), class = "millrace_spread_error")
  mill_disconnect(con)
  expect_error(tbl(con, "first"), "closed", class = "millrace_state_error")
})
