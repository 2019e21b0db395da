# Translations of the functions behind `top_n()` and `fill()`.

native("dplyr", "top_n_rank", "helper", function(.call, n, wt) {
  if (.call$scope$frame$rowwise) {
    decline("the table is rowwise")
  }
  n <- constant_number(n, whole = FALSE)
  rank <- ir_rank("min_rank", unpack_columns(list(wt)), descending = n > 0)
  if (ir_kind(wt) == "character" && n > 0) {
    decline("`desc()` sorts text in the session's locale")
  }
  ir_scalar("<=", list(rank, abs(n)), logical())
})

native("vctrs", "vec_fill_missing", "window", function(.call, x, direction = "down") {
  require_kinds(list(x), engine_kinds)
  result_type(.call)
  both <- list(downup = c("down", "up"), updown = c("up", "down"))
  for (way in both[[constant(direction)]] %||% constant(direction)) {
    x <- ir_window(paste0("fill_", way), list(x), x$type)
  }
  x
})
