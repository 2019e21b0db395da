# Compares single expressions with dplyr's results.

# Expects parity for each of the expressions `...`, as the one argument of `verb`.
expect_each <- function(df, ..., verb = mutate, by = NULL, native = TRUE, fails = FALSE) {
  for (quo in rlang::enquos(...)) {
    body <- rlang::expr(verb(df, result = !!rlang::quo_get_expr(quo), .by = !!by))
    env <- rlang::env(rlang::quo_get_env(quo), verb = verb)
    pipeline <- rlang::new_function(alist(df = ), body, env)
    expect_parity(pipeline, df, native = native, fails = fails)
  }
}

# Expects parity for the expressions `...` in one call to `verb`, which is quicker. A warning from
# one would hide the others', so none may warn.
expect_all <- function(df, ..., verb = mutate, by = NULL, native = TRUE) {
  quos <- rlang::enquos(...)
  names(quos) <- make.unique(paste0(
    "(",
    vapply(quos, function(x) deparse1(rlang::quo_get_expr(x)), ""),
    ")"
  ))
  pipeline <- function(df) verb(df, !!!quos, .by = all_of(by))
  expect_no_warning(pipeline(df))
  expect_parity(pipeline, df, native = native)
}

# Expects each expression to need R, and to give dplyr's result with it.
expect_in_r <- function(df, ..., verb = mutate, by = NULL) {
  strict <- as_mill(df, con = mill_connect(native_only = TRUE))
  for (quo in rlang::enquos(...)) {
    expect_error(
      collect(verb(strict, result = !!quo, .by = all_of(by))),
      class = "millrace_native_error"
    )
  }
  expect_each(df, ..., verb = verb, by = by, native = FALSE)
}

odd_strings <- c(
  "plain words, Two 12",
  "",
  NA,
  "NA",
  "  padded\t\n",
  "caf\u00e9",
  iconv("cr\u00e8me br\u00fbl\u00e9e", "UTF-8", "latin1"),
  "Stra\u00dfe \u0130\u0131 \u039f\u0394\u039f\u03a3",
  "e\u0301 \u6f22\u5b57\u00a0\u0663",
  "\U1f468\u200d\U1f469 \U1f1eb\U1f1f7",
  "line\r\nbreak\r\n",
  "a.b-c_d$e\\f"
)

# Clocks that change by an hour, by half an hour and at midnight, and one that never does.
odd_zones <- c("Europe/Berlin", "Australia/Lord_Howe", "America/Sao_Paulo", "UTC")

# Times round each change of a zone's clocks in 2018, and some far from 1970.
awkward_times <- function(zone) {
  hours <- .POSIXct(1514764800 + 1800 * 0:17519, zone)
  changes <- as.numeric(hours[which(diff(as.POSIXlt(hours)$isdst) != 0) + 1])
  near <- outer(c(-86400 + 900, -3600, -900, 0, 900.25, 3600, 50000), changes, "+")
  .POSIXct(c(near, 0, -0.5, -1e9, 4e9, NA), zone)
}

edges <- tibble::tibble(
  x = c(0, 1, -1, 0.5, -2.5, 3, 2^31, 1e300, Inf, -Inf, NA, NaN),
  i = c(0L, 1L, -1L, 2L, 7L, -7L, 46341L, .Machine$integer.max, -.Machine$integer.max, NA, 3L, 4L),
  b = rep(c(TRUE, FALSE, NA), 4)
)

edge_pairs <- dplyr::cross_join(edges, tibble::tibble(y = edges$x, j = edges$i))
