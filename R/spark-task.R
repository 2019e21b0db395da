# What an executor does with a stage. For each partition that it is given, it runs the stage's plan
# and any R code that follows it, and writes blocks and a report.

serve_stage <- function(path) {
  output <- file("/dev/fd/3", "ab", raw = TRUE)
  on.exit(close(output))
  read <- function() engine(.Call(wrap__rust_read_line))
  serve_lines(readBin(path, raw(), file.size(path)), read, function(line) {
    writeBin(line, output)
    writeBin(charToRaw("\n"), output)
  })
}

serve_lines <- function(bytes, read, write) {
  run <- new_run()
  on.exit(end_run(run))
  blocks <- spool_lines(read, run)
  inputs <- unserialize(bytes)$value$inputs
  blocks$task <- blocks$bucket + vapply(inputs, .subset2, 0L, "after")[blocks$input]
  blocks$task[vapply(inputs, .subset2, "", "route")[blocks$input] == "gather"] <- 1L
  for (part in sort(unique(blocks$task))) {
    mine <- vec_slice(blocks, blocks$task == part)
    # Each partition has its own copy of any state that the functions keep.
    report <- with_pack(unserialize(bytes), \(job) record_events(serve(job, part, mine, write)))
    write(new_line("m", part, value = report))
  }
}

serve <- function(job, part, blocks, write) {
  lapply(job$namespaces, requireNamespace, quietly = TRUE)
  con <- inject(mill_connect(threads = 1, !!!job$settings))
  run <- new_run(job$call)
  local_bindings(partition = part, .env = the)
  on.exit(list(end_run(run), mill_disconnect(con)), add = TRUE)
  env_bind(run, on_demand = FALSE, whole = FALSE, partition = part)
  frame <- list(con = con, run = run)
  source <- function(input, number) {
    own <- function() {
      carried <- if (is_carried(input)) spool_lines(list_reader(input$lines), run)
      carried %||% vec_slice(blocks, blocks$input == number)
    }
    ends <- round(input$spec$rows * (part - 1:0) / job$plan$stage$partitions)
    switch(
      input$kind,
      blocks = blocks_source(input, own),
      batches = record_batch_source(input, own(), frame),
      seq = c(input$spec, from = ends[[1]], to = ends[[2]]),
      files = files_source(input, input$shares[[part]], con)
    )
  }
  job$plan$stage$partition <- part
  job$plan$stage$sources <- Map(source, job$inputs, seq_along(job$inputs))
  tryCatch(
    run_partition(job$plan, job$work, frame, part, write),
    mill_needs_table = \(cnd) list(rows = 0, needs_table = TRUE)
  )
}

# Opens only the task's own files, if those have the columns that all the files have.
files_source <- function(input, share, con) {
  spec <- input$origin$spec
  open <- \(spec) suppressWarnings(engine(.Call(wrap__rust_open_files, spec, con$settings)))
  differs <- \(opened) !identical(opened$about$columns, input$origin$columns)
  only <- as.integer(union(0, share$file))
  opened <- if (!spec$format %in% c("csv", "json")) open(c(spec, list(only = only)))
  if (differs(opened)) {
    opened <- open(spec)
  }
  if (differs(opened)) {
    opened <- suppressWarnings(engine(.Call(wrap__rust_survey, opened$handle, con$settings)))
  }
  if (differs(opened)) {
    mill_abort("{.file {spec$labels[[1]]}} has changed since it was opened.", "file", call = NULL)
  }
  c(input$spec, list(dataset = opened$handle, share = share))
}

# Runs a plan with the connection and run of `frame`, and returns the report. The `work` has a
# function `fn` of the rows, which it gets as its own `frame` with the `order` columns held. That
# gives a value or, if it `binds`, a frame.
run_partition <- function(plan, work, frame, part, write) {
  if (is.null(work)) {
    return(write_blocks(plan, frame, part, write))
  }
  frame <- in_run(work$frame, frame$run, frame$con)
  order <- next_ids(frame, work$order)
  frame <- add_types(frame, rep(list(double()), work$order))
  frame$held <- c(frame$held, order)
  frame$run$on_demand <- is.finite(work$most)
  cursor <- open_plan(plan, frame, frame$run$on_demand)
  # A function must not be called for a partition without rows.
  if (engine(.Call(wrap__rust_peek, cursor, integer()), frame$run)$rows == 0) {
    return(list(rows = 0))
  }
  frame$run$pieces_before <- if (!is.null(work$pieces)) (part - 1) * work$pieces
  env_bind(frame$run, write = write, has_other_groups = work$has_other_groups)
  source <- list(op = "cursor", cursor = cursor, ids = c(work$ids, order))
  result <- work$fn(set_source(frame, source))
  if (!work$binds) {
    return(list(rows = 0, value = list(result)))
  }
  result$held <- order
  result <- settle(if (is.finite(work$most)) add_limit(result, work$most) else result)
  report <- write_blocks(frame_plan(result, c(result$ids, order)), result, part, write)
  c(report, list(shape = frame_shape(result)))
}

write_blocks <- function(plan, frame, part, write) {
  blocks <- engine(.Call(wrap__rust_open_blocks, plan, query_settings(frame), part), frame$run)
  report <- list(part = part, rows = 0, bytes = 0)
  serial <- 0L
  while (!is.null(block <- engine(.Call(wrap__rust_next_block, blocks), frame$run))) {
    to <- block$partition
    block$kept <- lapply(block$kept, \(x) if (is.list(x)) list(vec_slice(x$values, x$rows)) else x)
    line <- new_line("x", max(to, 0L), part, serial <- serial + 1L, block)
    if (to < 1L) {
      report[[if (to < 0L) "like" else "sample"]] <- line
      next
    }
    write(line)
    report$rows[to] <- sum(report$rows[to], block$rows, na.rm = TRUE)
    report$bytes <- report$bytes + block$size + as.double(utils::object.size(block$kept))
    report$classes <- union(report$classes, column_classes(unlist(block$kept, FALSE)))
  }
  report$rows[is.na(report$rows)] <- 0
  report
}
