# Expects each verb to fail in dplyr, and on a lazy table before anything is read.
expect_early_errors <- function(...) {
  for (verb in rlang::enquos(...)) {
    run <- \(df) outcome(rlang::eval_tidy(verb, list(df = df)))$error
    unread <- mill_source(\() stop("It ran."), .ptype = mixed)
    ok <- !is.null(run(mixed)) && inherits(run(unread), "millrace_error")
    expect(ok && !inherits(run(unread), "millrace_udf_error"), deparse1(rlang::quo_get_expr(verb)))
  }
}

test_that("a misspelt column is an error at each verb that names it", {
  expect_early_errors(
    mutate(df, y = nope + 1),
    mutate(df, y = 1, .by = nope),
    mutate(df, y = 1, .after = nope),
    mutate(df, across(nope, abs)),
    mutate(df, y = .data$nope),
    mutate(df, x = NULL, y = x),
    mutate(mutate(df, y = rev(x)), z = y + nope),
    transmute(df, nope),
    filter(df, nope > 1),
    filter_out(df, if_any(nope, is.na)),
    summarise(df, y = mean(nope)),
    reframe(df, y = range(nope)),
    arrange(df, desc(nope)),
    select(df, nope),
    rename(df, y = nope),
    rename_with(df, toupper, nope),
    relocate(df, nope),
    distinct(df, nope),
    group_by(df, nope),
    ungroup(group_by(df, g), nope),
    rowwise(df, nope),
    mutate(rowwise(df), y = toString(c_across(nope))),
    count(df, nope),
    add_count(df, wt = nope),
    tally(df, nope),
    slice(df, which.max(nope)),
    slice_head(df, by = nope),
    slice_max(df, nope),
    slice_sample(df, weight_by = nope),
    sample_n(df, 1, weight = nope),
    top_n(df, 1, nope),
    nest_by(df, nope),
    left_join(df, mixed, "nope"),
    semi_join(df, mixed, join_by(g == nope)),
    rows_delete(df, mixed["g"], "nope"),
    pull(df, nope),
    tidyr::drop_na(df, nope),
    tidyr::fill(df, nope),
    tidyr::nest(df, data = nope),
    tidyr::unnest(df, nope),
    tidyr::pivot_longer(df, nope),
    tidyr::pivot_wider(df, names_from = g, values_from = nope)
  )
})

test_that("it is found inside any function that is sure to read it", {
  ratio <- function(a, b) {
    if (!is.numeric(a)) {
      stop("Not a number.")
    }
    total <- sum(a)
    if (total > 0) total / b else log(b)
  }
  expect_early_errors(
    mutate(df, y = ratio(x, nope)),
    mutate(df, y = scale(nope)[, 1]),
    mutate(df, y = cut(nope, 3)),
    mutate(df, y = factor(nope)),
    mutate(df, y = rank(-nope)),
    mutate(df, y = paste(rev(g), nope)),
    mutate(df, y = sapply(nope, nchar)),
    mutate(df, y = if (any(nope)) 1 else 2),
    mutate(df, y = case_when(rev(b) ~ nope)),
    mutate(df, y = suppressWarnings(as.numeric(nope))),
    mutate(df, y = stringr::str_to_title(nope)),
    mutate(df, across(x, \(v) rev(v) + nope)),
    summarise(df, y = mad(nope)),
    summarise(df, y = x[nope > 1][1]),
    summarise(df, y = list(unique(nope))),
    summarise(df, y = t.test(nope)$p.value),
    filter(df, !duplicated(nope))
  )
})

test_that("a name that a function may leave unread, or find elsewhere, is no error", {
  either <- function(first, a, b) {
    if (first) {
      return(a)
    }
    b
  }
  renew <- function(a) {
    a <- 1
    a + 1
  }
  safely <- \(a) tryCatch(a, error = \(cnd) 0)
  lucky <- \(df) mutate(df, p = either(TRUE, x, nope), q = renew(nope), r = safely(nope))
  expect_parity(lucky, mixed)
  if (rlang::is_installed("data.table")) {
    dt <- data.table::data.table(nope = 1:2)
    last <- \(df) mutate(df, y = dt[nope > 1][[1]])
    environment(last) <- list2env(list(dt = dt, mutate = mutate), parent = globalenv())
    expect_parity(last, mixed)
  }
  expect_parity(\(df) mutate(df, y = with(list(nope = 1), nope), z = deparse(quote(nope))), mixed)
  expect_parity(\(df) mutate(df, y = sapply(x, \(nope) nope), z = TRUE || nope), mixed)
  expect_parity(\(df) mutate(df, y = c(nope <- 1, nope)[[2]], z = list(nope = 1)$nope), mixed)
})

test_that("a wrong type is an error at the verb too", {
  expect_early_errors(
    mutate(df, y = g + 1),
    mutate(df, y = sqrt(g)),
    mutate(df, y = d + d),
    mutate(df, y = if_else(x, 1, 2)),
    mutate(df, y = if_else(b, g, x)),
    mutate(df, y = case_when(b ~ g, .default = x)),
    mutate(df, y = coalesce(x, g)),
    mutate(df, y = between(g, 1, 2)),
    mutate(df, y = lag(x, default = "a")),
    mutate(df, y = cumsum(f)),
    mutate(df, y = rev(x) + sqrt(g)),
    mutate(df, y = rev(g + 1)),
    filter(df, x),
    filter(df, g & b),
    summarise(df, y = sum(g)),
    summarise(df, y = sum(d)),
    summarise(df, y = max(f)),
    summarise(df, y = median(f)),
    summarise(df, y = var(f)),
    summarise(df, y = cor(g, x)),
    count(df, wt = g),
    slice(df, g),
    slice(df, x > 1),
    slice_head(df, n = "a"),
    left_join(df, mixed, c(g = "x")),
    dplyr::union(df, mutate(mixed, x = g)),
    tidyr::pivot_longer(df, c(g, x))
  )
})
