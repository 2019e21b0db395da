test_that("a column of another table lines up by position", {
  other <- mutate(mixed, x = rev(x), g = toupper(g))
  expect_parity(\(a, o) mutate(a, y = x + o$x, o$g, z = o[["f"]]), mixed, other, native = TRUE)
  expect_parity(\(a, o) filter(a, x > o$x | is.na(.env$o$d), i > 0), mixed, other, native = TRUE)
  expect_parity(\(a, o) summarise(a, s = sum(i * o$i, na.rm = TRUE)), mixed, other, native = TRUE)
  expect_parity(\(a, o) mutate(a, across(c(i, x), \(v) v - o$x)), mixed, other)
  expect_parity(\(a, o) arrange(a, o$x), mixed, other)
  expect_parity(\(a, o) mutate(a, y = rev(o$x), z = o$i), mixed, other)
  expect_parity(\(a, o) mutate(a, l = o$list, m = o$matrix, t = o$time), exotic, exotic[4:1, ])
  expect_parity(\(a) mutate(a, y = 1) |> mutate(z = a$x), mixed, native = TRUE)
})

test_that("either table may be a query", {
  pipeline <- function(a, o) {
    o <- summarise(o, m = median(i, na.rm = TRUE), r = rev(x)[[1]], .by = g)
    mutate(distinct(a, g), m = o$m, r = o$r + 1)
  }
  expect_parity(pipeline, mixed, mixed)
})

test_that("a group sees its own rows of the other table", {
  other <- as_mill(tibble(v = c(1, 10, 100)))
  table <- as_mill(tibble(g = c("a", "b", "a"), w = 2))
  expect_equal(pull(summarise(table, s = sum(w * other$v), .by = g)), c(202, 20))
  expect_equal(pull(mutate(table, r = rev(other$v), .by = g)), c(100, 10, 1))
})

test_that("a summary of another table's column is that of the whole column", {
  sales <- tibble(g = c("a", "b", "a", "c"), v = c(1, 10, 100, 1000))
  expect_parity(\(a) summarise(a, p = sum(v) / sum(a$v), .by = g), sales, native = TRUE)
  expect_parity(\(a) filter(group_by(a, g), v > mean(log(a$v))), sales, native = TRUE)
  expect_parity(\(a) mutate(filter(a, v > 1), p = v / max(a[["v"]])), sales)
  expect_parity(\(a) mutate(rowwise(a), p = v / sum(a$v)), sales)
  expect_parity(\(a) mutate(a, across(v, ~ .x / sum(a$v)), .by = g), sales)
  expect_parity(\(a) mutate(a, f = factor(g, rev(unique(a$g))), p = ecdf(a$v)(v), .by = g), sales)
  expect_parity(\(a) mutate(head(a, 2), k = cut(v, quantile(a$v)), n = length(a$v)), sales)
  expect_parity(
    \(a) filter(a, toupper(g) %in% toupper(a$g[-1]), g %in% tolower(a$g), .by = v),
    sales
  )
  expect_parity(\(a, o) mutate(a, y = v * !!o$rate), sales, tibble(rate = 2), native = TRUE)
})

test_that("a group can be compared with the whole column", {
  sales <- tibble(g = c("a", "b", "a", "b"), v = c(1, 10, 100, 1000))
  expect_parity(\(.) summarise(., p = sum(v) / sum(.$v), .by = g), sales, native = TRUE)
  expect_parity(\(a) mutate(rowwise(a), above = sum(a$v > v)), sales)
  expect_parity(\(a) mutate(a, above = sapply(v, \(v) sum(a$v > v)), .by = g), sales)
  expect_parity(\(a) summarise(a, p = mean(a$v > mean(v)), .by = g), sales)
  expect_parity(\(a) summarise(a, p = t.test(v, a$v)$p.value, .by = g), sales)
  expect_parity(\(a) summarise(a, rest = sum(a$v[a$g != first(g)]), .by = g), sales)
  expect_parity(\(a) mutate(head(a, 3), all = paste(a$g, collapse = "|")), sales)
  expect_parity(\(a) mutate(head(a, 3), at = findInterval(v, a$v)), sales)
})

test_that("a column that is looked up in keeps its own length", {
  keys <- tibble(g = c("a", "c"), v = 1:2)
  expect_parity(\(a, o) filter(a, g %in% o$g), mixed, keys, native = TRUE)
  expect_parity(\(a, o) mutate(a, v = o$v[match(g, o$g)]), mixed, keys)
  expect_parity(\(a, o) mutate(a, v = sapply(i, \(j) (\(o) o$v)(list(v = j)))), mixed, keys)
})

test_that("unequal lengths and unknown columns are errors", {
  short <- mill_seq(2)
  expect_error(mutate(mill_seq(4), y = short$id), "2 rows", class = "millrace_size_error")
  late <- mutate(filter(mill_seq(4), id > 1), y = short$id)
  expect_error(collect(late), "has 3", class = "millrace_size_error")
  expect_error(mutate(mill_seq(2), y = short$nope), class = "millrace_column_error")
})

test_that("the other table is pinned, and its function runs once", {
  con <- mill_connect()
  named <- copy_to(con, tibble(v = 1:2), "t")
  query <- mutate(mill_seq(2), y = named$v)
  copy_to(con, tibble(v = 3:4), "t", overwrite = TRUE)
  expect_equal(pull(query), 1:2)
  seen <- new.env()
  counted <- counted_table(seen)
  expect_equal(pull(mutate(counted, y = counted$x + rev(counted$x))), rep(7L, 6))
  expect_equal(seen$rows, 6)
})

test_that("a whole column is read once, however many groups use it", {
  seen <- new.env()
  counted <- counted_table(seen)
  shares <- summarise(mill_seq(5), p = ecdf(counted$x)(id) + id %in% counted$x, .by = id)
  expect_equal(pull(shares), 1 + 1:5 / 6)
  expect_equal(seen$rows, 6)
})
