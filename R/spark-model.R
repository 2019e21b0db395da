# Models on Spark. The model's columns are made once and kept there. Each pass is a stage, of which
# only sums and a small matrix reach the driver.

# As `with_design()`.
with_spark_design <- function(x, formula, quos, contrasts, na_action, fit, call) {
  with_flow(x, call = call, function(flow) {
    run <- flow$run
    shards <- run_stage(then(flow, op("model_part", formula, quos, na_action)))
    notes <- shards$notes
    rows <- notes[[1]]
    rows$counts <- Reduce(function(a, b) Map(`+`, a, b), lapply(notes, .subset2, "counts"))
    rows$frame <- shaped_frame(shards$shape, run$spark$driver, run)
    terms <- stats::terms(formula, data = rows$ptype)
    types <- shards$shape$ptype
    rows$variables <- lapply(set_names(names(rows$variables)), function(name) {
      parts <- lapply(notes, function(note) note$variables[[name]])
      variable <- parts[[1]]
      if (!is.null(variable$values)) {
        values <- lapply(parts, .subset2, "values")
        variable$sample <- types[[variable$ids]]
        variable$values <- vec_unique(list_unchop(values, ptype = variable$sample))
      }
      variable
    })
    design <- rows_design(rows, terms, quos, contrasts)
    design$runner <- function(design, family) {
      function(...) {
        pass <- op("model_pass", design$spec, isTRUE(design$weighted), family, list(...))
        merge_passes(run_stage(then(shards_flow(run, shards), pass))$notes, list(...)$triangular)
      }
    }
    fit(design)
  })
}

model_part <- function(frame, task, formula, quos, na_action) {
  frame <- set_groups(drop_order(require_rows(frame, task)))
  terms <- stats::terms(formula, data = frame_ptype(frame))
  rows <- model_rows(frame, terms, quos, na_action)
  calls <- as.list(attr(terms, "variables"))[-1]
  for (i in seq_along(rows$variables)) {
    variable <- rows$variables[[i]]
    if (!variable$streams || (i <= length(calls) && !identical(variable$predict, calls[[i]]))) {
      hint <- "Make it a column first, from constants that {.fn summarise} gives."
      spread_abort(names(rows$variables)[[i]], hint)
    }
    rows$variables[[i]]$ids <- match(variable$ids, rows$frame$ids)
  }
  task$note <- c(rows[c("variables", "counts")], list(ptype = frame_ptype(frame)))
  names(rows$frame$ids) <- seq_along(rows$frame$ids)
  rows$frame
}

model_pass <- function(frame, task, spec, weighted, family, request) {
  design <- list(frame = frame, spec = spec)
  if (weighted) {
    design <- without_weightless(design)
  }
  task$note <- do.call(pass_runner(design, family), request)
  data_frame_frame(frame_ptype(frame), frame$con, frame$run)
}

# Cross products add up. Triangular factors are stacked, which keeps their least squares.
merge_passes <- function(passes, triangular) {
  merge <- function(name) {
    Reduce(
      if (name == "matrix" && isTRUE(triangular)) rbind else `+`,
      lapply(passes, .subset2, name)
    )
  }
  lapply(set_names(names(passes[[1]])), merge)
}
