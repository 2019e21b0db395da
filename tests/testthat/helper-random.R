# Random chains of verbs, run by dplyr and by the engine.

# A call of a verb on `x`, whose value so far is `data`. It may read a second table, `y`.
random_verb <- function(data) {
  fill <- function(template) fill_in(template, data, 2)
  value <- function() random_expr(draw(c("number", "logical", "text", "other")), data)
  summary <- function() random_expr(draw(c("summary", "last_summary")), data, 1)
  name <- function() draw(c("p", "q", draw(names(data))))
  columns <- function(most = 2) rlang::syms(unique(draw(names(data), draw(seq_len(most)))))
  named <- function(make) {
    stats::setNames(list(make(), make()), c(name(), name()))[seq_len(draw(1:2))]
  }
  verb <- function(.verb, ...) rlang::call2(.verb, quote(x), ...)
  by <- function(arg = ".by") {
    if (class(data)[[1]] == "tbl_df" && draw(c(TRUE, FALSE))) {
      stats::setNames(list(rlang::call2("c", !!!columns())), arg)
    }
  }
  flag <- function() draw(c(TRUE, FALSE))
  one_of(
    verb("mutate", !!!named(value), !!!by()),
    verb("mutate", !!!named(value), !!!by()),
    verb("mutate", !!!named(value), !!!by(), .keep = draw(c("all", "used", "unused", "none"))),
    verb("mutate", fill(quote(across(where(is.numeric), ~ .x + K))), !!!by()),
    verb(draw(c("filter", "filter", "filter_out")), random_expr("logical", data), !!!by()),
    verb("summarise", !!!named(summary), !!!by()),
    verb("summarise", !!!named(summary), !!!by()),
    one_of(verb("reframe", p = fill(quote(unique(A))), !!!by()), verb("tally")),
    verb("arrange", fill(one_of(quote(A), quote(desc(A)), quote(N))), !!!columns()),
    verb("group_by", !!!columns(), .add = flag(), .drop = draw(c(TRUE, TRUE, FALSE))),
    one_of(verb("group_by", !!!columns()), verb("ungroup"), verb("rowwise"), verb("compute")),
    one_of(
      verb("rowwise", !!!columns()),
      verb("rename", r = columns()[[1]]),
      verb("transmute", !!!named(value)),
      verb("mutate", p = value(), .before = 1)
    ),
    one_of(verb("select", !!!columns(6)), verb("relocate", !!!columns()), verb("head", draw(0:6))),
    one_of(verb("distinct", !!!columns(), .keep_all = flag()), verb("distinct")),
    verb(draw(c("count", "add_count")), !!!columns(), sort = flag()),
    one_of(
      verb(draw(c("slice_head", "slice_tail")), n = draw(c(1, 2, -1)), !!!by("by")),
      verb(
        draw(c("slice_min", "slice_max")),
        fill(quote(A)),
        n = 2,
        with_ties = flag(),
        !!!by("by")
      ),
      verb("slice", one_of(c(2, 1, 2), -1, quote(n())), !!!by())
    ),
    random_join(data),
    random_join(data),
    one_of(
      verb(
        draw(c("union", "union_all", "intersect", "setdiff", "symdiff")),
        quote(head(x, 3)),
        .ns = "dplyr"
      ),
      verb(quote(tidyr::drop_na), !!!columns()),
      verb(quote(tidyr::fill), !!!columns(), .direction = draw(c("down", "up", "downup"))),
      verb(quote(tidyr::pivot_longer), quote(where(is.numeric)), values_drop_na = flag()),
      verb(quote(tidyr::nest), inner = rlang::call2("c", !!!columns()))
    )
  )
}

random_join <- function(data) {
  key <- draw(c("k", "k", names(data)))
  if (!key %in% names(data)) {
    key <- draw(names(data))
  }
  number <- as.name(draw(c(kind_names(data, "number"), key)))
  by <- one_of(
    stats::setNames("k", key),
    stats::setNames("k", key),
    bquote(join_by(.(number) == u)),
    bquote(join_by(.(number) >= v)),
    bquote(join_by(.(as.name(key)) == k, closest(.(number) > u))),
    bquote(join_by(between(.(number), u, v)))
  )
  kind <- draw(c("left", "left", "inner", "right", "full", "semi", "anti"))
  options <- c(
    list(by = by, na_matches = draw(c("na", "na", "never"))),
    if (!kind %in% c("semi", "anti")) list(multiple = draw(c("all", "all", "first", "last")))
  )
  rlang::call2(paste0(kind, "_join"), quote(x), quote(y), !!!options)
}

# A call that reads or rebuilds `x` without any method for lazy tables.
random_change <- function(data) {
  column <- draw(names(data))
  one_of(
    quote(bind_rows(x, head(x, 2))),
    quote(bind_cols(x, extra = seq_len(nrow(x)), .name_repair = "unique_quiet")),
    quote(vctrs::vec_slice(x, rev(seq_len(nrow(x))))),
    quote(tibble::rowid_to_column(ungroup(x), "row")),
    quote(purrr::modify(ungroup(x), rev)),
    quote(`attr<-`(x, "source", "till")),
    bquote(`[<-`(x, seq_len(min(1, nrow(x))), .(column), value = NA)),
    bquote(`class<-`(
      `[[<-`(unclass(ungroup(x)), .(column), rev(x[[.(column)]])),
      class(ungroup(x))
    )),
    bquote(x[!duplicated(x[[.(column)]]), ]),
    bquote(semi_join(y, x, by = c(k = .(column))))
  )
}

# Draws tables, settings and verbs, and has dplyr run each verb. An error ends the chain. With
# `changes`, about every other verb is a `random_change()`.
random_chain <- function(seed, changes = FALSE) {
  withr::local_seed(seed)
  key <- list(k = draw(draw(random_pools[1:7])[[1]])[[1]])
  chain <- list(
    x = random_table(c("i", "d", "a", "b", "e"), key),
    y = random_table(c("u", "v", "a"), key),
    settings = list(batch_rows = draw(c(1, 2, 3, 7, 65536)), threads = draw(c(1, 2, 4)))
  )
  data <- chain$x
  for (i in seq_len(draw(1:5))) {
    chain$verbs[[i]] <- if (changes && draw(c(TRUE, FALSE))) {
      random_change(data)
    } else {
      random_verb(data)
    }
    chain$outcomes[[i]] <- outcome(eval(chain$verbs[[i]], list(x = data, y = chain$y)))
    data <- chain$outcomes[[i]]$value
    if (length(data) == 0 || nrow(data) > 500) {
      break
    }
  }
  # A third of the chains spill all that they can, and each fast path is forced on, off or neither.
  chain$settings$memory_limit <- one_of(NULL, NULL, 1)
  chain$paths <- split(fast_paths(), draw(c("on", "off", "free"), length(fast_paths())))
  # Half of them are bound as on files, and a quarter are saved and restored before they run.
  chain$changes <- changes
  chain$streamed <- draw(c(TRUE, FALSE))
  chain$saved <- draw(c(TRUE, FALSE, FALSE, FALSE))
  chain
}

# How the engine departs from dplyr on the first `n` verbs of a chain, or `NULL`.
chain_departure <- function(chain, n, settings, connect) {
  local_fast_paths(TRUE, chain$paths$on)
  local_fast_paths(FALSE, chain$paths$off)
  pipeline <- function(x, y) {
    Reduce(\(x, verb) eval(verb, list(x = x, y = y)), chain$verbs[seq_len(n)], x)
  }
  con <- do.call(connect, utils::modifyList(chain$settings, settings))
  withr::defer(mill_disconnect(con))
  actual <- lazy_outcome(pipeline, chain[c("x", "y")], con, chain$streamed, chain$saved)
  expected <- chain$outcomes[[n]]
  # Values of earlier verbs, and those that a verb overwrites, need not be computed. So their
  # warnings may or may not come.
  if (any(vapply(chain$outcomes[seq_len(n - 1)], .subset2, NA, "warned")) && !expected$warned) {
    actual$warned <- FALSE
  }
  if (expected$warned && anyDuplicated(names(chain$verbs[[n]]), incomparables = "")) {
    actual$warned <- TRUE
  }
  # dplyr accepts a logical key that is all `NA`, and then trips over it if no row is left.
  if (
    !is.null(expected$error) && grepl("`out[merge]", conditionMessage(expected$error), fixed = TRUE)
  ) {
    return(NULL)
  }
  # After a change, the table may be a tibble, whose errors are dplyr's own.
  if (!(chain$changes && !is.null(expected$error) && !is.null(actual$error))) {
    departure(actual, expected)
  }
}

# A description of the shortest failing start of the chain `seed`, or `NULL` if all of it agrees.
check_chain <- function(seed, settings = list(), changes = FALSE, connect = mill_connect) {
  chain <- random_chain(seed, changes)
  if (is.null(chain_departure(chain, length(chain$verbs), settings, connect))) {
    return(NULL)
  }
  for (n in seq_along(chain$verbs)) {
    found <- chain_departure(chain, n, settings, connect)
    if (!is.null(found)) {
      break
    }
  }
  verbs <- vapply(chain$verbs[seq_len(n)], deparse1, "")
  paste0(
    "Chain ",
    seed,
    ": ",
    found %||% "differs only at times",
    "\n  ",
    paste(verbs, collapse = "\n  ")
  )
}

check_change <- function(seed) {
  check_chain(seed, list(collect_limit = "1GB"), changes = TRUE)
}
