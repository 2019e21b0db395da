test_that("case_when() takes the first case that is true", {
  expect_all(
    mixed,
    case_when(b ~ i, x > 0 ~ x),
    case_when(i > 2 ~ g, b ~ f, .default = "?"),
    case_when(is.na(d) ~ NA, TRUE ~ d),
    case_when(FALSE ~ 1, TRUE ~ 2)
  )
  expect_each(mixed, case_when(b ~ 1, !b ~ "a"), case_when(i ~ 1), fails = TRUE)
  expect_each(mixed, case_when(b ~ 1, .unmatched = "error"), native = FALSE, fails = TRUE)
})

test_that("values are recoded and replaced", {
  withr::local_options(lifecycle_verbosity = "quiet")
  expect_all(
    mixed,
    recode_values(i, 1 ~ "one", c(3, 5, 1) ~ g, default = "other"),
    recode_values(x, NA ~ 0L, NaN ~ 1L),
    recode_values(f, "lo" ~ 1, NA ~ x),
    case_match(g, c("a", NA) ~ i, .default = 0.5),
    replace_values(g, "a" ~ "z", NA ~ "?"),
    replace_values(f, "hi" ~ "mid"),
    replace_values(i, 1 ~ 0),
    replace_when(x, b ~ i, x < 0 ~ NA),
    replace_when(f, b ~ "mid")
  )
  expect_each(mixed, recode_values(i, "a" ~ 1), replace_values(i, 1 ~ 0.5), fails = TRUE)
  expect_in_r(
    mixed,
    recode_values(g, from = "a", to = 1),
    replace_when(i, b ~ round(pmax(x, 0, na.rm = TRUE)))
  )
})

test_that("conditions are combined", {
  expect_all(
    mixed,
    when_any(b, x > 0),
    when_all(b, x > 0),
    when_all(b, x > 0, na_rm = TRUE),
    when_any(b, na_rm = TRUE)
  )
})
