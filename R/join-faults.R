# The errors and warnings that the engine asks for while a join runs. They have dplyr's classes.
#
# A list of *faults* has, under the name of each thing that the engine is to watch for, a function
# of the rows at fault and the verb's call.

fault_reporter <- function(faults, call) {
  force(faults)
  force(call)
  join <- next_serial()
  function(batch) {
    rows <- batch$columns[[2]]
    if (0 %in% rows) {
      warn("Half a relationship.", "millrace_half_warning", join = join, rows = rows, verb = call)
    } else {
      faults[[batch$columns[[1]][[1]]]](rows, call)
    }
    NULL
  }
}

# On Spark, one partition may have the row of `x` with several matches, and another the row of `y`.
warn_of_halves <- function(halves) {
  for (found in split(halves, vapply(halves, .subset2, 0, "join"))) {
    if (length(unique(lapply(found, .subset2, "rows"))) == 2) {
      many_to_many_fault(c(NA, NA), found[[1]]$verb)
    }
  }
}

join_abort <- function(kind, message, call = NULL, .envir = caller_env()) {
  class <- paste0(c("millrace_join_", "dplyr_error_join_"), c("error", kind))
  class <- c(class, "millrace_error", "dplyr_error_join", "dplyr_error")
  cli::cli_abort(message, class = class, call = call, .envir = .envir)
}

join_warn <- function(kind, message, call, .envir = caller_env()) {
  class <- c(paste0("dplyr_warning_join_", kind), "dplyr_warning_join", "dplyr_warning")
  cli::cli_warn(message, class = c(class, "millrace_warning"), call = call, .envir = .envir)
}

listed_rows <- function(rows) {
  shown <- sprintf("%.0f", utils::head(rows, 5))
  toString(c(shown, if (length(rows) > 5) "and more"))
}

# Once filters or shuffles have come before a join, it does not know the numbers of its rows.
named_rows <- function(rows) {
  if (anyNA(rows)) "A row" else paste("Row", listed_rows(rows))
}

multiple_line <- function(row, of) {
  sprintf(
    "%s of `%s` matches multiple rows in `%s`.",
    named_rows(row),
    of,
    setdiff(c("x", "y"), of)
  )
}

multiple_fault <- function(kind, of, signal = join_abort) {
  force(kind)
  force(signal)
  rule <- sprintf(
    "Each row in `%s` must match at most 1 row in `%s`.",
    of,
    setdiff(c("x", "y"), of)
  )
  function(rows, call) signal(kind, c(rule, i = multiple_line(rows, of)), call)
}

many_to_many_fault <- function(rows, call) {
  message <- c(
    "Detected an unexpected many-to-many relationship between `x` and `y`.",
    i = multiple_line(rows[[1]], "x"),
    i = multiple_line(rows[[2]], "y"),
    i = 'If you expect that, set {.code relationship = "many-to-many"}.'
  )
  join_warn("relationship_many_to_many", message, call)
}

x_unmatched_fault <- function(rows, call) {
  row <- "{named_rows(rows)} of `x` does not have a match."
  join_abort("matches_nothing", c("Each row of `x` must have a match in `y`.", i = row), call)
}

y_unmatched_fault <- function(rows, call) {
  row <- "{named_rows(rows[[1]])} of `y` was not matched."
  join_abort("matches_remaining", c("Each row of `y` must be matched by `x`.", i = row), call)
}

check_unmatched <- function(unmatched, keeps, call = caller_env()) {
  sizes <- if (identical(keeps, "matched")) 1:2 else 1
  if (!is.character(unmatched) || !length(unmatched) %in% sizes) {
    mill_abort("{.arg unmatched} must be {.or {sizes}} string{?s}.", "argument", call = call)
  }
  vapply(unmatched, check_choice, "", c("drop", "error"), "unmatched", call, USE.NAMES = FALSE)
}

# Rows may be forbidden to go unmatched only in a table whose unmatched rows would be dropped.
unmatched_faults <- function(unmatched, keeps) {
  faults <- list(x_unmatched = x_unmatched_fault, y_unmatched = y_unmatched_fault)
  faults[unmatched == "error" & !c("x", "y") %in% keeps]
}

check_relationship <- function(relationship, call = caller_env()) {
  if (!is.null(relationship)) {
    choices <- c("one-to-one", "one-to-many", "many-to-one", "many-to-many")
    check_text(relationship, call = call)
    check_choice(relationship, choices, call = call)
  }
}

relationship_faults <- function(relationship, multiple) {
  faults <- list()
  if (!is.null(relationship)) {
    kind <- paste0("relationship_", gsub("-", "_", relationship))
    faults$x_multiple <- if (endsWith(relationship, "-one")) multiple_fault(kind, "x")
    faults$y_multiple <- if (startsWith(relationship, "one-")) multiple_fault(kind, "y")
  }
  if (multiple == "error" || (multiple == "warning" && is.null(faults$x_multiple))) {
    signal <- if (multiple == "error") join_abort else join_warn
    faults$x_multiple <- multiple_fault("matches_multiple", "x", signal)
  }
  faults
}

# dplyr warns of a many-to-many join only where the user can mend it: not in a package's code.
is_users_code <- function(env) {
  top <- topenv(env)
  identical(top, globalenv()) ||
    (isNamespace(top) && identical(environmentName(top), Sys.getenv("TESTTHAT_PKG")))
}
