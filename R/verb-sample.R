# Verbs that keep random rows. R draws the places, so a seed gives the sample that dplyr gives.

#' @exportS3Method dplyr::slice_sample
slice_sample.tbl_mill <- function(
  .data,
  ...,
  n,
  prop,
  by = NULL,
  weight_by = NULL,
  replace = FALSE
) {
  check_no_dots(...)
  size <- slice_size(n, prop, outsize = replace)
  sample_step(.data, list(weight = enquo(weight_by)), enquo(by), function(values, rows) {
    if (!is.null(values$weight)) {
      vec_check_size(values$weight, rows, arg = "weight_by", call = NULL)
    }
    count <- size$of(rows)
    if (count == 0) integer() else sample.int(rows, count, replace, values$weight)
  })
}

#' @exportS3Method dplyr::sample_n
sample_n.tbl_mill <- function(tbl, size, replace = FALSE, weight = NULL, .env = NULL, ...) {
  check_flag(replace)
  quos <- list(size = enquo(size), weight = enquo(weight))
  sample_step(tbl, quos, quo(NULL), function(values, rows) {
    sample.int(rows, values$size, replace, values$weight)
  })
}

#' @exportS3Method dplyr::sample_frac
sample_frac.tbl_mill <- function(tbl, size = 1, replace = FALSE, weight = NULL, .env = NULL, ...) {
  check_flag(replace)
  quos <- list(size = enquo(size), weight = enquo(weight))
  sample_step(tbl, quos, quo(NULL), function(values, rows) {
    if (values$size > 1 && !replace) {
      mill_abort("{.arg size} can be over 1 only with {.code replace = TRUE}.", "argument")
    }
    sample.int(rows, round(rows * values$size), replace, values$weight)
  })
}

# `draw(values, rows)` gets the value of each of the named `quos` in a group, and its size.
sample_step <- function(.data, quos, by, draw, call = caller_env()) {
  quos <- capture_all(quos, .data)
  by <- capture(by, .data)
  with_own_seed <- seed_keeper()
  slicer <- function(scope) {
    irs <- lapply(quos, try_translate, scope)
    if (all(vapply(irs, function(ir) is_ir(ir) && is_constant(ir), NA))) {
      values <- lapply(irs, constant)
      return(with_own_seed(scope, slice_by_size(scope, function(rows) draw(values, rows))))
    }
    label <- toString(vapply(Filter(Negate(quo_is_null), quos), as_label, ""))
    if (!all(vapply(irs, is_ir, NA))) {
      check_fallback(scope, label, "it is not native")
    }
    with_own_seed(scope, choose_in_r(scope, quo(base::list(!!!quos)), draw, "R draws rows", label))
  }
  result <- slice_step(.data, slicer, by, quos = unname(quos), call = call)
  # If it is cheap, draw now: the random numbers are then used in the order of the script.
  input <- step_of(.data)
  cheap <- is_exact(input) && input$frame$source$op == "table"
  if (cheap && !input$frame$heavy && !input$frame$once && !any(vapply(quos, quo_is_call, NA))) {
    with_frame(result, identity, call = call)
  }
  result
}

# A lazy table may be run many times, and is the same sample in each. The function that this
# returns evaluates `code` with the random numbers that it had in its first live scope.
seed_keeper <- function() {
  seed <- NULL
  function(scope, code) {
    if (!is_live(scope$frame)) {
      return(code)
    }
    if (scope$frame$once) {
      # Earlier verbs may use random numbers of their own.
      scope$frame <- reusable(scope$frame)
    }
    global <- globalenv()
    if (is.null(global$.Random.seed)) {
      sample.int(1L)
    }
    if (is.null(seed)) {
      seed <<- global$.Random.seed
      return(code)
    }
    current <- global$.Random.seed
    on.exit(global[[".Random.seed"]] <- current)
    global[[".Random.seed"]] <- seed
    code
  }
}
