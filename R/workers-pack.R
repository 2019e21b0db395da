# Packs a value that holds code, with all that the code needs to run in another R process.
#
# A function's own environments are replaced by copies with only the variables that it names. What
# it finds in the workspace is listed as `globals`, and in attached packages as `exports`.

# With `local`, the other process shares our disk.
new_pack <- function(value, local = FALSE) {
  found <- new_environment(list(copies = new_environment(), seen = new_environment()))
  found$globals <- new_environment()
  found$originals <- new_environment()
  found$exports <- found$classes <- character()
  value <- pack_value(value, found)
  for (name in c(workspace_methods(), s4_definitions())) {
    pack_variable(name, globalenv(), found)
  }
  # Strings and quoted code may name more, and so may what those name.
  while (length(held <- found$held) > 0) {
    found$held <- NULL
    for (env in unique(found$homes)) {
      lapply(followed_names(held, env, found$reads_code), pack_variable, env, found)
    }
  }
  for (key in names(found$copies)) {
    copy <- found$copies[[key]]
    forbid_names(copy, setdiff(data_names(found$originals[[key]]), names(copy)))
  }
  settings <- Filter(is.atomic, options())
  list(
    value = value,
    globals = as.list(found$globals, all.names = TRUE),
    exports = found$exports,
    packages = rev(intersect(.packages(), found$exports)),
    namespaces = namespaces_for(found$classes),
    options = settings[!names(settings) %in% process_options],
    variables = if (local) session_variables() else Sys.getenv("TZ", NA, names = TRUE),
    collation = Sys.getlocale("LC_COLLATE"),
    folder = if (local) getwd(),
    libraries = if (local) union(.libPaths(), loaded_libraries())
  )
}

# A package may have been loaded from a library that is not on the path, such as a script's.
loaded_libraries <- function() {
  namespaces <- Filter(
    Negate(is_from_source),
    lapply(setdiff(loadedNamespaces(), "base"), asNamespace)
  )
  unique(dirname(vapply(namespaces, getNamespaceInfo, "", "path")))
}

# The hidden variables in which R keeps the workspace's S4 classes and methods.
s4_definitions <- function() {
  grep("^[.]__[CT]__", names(globalenv()), value = TRUE)
}

# Options that describe a process, and not how to compute.
process_options <- c("echo", "warn", "mc.cores", "Ncpus", "device", "nwarnings", "expressions")

session_variables <- function() {
  variables <- c(TZ = NA, unclass(Sys.getenv()))
  variables <- variables[!duplicated(names(variables), fromLast = TRUE)]
  variables[!grepl("^R_|_THREADS$|^$", names(variables))]
}

# Calls `action` on a packed value, as a worker, and then puts this process back as it was.
with_pack <- function(pack, action) {
  if (!is.null(pack$libraries)) {
    .libPaths(pack$libraries)
  }
  for (package in pack$packages) {
    if (!suppressMessages(require(package, character.only = TRUE, quietly = TRUE))) {
      mill_abort("R there can't load the package {.pkg {package}}. Install it.", "worker")
    }
  }
  lapply(pack$namespaces, requireNamespace, quietly = TRUE)
  exports <- Map(getExportedValue, pack$exports, names(pack$exports))
  workspace <- as.list(globalenv(), all.names = TRUE)
  was <- list(
    worker = the$is_worker,
    options = options(pack$options),
    folder = if (!is.null(pack$folder)) setwd(pack$folder),
    collation = Sys.getlocale("LC_COLLATE"),
    threads = engine(.Call(wrap__rust_swap_threads, 1L))
  )
  restore_variables <- set_variables(pack$variables)
  on.exit({
    env_unbind(globalenv(), setdiff(names(globalenv()), ".Random.seed"))
    list2env(workspace[names(workspace) != ".Random.seed"], globalenv())
    the$is_worker <- was$worker
    options(was$options)
    Sys.setlocale("LC_COLLATE", was$collation)
    engine(.Call(wrap__rust_swap_threads, was$threads))
    restore_variables()
    if (isTRUE(dir.exists(was$folder %||% ""))) setwd(was$folder)
  })
  the$is_worker <- TRUE
  suppressWarnings(Sys.setlocale("LC_COLLATE", pack$collation))
  list2env(c(exports, pack$globals), globalenv())
  if (length(s4_definitions()) > 0) {
    methods::cacheMetaData(globalenv())
    on.exit(suppressWarnings(methods::cacheMetaData(globalenv(), FALSE)), add = TRUE, after = FALSE)
  }
  action(pack$value)
}

pack_value <- function(x, found) {
  # A lazy table saves itself, and a connection belongs to its process.
  if (inherits(x, c("tbl_mill", "mill_connection"))) {
    return(if (inherits(x, "tbl_mill")) x)
  }
  found$classes <- union(found$classes, if (is.data.frame(x)) column_classes(x) else oldClass(x))
  was_in_object <- found$in_object
  on.exit(found$in_object <- was_in_object)
  if (is_closure(x) || inherits(x, "formula")) {
    found$in_object <- NULL
    return(pack_code(x, found))
  }
  # The call in a model names data that nothing reads again.
  if (is.null(was_in_object)) {
    note_held(x, found)
    found$in_object <- if (is.object(x)) TRUE
  }
  # A class has code for its validity.
  if (isS4(x) && is.function(validity <- attr(x, "validity"))) {
    pack_code(validity, found)
  }
  if (is.environment(x)) {
    scan_environment(x, found)
  } else if (is.list(x) || is.call(x)) {
    x <- replace_parts(x, function(part) pack_value(part, found))
  }
  if (!is.null(terms <- attr(x, "terms", exact = TRUE))) {
    attr(x, "terms") <- pack_value(terms, found)
  }
  x
}

note_held <- function(x, found) {
  found$held <- c(found$held, held_names(x))
  # `replace_parts()` passes over these.
  for (part in if (is_bare_list(x) && length(x) <= 100) {
    Filter(\(x) is.symbol(x) || is.character(x), x)
  }) {
    found$held <- c(found$held, held_names(part))
  }
}

pack_code <- function(x, found) {
  env <- environment(x)
  if (is.null(env) || (is_shared_env(env) && !identical(env, globalenv()))) {
    return(x)
  }
  if (inherits(x, "formula")) {
    x <- replace_parts(x, function(part) pack_value(part, found))
  }
  envs <- private_envs(env)
  top <- if (length(envs) > 0) parent.env(envs[[length(envs)]]) else env
  quoted <- if (is.function(x) && length(envs) > 0) pack_quoted(x, found)
  names <- needed_names(x, quoted)
  found$homes <- c(found$homes, env)
  found$reads_code <- isTRUE(found$reads_code) ||
    (!isNamespace(top) && any(names %in% code_readers))
  from_package <- isNamespace(top) && !identical(top, .BaseNamespaceEnv)
  # Such code may read variables that it does not name. This package's own never does.
  classed <- is.object(x) && !inherits(x, "mill_udf")
  is_open <- from_package || classed || any(names %in% reflective_names)
  whole <- is.function(x) && is_open && !identical(top, topenv())
  for (name in names) {
    pack_variable(name, env, found, copy = !whole)
  }
  if (whole && length(envs) > 0) {
    scan_environment(env, found)
  } else if (!whole) {
    environment(x) <- copy_of(env, found)
  }
  x
}

# An argument that a function quotes, as in `{{ x }}`, travels as code. This gives their names.
pack_quoted <- function(fn, found) {
  uses <- code_uses(fn)
  env <- environment(fn)
  is_lazy <- function(name) {
    home <- binding_env(name, env)
    !is.null(home) && !is_shared_env(home) && env_binding_are_lazy(home, name)
  }
  names <- Filter(is_lazy, unique(uses$quoted))
  for (name in names) {
    copy_promise(name, env, copy_of(binding_env(name, env), found), \(quo) pack_value(quo, found))
  }
  has_dots <- "..." %in% setdiff(all.names(body(fn)), names(formals(fn)))
  home <- if (has_dots && quotes_dots(uses)) binding_env("...", env)
  if (is.null(home)) {
    return(names)
  }
  quos <- lapply(eval(as.call(list(enquos0, quote(...))), home), pack_value, found)
  dots <- lapply(quos, \(quo) list(expr = quo_get_expr(quo), env = promise_env(quo)))
  list2env(mget("...", new_dots(dots, names2(quos))), copy_of(home, found))
  c(names, "...")
}

copy_of <- function(env, found) {
  if (is_shared_env(env)) {
    return(env)
  }
  key <- obj_address(env)
  if (is.null(found$copies[[key]])) {
    found$copies[[key]] <- new.env(parent = copy_of(parent.env(env), found))
    found$originals[[key]] <- env
  }
  found$copies[[key]]
}

# The names that a function or formula may look up in its environment, but for those `quoted`.
needed_names <- function(x, quoted = NULL) {
  if (!is.function(x)) {
    return(written_names(list(x)))
  }
  code <- c(formals(x), body(x))
  written <- written_names(code)
  free <- suppressWarnings(globals::findGlobals(x, dotdotdot = "return"))
  # The analysis takes any variable that is assigned for a local one, so small ones go regardless.
  unsure <- setdiff(c(written, names_in_strings(as.call(c(quote(list), code)))), names(formals(x)))
  is_small <- function(name) {
    value <- find_value(as.name(name), environment(x))
    is.function(value) || (is.atomic(value) && !is.null(value) && length(value) <= 1e4)
  }
  in_strings <- if (any(written %in% c(string_readers, "eval", "evalq", "eval_tidy"))) unsure
  dots <- if (any(grepl("^[.][.]([.]|[0-9])", written))) setdiff("...", names(formals(x)))
  named <- union(c(free, in_strings), Filter(is_small, setdiff(unsure, quoted)))
  setdiff(c(named[!startsWith(named, "..")], dots), quoted)
}

# Packs each value that `name` can stand for: a call looks past those that are not functions.
pack_variable <- function(name, env, found, copy = TRUE) {
  while (!identical(env, emptyenv())) {
    if (exists(name, env, inherits = FALSE)) {
      everywhere <- identical(env, baseenv()) || (isNamespace(env) && is_shared_env(env))
      if (everywhere || pack_binding(name, env, found, copy)) {
        return()
      }
    }
    env <- parent.env(env)
  }
}

# Says whether the search for `name` ends at `env`.
pack_binding <- function(name, env, found, copy) {
  if (startsWith(environmentName(env), "imports:")) {
    assign(name, env[[name]], copy_of(env, found))
    return(TRUE)
  }
  if (name == "...") {
    eval(quote(list(...)), env)
    list2env(mget(name, env), copy_of(env, found))
    return(TRUE)
  }
  package <- exporter(name, env)
  # A script loads the packages among its resources itself.
  if (
    !is.null(package) &&
      dirname(getNamespaceInfo(package, "path")) %in%
        normalizePath(as.character(unlist(the$script_libraries)), "/", FALSE)
  ) {
    return(TRUE)
  }
  value <- if (is.null(package)) variable_value(name, env)
  is_global <- identical(env, globalenv()) || environmentName(env) %in% search()
  if (is_global && name %in% c(names(found$exports), names(found$globals))) {
    return(TRUE)
  }
  if (!is.null(package)) {
    found$exports[[name]] <- package
  } else if (is_first_visit(c(obj_address(env), name, copy), found)) {
    target <- if (is_global) {
      found$globals
    } else if (copy) {
      copy_of(env, found)
    } else {
      new_environment()
    }
    target[[name]] <- pack_value(value, found)
  }
  is_global || is.function(value)
}

# The attached package `env`, if it exports `name`.
exporter <- function(name, env) {
  package <- sub("^package:", "", environmentName(env))
  if (package != environmentName(env) && isNamespaceLoaded(package)) {
    data <- names(getNamespaceInfo(package, "lazydata"))
    if (name %in% c(getNamespaceExports(package), data)) package
  }
}

is_first_visit <- function(key, found) {
  key <- paste(key, collapse = " ")
  on.exit(found$seen[[key]] <- TRUE)
  is.null(found$seen[[key]])
}

# An environment that is a value travels as it is, but the code in it has needs too.
scan_environment <- function(env, found) {
  if (!is_shared_env(env) && is_first_visit(obj_address(env), found)) {
    replace_parts(mget(plain_names(env), env), function(value) pack_value(value, found))
  }
}

# No code names a method, so all those of the workspace travel.
workspace_methods <- function() {
  names <- grep("[^.][.].", names(globalenv()), value = TRUE)
  is_method <- function(name) {
    dots <- gregexpr(".", name, fixed = TRUE)[[1]]
    generics <- substring(name, 1, dots[dots > 1] - 1)
    is.function(globalenv()[[name]]) &&
      any(vapply(generics, exists, NA, envir = globalenv(), mode = "function"))
  }
  Filter(is_method, names[!env_binding_are_lazy(globalenv(), names)])
}

column_classes <- function(data) {
  classes <- function(x) {
    if (is.data.frame(x)) {
      column_classes(x)
    } else {
      c(oldClass(x), if (is.list(x)) unlist(lapply(unclass(x), oldClass), use.names = FALSE))
    }
  }
  unique(c(oldClass(data), unlist(lapply(data, classes), use.names = FALSE)))
}

# Those of `packages` that have methods for generics of R's own, named by class.
class_owners <- function(packages) {
  builtin <- c("base", "stats", "utils", "methods", "graphics", "grDevices")
  generics <- unlist(lapply(builtin, getNamespaceExports))
  owners <- lapply(set_names(setdiff(packages, builtin)), function(package) {
    methods <- getNamespaceInfo(package, "S3methods")
    unique(unlist(methods[unlist(methods[, 1]) %in% generics, 2]))
  })
  owners <- set_names(rep(names(owners), lengths(owners)), unlist(owners))
  owners[!names(owners) %in% c("data.frame", "factor", "Date", "POSIXct", "POSIXt", "formula")]
}

# The packages that values of these classes need, though no code may name them.
namespaces_for <- function(classes) {
  loaded <- loadedNamespaces()
  if (!identical(the$owners$loaded, loaded)) {
    the$owners <- list(loaded = loaded, by_class = class_owners(loaded))
  }
  owners <- the$owners$by_class
  unique(unname(owners[names(owners) %in% classes]))
}
