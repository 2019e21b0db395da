# List and data frame columns of plain data. The engine holds them as it reads them from files, with
# the values of all rows end to end, so that they count against the memory limit and can spill. A
# *recipe* goes with them, which says how R's vector is rebuilt. Any other object is a handle.

# `type` is the engine's description of the values, and `layout` is as in file-layout.R.
new_recipe <- function(type, layout, objects = FALSE) {
  rawToChar(serialize(list(type = type, layout = layout, objects = objects), NULL, ascii = TRUE))
}

# The R vectors of the `parts` of a column that the engine has returned.
restored_parts <- function(x) {
  restore <- function(part, recipe) {
    recipe <- unserialize(charToRaw(recipe))
    if (!is.null(recipe$dressed)) {
      return(dressed_values(part$fields, recipe$dressed))
    }
    with_sound_metadata(restore_values(part, recipe$type, recipe$layout, recipe$objects))
  }
  nested <- !is.na(x$recipes)
  x$parts[nested] <- .mapply(restore, list(x$parts[nested], x$recipes[nested]), NULL)
  x$parts
}

# As `to_engine()`, but plain data is not a handle.
to_engine_nested <- function(x) {
  # Only what surely comes back as it was.
  keeps <- function(layout) {
    sample <- vec_slice(x, utils::head(which(!vec_detect_missing(x)), 20))
    stored <- store_columns(list(sample), function(x) nested_cells(x, layout))
    stored[[1]]$value <- NULL
    identical(
      stored_values(stored, list(type_of(x)), list(threads = 1, batch_rows = 1))[[1]],
      sample
    )
  }
  convert <- function() {
    layout <- if (is.list(x) && is_stackable(x)) layout_of(x)
    if (!is.null(layout) && !has_objects(layout) && keeps(layout)) nested_cells(x, layout)
  }
  tryCatch(convert(), error = function(cnd) NULL) %||% to_engine(x)
}

nested_cells <- function(x, layout) {
  recipe <- new_recipe(stored_type(layout), layout)
  structure(list(store_values(x, layout), recipe), class = "mill_cells")
}

# Wraps a function that gives the engine batches. Converting their lists takes time, so it begins
# only when they have added up to a share of the memory limit.
with_nested_lists <- function(callback, con) {
  force(callback)
  most <- memory_limit(con) / 8
  bytes <- 0
  convert <- function(column) {
    if (!inherits(column, "mill_objects") || !is.list(column[[1]])) {
      return(column)
    }
    bytes <<- bytes + value_bytes(column[[1]])
    if (bytes > most) to_engine_nested(column[[1]]) else column
  }
  function(input) {
    batch <- callback(input)
    if (!is.null(batch)) {
      batch$columns <- lapply(batch$columns, convert)
    }
    batch
  }
}
