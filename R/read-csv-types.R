# `col_types`, in any of its forms.

type_words <- list(
  character = c("c", "character"),
  integer = c("i", "integer"),
  integer64 = c("I", "integer64", "big_integer"),
  double = c("d", "double", "numeric"),
  number = c("n", "number"),
  logical = c("l", "logical"),
  factor = c("f", "factor"),
  Date = c("D", "Date", "date"),
  POSIXct = c("T", "POSIXct", "datetime"),
  hms = c("t", "hms", "time"),
  guess = c("?", "guess"),
  skip = c("_", "-", "skip")
)

# For each entry, a column's `name` or `position`, its `kind`, and what the engine needs to know.
declared_types <- function(col_types, tz, call) {
  if (inherits(col_types, "col_spec")) {
    col_types <- c(col_types$cols, list(.default = col_types$default))
  } else if (is_string(col_types) && !is_named(col_types)) {
    col_types <- strsplit(col_types, "")[[1]]
  } else if (!is.null(col_types) && !is_vector(col_types)) {
    col_types <- list(col_types)
  }
  declare <- function(type, name, position) {
    place <- switch(
      paste0("_", name),
      "_" = list(position = position),
      "_.default" = NULL,
      list(name = as_utf8(name))
    )
    c(place, declared_type(type, tz, call))
  }
  unname(Map(declare, as.list(col_types), names2(col_types), seq_along(col_types) - 1L))
}

declared_type <- function(type, tz, call) {
  collector <- if (inherits(type, "collector")) type
  word <- if (is.null(collector)) type else sub("^collector_", "", class(type)[[1]])
  format <- collector$format
  if (is_string(word) && grepl("%", word, fixed = TRUE)) {
    format <- word
    has <- function(letters) grepl(sprintf("%%[-_0^#]?[%s]", letters), format)
    has_date <- has("YyGgFDxs") || grepl("%AD", format, fixed = TRUE)
    has_time <- has("HIklMRTs") || grepl("%AT", format, fixed = TRUE) || (has("h") && !has_date)
    word <- if (!has_time) {
      "D"
    } else if (has_date) {
      "T"
    } else {
      "t"
    }
  }
  kind <- names(Filter(function(words) is_string(word, words), type_words))
  if (length(kind) == 0) {
    hint <- 'Use letters or words such as "c", "integer" and "Date".'
    mill_abort(c("{.arg col_types} has an unknown type.", i = hint), "argument", call = call)
  }
  if (isTRUE(collector$include_na) || anyNA(collector$levels)) {
    hint <- "Use {.fn addNA} on the column afterwards."
    message <- "A factor in {.arg col_types} can't have {.code NA} as a level."
    mill_abort(c(message, i = hint), "argument", call = call)
  }
  # A factor without levels is text until they are known.
  type <- switch(
    if (kind == "factor" && is.null(collector$levels)) "skip" else kind,
    guess = NULL,
    skip = list(kind = "character"),
    number = list(kind = "double"),
    factor = describe_type(factor(NULL, collector$levels, ordered = collector$ordered)),
    list(kind = kind, zone = tz)
  )
  ordered <- isTRUE(collector$ordered)
  list(kind = kind, type = type, format = format, loose = kind == "number", ordered = ordered)
}

# Calls `read(declared)`, checks that the declared columns exist, and does what the engine does not.
read_declared <- function(read, declared, id, col_select, call) {
  x <- read(declared)
  if (length(declared) == 0) {
    return(select_read(x, id, col_select, NULL, call))
  }
  is_absent <- function(type) !is.null(type$name) && !type$name %in% names(x)
  # A JSON file may show a column only after its first rows.
  if (any(vapply(declared, is_absent, NA))) {
    settle_guesses(step_of(x), new_run(verb_call(call)))
    x <- new_tbl_mill(step_of(x))
  }
  names <- setdiff(names(x), id)
  places <- lapply(declared, function(type) type$name %||% names[type$position + 1L])
  named <- unlist(places)
  by_position <- sum(vapply(declared, function(type) !is.null(type$position), NA))
  if (anyNA(named) || !all(named %in% names)) {
    what <- if (anyNA(named)) {
      "{by_position} types for {length(names)} column{?s}"
    } else {
      "{.var {setdiff(named, names)}}, which the file lacks"
    }
    mill_abort(paste0("{.arg col_types} has ", what, "."), "argument", call = call)
  }
  places[lengths(places) == 0] <- list(setdiff(names, named))
  kinds <- vapply(declared, .subset2, "", "kind")
  unlisted <- kinds == "factor" & vapply(declared, function(type) is.null(type$type$levels), NA)
  if (any(unlisted)) {
    with_levels <- function(name, ordered) {
      # The user's own query gives any warning.
      column <- dplyr::select(x, tidyselect::all_of(name))
      labels <- suppressWarnings(dplyr::pull(dplyr::distinct(column)), "millrace_warning")
      list(name = name, type = describe_type(factor(NULL, labels, ordered = ordered)))
    }
    ordered <- rep(vapply(declared[unlisted], .subset2, NA, "ordered"), lengths(places[unlisted]))
    listed <- unname(Map(with_levels, unlist(places[unlisted]), ordered))
    x <- suppressMessages(read(c(declared[!unlisted], listed)))
  }
  select_read(x, id, col_select, unlist(places[kinds == "skip"]), call)
}

# As in readr, positions in `col_select` count the file's columns: those `skipped`, but not `id`.
select_read <- function(x, id, col_select, skipped, call) {
  if (quo_is_null(col_select) && length(skipped) == 0) {
    return(x)
  }
  kept <- set_names(setdiff(names(x), id))
  if (!quo_is_null(col_select)) {
    col_select <- quo(c(!!col_select))
    # The selection may name `id`, which is no column of the file.
    own <- c(kept, intersect(id, all.vars(col_select)))
    choose <- function(from, ...) tidyselect::eval_select(col_select, from, ..., error_call = call)
    # Only a predicate needs the types, for which the files may have to be read.
    chosen <- tryCatch(
      choose(set_names(unname(own)), allow_predicates = FALSE),
      tidyselect_error_predicates_unsupported = function(cnd) {
        choose(dplyr::select(x, tidyselect::all_of(unname(own))))
      }
    )
    kept <- set_names(own[chosen], names(chosen))
  }
  dplyr::select(x, tidyselect::all_of(c(setdiff(id, kept), kept[!kept %in% skipped])))
}
