# Checks of the arguments that users give.

check_count <- function(x, min = 1, max = Inf, arg = caller_arg(x), call = caller_env()) {
  if (!(is.numeric(x) && length(x) == 1 && !is.na(x) && x == trunc(x) && x >= min && x <= max)) {
    range <- if (max < Inf) {
      " from {min} to {max}"
    } else if (min > -Inf) {
      " of at least {min}"
    }
    mill_abort(paste0("{.arg {arg}} must be a whole number", range, "."), "argument", call = call)
  }
}

check_flag <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (!is_bool(x)) {
    mill_abort("{.arg {arg}} must be {.code TRUE} or {.code FALSE}.", "argument", call = call)
  }
}

check_text <- function(x, arg = caller_arg(x), call = caller_env()) {
  if (!is_string(x)) {
    mill_abort("{.arg {arg}} must be a single string.", "argument", call = call)
  }
}

check_choice <- function(x, choices, arg = caller_arg(x), call = caller_env()) {
  if (identical(x, choices)) {
    return(choices[[1]])
  }
  if (!is_string(x, choices)) {
    mill_abort("{.arg {arg}} must be {.or {.val {choices}}}.", "argument", call = call)
  }
  x
}

check_no_dots <- function(..., .call = caller_env()) {
  if (...length() > 0) {
    with_mill_errors(check_dots_empty(), verb_call(.call))
  }
}

# Refuses the `options` that dplyr refuses, which would otherwise be taken for new columns.
check_no_options <- function(names, options, call = caller_env()) {
  given <- options[options %in% names]
  if (length(given) > 0) {
    mill_abort("The {.arg {given}} argument{?s} {?is/are} not supported.", "argument", call = call)
  }
}
