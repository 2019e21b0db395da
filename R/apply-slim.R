# Stops the formulas and functions in a result from holding a group through their environments.

# Returns the list `values`, in which such an environment is replaced by a copy with only the
# variables that are named. `fn` made the values; its own environments stay live for functions.
slim <- function(values, fn) {
  outer <- private_envs(environment(fn) %||% globalenv())
  copies <- NULL
  slim_value <- function(x, depth) {
    if (is.environment(x) || depth > 8L || inherits(x, c("S7_object", "tbl_mill"))) {
      return(x)
    }
    if (is.function(x) || inherits(x, "formula")) {
      return(slim_code(x, if (is.function(x)) outer, copies))
    }
    if (is.list(x) || is.call(x)) {
      x <- replace_parts(x, function(part) slim_value(part, depth + 1L))
    }
    for (name in if (isS4(x)) names(attributes(x)) else "terms") {
      old <- attr(x, name, exact = TRUE)
      if (may_hold_code(old) && !is_reference(new <- slim_value(old, depth + 1L), old)) {
        attr(x, name) <- new
      }
    }
    x
  }
  replace_parts(values, function(value) {
    copies <<- new.env(parent = emptyenv())
    slim_value(value, 1L)
  })
}

may_hold_code <- function(x) {
  is.recursive(x) || isS4(x)
}

# Replaces the elements of a list or call that may hold code, and copies `x` only if one changes.
replace_parts <- function(x, convert) {
  parts <- as.list(unclass(x))
  for (i in which(vapply(parts, is.recursive, NA) | vapply(parts, isS4, NA))) {
    new <- convert(parts[[i]])
    if (!is_reference(new, parts[[i]])) {
      class <- oldClass(x)
      x <- unclass(x)
      x[[i]] <- new
      oldClass(x) <- class
    }
  }
  x
}

slim_code <- function(x, live, copies) {
  envs <- if (!is.null(environment(x))) private_envs(environment(x))
  envs <- envs[!vapply(envs, function(env) any(vapply(live, identical, NA, env)), NA)]
  if (length(envs) == 0 || !any(vapply(envs, holds_table, NA))) {
    return(x)
  }
  names <- if (is.function(x)) {
    setdiff(written_names(c(formals(x), body(x))), names(formals(x)))
  } else {
    written_names(list(x))
  }
  # Such code may read variables that it does not name.
  if (is.function(x) && (is.object(x) || any(names %in% c(reflective_names, "...")))) {
    return(x)
  }
  copy <- parent.env(envs[[length(envs)]])
  for (env in rev(envs)) {
    copy <- copies[[obj_address(env)]] <- copies[[obj_address(env)]] %||% new.env(parent = copy)
  }
  for (name in names) {
    home <- Find(function(env) exists(name, env, inherits = FALSE), envs)
    target <- if (!is.null(home)) copies[[obj_address(home)]]
    if (!is.null(home) && !exists(name, target, inherits = FALSE)) {
      target[[name]] <- NULL
      value <- variable_value(name, home)
      is_code <- is.function(value) || inherits(value, "formula")
      target[[name]] <- if (is_code) slim_code(value, live, copies) else value
    }
  }
  environment(x) <- copy
  x
}

reflective_names <- c("environment", "eval", "evalq", "get", "get0", "mget", "parent.env", "ls")

written_names <- function(exprs) {
  call <- as.call(c(quote(list), exprs))
  names <- all.names(call, unique = TRUE)
  if (any(names %in% c(string_readers, "do.call", "match.fun"))) {
    names <- union(names, names_in_strings(call))
  }
  names[nzchar(names)]
}

# `NULL` for an argument that is missing, or cannot be evaluated.
variable_value <- function(name, env) {
  tryCatch(get(name, env, inherits = FALSE), error = function(cnd) NULL)
}

holds_table <- function(env) {
  names <- setdiff(names(env), "...")
  names <- names[!env_binding_are_lazy(env, names) & !env_binding_are_active(env, names)]
  any(vapply(mget(names, env), is.data.frame, NA))
}

# `env` and its parents, up to the first that every R session has its own copy of.
private_envs <- function(env) {
  envs <- list()
  while (!is_shared_env(env)) {
    envs[[length(envs) + 1L]] <- env
    env <- parent.env(env)
  }
  envs
}

is_shared_env <- function(env) {
  identical(env, globalenv()) ||
    identical(env, emptyenv()) ||
    identical(env, baseenv()) ||
    (isNamespace(env) && identical(env, .getNamespace(getNamespaceName(env)))) ||
    startsWith(environmentName(env), "package:")
}
