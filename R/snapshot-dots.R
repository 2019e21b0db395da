# Copies the arguments that code would read or quote: `...`, and `{{ name }}`. See snapshot.R.

# Copies an argument that is not yet evaluated as its code, which `convert()` gives the values that
# it names.
copy_promise <- function(name, from, to, convert) {
  home <- binding_env(name, from)
  if (!is.null(home) && !exists(name, to, inherits = FALSE) && env_binding_are_lazy(home, name)) {
    quo <- eval(call2(enquo0, sym(name)), home)
    # A default may name the argument itself.
    to[[name]] <- NULL
    quo <- convert(quo)
    do.call(delayedAssign, list(name, quo_get_expr(quo), promise_env(quo), to))
  }
}

# The quosure of a constant has the empty environment, in which no call can be evaluated.
promise_env <- function(quo) {
  if (identical(quo_get_env(quo), emptyenv())) baseenv() else quo_get_env(quo)
}

# Whether code with these `uses` may hand its `...` to a function that takes them as code.
quotes_dots <- function(uses) {
  verbs <- c(
    "mutate",
    "transmute",
    "summarise",
    "summarize",
    "reframe",
    "filter",
    "arrange",
    "slice"
  )
  quoters <- c(verbs, "count", "distinct", "group_by", "enquos", "quos", "enexprs", "substitute")
  any(c(uses$called, sub(".*::", "", uses$qualified)) %in% quoters)
}

# Forces each argument, as R would when the code runs, unless the code `quotes` it or it may select
# columns. If all are then plain values, the copy has the very same `...`.
copy_dots <- function(from, to, walk, quotes) {
  home <- binding_env("...", from)
  if (is.null(home) || exists("...", to, inherits = FALSE)) {
    return()
  }
  list2env(mget("...", home), to)
  quos <- eval(as.call(list(enquos0, quote(...))), home)
  exprs <- as.list(substitute(list(...), home))[-1]
  dots <- lapply(seq_along(quos), function(i) {
    snap_dot(quos[[i]], exprs[[i]], i, home, walk, quotes)
  })
  is_changed <- vapply(dots, .subset2, NA, "is_changed")
  # `new_dots()` would hide the `...` that such an argument reads.
  forwards <- vapply(dots, function(dot) any(startsWith(all.names(dot$expr), "..")), NA)
  if (any(is_changed) && !any(forwards)) {
    list2env(mget("...", new_dots(dots, names2(quos))), to)
  }
}

# The `expr` and `env` of a promise that stands for the argument `..i`, which was written as `expr`.
snap_dot <- function(quo, expr, i, home, walk, quotes) {
  if (quo_is_missing(quo)) {
    return(list(expr = missing_arg(), env = baseenv(), is_changed = FALSE))
  }
  uses <- code_uses(quo_get_expr(quo))
  helpers <- names(tidyselect::vars_select_helpers)
  selects <- any(uses$read %in% walk$columns, all.names(quo) %in% helpers)
  injects <- length(uses$quoted) > 0 || (is_call(expr, "!") && is_call(expr[[2]], "!"))
  forced <- if (!quotes && !selects && !injects) {
    force_dot <- function() list(eval(sym(paste0("..", i)), home))
    tryCatch(without_restart_warning(force_dot()), error = function(cnd) NULL)
  }
  if (is.null(forced)) {
    quo <- snap_value(quo, walk)
    return(list(expr = quo_get_expr(quo), env = promise_env(quo), is_changed = TRUE))
  }
  value <- snap_value(forced[[1]], walk)
  dot <- list(env = baseenv(), is_changed = !is_reference(value, forced[[1]]))
  if (is.symbol(expr) && !startsWith(as.character(expr), "..")) {
    dot$env <- new_environment(set_names(list(value), as.character(expr)), baseenv())
    return(c(dot, list(expr = expr)))
  }
  c(dot, list(expr = if (is.language(value)) call("quote", value) else value))
}

# An environment with these `dots` as its `...`. Each has its own environment, so each takes a call.
new_dots <- function(dots, names) {
  gather <- new_function(alist(... = ), quote(environment()), baseenv())
  frame <- gather()
  for (i in seq_along(dots)) {
    env <- list2env(mget("...", frame), parent = dots[[i]]$env)
    frame <- eval(as.call(c(gather, quote(...), set_names(dots[[i]]["expr"], names[[i]]))), env)
  }
  frame
}
