# Each pipeline changes something after a verb has read it. `expect_parity()` runs it both in memory
# and as on a stream.

numbers <- tibble(g = c("a", "a", "b"), x = c(1, 2, 3))

test_that("`...` has the values that it had at the verb", {
  among <- function(df, ...) filter(df, x %in% c(...))
  second <- function(df, ...) mutate(df, y = rev(x) + ..2)
  expect_parity(numbers, pipeline = function(df) {
    wanted <- 1
    df <- second(among(df, wanted, 3), NULL, wanted)
    wanted <- 2
    df
  })
  doubled <- function(df, ...) mutate(df, across(c(...), \(v) rev(v) * 2))
  expect_parity(\(df) doubled(df, x), numbers)
  expect_parity(\(df) doubled(df, starts_with("x")), numbers)
})

test_that("a helper sees what it saw at the verb, however it is reached", {
  ways <- alist(
    shift(x),
    outer_shift(x),
    helpers$shift(x),
    sapply(x, shift),
    Vectorize(shift)(x),
    vectorised(x),
    streamed(x),
    do.call("shift", list(x)),
    shift_by_default(x),
    dispatched(x),
    (!!shift)(x),
    rev(x) + settings$k,
    as.numeric(glue::glue("{k}{x}"))
  )
  for (way in ways) {
    expect_parity(numbers, pipeline = function(df) {
      settings <- new.env()
      shift <- function(v) v + k
      outer_shift <- function(v) shift(v) * 2
      shift_by_default <- function(v, by = k) v + by
      dispatched <- function(v) UseMethod("dispatched")
      dispatched.default <- function(v) v - k # nolint: object_name_linter.
      helpers <- list(shift = shift)
      vectorised <- Vectorize(shift)
      streamed <- mill_udf(shift)
      for (k in 1:3) {
        settings$k <- k
        df <- eval(call("mutate", quote(df), way, .keep = "all"))
        names(df)[[2 + k]] <- paste0("y", k)
      }
      shift <- function(v) stop("redefined")
      df
    })
  }
})

test_that("functions that are arguments of a verb are fixed too", {
  expect_parity(numbers, pipeline = function(df) {
    k <- 1
    df <- ungroup(group_modify(group_by(df, g), \(d, key) d * k))
    df <- rename_with(df, \(name) paste0(name, k), x)
    df <- tidyr::pivot_wider(df, names_from = g, values_from = x1, values_fn = \(v) sum(v) + k)
    k <- 2
    df
  })
})

test_that("what is assigned to stays live", {
  count <- 0
  seen <- new.env()
  seen$rows <- 0
  note <- function(v) {
    count <<- count + 1
    seen$rows <- seen$rows + length(v)
    v + count + seen$rows
  }
  query <- mutate(as_streamed(numbers), y = note(x))
  expect_identical(pull(query), numbers$x + 4)
  expect_identical(pull(query), numbers$x + 8)
})

test_that("the clock stops at the verb", {
  query <- mutate(as_streamed(numbers), y = rev(x), now = Sys.time())
  expect_identical(pull(query), pull(query))
})

test_that("a function's own variables are not taken for those outside it", {
  uses <- code_uses(function(d, k = outer) {
    local <- d$field + free
    for (i in 1:2) {
      total <<- sapply(local, \(v) v + i + tools::toTitleCase(k))
    }
  })
  expect_setequal(uses$read, c("outer", "free", "total"))
  expect_identical(uses$assigned, "total")
  expect_identical(uses$qualified, "tools::toTitleCase")
})

test_that("code is fixed inside wrappers, objects and models, and when it is quoted or text", {
  ways <- alist(
    partial(x),
    composed(x),
    object$shift(x),
    table$fn[[1]](x),
    stats::predict(object, x),
    rev(object + x),
    unname(predict(fit, tibble(x = x))),
    sapply(x, "shift"),
    match.fun("median")(x),
    do.call(name, list(x)),
    eval(quoted),
    as.character(glue::glue(template))
  )
  for (way in ways) {
    pipeline <- function(df) {
      k <- 2
      shift <- function(v) v + k
      partial <- purrr::partial(\(v, by) v * by + k, by = k)
      composed <- purrr::compose(shift, sqrt)
      object <- structure(list(shift = shift), class = "shifter")
      predict.shifter <- function(object, v) v - k
      Ops.shifter <- function(e1, e2) e2 * k # nolint: object_name_linter.
      table <- tibble(fn = list(shift))
      fit <- lm(y ~ I(x^k), tibble(x = 1:3, y = c(1, 5, 8)))
      name <- "shift"
      quoted <- quote(x + k)
      template <- "{x}:{k}"
      df <- inject(mutate(df, y = !!way))
      k <- 3
      df
    }
    expect_parity(pipeline, numbers)
    expect_identical(collect(saved_and_restored(pipeline(as_streamed(numbers)))), pipeline(numbers))
  }
})

test_that("a function that looks into its own environment is fixed too", {
  expect_parity(numbers, pipeline = function(df) {
    k <- 1
    wrap <- function(inner) \(v) parent.env(environment())$inner(v)
    wrapped <- wrap(\(v) v + k)
    wrapped(0)
    df <- mutate(df, y = wrapped(x))
    k <- 2
    df
  })
})

test_that("code and selections in `...` are fixed", {
  each <- function(df, ...) mutate(df, a = sapply(x, ...))
  picked <- function(df, ...) mutate(df, b = rowSums(rev(pick(...))))
  counted <- function(df, ...) mutate(df, c = rev(x) + ...length() + ...elt(1))
  pipeline <- function(df) {
    k <- 1
    x <- 10
    wanted <- "x"
    df <- counted(picked(each(df, \(x, by) x * by + k, by = k), all_of(wanted)), x)
    k <- x <- 2
    wanted <- "a"
    df
  }
  expect_parity(pipeline, numbers)
  expect_identical(collect(saved_and_restored(pipeline(as_streamed(numbers)))), pipeline(numbers))
})

test_that("an argument that the code quotes is not evaluated", {
  x <- 100
  total <- function(df, value) {
    group_modify(group_by(df, g), \(d, key) summarise(d, s = sum({{ value }})))
  }
  picked <- function(df, ...) mutate(df, y = rowSums(rev(pick(...))))
  pick_one <- function(df, column) picked(df, {{ column }})
  expect_parity(\(df) pick_one(df, x), numbers)
  expect_parity(numbers, pipeline = function(df) {
    k <- 1
    df <- total(df, x * k)
    k <- 2
    df
  })
  each <- function(df, ...) group_modify(group_by(df, g), \(d, key) summarise(d, ...))
  drawn <- each(as_streamed(numbers), u = runif(1))$u
  expect_false(drawn[[1]] == drawn[[2]])
})

test_that("a variable with a column's name is fixed where the column does not hide it", {
  expect_parity(numbers, pipeline = function(df) {
    g <- "y"
    x <- rev
    df <- mutate(df, across(x, \(v) rev(v), .names = "{g}"))
    df <- select(mutate(df, across(y, x)), starts_with(g))
    g <- "x"
    x <- sqrt
    df
  })
})

test_that("`<<-` keeps live only the variable that it assigns to", {
  expect_parity(numbers, pipeline = function(df) {
    counter <- (\(i = 0) \(v) rev(v) + 0 * (i <<- i + 1))()
    summed <- function(v) {
      i <- 0
      lapply(v, \(one) i <<- i + one)
      i
    }
    for (i in 1:2) {
      df <- mutate(df, "y{i}" := counter(x) + summed(x) + i)
    }
    df
  })
})

test_that("an argument that fails does so only if it is read, and without a warning", {
  scaled <- function(df, read, by = stop("`by` is needed")) {
    scale <- function(v) if (read) v * by else rev(v)
    mutate(mutate(df, y = scale(x)), z = scale(y))
  }
  expect_parity(\(df) scaled(df, FALSE), numbers)
  for (table in list(as_mill(numbers), as_streamed(numbers))) {
    expect_no_warning(expect_error(collect(scaled(table, TRUE)), "`by` is needed"))
  }
})

test_that("plain arithmetic on data in memory is saved with the values that it had", {
  k <- 2
  table <- mutate(as_mill(tibble(x = c(1, 2))), y = abs(x - k) * k, z = y + k)
  k <- 10
  abs <- function(x) 0
  expected <- tibble(x = c(1, 2), y = c(2, 0), z = c(4, 2))
  expect_identical(collect(saved_and_restored(table)), expected)
})
