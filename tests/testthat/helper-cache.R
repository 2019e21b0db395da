# A lazy table of 1 to 6 whose function adds the rows that it sees to `seen$rows`.
counted_table <- function(seen, con = NULL) {
  seen$rows <- 0
  mill_apply(as_mill(tibble(x = 1:6), con = con), function(d) {
    seen$rows <- seen$rows + nrow(d)
    d
  })
}
