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
  twice <- mill_udf(\(x) 2 * x, .ptype = double())
  pipeline <- function(df) {
    filter(df, x > -1) |>
      mutate(y = twice(x), across(i, \(v) v + 1L)) |>
      select(!day, k = g)
  }
  expect_spread(con, pipeline, rows)
  expect_identical(count_jobs(pipeline(as_spread(rows, con))), 1L)
  expect_spread(con, \(df) mutate(df, y = factor(x), z = ifelse(x > 2, 0.5, i)), rows)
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
  expect_output(explain(summaries(as_spread(rows, con), .by = g)), "partial agg.*final agg")
  expect_spread(con, \(df) summarise(arrange(df, x), a = first(i), b = last(i), .by = g), rows)
  # One group's overflow makes the column a double in every partition.
  large <- tibble(g = c(1, 1, 2:9), i = c(2e9L, 2e9L, 1e9L + 1:8))
  expect_spread(con, \(df) mutate(summarise(df, i = sum(i), .by = g), i = i * 9L), large)
})

for (small in c(0, 500, 1e7)) {
  test_that(paste("shuffles keep dplyr's order, if up to", small, "bytes are gathered"), {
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
  largest_job <- function(n) {
    con <- local_staged()
    twice <- mill_udf(abs)
    table <- mutate(as_spread(tibble(g = 1:n %% 9L, x = 1:n / 2), con), y = twice(x))
    collect(tidyr::nest(left_join(table, summarise(table, m = sum(x), .by = g), "g"), .by = m))
    max(con$spark$jobs)
  }
  expect_lt(largest_job(2e4), largest_job(20) + 1000)
  expect_lt(largest_job(20), 1e5)
})

test_that("verbs on the same groups share one shuffle", {
  con <- local_staged()
  pipeline <- function(df) {
    group_by(df, g) |>
      mutate(across(where(is.numeric), lag)) |>
      filter(row_number() > 1) |>
      summarise(x = median(x))
  }
  expect_spread(con, pipeline, rows)
  expect_identical(count_jobs(pipeline(as_spread(rows, con))), 2L)
})

test_that("filters and columns are cut before a shuffle, and a small side is broadcast", {
  plan <- function(con) {
    joined <- inner_join(as_spread(rows, con), as_spread(labels[-1, ], con), "i")
    capture.output(explain(select(filter(joined, g == "a"), label)))
  }
  shuffled <- plan(local_staged())
  expect_lt(grep("filter g", shuffled), max(grep("partition by hash", shuffled)))
  expect_length(grep("\\] shuffle stage", shuffled), 2)
  con <- local_staged(0, 1e6)
  expect_match(plan(con), "broadcast stage 1", all = FALSE)
  joined <- semi_join(as_spread(rows, con), labels, "i")
  expect_identical(count_jobs(joined), 1L)
})

test_that("a many-to-many join warns wherever its halves are", {
  x <- tibble(k = c(1:20, 1))
  for (broadcast in c(0, 1e6)) {
    con <- local_staged(0, broadcast)
    for (twice in 2:5) {
      y <- tibble(k = c(1:20, twice))
      expect_warning(collect(left_join(as_spread(x, con), y, "k")), "many-to-many")
      expect_no_warning(collect(left_join(as_spread(x[-1, ], con), y, "k")))
    }
  }
})

test_that("row numbers and totals of a whole table stay on the executors", {
  con <- local_staged()
  pipeline <- \(df) mutate(arrange(df, i), row = row_number(), share = x / sum(x), n = n())
  expect_spread(con, pipeline, rows)
  expect_match(capture.output(explain(pipeline(as_spread(rows, con)))), "give each", all = FALSE)
})

# The partitions in which `code` calls `note()`, which gives its argument.
noted_partitions <- function(code) {
  log <- withr::local_tempfile(lines = character())
  note <- function(x) {
    cat(c(asNamespace("millrace")$the$partition, 0)[[1]], "\n", file = log, append = TRUE)
    x
  }
  result <- code(note)
  if (is_lazy(result)) {
    collect(result)
  }
  sort(unique(scan(log, quiet = TRUE)))
}

test_that("users' functions run on the executors, and give the local answers", {
  con <- local_staged()
  models <- tibble(f = factor(c("u", "w")), fit = list(1, 2))
  calls <- list(
    \(x, note) mutate(x, y = rev(note(x)), .by = i),
    \(x, note) filter(group_by(x, i), note(x) > 0),
    \(x, note) summarise(x, m = toString(note(x)), .by = i),
    \(x, note) mutate(x, y = mill_udf(note)(x)),
    \(x, note) mutate(rowwise(x), y = note(x)),
    \(x, note) group_modify(group_by(x, i), \(d, key) note(d[1, ])),
    \(x, note) mill_apply(arrange(x, x), note),
    \(x, note) mill_rows(x, \(row) note(row["x"])),
    \(x, note) mill_cogroup(x, labels, \(a, b) list(n = note(nrow(a) - nrow(b))), .by = i),
    \(x, note) mill_score(x, models, \(fit, d) note(fit * d$x)),
    \(x, note) mill_iterate(x, \(x) mutate(x, x = rev(note(x)), .by = i), .times = 2),
    \(x, note) mill_map(x, note, .by = i),
    \(x, note) mill_reduce(x, \(d) note(d$x), c)
  )
  result <- \(x) if (is_lazy(x)) collect(x) else x
  for (call in calls) {
    table <- as_mill(rows, con = con)
    expect_identical(noted_partitions(\(note) call(table, note)), c(1, 2, 3))
    same <- \(x) x
    expect_identical(result(call(table, same)), result(call(as_mill(rows), same)))
  }
})

test_that("partitions whose results have other types are combined as groups are", {
  con <- local_staged()
  values <- list(NA, 1L, 2.5)
  expect_spread(con, \(df) mutate(df, y = values[[k[1]]], .by = k), tibble(k = c(1:3, 3:1)))
  expect_spread(con, \(df) mutate(df, y = rev(factor(rev(g))), .by = i), rows)
  expect_spread(con, \(df) reframe(df, y = rev(if (i[1] %in% 3) c(a = 1) else 2), .by = i), rows)
})

test_that("a later expression sees a column's type as it is for all groups", {
  con <- local_staged()
  same <- \(x) identity(rev(x))
  pipeline <- \(df) mutate(df, z = same(cut(x, 2)), code = as.integer(z), z = NULL, .by = day)
  expect_spread(con, pipeline, rows)
  keys <- tibble(k = 1:6)
  expect_spread(
    con,
    \(df) summarise(df, z = same(if (k > 4) 1.5 else 1e5L), s = paste(z), .by = k),
    keys
  )
  unlike <- summarise(as_spread(keys, con), z = same(if (k > 2) "a" else TRUE), .by = k)
  expect_error(collect(unlike), class = "vctrs_error_ptype2")
})

test_that("a partition whose results have no rows still has a say in the columns", {
  cells <- rep(list(tibble(a = integer(), z = character()), tibble(a = 1L)), c(3, 6))
  expect_spread(local_staged(), \(df) tidyr::unnest(df, l), tibble(i = 1:9, l = cells))
})

test_that("a group of several batches can be looked at while it is summarised", {
  table <- tibble(p = rep(1:3, each = 20))
  expect_spread(
    local_staged(batch_rows = 7),
    \(df) summarise(df, factor(letters[p[1]]), .by = p),
    table
  )
})

test_that("code that draws, counts groups or assigns gives dplyr's answer", {
  con <- local_staged()
  hidden <- \(n) do.call(paste0("run", "if"), list(n))
  for (draw in list(runif, hidden)) {
    pipeline <- \(df) mutate(df, y = rev(draw(n())), .by = g)
    expected <- withr::with_seed(1, collect(pipeline(as_streamed(rows))))
    expect_identical(withr::with_seed(1, collect(pipeline(as_spread(rows, con)))), expected)
  }
  expect_spread(con, \(df) mutate(df, y = rev(x) + cur_group_id(), .by = g), rows)
  expect_spread(con, \(df) mutate(df, across(where(\(v) anyNA(v)), rev), .by = day), rows)
  state <- rlang::env(emptyenv(), calls = 0)
  counted <- summarise(as_spread(rows, con), call = (state$calls <- state$calls + 1), .by = g)
  expect_identical(pull(counted), as.double(1:5))
  noisy <- mill_udf(\(id) runif(length(id)), .ptype = double())
  draws <- mutate(mill_seq(30, con), u = noisy(id))
  expect_length(unique(pull(draws)), 30)
  expect_identical(pull(draws), pull(draws))
})

test_that("arguments that a function quotes travel as code", {
  x <- 100
  total <- function(df, value, ...) {
    collect(mill_apply(df, \(d) summarise(d, s = sum({{ value }}), ...), .by = g))
  }
  expected <- summarise(rows, s = sum(x), m = max(i), .by = g)
  expect_identical(total(as_spread(rows, local_staged()), x, m = max(i)), expected)
})

test_that("printing calls a function on only the first rows of each partition", {
  log <- withr::local_tempfile()
  noted <- mill_apply(mill_seq(3000, local_staged(batch_rows = 50)), function(d) {
    cat(d$id, "", file = log, append = TRUE)
    d
  })
  expect_output(print(select(noted, id)), "on Spark: \\?\\? . 1")
  expect_lt(length(scan(log, quiet = TRUE)), 1000)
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

test_that("what needs the whole table is done on the driver, within its memory limit", {
  con <- local_staged(memory_limit = "1MB")
  expect_spread(con, \(df) mutate(df, y = rev(x)), rows)
  expect_spread(con, \(df) group_split(df, g), rows)
  expect_spread(con, \(df) left_join(df, df, join_by(x > x)), rows)
  expect_error(collect(mutate(mill_seq(3e6, con), rev(id))), class = "millrace_memory_error")
  expect_error(collect(saved_and_restored(mill_seq(3, con))), "on Spark")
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
  expect_output(print(tbl(con, "kept")), "on Spark: 40 . 5")
  expect_setequal(scan(log, quiet = TRUE), rows$x)
  expect_length(scan(log, quiet = TRUE), 40)
})

test_that("files are written and read in parts", {
  con <- local_staged()
  path <- withr::local_tempfile()
  mill_write_parquet(arrange(as_spread(rows, con), x), path)
  expect_length(dir(path), 3)
  expect_identical(collect(mill_read_parquet(path, con = con)), arrange(rows, x))
  text <- withr::local_tempfile()
  mill_write_csv(mill_read_parquet(path, con = con), text, "f")
  expect_identical(collect(mill_read_csv(text, con = con)), collect(mill_read_csv(text)))
})

test_that("a large file is split by its row groups, and rows are appended", {
  con <- local_staged()
  path <- withr::local_tempfile()
  mill_write_parquet(rows, path, group_rows = 5)
  table <- mill_read_parquet(path, con = con)
  expect_identical(noted_partitions(\(note) mill_apply(table, note)), c(1, 2, 3))
  expect_identical(collect(filter(table, x > 0)), filter(rows, x > 0))
  folder <- withr::local_tempfile()
  for (round in 1:2) {
    mill_write_parquet(table, folder, "f", mode = "append")
  }
  expect_identical(sort(pull(mill_read_parquet(folder, con = con), x)), sort(rep(rows$x, 2)))
  mill_write_parquet(rows[-1, ], path, overwrite = TRUE)
  expect_error(collect(table), "changed", class = "millrace_file_error")
})

test_that("a task reads its files in the types of the whole data set", {
  dir.create(folder <- withr::local_tempfile())
  parts <- list(tibble(a = 1L), tibble(a = 2L), tibble(a = 2.5, b = "x"))
  Map(mill_write_parquet, parts, file.path(folder, paste0(1:3, ".parquet")))
  expect_identical(collect(mill_read_parquet(folder, con = local_staged())), bind_rows(parts))
})

test_that("a model is the local one", {
  table <- as_spread(rows, local_staged())
  formula <- I(x > 0) ~ g + f + factor(i %% 2) + scale(i)
  fit <- mill_glm(formula, binomial(), table)
  local <- glm(formula, binomial(), rows)
  expect_equal(coef(fit), coef(local), tolerance = 1e-6)
  expect_equal(vcov(fit), vcov(local), tolerance = 1e-6)
  expect_equal(AIC(fit), AIC(local), tolerance = 1e-6)
  expect_equal(pull(predict(fit, table)), unname(predict(local, rows)), tolerance = 1e-6)
  own <- Gamma("log")
  own$family <- "own"
  expect_equal(AIC(mill_glm(i ~ x, own, table)), AIC(mill_glm(i ~ x, own, rows)), tolerance = 1e-6)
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
  mill_disconnect(con)
  expect_error(tbl(con, "first"), "closed", class = "millrace_state_error")
})
