# Random numbers in a verb on files or streams. They come from the generator's state at the verb,
# so every run draws the same ones, and the first such verb draws what dplyr would.

# The generator's state. The session then goes on from a new seed, so as not to repeat its draws.
take_seed <- function() {
  if (is.null(globalenv()$.Random.seed)) {
    sample.int(1L)
  }
  state <- globalenv()$.Random.seed
  set.seed(sample.int(.Machine$integer.max, 1L))
  state
}

# A stream is an environment with the `state` of a generator of its own, and perhaps a function to
# call `on_draw`.
with_stream <- function(stream, code) {
  if (is.null(stream)) {
    return(code)
  }
  restore <- save_random_state()
  on.exit({
    has_drawn <- !identical(stream$state, globalenv()$.Random.seed)
    stream$state <- globalenv()$.Random.seed
    restore()
    if (has_drawn && !is.null(stream$on_draw)) {
      stream$on_draw()
    }
  })
  env_poke(globalenv(), ".Random.seed", stream$state)
  # This method keeps a spare number outside the state, which choosing it again throws away.
  if (RNGkind()[[2]] == "Box-Muller") {
    RNGkind(normal.kind = "Box-Muller")
  }
  code
}

# Reading code can't find every draw. So a step that seemed to make none gets a seed in its first
# run, and the session's generator moves on only after a run in which it did draw.
seed_late <- function(step, run) {
  if (is.null(step$seed) && !step$verb %in% lazy_verbs) {
    run$late_seeds <- (run$late_seeds %||% 0L) + 1L
    step$seed <- side_stream(run$late_seeds)$state
    step$is_seeded_late <- TRUE
  }
}

move_on_after <- function(run) {
  function() {
    if (is.null(run$has_drawn)) {
      run$has_drawn <- TRUE
      on_run_end(run, take_seed)
    }
  }
}

# Evaluates `frame`, the binding of `step`, with the step's random numbers. So is what its nodes
# call later, as the batches come.
with_step_seed <- function(step, run, frame) {
  if (is.null(step$seed)) {
    return(frame)
  }
  before <- next_serial()
  stream <- new_environment(list(state = step$seed))
  stream$on_draw <- if (isTRUE(step$is_seeded_late)) move_on_after(run)
  run$stream <- stream
  on.exit(run$stream <- NULL)
  frame <- with_stream(stream, frame)
  for (node in graph_nodes(list(frame$node), is_leaf = function(node) node$serial < before)) {
    if (node$serial > before && node$spec$op == "host") {
      node$spec$callback <- drawing_from(stream, node$spec$callback)
    }
  }
  frame
}

drawing_from <- function(stream, fn) {
  force(stream)
  force(fn)
  function(...) {
    # Each partition on Spark has a copy of the stream, and must not repeat another's draws.
    if (!identical(stream$partition, the$partition)) {
      stream$state <- with_stream(stream, side_stream(the$partition))$state
      stream$partition <- the$partition
    }
    with_stream(stream, fn(...))
  }
}

# A stream for a function that is called batch by batch beside others. It follows from the
# generator's state and the `id` of the function's column, and does not move the generator on.
side_stream <- function(id, on_draw = NULL) {
  state <- globalenv()$.Random.seed %||% list(Sys.time(), Sys.getpid())
  restore <- save_random_state()
  on.exit(restore())
  set.seed(strtoi(substr(hash(list(state, id)), 1, 7), 16L))
  state <- globalenv()$.Random.seed
  new_environment(list(state = state, on_draw = on_draw, partition = the$partition))
}

# Returns a function that puts the generator back as it is now.
save_random_state <- function() {
  state <- globalenv()$.Random.seed
  kinds <- RNGkind()
  function() {
    if (is.null(state)) {
      suppressWarnings(RNGkind(kinds[[1]], kinds[[2]], kinds[[3]]))
      env_unbind(globalenv(), ".Random.seed")
    } else {
      env_poke(globalenv(), ".Random.seed", state)
      # R keeps the generator's kind apart from its seed, and this makes it read both.
      RNGkind()
    }
  }
}

# Packages whose functions draw no random numbers, but for those with `random_names`.
steady_packages <- c(
  c("base", "stats", "utils", "methods", "millrace", "bit64", "dplyr", "forcats", "glue", "hms"),
  c("lubridate", "magrittr", "purrr", "readr", "rlang", "stringi", "stringr", "tibble", "tidyr"),
  c("tidyselect", "vctrs", "grDevices", "splines", "tools", "slider", "zoo", "data.table", "scales")
)
random_names <- paste0(
  "sample|shuffle|rand|seed|^(jitter|kmeans|simulate|arima.sim|max.col|eval.*|get|fct_anon)$|",
  "^r(2dtable|beta|binom|cauchy|chisq|exp|f|gamma|geom|hyper|lnorm|logis|multinom|nbinom|norm|",
  "pois|signrank|t|unif|weibull|wilcox|Wishart|dunif|bernoulli)$"
)

# A package's function as "package::name". The code may know it by another `name`, or by none.
packaged_name <- function(fn, name) {
  home <- environment(fn)
  if (!nzchar(name) || !identical(home[[name]], fn)) {
    random <- grep(random_names, names(home), perl = TRUE, value = TRUE)
    name <- Find(function(name) identical(home[[name]], fn), random) %||% ""
  }
  paste0(environmentName(home), "::", name)
}

# Whether the code of a `snapshot()` may draw random numbers. Other code leaves the generator alone.
may_draw <- function(taken) {
  names <- as.character(taken$packaged)
  is_steady <- sub("::.*", "", names) %in% steady_packages
  taken$is_opaque ||
    !all(is_steady) ||
    any(grepl(random_names, sub(".*::", "", names), perl = TRUE))
}
