# The order of joins and their build sides, which follow estimates and must not show in an answer.

# The first order of each shop comes later, the earlier the shop.
orders <- tibble(
  shop = rep_len(c(6:1, NA), 70000),
  item = rep_len(c("tea", "jam", "oats", "figs"), 70000),
  amount = seq_len(70000) / 4
)
shops <- tibble(shop = c(1:4, 9L), town = c("York", "Hull", "York", "Bath", "Ely"))

builds_on_first <- function(x) {
  any(grepl("building on the first table", capture.output(explain(x)), fixed = TRUE))
}

expect_swapped <- function(pipeline, x = shops, con = NULL) {
  lazy <- pipeline(as_mill(x, con = con))
  expect_true(builds_on_first(lazy))
  expect_identical(collect(lazy), pipeline(x))
}

test_that("a small first table is the build side ahead of a summary or a sort", {
  later <- list(
    \(x) summarise(x, total = sum(amount), top = max(amount), .by = c(town, item)),
    \(x) summarise(group_by(x, item), middle = median(amount), towns = n_distinct(town)),
    \(x) summarise(filter(x, amount > 10 * shop), total = sum(amount), n = n()),
    \(x) count(mutate(x, large = amount > 900), town, large),
    \(x) distinct(x, item, town),
    \(x) arrange(x, desc(item)),
    \(x) head(arrange(x, item), 20)
  )
  for (join in c(inner_join, left_join)) {
    for (verb in later) {
      expect_swapped(\(x) verb(join(x, orders, by = "shop")))
    }
  }
})

test_that("the second table stays the build side where the order of rows shows", {
  joined <- inner_join(as_mill(shops), orders, by = "shop")
  expect_false(builds_on_first(joined))
  expect_false(builds_on_first(summarise(joined, first = first(amount), .by = item)))
  expect_false(builds_on_first(summarise(mutate(joined, run = cumsum(amount)), top = max(run))))
  own <- function(x) x[[1]]
  expect_false(builds_on_first(summarise(joined, first = own(amount), .by = item)))
})

test_that("a swapped join keeps dplyr's choice between NA and NaN, and between 0 and -0", {
  local_fast_paths(TRUE, "build_sides")
  withr::local_seed(1)
  x <- tibble(k = 1:6)
  y <- tibble(
    k = sample(6, 600, TRUE),
    g = sample(150, 600, TRUE),
    v = sample(c(NA, NaN, Inf, -Inf, 1), 600, TRUE),
    zero = sample(c(0, -0), 600, TRUE),
    w = sample(c(0, -0, 1), 600, TRUE)
  )
  for (settings in list(list(), list(batch_rows = 50), list(batch_rows = 50, memory_limit = 1e5))) {
    con <- do.call(mill_connect, settings)
    withr::defer(mill_disconnect(con))
    expect_swapped(con = con, x = x, function(x) {
      inner_join(x, y, by = "k") |>
        summarise(made = sum(v * 2), v = sum(v), low = min(w), top = max(w), .by = c(g, zero)) |>
        mutate(across(c(made, v), is.nan), across(c(zero, low, top), \(x) 1 / x))
    })
  }
})

test_that("a first table that is larger than its estimate gives the same answer", {
  local_fast_paths(FALSE, "input_keys")
  many <- tibble(shop = c(1:6, 10:59999), wanted = TRUE)
  # Behind a window, the filter is not tried on a sample.
  expect_swapped(x = many, function(x) {
    filter(mutate(x, n = row_number()), wanted, n > 0, n < 1e6) |>
      inner_join(orders, by = "shop") |>
      summarise(total = sum(amount), .by = shop)
  })
})

test_that("a swapped join still warns of many-to-many matches, and checks what was promised", {
  count_items <- function(x, ...) count(inner_join(x, orders, by = "shop", ...), item)
  environment(count_items) <- list2env(list(orders = orders), parent = globalenv())
  twice <- as_mill(rbind(shops, shops))
  expect_true(builds_on_first(count_items(twice)))
  expect_warning(collect(count_items(twice)), "many-to-many")
  expect_no_warning(collect(count_items(as_mill(shops))))
  expect_error(
    collect(count_items(twice, relationship = "one-to-many")),
    class = "millrace_join_error"
  )
})

test_that("a join that drops rows runs ahead of one that multiplies them", {
  pipeline <- function(x) {
    inner_join(x, orders, by = "shop") |> semi_join(tibble(town = "York"), by = "town")
  }
  lazy <- pipeline(as_mill(shops))
  joins <- grep("join on", capture.output(explain(lazy)), value = TRUE)
  expect_identical(grepl("semi join", joins), c(TRUE, FALSE))
  expect_identical(collect(lazy), pipeline(shops))
})

test_that("the estimate of a filter ahead of a join comes from a sample", {
  estimate <- function(bound) {
    joined <- semi_join(filter(as_mill(orders), amount > bound), shops, by = "shop")
    line <- grep("filter amount", capture.output(explain(joined)), value = TRUE)
    as.numeric(gsub(".*about |,| rows.*", "", line))
  }
  expect_equal(estimate(1750), 63000, tolerance = 0.1)
  expect_equal(estimate(15750), 7000, tolerance = 0.1)
})
