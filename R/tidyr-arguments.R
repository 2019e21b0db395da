# Kinds of argument that tidyr's verbs share.

# For an argument that is one value for every column, or a named list of them: a function from a
# column's name to its value, or to `NULL`.
by_column <- function(x, is_one, convert = identity, arg = caller_arg(x), call = caller_env()) {
  if (!is.null(x) && is_one(x)) {
    value <- convert(x)
    return(function(name) value)
  }
  if (!is.null(x) && !(obj_is_list(x) && is_named2(x) && !anyDuplicated(names(x)))) {
    message <- "{.arg {arg}} must be one value for all columns, or a list with unique names."
    mill_abort(message, "argument", call = verb_call(call))
  }
  values <- with_mill_errors(lapply(x, convert), verb_call(call))
  function(name) values[[name]]
}

is_prototype <- function(x) {
  obj_is_vector(x) && vec_size(x) == 0
}

is_callable_arg <- function(x) {
  is.function(x) || is_formula(x)
}

name_repairer <- function(repair) {
  force(repair)
  remember_last(function(names) {
    vec_as_names(names, repair = repair, repair_arg = "names_repair", call = NULL)
  })
}
