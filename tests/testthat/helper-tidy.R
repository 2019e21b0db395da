# Ties, missing values, an unused level, and groups whose first rows are not in their keys' order.
scores <- tibble::tibble(
  id = 1:10,
  g = c("q", "p", "q", NA, "p", "q", "r", "p", "q", NA),
  f = factor(c("c", "a", "c", "c", "a", "a", "c", "c", "a", "a"), levels = c("a", "b", "c", "d")),
  v = c(5, NA, 2, 7, 3, 2, NaN, 3, 9, -1),
  w = c(2L, 1L, 4L, 3L, 5L, 1L, 2L, 2L, 6L, 1L),
  l = list(1, 2:3, NULL, "a", 1, 4, NULL, 2:3, 5, 6)
)

# Each way to have groups.
groupings <- list(
  none = identity,
  grouped = function(df) group_by(df, g),
  empty_groups = function(df) group_by(df, f, .drop = FALSE),
  rowwise = function(df) rowwise(df, g),
  no_rows = function(df) group_by(filter(df, id < 0), g)
)

# Expects parity for `verb` under each of `groupings`.
expect_grouped_parity <- function(verb, data = scores, except = character(), ...) {
  for (name in setdiff(names(groupings), except)) {
    pipeline <- rlang::new_function(
      alist(df = ),
      rlang::expr((!!substitute(verb))(groupings[[!!name]](df))),
      parent.frame()
    )
    expect_parity(pipeline, data, ...)
  }
}
