test_that("variables are read when the verb is called", {
  in_loop <- function(df) {
    for (k in 1:3) {
      options <- list(step = k)
      df <- mutate(df, i = i * k + options$step, x = rev(x) + options[["step"]])
    }
    df
  }
  expect_parity(in_loop, mixed)
})

test_that("columns hide variables, and pronouns choose", {
  x <- 100
  name <- "i"
  expect_parity(\(df) mutate(df, a = x, b = .env$x, c = .data[[name]]), mixed, native = TRUE)
  expect_parity(\(df) mutate(df, y = x + 1, x = NULL, z = -x), mixed)
})

test_that("functions keep their live environments", {
  calls <- 0
  tick <- function(v) {
    calls <<- calls + 1
    v
  }
  collect(mutate(as_mill(mixed), y = tick(x), .by = g))
  expect_equal(calls, 4)
})

test_that("users' functions can embrace their arguments", {
  spread <- function(df, value, by) {
    summarise(df, "{{ value }}_range" := max({{ value }}) - min({{ value }}), .by = {{ by }})
  }
  expect_parity(\(df) spread(df, x, c(g, b)), mixed, native = TRUE)
})

test_that("a user's function of a native name is the user's", {
  round <- function(v) v + 1000
  expect_parity(\(df) mutate(df, y = round(x), z = base::round(x)), mixed)
})

test_that("calls that quote their arguments get them unevaluated", {
  prefix <- "n"
  expect_parity(\(df) mutate(df, y = glue::glue("{prefix}{i}"), z = get("x")), mixed)
  expect_parity(\(df) mutate(df, y = if (n() > 1) x else stop("one"), z = deparse(quote(i))), mixed)
  expect_parity(
    \(df) summarise(df, k = tryCatch(coef(lm(x ~ i))[[2]], error = \(e) NA), .by = g),
    mixed
  )
})
