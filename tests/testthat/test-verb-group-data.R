test_that("groups are described as dplyr describes them", {
  expect_grouped_parity(\(df) list(group_keys(df), group_size(df), n_groups(df)))
  expect_grouped_parity(\(df) list(group_data(df), group_rows(df), group_indices(df)))
})

test_that("group_trim() drops unused levels of the keys", {
  expect_grouped_parity(\(df) group_trim(df))
  expect_parity(\(df) group_trim(group_by(df, f, g, .drop = FALSE), .drop = TRUE), scores)
})

test_that("with_groups() puts the old groups back", {
  expect_grouped_parity(\(df) with_groups(df, f, mutate, s = sum(w)))
  expect_parity(\(df) with_groups(group_by(df, g), NULL, summarise, s = sum(w)), scores)
  expect_parity(\(df) with_groups(df, g, ~ count(collect(.x))), scores)
})

test_that("the scoped verbs work", {
  df <- select(scores, -l)
  expect_parity(\(df) mutate_if(df, is.numeric, ~ . * 2), df, native = TRUE)
  expect_parity(\(df) mutate_at(df, "v", ~ sapply(., function(.) . + w[[1]])), df)
  expect_parity(\(df) summarise_at(df, "v", list(~ rev(.x)[[1]], ~ max(w))), df)
  expect_parity(\(df) arrange_at(df, "v", ~ -.), df)
  expect_parity(\(df) group_by_at(df, "v", ~ . > 2), df)
  expect_parity(\(df) mutate_at(df, vars(v, w), list(a = abs, b = sqrt)), df)
  expect_parity(\(df) transmute_all(df, as.character), df)
  expect_parity(\(df) summarise_if(group_by(df, g), is.numeric, mean, na.rm = TRUE), df)
  expect_parity(\(df) summarise_at(group_by(df, g), vars(v, w), sum), df, native = TRUE)
  expect_parity(\(df) summarise_all(df, n_distinct), df)
  expect_parity(\(df) filter_at(df, vars(v, w), any_vars(. > 4)), df)
  expect_parity(\(df) filter_if(df, ~ !anyNA(.) && is.numeric(.), all_vars(. > 1)), df)
  expect_parity(\(df) select_if(df, anyNA, toupper), df)
  expect_parity(\(df) rename_all(group_by(df, g), toupper), df)
  expect_parity(\(df) arrange_at(df, vars(f, w), desc), df)
  expect_parity(\(df) distinct_if(df, is.factor), df)
  expect_parity(\(df) count(group_by_if(df, is.character)), df)
  expect_parity(\(df) select(group_by(df, f), group_cols(), w), df)
  expect_parity(\(df) select(group_by(df, f), !group_cols()), df)
  expect_parity(\(df) mutate_at(group_by(df, f), vars(-group_cols()), is.na), df)
})

test_that("a test of types reads no rows", {
  expect_named(select_if(mutate(mill_seq(1e12), a = "x"), is.character), "a")
  expect_named(select_if(mutate(mill_seq(1e12), a = "x"), ~ !is.character(.x)), "id")
})
