#' Show the plan of a lazy table
#'
#' Prints a line for each node, in the order that rows flow, marked `native` or `R`. An `R` line
#' says why the engine does not run it. The query does not run, and none of your functions is
#' called, so verbs that follow a function whose columns are not yet known are shown as they were
#' written. What R has already evaluated on data in memory comes first: see [mill_values].
#'
#' It is the plan as the optimiser left it. The second table of a join or a union is indented above
#' it. A join builds its hash table from that one, unless it says "building on the first table".
#' Filters stand where they run. An "early copy" drops rows ahead of a filter that must stay where
#' it was written, and "among the keys of a join" is a filter that the other side of a join fills as
#' the query runs. Estimates of the number of rows come from the footers of files and from samples
#' of tables in memory. They are shown where they change, in plans that read 1,000 rows or more.
#'
#' @param x A lazy table.
#' @param ... Not used.
#' @return `x`, invisibly.
#' @exportS3Method dplyr::explain
#' @examples
#' library(dplyr)
#' as_mill(mtcars) |>
#'   filter(hp > 100) |>
#'   mutate(z = scale(mpg)[, 1], .by = cyl) |>
#'   explain()
explain.tbl_mill <- function(x, ...) {
  lines <- plan_lines(step_of(x))
  runs_in <- ifelse(lines$in_r, "[R]      ", "[native] ") %|% ""
  title <- if (on_spark(x)) "<millrace plan on Spark>" else "<millrace plan>"
  writeLines(c(title, paste0(strrep("  ", lines$depth), runs_in, lines$text)))
  invisible(x)
}

#' @rdname explain.tbl_mill
#' @exportS3Method dplyr::show_query
show_query.tbl_mill <- function(x, ...) {
  dplyr::explain(x)
}

plan_lines <- function(step) {
  later <- list()
  while (is.null(step$frame) || !is.null(step$prefetched) && length(step$inputs) > 0) {
    later[[length(later) + 1L]] <- step_lines(step)
    step <- step$inputs[[1]]
  }
  # A source that R makes starts from a frame without columns.
  first <- if (length(later) == 0 || step$verb != "empty") frame_lines(step$frame)
  vec_rbind(data_frame(depth = 0L, in_r = TRUE, text = done_text(step)), first, !!!rev(later))
}

# Each result that branches share comes first, and then the plan that reads them.
frame_lines <- function(frame) {
  cache <- new_cache()
  explain <- function(node, ids) {
    plan <- engine_plan(node, ids, cache, labels = TRUE)
    if (is_remote(frame)) {
      return(stage_lines(plan, frame))
    }
    new_data_frame(engine(.Call(wrap__rust_explain, plan)))
  }
  explain_shared <- function(node, source, number) {
    lines <- explain(node, source$ids)
    lines$depth <- lines$depth + 1L
    name <- paste("shared result", number)
    entry <- cache_entry(cache, node_key(node))
    entry$source <- source_stand_in(source, paste("scan", name))
    vec_rbind(lines, data_frame(depth = 0L, in_r = FALSE, text = paste("store", name)))
  }
  shared <- nodes_to_store(list(frame$node), cache)
  sources <- used_sources(frame$node, frame$ids, shared, cache)
  shared <- Map(explain_shared, shared, sources, seq_along(shared))
  vec_rbind(!!!shared, explain(frame$node, frame$ids))
}

step_lines <- function(step) {
  others <- lapply(step$inputs[-1], function(input) {
    lines <- plan_lines(input)
    lines$depth <- lines$depth + 1L
    lines
  })
  note <- if (!step$verb %in% r_verbs) ", deferred: planned when its input is known"
  line <- data_frame(depth = 0L, in_r = step_needs_r(step), text = paste0(step_text(step), note))
  vec_rbind(!!!others, line)
}

step_text <- function(step) {
  verb <- step$call[[1]] %||% sym(step$verb)
  if (!is.null(step$args[["label"]])) {
    return(sprintf("%s(%s)", deparse1(verb), step$args$label))
  }
  quos <- step$args[["quos"]] %||% c(step$args[["cols"]], step$args[["selections"]])
  args <- lapply(Filter(Negate(quo_is_null), quos), function(quo) quo_squash(abridge(quo, 64L)))
  deparse1(as.call(c(verb, args)))
}

function_label <- function(quo) {
  toString(gsub(" {2,}", " ", deparse1(quo_squash(quo), nlines = 8L)), width = 200)
}

step_needs_r <- function(step) {
  step$verb %in% r_verbs || !all(vapply(step$args[["quos"]], looks_native, NA))
}

most_notes <- 20L

# Keeps, as `step$done`, the seconds of the last few things that R has evaluated at their verbs. It
# has done `work` for this one since it `started`.
note_done_work <- function(step, work, started) {
  done <- step$inputs[[1]]$done
  if (length(work) > 0 || length(step$inputs) > 1) {
    seconds <- rep((proc.time()[[3L]] - started) / length(work), length(work))
    done <- c(unlist(lapply(step$inputs, .subset2, "done")), set_names(seconds, as.character(work)))
    done <- utils::tail(done[!duplicated(names(done))], most_notes)
  }
  step$done <- done
}

done_text <- function(step) {
  sprintf("%s (done at its verb)", names(step$done))
}

# An expression as the user wrote it, with the value of each short variable in place of its name.
written_label <- function(written) {
  is_short <- function(value) is.atomic(value) && length(value) %in% 1:8 && is.null(dim(value))
  shown <- function(value) unname(if (is.object(value)) format(value) else c(value))
  values <- lapply(Filter(is_short, written$values), shown)
  fill <- function(expr) {
    if (is.symbol(expr) && as.character(expr) %in% names(values)) {
      return(values[[as.character(expr)]])
    }
    if (is.call(expr) && !is_call(expr, c("$", "function", "::"))) {
      expr[-1] <- lapply(as.list(expr)[-1], fill)
    }
    if (is.object(expr) && is_short(expr)) shown(expr) else expr
  }
  expr <- fill(quo_squash(if (is.call(written$expr)) abridge(written$expr, 64L) else written$expr))
  toString(gsub(" {2,}", " ", deparse1(expr, nlines = 4L, control = NULL)), width = 200)
}
