# Random graphs of joins, unions, summaries and filters over partitioned files, which try the
# optimiser's rules against dplyr. Every table has the keys `k`, `s` and `d`, with missing values.

graph_data <- new.env()

# Three data sets, each as the folder of its files and as its rows. There are 20 such sets.
graph_tables <- function(seed) {
  name <- paste0("set", seed %% 20)
  graph_data[[name]] <- graph_data[[name]] %||%
    withr::with_seed(seed %% 20, lapply(c(a = "a", b = "b", c = "c"), graph_table))
}

graph_table <- function(name) {
  rows <- draw(c(3, 12, 25))
  data <- tibble::tibble(
    k = draw(c(1:5, 1000000000L, NA), rows),
    s = draw(c("p", "q", "r", NA), rows),
    d = draw(c(0, -0, 1, 2, -2.5, NA, NaN)[seq_len(draw(c(4, 7)))], rows),
    "i{name}" := draw(c(-3:6, NA), rows),
    "x{name}" := draw(c(-2:7 / 2, NA), rows)
  )
  folder <- tempfile()
  mill_write_parquet(as_mill(data), folder, partition_by = draw(c("k", "s")))
  list(folder = folder, rows = collect(mill_read_parquet(folder)))
}

graph_test <- function(data, depth = 0) {
  if (depth < 2 && draw(1:3) == 1) {
    operands <- list(graph_test(data, depth + 1), graph_test(data, depth + 1))
    return(as.call(c(as.name(draw(c("&", "|"))), operands)))
  }
  numbers <- lapply(names(Filter(is.numeric, data)), as.name)
  x <- as.name(draw(c(names(data), intersect(c("k", "s", "d"), names(data)))))
  tests <- if (is.character(data[[x]])) {
    exprs(!!x == "p", !!x != "q", !!x %in% c("r", NA), grepl("[pq]", !!x), !grepl("r", !!x))
  } else {
    y <- draw(numbers)[[1]]
    c(
      exprs(!!x > 1, !!x <= 2, !!x == 1, !!x %in% c(0, 2, 3), !(!!x %in% 1:2), !!x >= !!y),
      exprs(!!x * 2 < 5, 1 / !!x > 0, sqrt(!!x) > 1, coalesce(!!x, 9) > 2, is.nan(!!x))
    )
  }
  draw(c(tests, exprs(is.na(!!x), !is.na(!!x))))[[1]]
}

# Its value shows which rows it was given.
graph_spy <- function(x) {
  as.double(rev(seq_along(x)) + sum(is.na(x)))
}

graph_join <- function(x, y, keys) {
  kind <- draw(c("inner", "inner", "inner", "left", "left", "right", "full", "semi", "anti"))
  by <- sample(keys, draw(c(1, 1, min(2, length(keys)))))
  args <- list(by = by, na_matches = draw(c("na", "never")))
  if (length(by) == 2 && by[[2]] == "k" && draw(1:2) == 1) {
    args$by <- call("join_by", as.name(by[[1]]), draw(exprs(k >= k, closest(k >= k)))[[1]])
  }
  if (!kind %in% c("semi", "anti")) {
    args$multiple <- draw(c("all", "all", "all", "first", "last"))
    args$relationship <- draw(list(NULL, NULL, NULL, "many-to-many", "many-to-one"))[[1]]
    args$suffix <- c("", paste0("_", draw(letters), draw(letters)))
  }
  call2(paste0(kind, "_join"), x, y, !!!args)
}

# A verb on the table `x`, and perhaps on `y`. Both are names in `tables`. It may add `new`.
graph_verb <- function(x, y, tables, new) {
  data <- tables[[x]]
  keys <- intersect(c("k", "s", "d"), names(data))
  shared <- intersect(keys, names(tables[[y]]))
  by <- sample(keys, min(length(keys), draw(1:2)))
  v <- as.name(draw(names(Filter(is.numeric, data))))
  x <- as.name(x)
  y <- as.name(y)
  kinds <- c(join = 6, filter = 5, union = 1, summary = 2, window = 1, other = 2)
  kind <- draw(rep(names(kinds), kinds))
  if (kind %in% c("join", "union") && length(shared) == 0) {
    kind <- "filter"
  }
  summary <- draw(exprs(n(), sum(!!v), mean(!!v), max(!!v + 0.5), n_distinct(!!v)))[[1]]
  window <- draw(c(summary, exprs(row_number(), lag(!!v), cumsum(!!v + 0.5), cur_group_id())))[[1]]
  switch(
    kind,
    join = graph_join(x, y, shared),
    filter = expr(filter(!!x, !!!replicate(draw(1:2), graph_test(data)))),
    union = expr(mutate(union_all(select(!!x, !!shared), select(!!y, !!shared)), !!new := 1)),
    summary = draw(exprs(
      summarise(!!x, !!new := !!summary, .by = !!by),
      summarise(!!x, !!new := !!summary, .by = !!by),
      summarise(group_by(!!x, !!!syms(by)), !!new := median(!!v + 0.5), .groups = "drop"),
      summarise(!!x, !!new := median(!!v + 0.5), .by = !!by),
      mutate(distinct(!!x, !!!syms(by)), !!new := 1)
    ))[[1]],
    window = expr(mutate(!!x, !!new := !!window, .by = !!by)),
    draw(exprs(
      mutate(!!x, !!new := !!v + 1),
      mutate(!!x, !!new := coalesce(!!v, 0) / 2),
      mutate(!!x, !!new := sqrt(!!v) + sqrt(!!v) / 2),
      mutate(!!x, !!new := graph_spy(!!v)),
      distinct(!!x, !!!syms(by), .keep_all = TRUE),
      slice_max(!!x, !!v, n = 2, by = !!by, na_rm = TRUE),
      arrange(!!x, desc(!!v)),
      head(!!x, 9)
    ))[[1]]
  )
}

# Statements that each make a table from earlier ones, and dplyr's outcome for the last.
random_graph <- function(tables) {
  graph <- list(verbs = list(), warned = FALSE)
  for (name in paste0("t", seq_len(draw(2:7)))) {
    latest <- names(tables)[[length(tables)]]
    inputs <- c(latest, draw(names(tables)))
    inputs <- switch(draw(c(1, 1, 1, 2, 3)), inputs, rev(inputs), draw(names(tables), 2))
    # A table without rows tells little, so most are drawn again.
    for (try in 1:3) {
      graph$verbs[[name]] <- graph_verb(inputs[[1]], inputs[[2]], tables, paste0("v", name))
      graph$outcome <- outcome(eval(graph$verbs[[name]], tables))
      if (!identical(nrow(graph$outcome$value), 0L)) break
    }
    graph$warned <- graph$warned || graph$outcome$warned
    tables[[name]] <- graph$outcome$value
    if (!is.null(graph$outcome$error) || nrow(tables[[name]]) > 300) {
      break
    }
  }
  graph
}

# How the graph `seed` departs from dplyr, or `NULL`. Each rule is forced on, off or neither.
check_graph <- function(seed) {
  tables <- graph_tables(seed)
  withr::local_seed(seed)
  graph <- random_graph(lapply(tables, .subset2, "rows"))
  rules <- c("pushdown", "inner_joins", "unseen_sorts", "side_keys", "input_keys")
  rules <- c(rules, "subexpressions", "join_order", "build_sides")
  states <- draw(c(TRUE, TRUE, TRUE, FALSE, NA), length(rules))
  local_fast_paths(TRUE, rules[states %in% TRUE])
  local_fast_paths(FALSE, rules[states %in% FALSE])
  con <- mill_connect(batch_rows = draw(c(2, 7, 65536)), memory_limit = one_of(NULL, NULL, NULL, 1))
  withr::defer(mill_disconnect(con))
  actual <- outcome({
    lazy <- lapply(tables, \(table) mill_read_parquet(table$folder, con = con))
    for (name in names(graph$verbs)) {
      lazy[[name]] <- eval(graph$verbs[[name]], lazy)
    }
    collect(lazy[[name]])
  })
  # A warning about rows that the result does not use need not come.
  actual$warned <- if (graph$warned) graph$outcome$warned else actual$warned
  found <- departure(actual, graph$outcome)
  if (!is.null(found)) {
    statements <- paste0("\n  ", names(graph$verbs), " <- ", vapply(graph$verbs, deparse1, ""))
    paste0("Graph ", seed, ": ", found, paste(statements, collapse = ""))
  }
}
