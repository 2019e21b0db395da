# Runs one stage: as a Spark job, or on the driver if its rows are few or come from there.
#
# The result is *shards*: the `lines` of its blocks on the executors, or the `local` ones here; the
# `rows` of each partition, and all their `bytes`; the lines that show the kinds of the columns
# (`likes`) and any `sample`; whether a partition's lines are `scattered`; and the `classes` in
# them.

# A task reads at most about so many bytes of files.
task_bytes <- 5e8

# Adds the stage's estimates, and what a scan of files must read.
surveyed <- function(stage) {
  tasks <- stage$frame$con$spark$partitions
  found <- engine(.Call(wrap__rust_survey_stage, local_plan(stage), tasks, task_bytes))
  if (stage$inputs[[1]]$kind == "files") {
    stage$inputs[[1]][c("bytes", "shares")] <- found[c("bytes", "shares")]
  }
  c(stage, found[c("rows", "columns")])
}

is_carried <- function(input) {
  input$route %in% c("broadcast", "sample")
}

fits_driver <- function(stage) {
  is_light <- \(input) is_carried(input) || isTRUE(input$bytes <= small_bytes())
  any(vapply(stage$inputs, \(input) input$kind == "pinned", NA)) ||
    all(vapply(stage$inputs, is_light, NA))
}

# The plan of a stage, as one task on the driver that has all the rows.
local_plan <- function(stage) {
  frame <- stage$frame
  source <- function(input) {
    if (input$kind %in% c("pinned", "files", "seq", "unknown")) {
      return(input$spec)
    }
    delayedAssign("blocks", spool_lines(input_reader(input, frame$con$spark), frame$run))
    blocks_source(task_input(input), \() blocks)
  }
  stage$plan$stage$sources <- lapply(stage$inputs, source)
  stage$plan
}

# A function that returns each line of an input in turn.
input_reader <- function(input, spark) {
  shards <- input$shards
  if (input$route == "sample" || is.null(shards$lines)) {
    return(list_reader(if (input$route == "sample") shards$sample else shards$local))
  }
  check_same_spark(shards$spark, spark)
  line_reader(spark, shards$lines, "value LIKE 'x%'", few = shards$bytes < 3e7)
}

# What a task needs to know of an input.
task_input <- function(input) {
  shards <- input$shards
  from <- if (input$origin == "stages") sprintf("stage %d", input$number) else "stored rows"
  how <- c(own = "read", shuffle = "shuffle", gather = "gather", broadcast = "broadcast")
  c(
    input[intersect(names(input), c("kind", "route", "after", "shares"))],
    list(
      spec = input$spec[intersect(names(input$spec), c("op", "ids", "names", "rows"))],
      label = paste(how[input$route] %|% "read a sample of", from),
      order = input$order,
      origin = input[["files"]],
      likes = if (input$route == "sample") list() else shards$likes,
      rows = shards$estimate %||% sum(shards$rows)
    ),
    shards[intersect(names(shards), c("conform", "schema", "whole"))]
  )
}

# Runs a stage. Any `work` follows its plan in each task: see spark-task.R.
run_stage <- function(stage, lasting = FALSE, work = NULL) {
  stage <- surveyed(stage)
  frame <- stage$frame
  spark <- frame$con$spark
  is_empty <- all(vapply(stage$inputs, \(input) is_carried(input) || isTRUE(input$bytes == 0), NA))
  if (!is_empty && (isTRUE(work$spreads) || !fits_driver(stage))) {
    lines <- persist_lines(spark, stage_job(stage, work), lasting, frame$run)
    shards <- merge_reports(stage_reports(lines, frame))
    return(c(shards, list(lines = lines, spark = spark, scattered = stage$is_partitioned)))
  }
  local <- list()
  keep <- \(line) local[[length(local) + 1L]] <<- line
  shards <- merge_reports(list(run_partition(local_plan(stage), work, frame, 1L, keep)))
  if (!lasting || shards$bytes <= small_bytes()) {
    return(c(shards, list(local = local, scattered = TRUE)))
  }
  lines <- persist_lines(spark, upload_lines(spark, local), TRUE, frame$run)
  # Spark is lazy: reading some lines makes it store them all now.
  line_reader(spark, lines, "value LIKE 'm%'")
  c(shards, list(lines = lines, spark = spark, scattered = TRUE))
}

# The lines that the tasks of a stage will write.
stage_job <- function(stage, work) {
  spark <- stage$frame$con$spark
  inputs <- lapply(stage$inputs, task_input)
  routed <- list()
  for (i in seq_along(inputs)) {
    input <- stage$inputs[[i]]
    if (is_carried(input)) {
      inputs[[i]]$lines <- drain(input_reader(input, spark))
    } else {
      is_scattered <- input$route == "own" && isTRUE(input$shards$scattered)
      route <- if (is_scattered) "shuffle" else input$route
      routed[[as.character(i)]] <- list(lines = input_lines(input, spark), route = route)
    }
  }
  classes <- lapply(stage$inputs, \(input) input$shards$classes)
  job <- list(
    plan = stage$plan,
    inputs = inputs,
    work = work,
    settings = spark$settings,
    namespaces = namespaces_for(c(unlist(classes), type_classes(stage$frame))),
    call = verb_call(stage$frame$run$call)
  )
  pipe_lines(spark, routed, new_pack(job))
}

type_classes <- function(frame) {
  column_classes(unlist(frame$types, recursive = FALSE))
}

# A source that tasks read for themselves has a line to start each.
input_lines <- function(input, spark) {
  shards <- input$shards
  if (is.null(shards)) {
    tasks <- if (input$kind == "files") length(input$shares) else spark$partitions
    upload_lines(spark, lapply(seq_len(tasks), new_line, kind = "s"))
  } else if (is.null(shards$spark)) {
    upload_lines(spark, shards$local)
  } else {
    check_same_spark(shards$spark, spark)
    shards$lines %||% shards$read()
  }
}

check_same_spark <- function(x, y) {
  if (!identical(x$sc$sessionId, y$sc$sessionId)) {
    mill_abort("Both tables must be on the same Spark connection.", "argument", call = NULL)
  }
}

# Computes `lines`, and gives what happened in each task, as if it had happened here.
stage_reports <- function(lines, frame) {
  run <- frame$run
  lines <- withCallingHandlers(
    drain(line_reader(frame$con$spark, lines, "value NOT LIKE 'x%'")),
    error = function(cnd) {
      mill_abort("Spark could not run a stage.", "spark", parent = cnd, call = run$call)
    }
  )
  for (line in Filter(\(line) line[[1]] == charToRaw("f"), lines)) {
    mill_abort("An executor failed: {rawToChar(line[-(1:2)])}", "spark", call = run$call)
  }
  lines <- lines[order(vapply(lines, \(line) line_header(line)$part, 0L))]
  skipped <- halves <- list()
  once <- \(cnd, restart) if (!is_news(run, conditionMessage(cnd))) tryInvokeRestart(restart)
  reports <- withCallingHandlers(
    lapply(lines, \(line) replay_events(line_value(line))),
    millrace_skip_warning = function(cnd) {
      skipped[[length(skipped) + 1L]] <<- cnd
      invokeRestart("muffleWarning")
    },
    millrace_half_warning = function(cnd) {
      halves[[length(halves) + 1L]] <<- cnd
      invokeRestart("muffleWarning")
    },
    warning = \(cnd) if (is.null(cnd[["key"]])) once(cnd, "muffleWarning"),
    millrace_message = \(cnd) once(cnd, "muffleMessage")
  )
  warn_skipped(skipped, run$call)
  warn_of_halves(halves)
  reports
}

merge_reports <- function(reports) {
  field <- \(name, among = reports) lapply(among, .subset2, name)
  rows <- field("rows")
  filled <- Filter(\(report) sum(report$rows) > 0, reports)
  # The kinds of a partition without rows say nothing.
  written <- Filter(\(report) !is.null(report$like), reports)
  typical <- if (length(filled) > 0) filled else written[1]
  list(
    kind = "blocks",
    rows = Reduce(`+`, lapply(rows, \(x) c(x, double(max(lengths(rows)) - length(x))))),
    bytes = sum(unlist(field("bytes"))),
    likes = compact(field("like", typical)),
    sample = compact(field("sample")),
    needs_table = any(unlist(field("needs_table"))),
    classes = unique(unlist(field("classes"))),
    shapes = set_names(field("shape", written), unlist(field("part", written))),
    values = unlist(field("value"), recursive = FALSE)
  )
}
