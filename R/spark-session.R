# Everything that is asked of Spark itself. To Spark a table is *lines* of text (see spark-wire.R),
# which it keeps, shuffles and pipes through R.

# Makes `con` a connection whose tables live on Spark.
connect_spark <- function(con, sc, call = caller_env()) {
  if (!inherits(sc, "spark_connection") || !sparklyr::connection_is_open(sc)) {
    mill_abort("{.arg spark} must be an open sparklyr connection.", "argument", call = call)
  }
  if (sparklyr::spark_version(sc) < "3.5") {
    mill_abort("{.arg spark} must run Spark 3.5 or later.", "argument", call = call)
  }
  cores <- sparklyr::invoke(sparklyr::spark_context(sc), "defaultParallelism")
  con <- new_spark_connection(con, sc, max(2L, cores))
  con$spark$settings$memory_limit <- con$settings$memory_limit %||% task_memory(con, cores)
  con
}

# A task's share of its executor's memory. In local mode the tasks share this machine's.
task_memory <- function(con, cores) {
  conf <- sparklyr::invoke(sparklyr::spark_context(con$spark$sc), "getConf")
  if (grepl("^local(\\[|$)", con$spark$sc$master)) {
    return(memory_limit(con) / cores)
  }
  count <- \(name) sparklyr::invoke(conf, "getInt", name, 1L)
  tasks <- max(1, count("spark.executor.cores") %/% count("spark.task.cpus"))
  sparklyr::invoke(conf, "getSizeAsBytes", "spark.executor.memory", "1g") / tasks
}

# A shuffle splits rows into so many `partitions`.
new_spark_connection <- function(con, sc, partitions) {
  settings <- con$settings[c("memory_limit", "batch_rows")]
  settings$native_only <- con$native_only
  con$spark <- new_environment(list(sc = sc, settings = settings, partitions = partitions))
  class(con) <- c("mill_spark_connection", class(con))
  con
}

# Calls methods in turn, each given as a list of its name and arguments.
spark_chain <- function(object, ...) {
  sparklyr::invoke(object, "%>%", ...)
}

spark_static <- function(spark, class, method, ...) {
  sparklyr::invoke_static(spark$sc, paste0("org.apache.spark.", class), method, ...)
}

spark_encoder <- function(spark, type = "STRING") {
  spark$encoders[[type]] <- spark$encoders[[type]] %||% spark_static(spark, "sql.Encoders", type)
  spark$encoders[[type]]
}

spark_dataset <- function(spark, rdd, type = "STRING") {
  sparklyr::invoke(
    sparklyr::spark_session(spark$sc),
    "createDataset",
    rdd,
    spark_encoder(spark, type)
  )
}

spark_sql <- function(spark, query) {
  sparklyr::invoke(sparklyr::spark_session(spark$sc), "sql", query)
}

# A data set with each of `lines`, a list of raw vectors, in a partition of its own.
upload_lines <- function(spark, lines) {
  tag <- sparklyr::invoke(spark_encoder(spark), "clsTag")
  context <- sparklyr::spark_context(spark$sc)
  text <- lapply(lines, rawToChar)
  rdd <- sparklyr::invoke(context, "parallelize", text, max(1L, length(lines)), tag)
  spark_dataset(spark, rdd)
}

# A function that returns each line that meets the SQL `condition`, as a raw vector. Unless they are
# `few`, the driver holds one partition at a time.
line_reader <- function(spark, lines, condition, few = TRUE) {
  bytes <- spark_chain(
    lines,
    list("where", condition),
    list("selectExpr", list("CAST(value AS BINARY)")),
    list("as", spark_encoder(spark, "BINARY"))
  )
  if (few) {
    return(list_reader(as.list(sparklyr::invoke(bytes, "collect"))))
  }
  iterator <- sparklyr::invoke(bytes, "toLocalIterator")
  function() if (sparklyr::invoke(iterator, "hasNext")) sparklyr::invoke(iterator, "next")
}

# Pipes the `inputs` through `job`. Each is named by its number, and has `lines` and their `route`:
# they stay in their "own" partition, "shuffle" to that of their bucket, or "gather" in one.
pipe_lines <- function(spark, inputs, job) {
  views <- vapply(inputs, function(input) unique_name("millrace_"), "")
  on.exit(lapply(views, function(view) {
    spark_chain(sparklyr::spark_session(spark$sc), list("catalog"), list("dropTempView", view))
  }))
  Map(sparklyr::invoke, lapply(inputs, .subset2, "lines"), "createOrReplaceTempView", views)
  value <- sprintf("overlay(value, '%5s', 3)", names(inputs))
  value[names(inputs) == "1"] <- "value"
  rows <- sprintf("SELECT %s AS value FROM %s WHERE value NOT LIKE 'm%%'", value, views)
  routed <- function(rows, route) {
    rows <- paste(rows, collapse = " UNION ALL ")
    if (route != "shuffle") {
      hint <- if (route == "gather") "/*+ REPARTITION(1) */" else ""
      return(sprintf("SELECT %s value FROM (%s)", hint, rows))
    }
    bucket <- sprintf("(int(trim(substring(value, 9, 10))) - 1) %% %d + 1", spark$partitions)
    label <- sprintf("element_at(array(%s), %s)", toString(bucket_labels(spark)), bucket)
    rows <- sprintf("SELECT value, %s AS label FROM (%s)", label, rows)
    rows <- sprintf("SELECT /*+ REPARTITION(%d, label) */ * FROM (%s)", spark$partitions, rows)
    sprintf("SELECT value FROM (%s)", rows)
  }
  rows <- split(rows, vapply(inputs, .subset2, "", "route"))
  rows <- paste(Map(routed, rows, names(rows)), collapse = " UNION ALL ")
  command <- paste("sh", task_launcher(spark), ship_file(spark, serialize(job, NULL)))
  spark_sql(
    spark,
    sprintf("SELECT TRANSFORM(value) USING '%s' AS (value) FROM (%s)", command, rows)
  )
}

# For each bucket, a number that Spark's hash sends to the partition of that position.
bucket_labels <- function(spark) {
  if (is.null(spark$labels)) {
    query <- "SELECT string(min(id)) AS value FROM range(0, %d, 1, 1)
      GROUP BY pmod(hash(int(id)), %2$d) ORDER BY min(pmod(hash(int(id)), %2$d))"
    found <- spark_sql(spark, sprintf(query, 40L * spark$partitions, spark$partitions))
    spark$labels <- vapply(drain(line_reader(spark, found, "true")), rawToChar, "")
  }
  spark$labels
}

# Has Spark keep lines once they are computed, until the `run` ends. It makes lost ones again. Those
# that are `lasting` have two copies instead, and no lineage, and stay until they are unreachable.
persist_lines <- function(spark, lines, lasting, run) {
  level <- spark_static(spark, "storage.StorageLevel", if (lasting) "DISK_ONLY_2" else "DISK_ONLY")
  rdd <- spark_chain(lines, list("as", spark_encoder(spark)), list("rdd"), list("persist", level))
  if (lasting) {
    sparklyr::invoke(rdd, "localCheckpoint")
  } else {
    on_run_end(run, function() try(sparklyr::invoke(rdd, "unpersist", FALSE), silent = TRUE))
  }
  spark_dataset(spark, rdd)
}

# Puts a file in every executor's working folder, once, and returns its name there.
ship_file <- function(spark, bytes) {
  name <- paste0("millrace-", hash(bytes))
  if (!name %in% spark$shipped) {
    path <- file.path(tempdir(), name)
    writeBin(bytes, path)
    sparklyr::invoke(sparklyr::spark_context(spark$sc), "addFile", path)
    spark$shipped <- c(spark$shipped, name)
  }
  name
}

# A shell script that starts R for a task. Lines go out by descriptor 3, so that nothing which
# compiled code prints can be taken for one.
task_launcher <- function(spark) {
  code <- expr({
    argument <- commandArgs(trailingOnly = TRUE)
    tryCatch(!!remote_call("serve_stage"), error = function(cnd) {
      output <- file("/dev/fd/3", "a", raw = TRUE)
      writeLines(paste("f", gsub("[[:cntrl:]]", " ", conditionMessage(cnd))), output)
      close(output)
      system("cat >/dev/null")
    })
    quit(save = "no", status = !!finished_status)
  })
  script <- ship_file(spark, charToRaw(paste0(deparse1(code, "\n"), "\n")))
  threads <- "export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1"
  run <- paste(executor_rscript(spark$sc), script, '"$1" 3>&1 1>&2')
  check <- sprintf(
    '[ $? = %d ] || { echo "R ended before its task did." >&2; exit 1; }',
    finished_status
  )
  ship_file(spark, charToRaw(paste0(c(threads, run, check), "\n", collapse = "")))
}

# R also ends with status 0 if a user's function quits, so a task that is whole has one of its own.
finished_status <- 77L

# Executors on this machine use this R and its libraries, unless the configuration says otherwise.
executor_rscript <- function(sc) {
  command <- sc$config[["spark.r.command"]]
  if (!is.null(command) || !startsWith(sc$master, "local")) {
    return(command %||% "Rscript")
  }
  libraries <- if (!any(startsWith(names2(sc$config), "spark.executorEnv.R_LIBS"))) {
    paste0("R_LIBS=", paste(.libPaths(), collapse = ":"))
  }
  paste(shQuote(c("env", libraries, file.path(R.home("bin"), "Rscript"))), collapse = " ")
}
