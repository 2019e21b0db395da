# What a plain R loop gives for each row.
each_row_loop <- function(.data, .cond, ...) {
  cond <- rlang::enquo(.cond)
  body <- rlang::enquos(...)
  bind_rows(lapply(seq_len(nrow(.data)), function(i) {
    row <- as.list(.data[i, ])
    while (isTRUE(rlang::eval_tidy(cond, row))) {
      for (j in seq_along(body)) {
        row[[names(body)[[j]]]] <- rlang::eval_tidy(body[[j]], row)
      }
    }
    tibble(!!!row)
  }))
}

expect_loop <- function(.data, ..., native = TRUE) {
  expected <- each_row_loop(.data, ...)
  for (batch_rows in c(65536, 3)) {
    con <- mill_connect(batch_rows = batch_rows, native_only = native)
    expect_identical(collect(mill_while(as_mill(.data, con = con), ...)), expected)
  }
}

roots <- tibble(n = c(2, 1, NA, 1e6, 0.25, NaN, 9), x = 1L, note = letters[1:7])
collatz <- tibble(n = c(1:30, 97L, NA), steps = 0L)

test_that("square roots and Collatz steps are those of a plain loop", {
  expect_loop(roots, abs(x^2 - n) > 1e-10, x = (x + n / x) / 2)
  expect_loop(collatz, n != 1, n = if_else(n %% 2 == 0, n / 2, 3 * n + 1), steps = steps + 1L)
})

test_that("loops of plain arithmetic give the same on registers as off them", {
  withr::local_seed(1)
  odd <- c(NA, NaN, Inf, -0.5, 0, 1e300, 2^53)
  data <- tibble(
    x = sample(c(odd, -20:40, runif(60, -9, 9)), 700, TRUE),
    y = sample(c(odd, -20:40), 700, TRUE),
    i = sample(c(NA, -50:50, .Machine$integer.max), 700, TRUE),
    b = sample(c(NA, rep(c(TRUE, FALSE), 9)), 700, TRUE),
    left = sample(c(0:3, 0:3, 12L), 700, TRUE)
  )
  bodies <- list(
    alist(x = (x + y) / 4 - x^2 * 0.1, y = y / 3),
    alist(x = x %% y + y %/% x, i = i %/% left + i %% -7L),
    alist(i = -abs(i * 999L) * 0L + i * 999L, x = 1 / (i * 0L)),
    alist(x = sqrt(floor(x)) + ceiling(y), y = pmin(y, i) - pmax(x, 2)),
    alist(b = !b | (x >= y & i < 3L) | (x == 0) != (i <= y), i = i + b),
    alist(x = if_else(b, y, x), old = i, i = ifelse(x > 0, left, i)),
    alist(old = x, x = y, y = old)
  )
  for (body in bodies) {
    for (times in c(Inf, 5)) {
      loop <- mill_while(data, left > 0L & i != 7L, left = left - 1L, !!!body, .times = times)
      results <- lapply(c(TRUE, FALSE), function(taken) {
        local_fast_paths(taken, "loop_lanes")
        outcome(collect(loop))
      })
      expect_s3_class(results[[1]]$value, "tbl_df")
      expect_true(identical(results[[1]], results[[2]]), label = deparse1(body))
    }
  }
})

test_that("a variable may be the loop's test, or take another's value, at any register width", {
  data <- tibble(going = 1:300 %% 5L > 0L, a = 1:300 %% 9, b = 1, limit = 40)
  for (widest in c(TRUE, FALSE)) {
    local_fast_paths(widest, "widest_simd")
    expect_loop(data, going, going = a < limit, total = a + b, b = a, a = total)
    expect_loop(data, a < limit, b = a, a = limit)
  }
})

test_that("rows keep their order across strips", {
  result <- mill_seq(5000) |>
    mutate(left = id %% 7L, done = 0L) |>
    mill_while(left > 0L, left = left - 1L, done = done + id)
  expect_identical(pull(result, done), 1:5000 %% 7L * 1:5000)
})

test_that("assignments go in order, and may make columns", {
  pairs <- tibble(a = c(12, 7, 5), b = c(18, 0, 15))
  expect_loop(pairs, b != 0, rest = a %% b, a = b, b = rest)
  expect_loop(pairs, a < 10, a = a + 1, a = a * 2, seen = "yes")
  count <- 0
  expect_loop(pairs, count < b, count = count + 4, native = FALSE)
  swapped <- mill_while(pairs, a < 10, across(c(a, b), \(v) v + a))
  expect_equal(collect(swapped), tibble(a = c(12, 14, 10), b = c(18, 7, 20)))
})

test_that("dates, text and factors can be variables", {
  days <- tibble(d = as.Date("2024-01-30") + c(0, 9, NA), s = "a", f = factor("p"))
  expect_loop(days, d < as.Date("2024-02-02"), d = d + 1, s = paste0(s, "b"), f = "q")
})

test_that("R functions work in the loop", {
  halfway <- function(a, b) (a + b) / 2
  expect_loop(roots, abs(x^2 - n) > 1e-10, x = halfway(x, n / x), native = FALSE)
  expect_loop(roots, pnorm(x) < 0.999, x = x + 1L, native = FALSE)
  expect_loop(
    collatz,
    !is.na(n) && n != 1,
    n = if (n %% 2L == 0L) n %/% 2L else 3L * n + 1L,
    steps = max(steps, 0L) + 1L,
    native = FALSE
  )
  scalar <- function(x) if (x > 2) x * 10 else x + 1
  by_row <- mill_while(rowwise(tibble(x = c(1, 5))), x < 20, x = scalar(x))
  expect_equal(collect(by_row), rowwise(tibble(x = c(30, 50))))
})

test_that("a function sees each row that is going once in a round", {
  seen <- new.env()
  bump <- function(x) {
    seen$x <- c(seen$x, x)
    x + 1
  }
  collect(mill_while(tibble(x = c(1, 3, NA, 2)), x < 3, x = bump(x)))
  expect_equal(seen$x, c(1, 2, 2))
})

test_that("the loop streams, natively or not", {
  for (twice in list(quote(id * 2), quote(identity(id) * 2))) {
    endless <- mill_while(mill_seq(1e12), id < 10, id = !!twice)
    expect_equal(pull(head(endless, 3)), c(16, 16, 12))
  }
})

test_that("reaching `.times` warns, but finishing in that many does not", {
  for (more in list(quote(x + 1), quote(identity(x) + 1))) {
    limited <- \(times) pull(mill_while(tibble(x = c(0, 2)), x < 3, x = !!more, .times = times))
    expect_warning(expect_equal(limited(2), c(2, 3)), "times", class = "millrace_warning")
    expect_no_warning(expect_equal(limited(3), c(3, 3)))
  }
})

test_that("it fits among other verbs", {
  table <- as_mill(tibble(g = c(1, 2, 1), x = c(1, 5, 2)))
  limit <- as_mill(tibble(v = c(4, 4, 9)))
  expect_equal(pull(mill_while(table, x < limit$v, x = x * 2)), c(4, 5, 16))
  expect_equal(pull(mill_while(table, x < limit$v, x = identity(x) * 2)), c(4, 5, 16))
  late <- mill_while(mutate(table, x = rev(x)), x < 4, x = x * 2)
  expect_output(explain(late), "while")
  expect_equal(pull(filter(late, x > 4)), 5)
  merged <- mill_while(group_by(table, g), g < 2, g = g + 1)
  expect_equal(collect(summarise(merged, n = n())), tibble(g = 2, n = 3L))
  for (more in list(quote(x + 1), quote(identity(x) + 1))) {
    expect_equal(pull(mill_while(filter(table, FALSE), x < 3, x = !!more)), double())
  }
})

test_that("mistakes are errors that name their cause", {
  fails <- function(code, class, ...) expect_error(collect(code), ..., class = class)
  fails(mill_while(roots, x < 2), "millrace_argument_error")
  fails(mill_while(roots, x < 2, x + 1), "millrace_argument_error", "name")
  fails(mill_while(roots, x < 2, x = x + mean(x)), "millrace_argument_error", "mean")
  fails(mill_while(roots, x < 2, x = NULL), "millrace_argument_error", "drop")
  fails(mill_while(roots, x < 2, x = nope), "millrace_column_error")
  fails(mill_while(roots, x < 2, x = "a"), "millrace_error")
  fails(mill_while(roots, n, x = 2), "millrace_error", "logical")
  fails(mill_while(roots, x < 2, x = stop("broken")), "millrace_udf_error", "broken")
})

test_that("an endless loop can be stopped", {
  endless <- mill_while(tibble(x = 1), x > 0, x = x + 1)
  withr::defer(setTimeLimit())
  setTimeLimit(elapsed = 0.5, transient = TRUE)
  expect_error(collect(endless), "time limit")
  expect_equal(pull(mill_while(tibble(x = 1), x < 3, x = x + 1)), 3)
})
