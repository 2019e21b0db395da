skip_if_not_installed("stringr")
library(stringr)

texts <- tibble(s = odd_strings, t = rev(s), f = factor(s), i = c(-3:7, NA))

test_that("base functions of text agree", {
  expect_all(
    texts,
    toupper(s),
    tolower(s),
    toupper(f),
    nchar(s),
    nchar(i),
    nzchar(s),
    as.character(f),
    substr(s, 2, 4),
    substr(s, i, i + 2.9),
    substr(f, 0, 1),
    substring(s, 3),
    trimws(s),
    trimws(s, "left"),
    trimws(f, which = "right"),
    startsWith(s, "caf"),
    endsWith(s, "\u00e9e"),
    startsWith(s, t),
    endsWith(s, NA_character_),
    paste(s, t),
    paste0(s, i, f),
    paste(i > 0, NA, 1.5, sep = "\u00b7")
  )
})

test_that("stringr's functions agree", {
  expect_all(
    texts,
    str_to_upper(s),
    str_to_lower(s),
    str_length(s),
    str_length(f),
    str_c(s, t, sep = "-"),
    str_c(i, f),
    str_sub(s, 2, -2),
    str_sub(s, -3),
    str_sub(s, i, -i),
    str_sub(s, end = i),
    str_sub(s, -50, 50),
    str_trim(s),
    str_trim(s, "right"),
    str_squish(s),
    str_replace_na(s),
    str_replace_na(i, "?"),
    str_pad(s, 12),
    str_pad(i, 3, pad = "0"),
    str_pad(s, 15, "both", "*", use_width = FALSE)
  )
})

test_that("numbers are written as R writes them", {
  x <- c(
    0,
    -1.5,
    1e5,
    123456,
    1e-4,
    1e-5,
    1 / 3,
    0.1 + 0.2,
    1e15,
    2^53,
    1e300,
    5e-324,
    NA,
    NaN,
    -Inf
  )
  df <- tibble(x, i = c(100000L, -.Machine$integer.max, 1200000L, NA, 1:11))
  expect_all(df, as.character(x), as.character(i), paste(x, i), str_c(x), as.character(x > 0))
  withr::with_options(list(OutDec = ","), expect_in_r(df, paste(x)))
  withr::local_options(scipen = 20)
  expect_all(df, as.character(x), paste(x, i))
})

test_that("numbers are read as R reads them", {
  good <- tibble(
    s = c("1", " -2.5 ", "1e3", ".5", "5.", "0x1F", "Inf", "-inf", "NaN", "NA", "", NA)
  )
  expect_each(good, as.numeric(s), as.integer(s))
  for (s in c("one", "1,5", "1 2", "1e", "1d2", "TRUE", "1L", "--1", "3e9", "infinity", " NA ")) {
    expect_each(tibble(s), as.numeric(s), as.integer(s))
  }
})

test_that("a call that the engine cannot run goes to R", {
  local_no_partitions()
  expect_in_r(
    texts,
    paste(s, collapse = "+"),
    str_c(t, collapse = ""),
    nchar(s, "bytes"),
    str_to_upper(s, "tr"),
    trimws(s, whitespace = "[a-z]"),
    str_to_title(s),
    str_pad(s, i + 5),
    str_trunc(s, 5),
    substr("abcdef", i, 4),
    paste(s, c("a", "b")),
    word(s, 2)
  )
})

test_that("a wrong call fails as it does in R", {
  expect_each(texts, nchar(f), startsWith(i, "1"), substr(s), str_pad(s, 3, "up"), fails = TRUE)
})

test_that("invalid text is an error only where it is one in R", {
  df <- tibble(s = c("ok", "bad \xff"))
  expect_each(df, nchar(s), toupper(s), sub("o", "", s), fails = TRUE)
  expect_each(df, paste0(s, "!"), nzchar(s), grepl("o", s), str_detect(s, "d"))
})

test_that("unmarked UTF-8 in the C locale is treated as R treats it", {
  withr::local_locale(c(LC_CTYPE = "C"))
  word <- rawToChar(as.raw(c(0x63, 0x61, 0x66, 0xc3, 0xa9)))
  df <- tibble(s = c(word, "cafe", NA), plain = "cafe", f = factor(s))
  expect_all(
    df,
    grepl("caf", s),
    grepl(word, s),
    grepl(word, plain, fixed = TRUE),
    grepl("^.{5}$", f),
    sub("a", "o", s),
    nchar(s),
    substr(s, 2, 4),
    toupper(s),
    trimws(s),
    paste(s, plain),
    paste0(plain, word),
    startsWith(s, "ca"),
    s == word,
    s %in% word,
    as.character(f),
    stringr::str_detect(s, "caf"),
    stringr::str_length(s),
    native = FALSE
  )
  expect_parity(\(df) count(df, s, f), df)
  expect_parity(\(df) mutate(df, nchar(plain)), df, native = TRUE)
  for (format in names(writers)) {
    read <- round_trip(set_names(df[c("s", "f")], c(word, "f")), format)
    expect_identical(
      lapply(c(names(read)[1], read[[1]][1]), charToRaw),
      rep(list(charToRaw(word)), 2)
    )
  }
})
