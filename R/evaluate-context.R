# Evaluates code that needs the context of a dplyr verb, as `n()` in a user's function does.

# The functions that select columns, and all those that ask about the current group.
selecting_functions <- c(
  c("across", "c_across", "if_any", "if_all", "pick"),
  paste0("cur_", c("column", "data", "data_all"))
)
context_functions <- c(
  c(selecting_functions, "n", "row_number", "ntile"),
  paste0("cur_", c("group", "group_id", "group_rows"))
)

# Until the caller returns, `n()` and its kin answer for the group `at$.mill_group`, wherever they
# are called from. dplyr has no public way to say so: this stands in for its data mask, and converts
# a column only if that is asked for.
local_group_context <- function(scope, at, columns, frame = caller_env()) {
  groups <- scope_groups(scope)
  sizes <- groups$sizes
  others <- function() setdiff(scope_names(scope), scope$by)
  values <- function(names) mget(names, columns)
  mask <- list(
    get_current_group_size = function() sizes[[at$.mill_group]],
    get_current_group_id = function() {
      need_whole_table(scope$frame)
      at$.mill_group + (scope$groups_before %||% 0L)
    },
    current_key = function() {
      if (groups$empty) groups$keys else vec_slice(groups$keys, at$.mill_group)
    },
    current_rows = function() {
      need_whole_table(scope$frame)
      rows <- groups$rows[[at$.mill_group]] %||% seq_len(scope$size)
      if (is.null(scope$row_id)) rows else scope_values(scope, scope$row_id)[[1]][rows]
    },
    current_vars = function() scope_names(scope),
    current_non_group_vars = others,
    current_cols = values,
    get_current_data = function(groups = TRUE) {
      ids <- scope$frame$ids[intersect(
        if (groups) scope_names(scope) else others(),
        names(scope$frame$ids)
      )]
      scope_values(scope, ids)
    },
    pick_current = function(names) {
      is_cell <- scope$frame$rowwise & vapply(column_types(scope$frame, names), obj_is_list, NA)
      picked <- values(names)
      picked[is_cell] <- lapply(picked[is_cell], list)
      new_tibble(picked, sizes[[at$.mill_group]])
    }
  )
  local_bindings(mask = mask, .env = asNamespace("dplyr")$context_env, .frame = frame)
}

# Whether `quo` may reach one of dplyr's `functions`. `known` remembers the answer for each function
# on the way, by its address.
needs_dplyr <- function(quo, functions = context_functions, known = utils::hashtab("address")) {
  in_code <- function(code, env) {
    uses <- code_uses(code)
    values <- c(
      lapply(unique(uses$called), get0, env, mode = "function"),
      lapply(syms(unique(uses$read)), find_value, env),
      uses$inlined
    )
    any(paste0("dplyr::", functions) %in% uses$qualified) || any(vapply(values, in_value, NA))
  }
  in_value <- function(x) {
    if (is_quosure(x)) {
      return(in_code(quo_get_expr(x), quo_get_env(x)))
    }
    if (!is_closure(x)) {
      return(is_bare_list(x) && length(x) <= 100 && any(vapply(x, in_value, NA)))
    }
    if (is.null(utils::gethash(known, x))) {
      # A function may call itself.
      utils::sethash(known, x, FALSE)
      utils::sethash(known, x, in_function(x))
    }
    utils::gethash(known, x)
  }
  in_function <- function(fn) {
    home <- environment(fn)
    if (!isNamespace(home)) {
      return(in_code(fn, home))
    }
    if (identical(home, asNamespace("dplyr"))) {
      return(any(vapply(functions, function(name) identical(fn, home[[name]]), NA)))
    }
    imports <- "dplyr" %in% names(getNamespaceImports(home))
    (imports || "dplyr" %in% all.names(body(fn))) && in_code(fn, home)
  }
  in_value(quo)
}

selects_columns <- function(quo, scope) {
  scope$selectors <- scope$selectors %||% utils::hashtab("address")
  needs_dplyr(quo, selecting_functions, scope$selectors)
}

# Evaluates inside a dplyr verb on the whole table, which expands selections as dplyr does.
loop_in_dplyr <- function(quo, names, scope, at) {
  summaries <- set_names(as.character(scope$results))
  hoisted <- scope$bound[setdiff(names(scope$bound), summaries)]
  ids <- c(scope$frame$ids, vapply(hoisted, .subset2, 0L, "id"))
  ids[scope$by] <- scope$by_ids
  data <- new_tibble(scope_values(scope, ids), scope$size)
  data <- with_grouping(data, scope$frame)
  by <- if (!scope$sorted && !scope$frame$rowwise) expr(c(!!!syms(scope$by)))
  chunks <- list()
  record <- function(value) {
    at$.mill_group <- length(chunks) + 1L
    chunks[at$.mill_group] <<- list(value)
    at$.mill_group <- 0L
    NULL
  }
  # A key that the verb has overwritten still groups the rows by its old values.
  overwritten <- scope$by[which(scope$frame$ids[scope$by] != scope$by_ids)]
  earlier <- lapply(set_names(union(overwritten, summaries)), function(name) {
    values <- scope_chunks(scope, name)
    wrap <- scope$frame$rowwise && obj_is_list(scope_get(scope, name)$type)
    call2(function() {
      value <- values[[max(1L, dplyr::cur_group_id())]]
      if (wrap) list(value) else value
    })
  })
  recorded <- quo((!!record)(!!quo))
  if (scope$summarising) {
    dplyr::reframe(data, !!!earlier, !!recorded, .by = !!by)
  } else {
    used <- dplyr::mutate(data, !!!earlier, !!recorded, .by = !!by, .keep = "used")
    scope$used <- c(scope$used, names(used))
  }
  chunks
}
