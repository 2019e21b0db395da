# Has R evaluate an expression on a grouped table that is too large for it, some groups at a time.

# Whether R is to see the groups in parts. Once it has, it does so for the rest of the verb.
is_large <- function(scope, quo) {
  grouped <- (length(scope$by) > 0 || scope$frame$rowwise) && is.null(scope$row_id)
  if (grouped) {
    may_spread(scope)
  }
  scope$large <- grouped && (isTRUE(scope$large) || exceeds_limit(scope, quo))
  # Inside dplyr's own verb, these two would count through one part only.
  counts <- c("cur_group_id", "cur_group_rows")
  if (scope$large && selects_columns(quo, scope) && needs_dplyr(quo, counts)) {
    scope$groups <- NULL
    return(FALSE)
  }
  scope$large
}

exceeds_limit <- function(scope, quo) {
  if (
    !is_stored(scope$frame) && (!scope$summarising || scope$frame$single_use || scope$frame$costly)
  ) {
    scope$frame <- materialise(scope$frame)
  }
  frame <- scope$frame
  read <- if (selects_columns(quo, scope)) frame$ids else scope_ids(scope, all.vars(quo))
  ids <- unique(c(scope$by_ids, read))
  # R holds each column whole and in groups, and then the rows' numbers and the results.
  most <- max(memory_limit(frame$con) %/% (16 * length(ids) + 32), frame$con$settings$batch_rows)
  rows <- scope$size %||% frame$rows
  is_known <- is_in_r(frame) || all(lengths(scope$values[ids]) > 0L)
  if (!is.na(rows) && (rows > most || is_known)) {
    return(rows > most)
  }
  limited <- if (is.na(frame$rows)) add_limit(frame, most + 1) else frame
  weighed <- if (!is_in_r(frame)) ids
  first <- materialise(limited, ids, weighed, most_in_r(frame$con) / 2)
  if (is.null(first) || first$rows > most) {
    return(TRUE)
  }
  keep_values(scope, first, ids)
  FALSE
}

# The results of `each(part)` for scopes of consecutive whole groups. In each, the column
# `part$row_id` holds the numbers that its rows have in the whole table.
map_parts <- function(scope, each) {
  read <- part_reader(scope)
  results <- list()
  done <- 0L
  slicers <- lapply(scope$bound, summary_slicer)
  while (!is.null(part <- read(done))) {
    at <- done + seq_along(scope_groups(part)$sizes)
    part$bound <- lapply(slicers, function(slice) slice(at))
    part$groups_before <- done
    results[length(results) + 1L] <- list(each(part))
    scope$used <- union(scope$used, part$used)
    done <- done + length(at)
  }
  results
}

# A function of the number of groups read so far, which returns the next part or `NULL`.
part_reader <- function(scope) {
  all <- if (may_have_empty_groups(scope$frame)) {
    locate_groups(scope$frame, frame_data(summarise_irs(scope, list())))$keys
  }
  numbered <- new_scope(set_groups(scope$frame))
  row_id <- lower_columns(numbered, list(ir_position()))
  keys <- if (scope$frame$rowwise) row_id else scope$keys
  rows <- list(frame = numbered$frame, keys = keys, sorted = scope$sorted, by_ids = scope$by_ids)
  frame <- gather_groups(rows)$frame
  ids <- unique(unname(c(frame$ids, frame$held, row_id)))
  cursor <- open_cursor(frame, ids, on_demand = FALSE)
  base <- scope$frame
  base[c("types", "last_id")] <- frame[c("types", "last_id")]
  base$held <- c(base$held, row_id)
  last <- list()
  function(done) {
    batch <- engine(.Call(wrap__rust_hold, cursor), frame$run)
    if (is.null(batch) && done >= NROW(all)) {
      return(NULL)
    }
    columns <- if (is.null(batch)) store_columns(id_types(base, ids)) else as_stored(batch$columns)
    part <- env_clone(scope)
    env_bind(part, groups = NULL, values = list(), size = NULL, row_id = row_id)
    part$frame <- set_table(base, ids, columns, batch$rows %||% 0L)
    free_columns(last)
    last <<- columns
    if (!is.null(all)) {
      found <- vec_match(frame_data(part$frame, scope$by_ids), all)
      part$frame$kept <- vec_slice(
        all,
        seq2(done + 1L, if (is.null(batch)) nrow(all) else max(found))
      )
    }
    part
  }
}

# A function that cuts what R has computed for every group down to the next groups, `at`.
summary_slicer <- function(ir) {
  if (ir$op != "chunks") {
    return(function(at) ir)
  }
  read <- if (!is.null(ir$held)) range_reader(ir$held)
  ends <- cumsum(as.double(ir$sizes))
  function(at) {
    sizes <- ir$sizes[at]
    before <- ends[[at[[1]]]] - sizes[[1]]
    delayedAssign("value", {
      if (is.null(read)) {
        vec_slice(ir$get(), before + seq_len(sum(sizes)))
      } else {
        read(before, sum(sizes))
      }
    })
    new_ir("chunks", ir$type, per_group, get = function() value, sizes = sizes)
  }
}

# The results of `each(chunks)` for the values of `quo` in each part. It leaves the groups' keys and
# sizes in the scope.
map_part_chunks <- function(quo, label, scope, each) {
  parts <- map_parts(scope, function(part) {
    groups <- scope_groups(part)
    chunks <- chunks_in_r(quo, label, part) %||% vector("list", length(groups$sizes))
    list(result = each(chunks), keys = groups$keys, sizes = groups$sizes)
  })
  field <- function(name) lapply(parts, .subset2, name)
  keys <- list_unchop(field("keys"))
  scope$groups <- list(keys = keys, sizes = unlist(field("sizes")), empty = FALSE)
  field("result")
}

# As `chunks_in_r()`.
chunks_in_parts <- function(quo, label, scope) {
  check_vectors(unlist(map_part_chunks(quo, label, scope, identity), recursive = FALSE), scope)
}

# As `summaries_in_r()`, with the values left in the engine.
summaries_in_parts <- function(dot, quo, label, scope) {
  held <- new_held(scope$frame, label)
  parts <- map_part_chunks(quo, label, scope, function(chunks) {
    is_null <- is.null(chunks[[1]])
    if (!is_null) {
      hold_part(held, join_scalars(chunks) %||% list_unchop(chunks, error_arg = label))
    }
    list(is_null = is_null, is_empty = are_empty_tables(chunks), sizes = list_sizes(chunks))
  })
  flags <- function(name) vapply(parts, .subset2, NA, name)
  if (
    are_null(flags("is_null"), label) || (!dot$named && !scope$any_size && all(flags("is_empty")))
  ) {
    return(NULL)
  }
  sizes <- unlist(lapply(parts, .subset2, "sizes"))
  check_summary_sizes(scope, sizes)
  values <- materialise(held_results(held, dot))
  column <- function(at) {
    values$ids <- values$ids[at]
    get <- function() frame_data(values)[[1]]
    new_ir("chunks", column_types(values)[[1]], per_group, get = get, sizes = sizes, held = values)
  }
  lapply(set_names(seq_along(values$ids), names(values$ids)), column)
}

# Whether the value is `NULL`, as it must be in every part or in none.
are_null <- function(is_null, label) {
  if (any(is_null) && !all(is_null)) {
    mill_abort("{.code {label}} must be a vector in every group, or {.code NULL} in all.", "type")
  }
  all(is_null)
}

# As `columns_in_r()`.
columns_in_parts <- function(dot, quo, scope, check) {
  held <- new_held(scope$frame, scope$label)
  is_null <- map_parts(scope, function(part) {
    value <- rows_in_r(quo, held$label, part, check)
    if (!is.null(value)) {
      hold_part(held, value, frame_data(part$frame, c(row = part$row_id))$row)
    }
    is.null(value)
  })
  if (are_null(unlist(is_null), held$label)) {
    return(as_results(dot, NULL))
  }
  values <- sort_frame(held_results(held, dot), 1L)
  values$ids <- values$ids[-1]
  attach_frame(scope, materialise(values))
}
