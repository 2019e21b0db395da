# Random pairs of tables, and random joins of them.

key_pools <- function() {
  latin1 <- iconv("caf\u00e9", "UTF-8", "latin1")
  day <- as.Date("2020-01-01")
  list(
    number = list(
      c(1:4, NA),
      c(1, 2, 2.5, 0, -0, NA, NaN, Inf, -Inf),
      c(1, 2, 3, NA, NaN),
      c(TRUE, FALSE, NA),
      c(.Machine$integer.max, -.Machine$integer.max, 1L, 2L, NA),
      NA
    ),
    text = list(
      c("a", "b", "B", "", NA, "caf\u00e9"),
      c("b", "c", "NA", latin1),
      factor(c("b", "a", NA), c("b", "z", "a")),
      factor(c("a", "c", "b")),
      NA
    ),
    time = list(
      day + c(0:3, NA),
      as.POSIXct("2020-01-01", "UTC") + c(0, 86400, 100, NA),
      as.POSIXct("2020-01-01 01:00", "Europe/Paris") + c(0, 86400, 200)
    ),
    span = list(as.difftime(c(1, 2, NA), units = "mins"), as.difftime(c(60, 90), units = "secs")),
    named = list(c(p = 1, q = 2, r = NA), c(s = 2, t = 3))
  )
}

either <- function(...) {
  choices <- list(...)
  choices[[sample.int(length(choices), 1)]]
}

# Two tables with the keys `a`, `b` and `c`, whose types differ but can be compared.
random_sides <- function(most = 12) {
  pools <- key_pools()
  families <- sample(pools, 3, replace = TRUE, prob = c(6, 3, 1, 0.5, 0.5))
  side <- function(rows) {
    draw <- function(family) {
      pool <- do.call(either, family)
      pool[sample.int(length(pool), rows, replace = TRUE)]
    }
    tibble::new_tibble(stats::setNames(lapply(families, draw), c("a", "b", "c")), nrow = rows)
  }
  x <- mutate(side(sample(0:most, 1)), i = row_number(), v = as.list(i))
  y <- mutate(side(sample(0:most, 1)), j = row_number(), v = sprintf("v%d", j))
  list(x = either(x, x, x, group_by(x, b), group_by(x, a, .drop = FALSE), rowwise(x, i)), y = y)
}

random_by <- function(equality = either(TRUE, FALSE)) {
  conditions <- lapply(rlang::syms(sample(c("a", "b", "c"), either(1, 1, 2, 2, 3))), function(key) {
    op <- if (equality) "==" else either("==", "<", "<=", ">", ">=")
    condition <- call(op, key, key)
    if (op != "==" && stats::runif(1) < 0.3) call("closest", condition) else condition
  })
  as.call(c(quote(join_by), conditions))
}

# A function of `x` and `y`.
random_join_verb <- function() {
  verb <- either("left", "inner", "right", "full", "semi", "anti", "nest")
  args <- list(by = random_by(), na_matches = either("na", "na", "never"))
  if (!verb %in% c("semi", "anti")) {
    args$keep <- either(NULL, NULL, TRUE)
    args$unmatched <- if (verb != "full" && stats::runif(1) < 0.1) "error"
  }
  if (!verb %in% c("semi", "anti", "nest")) {
    args$multiple <- either(NULL, NULL, NULL, "first", "last")
    if (stats::runif(1) < 0.2) {
      args$relationship <- either("one-to-one", "one-to-many", "many-to-one", "many-to-many")
    }
  }
  body <- as.call(c(as.name(paste0(verb, "_join")), quote(x), quote(y), args))
  rlang::new_function(rlang::pairlist2(x = , y = ), body, globalenv())
}

# How `pipeline` departs from dplyr on the list `tables`, if it does.
join_departure <- function(pipeline, tables, con) {
  expected <- outcome(do.call(pipeline, tables))
  # dplyr trips over its own cast of a key that was all `NA`, if no row is left.
  if (
    !is.null(expected$error) && grepl("out[merge]", conditionMessage(expected$error), fixed = TRUE)
  ) {
    return(character())
  }
  found <- departure(lazy_outcome(pipeline, tables, con), expected)
  sprintf("%s: %s", deparse1(body(pipeline)), found)
}
