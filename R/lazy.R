# A lazy table is a data frame whose columns and row names are lazy vectors (see src/lazy.c). This
# file makes such tables, and finds the step that one stands for.
#
# A lazy vector has a *spec*: what it is, its *home*, and its place in the table. A home is an
# environment with the `box` of the step, and the `names`, `types` and `attrs` that the table had.
# Homes and specs are saved with a table, so they are a stored format.
#
# Other functions copy a table's class and attributes onto their results. So a table stands for its
# step only while it has the very columns and row names that it was made with.
#
# Where only the run can tell the types or the names, the list of columns is itself a lazy vector,
# and so are the names. An *opaque* table is no data frame, but an object with just the box.

lazy_vector <- function(type, what, home, place = NULL, attributes = NULL) {
  dress(.External(millrace_lazy, type, list(what, home, place)), attributes)
}

# Sets attributes of a new vector, which R's own functions would compute to do.
dress <- function(x, attributes) {
  .External(millrace_dress, x, attributes)
}

# `NULL` unless `x` is a lazy vector that nothing has written to.
lazy_spec <- function(x) {
  .External(millrace_spec, x)
}

# As `attributes()`, which would count the rows.
lazy_attributes <- function(x) {
  .External(millrace_attributes, x)
}

tibble_classes <- c("tbl_df", "tbl", "data.frame")

# `content` is a step, whose `frame` has the table's columns. A table with a `handle` is whatever
# step that function finds now, as a named table is. The box lets the table be saved (see saved.R).
new_tbl_mill <- function(content, frame = content$frame, handle = NULL) {
  if (isTRUE(the$in_with_groups)) {
    return(structure(list(step = new_box(handle %||% content)), class = opaque_classes))
  }
  home <- new_home(content, frame)
  is_named <- !is.null(frame)
  is_typed <- is_named && !has_unknown(frame) && (!is.null(handle) || !may_change(content, frame))
  columns <- if (is_typed) lazy_columns(home)
  if (is.null(columns)) {
    # A named table is changed in place, which needs a plain list.
    if (!is.null(handle)) {
      return(opaque_tbl(new_box(handle)))
    }
    columns <- lazy_vector(list(), "table", home, if (is_named) as.double(length(frame$ids)))
  }
  grouping <- if (isTRUE(frame$rowwise)) {
    "rowwise_df"
  } else if (length(frame$groups) > 0) {
    "grouped_df"
  }
  con <- if (is.environment(content)) content$con
  place <- if (!is.null(con$spark)) "tbl_mill_spark"
  attributes <- list(
    names = if (is_named) own_names(frame$ids) else lazy_vector("", "headings", home),
    class = c("tbl_mill", place, grouping, tibble_classes),
    groups = if (!is.null(grouping)) lazy_groups(home, frame),
    row.names = lazy_vector(0L, "rows", home)
  )
  .External(millrace_seal, dress(columns, c(attributes, home$attrs)), handle)
}

lazy_groups <- function(home, frame) {
  attributes <- list(
    names = c(frame$groups, ".rows"),
    row.names = lazy_vector(0L, "group_rows", home),
    .drop = if (!frame$rowwise) frame$drop,
    class = tibble_classes
  )
  lazy_vector(list(), "groups", home, length(frame$groups) + 1, attributes)
}

# Whether a type is a guess, or is wider for some values, as that of a sum of integers is.
may_change <- function(content, frame) {
  any(frame$ids %in% frame$may_widen) || (is.environment(content) && length(content$guesses) > 0)
}

opaque_classes <- c("tbl_mill", "tbl_mill_opaque", "tbl")

opaque_tbl <- function(box) {
  dress(.External(millrace_opaque), list(step = box, class = opaque_classes))
}

# For the package's own use of a step, which needs no columns.
step_tbl <- function(step) {
  opaque_tbl(new_box(step))
}

new_home <- function(content, frame) {
  home <- new.env(FALSE, emptyenv())
  home$box <- new_box(content)
  home$names <- if (!is.null(frame)) names2(frame$ids)
  home$types <- if (!is.null(frame)) id_types(frame, frame$ids)
  home$attrs <- if (length(frame$attrs) > 0) frame$attrs
  home
}

# A list of lazy columns, or `NULL` if the attributes of one can't be known without its values.
lazy_columns <- function(home) {
  types <- home$types
  columns <- .External(millrace_columns, home, types)
  for (at in which(vapply(columns, is.null, NA))) {
    column <- lazy_like(types[[at]], home, at)
    if (is.null(column)) {
      return(NULL)
    }
    columns[at] <- column
  }
  columns
}

# A list of one lazy column that is a list or a matrix, or that has names or fields; or `NULL`.
# `place` has the positions of the column, and of the fields within it.
lazy_like <- function(type, home, place) {
  attributes <- attributes(type)
  if (is.list(type) && !obj_is_list(type)) {
    return(if (inherits(type, c("data.frame", "vctrs_rcrd"))) lazy_fields(type, home, place))
  }
  if (isS4(type) || inherits(type, "ts") || !length(dim(type)) %in% c(0L, 2L)) {
    return(NULL)
  }
  own <- own_attributes(attributes)
  if (is.matrix(type)) {
    shape <- list(dim = lazy_vector(0L, "dim", home, as.double(ncol(type))))
    shape$dimnames <- if (!is.null(colnames(type))) list(NULL, colnames(type))
    return(if (is.atomic(type)) list(lazy_vector(type, "matrix", home, place, c(shape, own))))
  }
  if (any(c("names", "mill_name") %in% names(attributes))) {
    own$names <- lazy_vector("", "names", home, place)
  }
  list(lazy_vector(type, "column", home, place, own))
}

lazy_fields <- function(type, home, place) {
  fields <- unclass(type)
  attributes <- attributes(type)
  if (is.character(attributes$row.names)) {
    return(NULL)
  }
  attributes$row.names <- if (is.data.frame(type)) lazy_vector(0L, "rows", home)
  columns <- lapply(seq_along(fields), function(at) lazy_like(fields[[at]], home, c(place, at)))
  if (all(lengths(columns) == 1L)) list(dress(do.call(c, c(list(list()), columns)), attributes))
}

# Shows src/asker.c the places where R checks a list.
show_checks <- function(list, give) {
  holder <- list(NULL)
  nested <- list(list(list))
  on.exit(.External(millrace_learn, 0L))
  .External(millrace_learn, 1L)
  holder[[1L]] <- nested
  .External(millrace_learn, 2L)
  give(list)
  NULL
}

on_load({
  local({
    pupil <- .External(millrace_lazy, list(), list("table", NULL, 0))
    .External(millrace_learn_relays, pupil)
    # Byte code and the interpreter each have places of their own.
    show_checks(pupil, identity)
    show_checks(pupil, function(x) {
      on.exit(list())
      identity(return(x))
    })
    `body<-`(show_checks, value = body(show_checks))(pupil, function(x) x)
  })
})

# S4 generics, such as DBI's, need to be told what the class is.
methods::setOldClass(c("tbl_mill", "data.frame"))

# The `home` and any `handle` of a table that is as it was made, or else `NULL`.
unsealed <- function(x) {
  found <- .External(millrace_unseal, x)
  if (!isTRUE(found)) {
    return(if (is.null(found[[1L]]$is_exposed) || !is.null(found[[2L]])) found)
  }
  # It has been loaded.
  attributes <- lazy_attributes(x)
  home <- lazy_spec(attributes$row.names)[[2L]]
  is_own <- function(at) identical(source_of(x, at), list(home, at))
  whole <- lazy_spec(x)
  has_columns <- if (is.null(whole)) {
    all(vapply(seq_along(home$names), is_own, NA))
  } else {
    identical(whole[[2L]], home)
  }
  has_names <- if (is.null(home$names)) {
    identical(lazy_spec(attributes$names)[[2L]], home)
  } else {
    identical(attributes$names %||% character(), home$names)
  }
  if (has_names && has_columns) {
    .External(millrace_unseal, .External(millrace_seal, x, NULL))
  }
}

# The home and the position of the lazy column that `x` has at a position, or `NULL`.
source_of <- function(x, at) {
  spec <- lazy_spec(.subset2(x, at))
  if (!is.null(spec)) {
    list(spec[[2L]], spec[[3L]][[1L]])
  } else if (inherits(.subset2(x, at), c("data.frame", "vctrs_rcrd"))) {
    if (length(unclass(.subset2(x, at))) > 0) source_of(.subset2(x, at), 1L)
  }
}

# Whether `x` has a lazy table's class, but is a data frame that another function has changed.
is_rebuilt <- function(x) {
  inherits(x, "data.frame") && is.null(unsealed(x))
}

# The step of a table, with any changes that other functions have made to the table.
step_of <- function(x) {
  found <- unsealed(x)
  if (is.null(found)) {
    return(if (inherits(x, "data.frame")) rebuilt_step(x) else content_step(opaque_content(x)))
  }
  home <- found[[1L]]
  step <- content_step(found[[2L]] %||% unbox(home$box))
  attrs <- table_attributes(lazy_attributes(x))
  if (length(attrs) + length(home$attrs) == 0 || identical(attrs, home$attrs)) {
    return(step)
  }
  args <- list(attrs = attrs, removed = setdiff(names(home$attrs), names(attrs)))
  step_of(add_step(step_tbl(step), "set_attributes", args, call = NULL))
}

# As `step_of()`, for what reads only the rows.
table_step <- function(x) {
  found <- unsealed(x)
  if (is.null(found)) step_of(x) else content_step(found[[2L]] %||% unbox(found[[1L]]$box))
}

table_attributes <- function(attributes) {
  attributes[!names(attributes) %in% c("names", "row.names", "class", "groups")]
}

bind_set_attributes <- function(frame, attrs, removed) {
  frame$attrs <- c(frame$attrs[!names(frame$attrs) %in% c(names(attrs), removed)], attrs)
  frame
}

content_step <- function(content) {
  step <- if (is.function(content)) {
    content()
  } else if (is_saved(content)) {
    restored_step(content)
  } else {
    content
  }
  if (length(step$guesses) > 0) follow_guesses(step) else step
}

# The step of a data frame that was made from a lazy table.
rebuilt_step <- function(x) {
  home <- lazy_spec(lazy_attributes(x)$row.names)[[2L]]
  con <- if (!is.null(home)) content_step(unbox(home$box))$con
  data <- without_class(x)
  with_mill_errors(list_check_all_size(unclass(vec_data(data)), nrow(data)), NULL)
  step_of(as_mill(data, con = if (isTRUE(con$open)) con))
}

# A rebuilt table as the tibble that it is.
without_class <- function(x) {
  if (!inherits(x, "tbl_mill")) {
    return(x)
  }
  data <- x
  oldClass(data) <- setdiff(
    oldClass(x),
    c("tbl_mill", "tbl_mill_spark", "grouped_df", "rowwise_df")
  )
  attr(data, "groups") <- NULL
  grouped_like(data, x)
}

# A tibble with the groups of the table `x`, as far as it has their columns.
grouped_like <- function(data, x) {
  groups <- attr(x, "groups", exact = TRUE)
  keys <- intersect(attr(groups, "names"), attr(data, "names"))
  grouping <- list(groups = keys, rowwise = inherits(x, "rowwise_df"))
  with_grouping(data, c(grouping, drop = attr(groups, ".drop") %||% TRUE))
}
