test_that("each part is given as it is written", {
  url <- "HTTPS://ann:pw@Example.org:8080/a%20b/c?q=1&r=/?#top?"
  parts <- c("scheme", "host", "port", "path", "query", "fragment")
  found <- vapply(parts, url_extract, "", x = url, USE.NAMES = FALSE)
  expect_identical(found, c("HTTPS", "Example.org", "8080", "/a%20b/c", "q=1&r=/?", "top?"))
  expect_identical(url_extract(c("http://[::1]:80/", "file:///etc")), c("[::1]", NA))
  expect_identical(url_extract(c("http://a.org", "http://a.org?"), "query"), c(NA, ""))
})

test_that("what is no URL gives NA", {
  bad <- c(NA, "", "example.org", "http://", "http://a b/", "http://a:x/", "1://a", "http://\xff")
  expect_identical(url_extract(bad, "path"), rep(NA_character_, 8))
  expect_identical(url_extract(character()), character())
})

test_that("it is native inside a verb", {
  df <- tibble(url = c("http://a.org/x", NA, "ftp://b.org:21"), f = factor(url))
  expect_all(df, url_extract(url), url_extract(f, "port"), url_extract("ssh://c", part = "scheme"))
})

test_that("bad arguments are refused", {
  expect_error(url_extract(1), class = "millrace_type_error")
  expect_error(url_extract("http://a.org", "user"), class = "millrace_argument_error")
})
