skip_if_not_installed("tidyr")

test_that("tidyr's other verbs give tidyr's answers", {
  df <- tibble(k = c("a-1", "b-2", "b"), g = c(1, 1, 2), n = c(2L, 0L, 1L))
  into <- c("letter", "digit")
  expect_parity(\(df) tidyr::separate(df, k, into, convert = TRUE) |> filter(digit > 1), df)
  expect_parity(\(df) tidyr::extract(df, k, into, "(.)-(.)", remove = FALSE), df)
  expect_parity(\(df) tidyr::separate_rows(df, k, sep = "-"), df)
  expect_parity(\(df) tidyr::unite(df, both, k, starts_with("g"), sep = ":"), df)
  expect_parity(\(df) tidyr::uncount(df, n + 1, .id = "copy"), df)
  expect_parity(\(df) tidyr::complete(group_by(df, g), n = 0:2, fill = list(k = "")), df)
  expect_parity(\(df) tidyr::expand(df, tidyr::nesting(g, n), k), df)
  expect_parity(\(df) tidyr::spread(tidyr::gather(df, name, value, -k), name, value), df)
  expect_parity(\(df) tidyr::unite(df, both, nope), df, fails = TRUE)
})

test_that("they are not native, and refuse a table that does not fit", {
  native <- as_mill(mixed, con = mill_connect(native_only = TRUE))
  expect_error(tidyr::complete(native, g), class = "millrace_native_error")
  expect_error(collect(tidyr::uncount(mill_seq(1e12), id)), "uncount", class = "millrace_error")
})
