# Has R call `predict()` batch by batch, for models whose terms treat each row alone.

# `predvars` holds what these learnt from the model's own data.
remembering_terms <- c("poly", "ns", "bs", "scale", "factor", "as.factor", "ordered")

native("stats", "predict", "scalar", quoted = TRUE, runs = "streamed", function(.call) {
  scope <- .call$scope
  args <- as.list(match.call(function(object, newdata, ...) NULL, .call$expr))[-1]
  is_data <- names2(args) == "newdata"
  others <- lapply(args[!is_data], function(x) constant(translate_arg(x, .call$env, scope)))
  model <- others[["object"]]
  kind <- if (is.object(model)) class(model)[[1]] else ""
  is_plain <- kind %in%
    c("lm", "glm", "gam", "bam") &&
    all(names2(others) %in% c("object", "type")) &&
    is_string(others[["type"]] %||% "link", c("link", "response"))
  if (
    !is_plain ||
      !any(is_data) ||
      has_users_method(list(name = "predict", args = list(ir_constant(model)), env = .call$env))
  ) {
    decline("`predict()` is not native")
  }
  columns <- table_columns(args[["newdata"]], .call$env, scope)
  terms <- c(
    as.list(attr(stats::delete.response(stats::terms(model)), "predvars"))[-1],
    model$call$offset
  )
  used <- unique(unlist(lapply(terms, all.vars)))
  is_alone <- vapply(terms, is_row_term, NA, environment(stats::terms(model)))
  if (length(used) == 0 || !all(is_alone, used %in% names(columns)) || scope$frame$rowwise) {
    decline("its model has a term that depends on other rows")
  }
  columns <- lapply(columns[used], ir_bare)
  require_kinds(columns, engine_kinds)
  if (level_of(columns) < per_row) {
    decline("it has no column")
  }
  fn <- .call$fn
  predict <- function(...) {
    as.vector(do.call(fn, c(others, list(newdata = tibble::tibble(...)))))
  }
  value <- streamed(predict, columns, double(), as_label(.call$expr), scope)
  type <- if (kind %in% c("gam", "bam")) {
    array(0, 0, list(NULL))
  } else {
    set_names(double(), character())
  }
  ir_dressed(value, ir_text(ir_position()), type)
})

is_row_term <- function(term, env, is_outer = TRUE) {
  if (!is.call(term) || length(all.vars(term)) == 0) {
    return(TRUE)
  }
  entry <- find_entry(find_function(term[[1]], env), term[[1]])
  is_remembered <- is_outer &&
    is_call(term, remembering_terms) &&
    !is_call(term, c("poly", "scale"), n = 1) &&
    # Labels without levels go to whichever values a batch has.
    !(is_call(term, c("factor", "ordered")) && length(term) > 2 && is.null(term$levels))
  is_alone <- is_remembered ||
    is_call(term, c("I", "offset", "(")) ||
    (identical(entry$kind, "scalar") &&
      entry$runs != "summary first" &&
      !entry$name %in% c("cut", "ifelse", "as.Date"))
  is_alone && all(vapply(as.list(term)[-1], is_row_term, NA, env, FALSE))
}

# The named columns of a `pick()`, a `tibble()` or a `data.frame()`.
table_columns <- function(expr, env, scope) {
  fn <- if (is.call(expr)) find_function(expr[[1]], env)
  if (!identical(fn, tibble::tibble) && !identical(fn, base::data.frame)) {
    table <- translate_arg(expr, env, scope)
    return(if (table$op == "columns") table$args else decline("its new data are not columns"))
  }
  args <- as.list(expr)[-1]
  names <- names2(args)
  is_symbol <- vapply(args, is.symbol, NA)
  names[names == "" & is_symbol] <- as.character(args[names == "" & is_symbol])
  # In a tibble, a column may name an earlier one.
  hides <- function(at) any(all.vars(args[[at]]) %in% names[seq_len(at - 1L)])
  is_plain <- all(names == make.names(names, unique = TRUE), !names %in% names(formals(fn)))
  if (!is_plain || any(vapply(seq_along(args), hides, NA))) {
    decline("its new data are not plain columns")
  }
  columns <- lapply(args, function(arg) as_operand(translate_arg(arg, env, scope)))
  if (any(vapply(columns, is_dressed, NA))) {
    decline("its new data have row names")
  }
  set_names(columns, names)
}
