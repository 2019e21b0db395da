# Brings a table's columns into the forms that a format can hold.

# The `frame` to write, and the part of the engine's `spec` that describes its columns.
sink_columns <- function(frame, format, keys) {
  call <- frame$run$call
  frame <- settle(frame)
  names <- names(frame$ids)
  for (key in setdiff(keys, names)) {
    column_abort(key, call)
  }
  if (all(names %in% keys)) {
    but <- if (length(keys) > 0) " besides {.arg partition_by}"
    mill_abort(paste0("There must be a column to write", but, "."), "argument", call = call)
  }
  types <- column_types(frame)
  nested <- vapply(types, function(type) is.list(type) || !is.null(dim(type)), NA)
  for (name in names[nested & (format == "csv" | names %in% keys)]) {
    place <- if (name %in% keys) "be a partition key" else "be written to CSV"
    mill_abort(
      "{.var {name}} is {.obj_type_friendly {types[[name]]}}, which can't {place}.",
      "type",
      call = call
    )
  }
  exact <- format %in% c("parquet", "ipc")
  layouts <- Map(layout_of, types, exact & !names %in% keys)
  if (any(nested)) {
    frame <- reusable(frame)
    layouts[nested] <- scan_layouts(frame, names[nested], exact)
  }
  notes <- vector("list", length(names))
  for (i in seq_along(names)) {
    column <- sink_column(types[[i]], layouts[[i]], names[[i]], exact, call)
    notes[[i]] <- column$note
    if (!is.null(column$convert)) {
      frame <- convert_column(frame, names[[i]], list(), "encode", column$convert)
    }
  }
  columns <- unname(Map(list, id = frame$ids, name = names, note = notes))
  at <- match(keys, names)
  key_note <- function(at) c(notes[[at]], list(name = names[[at]], position = at - 1L))
  note <- list(attributes = pack_attributes(frame$attrs), keys = lapply(at, key_note))
  note <- if (any(lengths(note) > 0)) note
  list(
    frame = frame,
    spec = list(columns = columns[!names %in% keys], keys = columns[at], note = note)
  )
}

# The layout of a list depends on its cells, so these columns are read once beforehand.
scan_layouts <- function(frame, names, exact) {
  read <- batch_reader(frame, frame$ids[names])
  layouts <- vector("list", length(names))
  while (!is.null(batch <- read())) {
    layouts <- Map(merge_layouts, layouts, lapply(batch, layout_of, exact))
  }
  layouts
}

# A column's `note`, and a function to `convert` its batches if the engine can't write them.
sink_column <- function(type, layout, name, exact, call) {
  if (!exact && is.atomic(type) && is.null(dim(type)) && !is_spelled_natively(type, layout)) {
    spell <- function(x) unname(as.character(from_engine(x, type)))
    return(list(note = list(kind = "character"), convert = spell))
  }
  lost <- names(Filter(Negate(is_plain_data), own_attributes(attributes(type))))
  if (exact && length(lost) > 0) {
    message <- "{.var {name}} is written without {.field {lost}}: only data can be an attribute."
    cli::cli_warn(message, class = "millrace_warning", call = call)
  }
  note <- stored_type(layout)
  native <- kind_of(type) != "object"
  if (!native || !identical(type, stored_ptype(note))) {
    note$layout <- layout
  }
  list(note = note, convert = if (!native) function(x) store_values(from_engine(x, type), layout))
}

# Text has no place for a class, so an unknown one is written as it prints.
is_spelled_natively <- function(type, layout) {
  layout$as == "plain" && (!is.object(type) || layout$type$kind %in% known_classes)
}
