# Copies the values that code would read, so that it gives the same result whenever it runs.
#
# An expression or a user's function gets a new environment, with the variables and functions that
# it names. So do the functions that it reaches. What it assigns to with `<<-` is not copied, and is
# found in the original environment, which is the copy's parent.

# The `value` of `x` with its code so fixed; the `packaged` functions that it reaches, each as
# "package::name"; whether it `is_opaque`, and so may reach others; whether it `assigns`; and the
# `environments` that are values in it. The names `columns` hide
# variables from an expression. `with_methods` takes the user's S3 methods too.
#
# With `save_table`, the copy is for another session, and refers to nothing in this one. That
# function gives what stands for a lazy table.
snapshot <- function(x, columns = NULL, save_table = NULL, with_methods = TRUE) {
  walk <- new.env(FALSE, emptyenv())
  walk$columns <- columns
  walk$with_methods <- with_methods
  walk$save_table <- save_table
  value <- snap_value(x, walk)
  snap_fields(walk)
  if (is.null(save_table) && !is.null(walk$assigned)) {
    drop_assigned(walk)
  }
  list(
    value = value,
    is_opaque = isTRUE(walk$is_opaque),
    assigns = !is.null(walk$assigned),
    environments = walk$reached,
    packaged = walk$packaged
  )
}

# Takes each variable that the code assigns to out of the copies. Another of its name stays in.
drop_assigned <- function(walk) {
  for (target in unique(walk$assigned)) {
    utils::maphash(walk$copies, function(original, copy) {
      if (identical(binding_env(target$name, original), target$env)) {
        env_unbind(copy$variables, target$name)
        env_unbind(copy$functions, target$name)
      }
    })
  }
}

snap_value <- function(x, walk) {
  if (is.atomic(x)) {
    x
  } else if (is.function(x)) {
    snap_function(x, walk)
  } else if (is.call(x) && is.object(x)) {
    snap_expression(x, walk)
  } else if (is.environment(x)) {
    walk$reached <- c(walk$reached, x)
    x
  } else if (inherits(x, "tbl_mill") && !is_rebuilt(x)) {
    (walk$save_table %||% pinned)(x)
  } else if (is.call(x)) {
    snap_parts(x, walk)
  } else if (may_list_code(x)) {
    if (is.object(x) && !is_quosures(x)) snap_object(x, walk) else snap_parts(x, walk)
  } else {
    x
  }
}

# Of a long list, only the first element is looked at.
may_list_code <- function(x) {
  if (typeof(x) != "list" || isS4(x)) {
    return(FALSE)
  }
  x <- unclass(x)
  if (length(x) > 1000 && !lists_code(x[1])) FALSE else lists_code(x)
}

lists_code <- function(x) {
  .External(millrace_lists_code, x)
}

snap_parts <- function(x, walk) {
  replace_parts(x, function(part) snap_value(part, walk))
}

# In an object, such as a model, only the user's own code is copied. What a package put there,
# such as a family's `simulate()`, is left alone.
snap_object <- function(x, walk) {
  outer <- walk$in_object
  on.exit(walk$in_object <- outer)
  walk$in_object <- TRUE
  snap_parts(x, walk)
}

# A quosure or a formula.
snap_expression <- function(x, walk) {
  env <- attr(x, ".Environment")
  if (is.null(env) || identical(env, emptyenv()) || is_package_env(env)) {
    return(if (is.recursive(.subset2(x, 2L))) snap_parts(x, walk) else x)
  }
  copy <- if (!walk$with_methods && is.null(walk$save_table)) flat_copy(x, env, walk$columns)
  if (!is.null(copy)) {
    attr(x, ".Environment") <- copy
    return(x)
  }
  uses <- code_uses(if (is_quosure(x)) quo_get_expr(x) else unclass(x))
  hides <- is_quosure(x) && !any(c(uses$read, uses$called) %in% c(".env", "all_of", "any_of"))
  copy <- copy_names(uses, env, walk, if (hides) walk$columns, stops_clocks = is_quosure(x))
  if (!is.null(uses$inlined)) {
    x <- snap_parts(x, walk)
  }
  attr(x, ".Environment") <- copy
  x
}

# Most expressions call only built-in or native functions, on columns and plain vectors. Those reach
# no further code, so their copy takes no walk. For any other, this gives `NULL`.
flat_copy <- function(x, env, columns) {
  expr <- if (is_quosure(x)) quo_get_expr(x)
  read <- all.vars(expr)
  if (any(startsWith(read, ".")) || !(is.symbol(expr) || (is.call(expr) && is_flat(expr, read)))) {
    return(NULL)
  }
  called <- all.names(expr, unique = TRUE)
  called <- called[!called %in% read]
  read <- read[!read %in% columns]
  # A name that is not found is a column that the verb itself makes.
  values <- tryCatch(
    without_restart_warning(mget(read, env, ifnotfound = list(NA), inherits = TRUE)),
    error = function(cnd) list(NULL)
  )
  functions <- mget(called, env, "function", list(NULL), inherits = TRUE)
  types <- vapply(values, typeof, "")
  if (all(types %in% c("builtin", number_kinds, "character")) && are_leaves(functions)) {
    list2env(c(values, functions), parent = env)
  }
}

# Whether each of some named functions only computes on the values of its arguments.
are_leaves <- function(functions) {
  for (name in names(functions)) {
    fn <- functions[[name]]
    if (typeof(fn) != "builtin") {
      entry <- if (!is.null(fn)) matching_entry(fn, registry[[name]])
      if (is.null(entry) || entry$quoted || !entry$kind %in% c("scalar", "summary", "window")) {
        return(FALSE)
      }
    }
  }
  TRUE
}

# Whether a call holds only names and plain vectors, and calls none of the names that are `read`.
is_flat <- function(expr, read) {
  head <- expr[[1L]]
  if (!is.symbol(head) || is.object(expr) || any(read == as.character(head))) {
    return(FALSE)
  }
  for (i in seq_along(expr)[-1L]) {
    if (is.recursive(expr[[i]]) && !(is.call(expr[[i]]) && is_flat(expr[[i]], read))) {
      return(FALSE)
    }
  }
  TRUE
}

snap_function <- function(fn, walk, name = "") {
  env <- environment(fn)
  if (isTRUE(walk$in_object) && !is.null(env) && is_package_env(topenv(env))) {
    return(fn)
  }
  if (is.null(env) || is_package_env(env)) {
    if (!is.null(env)) {
      walk$packaged <- c(walk$packaged, packaged_name(fn, name))
    }
    return(fn)
  }
  if (!is.null(attr(fn, "mill_entry"))) {
    return(fn)
  }
  uses <- code_uses(fn)
  # Such a function may look into its own environment, as a memoised one does, or change it.
  classed <- is.object(fn) && !inherits(fn, plain_function_classes)
  looks <- any(uses$called %in% c("environment", "parent.env", "sys.function"))
  reflects <- (classed || looks) && !identical(env, globalenv())
  changes <- reflects && looks && any(uses$called %in% c("$<-", "assign"))
  if (isdebugged(fn) || isS4(fn) || changes) {
    walk$is_opaque <- TRUE
    return(fn)
  }
  if (reflects) {
    own <- plain_names(env)
    uses$read <- c(uses$read, own)
    uses$whole <- c(uses$whole, own)
  }
  copy <- copy_names(uses, env, walk)
  if (!is.null(uses$inlined)) {
    attributes <- attributes(fn)
    body(fn) <- snap_value(body(fn), walk)
    attributes(fn) <- attributes
  }
  environment(fn) <- copy
  fn
}

plain_function_classes <- c("mill_udf", "rlang_lambda_function", "purrr_function_partial")

is_package_env <- function(env) {
  !identical(env, globalenv()) && is_shared_env(env)
}

# The copy of `env`, with what `uses` names. Functions have a layer of their own, since a call looks
# past a variable of the same name.
copy_names <- function(uses, env, walk, columns = NULL, stops_clocks = FALSE) {
  copy <- copy_for(env, walk)
  outer <- walk$in_object
  on.exit(walk$in_object <- outer)
  walk$in_object <- NULL
  for (name in uses$assigned) {
    target <- list(name = name, env = binding_env(name, env) %||% globalenv())
    walk$assigned <- c(walk$assigned, list(target))
  }
  walk$is_opaque <- walk$is_opaque %||% uses$opaque
  walk$packaged <- c(walk$packaged, uses$qualified)
  called <- unique.default(as.character(uses$called))
  read <- unique.default(as.character(uses$read))
  if (any(startsWith(c(read, called), ".."))) {
    copy_dots(env, copy$variables, walk, quotes = quotes_dots(uses))
    read <- read[!startsWith(read, "..")]
  }
  called <- called[!called %in% syntax_names]
  copy_bindings(called, env, copy$functions, "function", walk)
  for (name in uses$quoted[uses$quoted %in% read]) {
    copy_promise(name, env, copy$variables, \(quo) snap_value(quo, walk))
  }
  copy_variables(read, columns, copy, walk)
  if (any(called %in% code_readers)) {
    copy_variables(names_in_values(read, copy$variables), columns, copy, walk)
  }
  if (walk$with_methods) {
    generics <- c(called, read, sub(".*::", "", uses$qualified), "Ops", "Math", "Summary")
    copy_bindings(method_names(generics, copy), env, copy$functions, "function", walk)
  }
  if (!is.null(walk$reached)) {
    note_environments(uses, copy$variables, walk)
  }
  clocks <- called[called %in% clock_functions]
  if (stops_clocks && length(clocks) > 0) {
    copy <- list(variables = new_environment(stopped_clocks(clocks, env), copy$variables))
  }
  copy$variables
}

syntax_names <- c("(", "{", "<-", "=", "<<-", "if", "for", "function", "::", "$", "[[", "~")
clock_functions <- c("Sys.time", "Sys.Date")

copy_for <- function(env, walk) {
  walk$copies <- walk$copies %||% utils::hashtab("address")
  copy <- utils::gethash(walk$copies, env)
  if (!is.null(copy)) {
    return(copy)
  }
  parent <- if (is.null(walk$save_table)) env else topenv(env)
  # In another session, a name that was not copied must not find a global there.
  functions <- new.env(
    parent = if (is.null(walk$save_table) || isNamespace(parent)) parent else baseenv()
  )
  copy <- list(original = env, functions = functions, variables = new.env(parent = functions))
  utils::sethash(walk$copies, env, copy)
}

# A column hides a variable of its name, except in such places as `starts_with(g)`. So the variable
# is copied only if that runs no code and holds on to little.
copy_variables <- function(names, columns, copy, walk) {
  is_hidden <- names %in% columns
  is_cheap <- function(name, env) {
    value <- plain_value(name, env)
    is.function(value) || (is.atomic(value) && length(value) %in% 1:1000)
  }
  hidden <- names[is_hidden]
  names <- names[!is_hidden]
  for (env in if (length(hidden) > 0) c(private_envs(copy$original), globalenv())) {
    here <- env_has(env, hidden)
    if (any(here)) {
      names <- c(names, Filter(function(name) is_cheap(name, env), hidden[here]))
      hidden <- hidden[!here]
    }
  }
  copy_bindings(names, copy$original, copy$variables, "any", walk)
}

# The names in the code, quoted or as text, that the variables `names` of `env` hold.
names_in_values <- function(names, env) {
  values <- mget(intersect(names, plain_names(env)), env)
  is_code <- function(x) is.language(x) || (is.character(x) && length(x) <= 100)
  call <- as.call(c(quote(list), Filter(is_code, values)))
  found <- unique(c(all.names(call), names_in_strings(call)))
  found[nzchar(found) & !startsWith(found, "..")]
}

# A name that fails, such as a missing argument, fails only if the code comes to read it.
copy_bindings <- function(names, from, to, mode, walk) {
  at <- 0L
  while (at < length(names)) {
    tryCatch(
      without_restart_warning(
        while (at < length(names)) {
          at <- at + 1L
          copy_binding(names[[at]], from, to, mode, walk)
        }
      ),
      error = function(cnd) {
        if (!exists(names[[at]], to, inherits = FALSE)) {
          fail_on_read(to, names[[at]], conditionMessage(cnd))
        }
      }
    )
  }
}

copy_binding <- function(name, from, to, mode, walk) {
  if (exists(name, to, inherits = FALSE) || !exists(name, from, mode = mode)) {
    return()
  }
  # What a package's closure finds in that package stays there. Another session has its own version.
  if (isNamespace(topenv(from)) && is_package_own(name, from)) {
    value <- get(name, from, mode = mode)
    if (is_closure(value)) {
      walk$packaged <- c(walk$packaged, packaged_name(value, name))
    }
    return()
  }
  # It is bound first, since a function may call itself.
  value <- to[[name]] <- get(name, from, mode = mode)
  if (is.primitive(value)) {
    return()
  }
  if (!is.function(value)) {
    to[[name]] <- snap_value(value, walk)
    return()
  }
  to[[name]] <- snap_function(value, walk, name)
  home <- environment(value) %||% .BaseNamespaceEnv
  if (!is.null(walk$save_table) && isNamespace(home) && identical(home[[name]], value)) {
    # Another session has its own version of a package's function.
    find <- call("get", name, call("asNamespace", unname(getNamespaceName(home))))
    do.call(delayedAssign, list(name, find, baseenv(), to))
  }
}

is_package_own <- function(name, env) {
  home <- binding_env(name, env)
  is_shared <- isNamespace(home) && is_shared_env(home)
  is_shared || startsWith(environmentName(home), "imports:")
}

# The user's own S3 methods for any of these `generics`, which no code names.
method_names <- function(generics, copy) {
  prefixes <- paste0(generics, ".", recycle0 = TRUE)
  in_env <- function(env) {
    names <- grep(".", names(env), fixed = TRUE, value = TRUE)
    names <- as.character(unlist(lapply(prefixes, function(x) names[startsWith(names, x)])))
    names[!env_binding_are_lazy(env, names)]
  }
  unlist(lapply(c(private_envs(copy$original), globalenv()), in_env))
}

# Each gives the time of the verb, and the translator takes it for a constant.
stopped_clocks <- function(names, env) {
  names <- Filter(function(name) identical(get0(name, env), baseenv()[[name]]), names)
  lapply(set_names(names), function(name) {
    entry <- list(package = "base", name = name, kind = "constant", quoted = FALSE)
    structure(new_function(NULL, baseenv()[[name]](), baseenv()), mill_entry = entry)
  })
}

# An environment that all the code only takes fields of is a value too. Any other stays live.
note_environments <- function(uses, variables, walk) {
  for (name in unique(uses$read)) {
    is_copied <- name != "..." && exists(name, variables, inherits = FALSE)
    value <- if (is_copied && is.null(walk$save_table)) plain_value(name, variables)
    if (is.environment(value)) {
      fields <- uses$fields[names(uses$fields) == name]
      is_whole <- name %in% uses$whole || is_package_env(value)
      use <- list(env = value, name = name, home = variables, fields = fields, whole = is_whole)
      walk$environments <- c(walk$environments, list(use))
    }
  }
}

snap_fields <- function(walk) {
  uses <- walk$environments
  for (use in uses) {
    alike <- Filter(function(other) identical(other$env, use$env), uses)
    fields <- unique(unlist(lapply(alike, .subset2, "fields")))
    is_assigned <- vapply(walk$assigned, function(target) identical(target$env, use$env), NA)
    if (!any(vapply(alike, .subset2, NA, "whole"), is_assigned) && !is.object(use$env)) {
      values <- mget(fields, use$env, ifnotfound = list(NULL))
      use$home[[use$name]] <- list2env(snap_value(values, walk), parent = emptyenv())
    }
  }
}
