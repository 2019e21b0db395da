# Runs the pipelines in the installed dplyr's help pages on lazy tables, and compares each result
# with dplyr's own. Lists those that differ, and fails if fewer than 97% agree.
#
# Usage: Rscript tools/help-examples.R [TOPIC_PATTERN]

library(millrace)
library(rlang, warn.conflicts = FALSE)
source("tests/testthat/helper-parity.R")

least_agreement <- 0.97

# The examples of a help page, as expressions.
page_examples <- function(page) {
  file <- withr::local_tempfile()
  tools::Rd2ex(page, file, commentDonttest = FALSE)
  if (file.exists(file)) parse(file, keep.source = FALSE)
}

# The calls in `expr` that pass on their first argument, outermost first, and then that argument.
chain_of <- function(expr) {
  passes_on <- is.call(expr) && length(expr) > 1 && names2(expr)[[2]] == ""
  c(list(expr), if (passes_on && !is_call(expr, c("$", "[", "[[", "::", "~"))) chain_of(expr[[2]]))
}

# Whether `call` is to a function of dplyr, or to one that the example wrote.
is_verb <- function(call, env) {
  name <- call_name(call) %||% ""
  name %in% c(getNamespaceExports("dplyr"), names(env)) && !name %in% c("tibble", "as_tibble")
}

# The `data` that leads `expr`, and the rest as a function, `run`. `NULL` if it is no pipeline.
as_pipeline <- function(expr, env) {
  chain <- chain_of(expr)
  for (at in rev(seq_along(chain)[-1])) {
    data <- if (is_verb(chain[[at - 1]], env)) outcome(eval(chain[[at]], env))$value
    if (is.data.frame(data)) {
      expr[[rep(2, at - 1)]] <- quote(.leading)
      data <- if (tibble::is_tibble(data)) data else tibble::as_tibble(data)
      run <- new_function(alist(.leading = ), expr, env)
      return(list(data = data, run = run, verb = eval(chain[[at - 1]][[1]], env)))
    }
  }
}

# Adds the cause of a departure, where the function that gets the table shows it.
explained <- function(departure, verb) {
  first_line <- strsplit(departure, "\n")[[1]][[1]]
  is_generic <- "UseMethod" %in% all.names(body(verb))
  paste0(if (!is_generic) "Its function is not generic. ", first_line)
}

# How the pipeline departs from dplyr's answer, or `NA`.
judge <- function(pipeline) {
  expected <- withr::with_seed(1, outcome(pipeline$run(pipeline$data)))
  for (batch_rows in c(65536, 7)) {
    con <- mill_connect(batch_rows = batch_rows)
    actual <- withr::with_seed(1, lazy_outcome(pipeline$run, list(pipeline$data), con))
    found <- departure(actual, expected)
    if (!is.null(found)) {
      return(explained(found, pipeline$verb))
    }
  }
  NA_character_
}

# Runs statements in turn, and returns a verdict for each pipeline among them.
run_statements <- function(exprs, env) {
  bind_rows(lapply(exprs, function(expr) {
    if (is_call(expr, c("{", "withAutoprint"))) {
      return(run_statements(as.list(expr)[-1], env))
    }
    if (is_call(expr, "if", n = 2)) {
      return(if (eval(expr[[2]], env)) run_statements(list(expr[[3]]), env))
    }
    value <- if (is_call(expr, c("<-", "try"))) expr[[length(expr)]] else expr
    pipeline <- as_pipeline(value, env)
    verdict <- if (!is.null(pipeline)) tibble(code = deparse1(value), reason = judge(pipeline))
    outcome(eval(expr, env))
    verdict
  }))
}

pages <- tools::Rd_db("dplyr")
pages <- pages[grepl(c(commandArgs(TRUE), "")[[1]], names(pages))]
withr::with_output_sink(
  nullfile(),
  withr::with_options(list(try.outFile = nullfile()), {
    verdicts <- lapply(pages, function(page) run_statements(page_examples(page), env(globalenv())))
  })
)
verdicts <- bind_rows(verdicts, .id = "page")
misses <- filter(verdicts, !is.na(reason))
cat(sprintf("%s: %s\n  %s\n\n", misses$page, misses$code, misses$reason), sep = "")
agreement <- mean(is.na(verdicts$reason))
cat(sprintf(
  "%d of %d pipelines in dplyr %s agree (%.1f%%).\n",
  nrow(verdicts) - nrow(misses),
  nrow(verdicts),
  format(packageVersion("dplyr")),
  100 * agreement
))
quit(status = agreement < least_agreement)
