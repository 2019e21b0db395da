#' Differences from dplyr
#'
#' Collecting a pipeline gives what dplyr gives on a tibble: names, row order, types, attributes
#' and groups. This page lists the known exceptions.
#'
#' @section Laziness:
#' * The engine works when a result is asked for, and so does R on files and streams. Errors and
#'   warnings that depend on values come then. See [mill_values].
#' * Values that the result does not need may never be computed, and so give no warning or error.
#'   That includes what `mutate()` would compute for a group of no rows.
#' * Each distinct warning is given once in a query. Messages are not worded as dplyr's are.
#' * Functions that are not verbs read a lazy table as they do a tibble, within a limit: see
#'   [mill_frames].
#'
#' @section Verbs:
#' * Of tidyr, `pivot_longer()`, `pivot_wider()`, `nest()`, `unnest()`, `drop_na()`, `replace_na()`
#'   and `fill()` run in the engine. `complete()`, `expand()`, `extract()`, `gather()`,
#'   `separate()`, `separate_rows()`, `spread()`, `uncount()` and `unite()` stream, though the
#'   combinations that `complete()` and `expand()` make must fit in memory. So must the table for
#'   `spread()` with `convert` or `drop = FALSE`, for `complete(explicit = FALSE)`, and for those
#'   that are not generics, such as `unnest_wider()`, unless you call them in [mill_apply()].
#' * If no cell has any value, `unnest()` of a list from a file still gives the types of its items.
#' * `unnest()` and `group_modify()`, on a source that is not in memory, take their types from the
#'   first results. A wider type that comes later is an error.
#' * These corners of tidyr differ: `id_expand`, a second `unnest()`, or `fill()` of a rowwise list
#'   column, on no rows; `unnest()` of a rowwise key; and `replace_na()` of a rowwise key, after
#'   which tidyr's groups are stale.
#' * Inside a verb, a column `y$z` of a lazy table that meets the rows one by one, as in `x + y$z`,
#'   is lined up by position: a group gets its own part, and the lengths must agree. Elsewhere, as
#'   in `sum(y$z)` or `x %in% y$z`, it is a plain vector as in dplyr. `!!y$z` always is.
#' * `head()` and `tail()` take a number of rows, but not of columns.
#' * If a rowwise table turns out to have no rows, `min()` and `max()` of its cells do not warn, and
#'   integers stay integers.
#'
#' @section Values:
#' * A result is always a tibble, without row names or a subclass. Column names must be unique.
#' * Groups follow from the keys, so the overlapping groups of `new_grouped_df()` are lost.
#' * Lists have no order of their own, so the groups of `group_by()` on a list column follow the
#'   order of its rows at the verb that reads them, not at `group_by()`.
#' * A date or time that is stored as an integer may come back as a double, and a time without a
#'   `tzone` attribute may get `""`, as both do in dplyr's `filter()`. Their values are the same.
#' * Sums, means, variances and correlations may differ in their last digits, because R adds in
#'   extended precision. They agree to 1e-10 of the size of the inputs, so round such a value
#'   before you group or join by it.
#' * For the same reason a number read from text may differ in its last bit, and `x %% y` is what R
#'   gives on x86-64, while `x / y` is below 2^53.
#' * If an integer summary is a double in one group, as `max()` of no values is, it is a double in
#'   all. Arithmetic on it in the same expression then does not overflow to `NA`.
#' * On files, a verb may refuse the type of a column that an earlier verb computed from
#'   `ifelse()`'s result, even though the test turns out `NA` in every row, which would have left it
#'   logical.
#' * On more than `batch_rows` rows of a file, readr's parsers warn of their problems, but their
#'   result has no `problems` attribute. Warnings count the rows of a batch, or the distinct values.
#' * On a table too large for R, `reorder()` and `fct_reorder()` take two means or sums for a tie if
#'   only their last bits differ.
#' * A later expression of a grouped `mutate()` sees a new column as it is once the groups are put
#'   together, and so without attributes that differ by group, such as the centre from `scale()`.
#' * Text comes back in UTF-8. Text marked as `"bytes"` can be a key, where dplyr fails.
#' * Time zones follow the system's database, even where R has a copy of its own.
#' * A join on a logical key that is all `NA` works even if no row is left, where dplyr fails.
#' * After an outer join, a missing value from a native `quantile()` has no name, where dplyr's
#'   keeps its `"50%"`.
#' * On Spark, a [mill_udf()] that draws random numbers has a stream for each partition.
#' * The median of values that include both `0` and `-0` may be the other of the two.
#' * Where arithmetic combines `NA` with `NaN`, either may result, as in R itself.
#'
#' @section Limits:
#' * An expression can be nested at most 1,000 calls deep. R evaluates those deeper than 150.
#' * A function that the engine does not know needs its whole group, or whole columns, within the
#'   memory limit. So does a function given to [mill_apply()] with groups.
#' * One row must fit in the memory limit. A Parquet file's footer and a record batch of an IPC file
#'   are held whole, whatever the limit.
#' * A list column of plain data can go to disk. One of models, functions or other objects stays in
#'   R.
#' * A result in R, a stored table and a ranked group have at most 2^31 - 1 rows.
#'
#' @name mill_differences
NULL
