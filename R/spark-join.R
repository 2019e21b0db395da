# Joins on Spark. Both tables are shuffled by their equal keys, unless `y` is a small one in R.

on_load({
  for (type in c("inner", "left", "right", "full", "semi", "anti")) {
    local({
      name <- paste0(type, "_join")
      method <- function(x, y, by = NULL, copy = FALSE, ...) spark_join(x, y, name, by, list(...))
      s3_register(paste0("dplyr::", name), "tbl_mill_spark", method)
    })
  }
})

spark_join <- function(x, y, name, by, args) {
  con <- node_of(x)$con
  if (inherits(y, "tbl_mill") && !on_spark(y)) {
    y <- collect.tbl_mill(y)
  }
  data <- if (is.data.frame(y)) y
  y <- as_spark_tbl(y, con)
  shadows <- lapply(list(x, y), if (is.null(by)) named_shadow else function(x) node_of(x)$shadow)
  verb <- list(package = "dplyr", name = name, args = c(list(by = by), args))
  shadow <- call_verb(verb, shadows[[1]], shadows[[2]])
  verb$args$by <- by <- by %||% intersect(names(shadows[[1]]), names(shadows[[2]]))
  conditions <- parse_by(by, call(name))
  keys <- lapply(conditions[c("x", "y")], `[`, conditions$op == "==")
  label <- sprintf("%s(by = %s)", name, toString(keys$x))
  if (can_send_whole(data, verb, keys$y)) {
    return(add_spark_node(x, shadow, function(flow) {
      flow$keys <- NULL
      then(flow, op("join_whole", verb, data, .label = paste(label, "with all of a small table")))
    }))
  }
  if (length(keys$x) == 0) {
    message <- "Can't spread a join without an equality over Spark: rows must meet by their keys."
    mill_abort(
      c(message, i = "Add a key, or {.fn collect} the tables."),
      "spread",
      call = call(name)
    )
  }
  add_spark_node(x, shadow, others = list(y), function(x, y) {
    sides <- Map(split_stage, list(x, y), lapply(keys, function(names) quo(c(!!!syms(names)))))
    gather <- are_small(sides[[1]], sides[[2]])
    flow <- shards_flow(x$run, sides[[1]], if (gather) "gather" else "bucket")
    flow$inputs <- sides
    label <- sprintf("%s with stage %d", label, sides[[2]]$stage)
    flow <- then(flow, op("join_parts", verb, sides[[2]]$shape, .label = label))
    if (gather) without_order(flow) else flow
  })
}

# Whether each part can be joined to all of `data`, with the same result, errors and warnings.
can_send_whole <- function(data, verb, keys) {
  !is.null(data) &&
    are_small(list(bytes = as.double(utils::object.size(data)))) &&
    !verb$name %in% c("right_join", "full_join") &&
    !any(c("relationship", "unmatched") %in% names(verb$args)) &&
    (verb$name %in%
      c("semi_join", "anti_join") ||
      (length(keys) > 0 && !vec_duplicate_any(data[keys])))
}

join_whole <- function(frame, task, verb, data) {
  through(frame, task, function(x) call_verb(verb, x, data))
}

join_parts <- function(frame, task, verb, shape) {
  y <- sort_back(read_blocks(NULL, task, shape, "y"), task)
  order <- order_names(names(y$ids))
  taken <- length(order_names(names(frame$ids)))
  names(y$ids)[match(order, names(y$ids))] <- as_order_names(length(order), taken)
  through(frame, task, function(x) call_verb(verb, x, frame_tbl(y)))
}
