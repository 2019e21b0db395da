# To and from sparklyr's own tables, as Arrow record batches that stay on the executors.

#' @export
as_mill.tbl_spark <- function(x, ..., con = NULL) {
  sc <- sparklyr::spark_connection(x)
  con <- connection_or_default(con %||% mill_connect(spark = sc))
  if (!identical(con$spark$sc$sessionId, sc$sessionId)) {
    mill_abort("{.arg con} must be a connection to the Spark that has {.arg x}.", "argument")
  }
  spark <- con$spark
  table <- sparklyr::spark_dataframe(x)
  schema <- arrow_schema_message(spark, table)
  whole <- whole_number_types(table)
  empty <- tempfile(fileext = ".arrows")
  on.exit(unlink(empty))
  writeBin(c(schema, end_of_stream), empty)
  types <- column_types(step_of(mill_read_ipc(empty, col_types = whole))$frame)
  shards <- list(kind = "batches", spark = spark, bytes = Inf, schema = schema, whole = whole)
  shards$read <- function() record_batch_lines(spark, table)
  frame <- new_frame(shards_source(shards), types, con)
  frame_tbl(as_given(set_groups(frame, dplyr::group_vars(x))))
}

# The type of each BIGINT column, from all its values. Each partition alone might find another.
whole_number_types <- function(table) {
  fields <- spark_chain(table, list("schema"), list("fields"))
  is_long <- \(field) spark_chain(field, list("dataType"), list("typeName")) == "long"
  names <- vapply(Filter(is_long, fields), sparklyr::invoke, "", "name")
  if (length(names) == 0) {
    return(list())
  }
  quoted <- sprintf("`%s`", gsub("`", "``", names, fixed = TRUE))
  tests <- sprintf("coalesce(every(%s BETWEEN -2147483647 AND 2147483647), true)", quoted)
  fits <- unlist(spark_chain(table, list("selectExpr", as.list(tests)), list("first")))
  as.list(set_names(ifelse(fits, "integer", "integer64"), names))
}

end_of_stream <- as.raw(rep(c(255, 0), each = 4))

arrow_schema_message <- function(spark, table) {
  sc <- spark$sc
  conf <- list("get", "spark.sql.session.timeZone")
  zone <- spark_chain(sparklyr::spark_session(sc), list("conf"), conf)
  fields <- sparklyr::invoke(table, "schema")
  schema <- spark_static(spark, "sql.util.ArrowUtils", "toArrowSchema", fields, zone, TRUE, FALSE)
  bytes <- sparklyr::invoke_new(sc, "java.io.ByteArrayOutputStream")
  channel <- sparklyr::invoke_static(sc, "java.nio.channels.Channels", "newChannel", bytes)
  writer <- sparklyr::invoke_new(sc, "org.apache.arrow.vector.ipc.WriteChannel", channel)
  serializer <- "org.apache.arrow.vector.ipc.message.MessageSerializer"
  sparklyr::invoke_static(sc, serializer, "serialize", writer, schema)
  sparklyr::invoke(bytes, "toByteArray")
}

record_batch_lines <- function(spark, table) {
  batches <- sparklyr::invoke(table, "toArrowBatchRdd")
  header <- "format_string('a     1 %1$10d %1$10d %2$10d ', spark_partition_id() + 1,
    monotonically_increasing_id() & 2147483647)"
  line <- sprintf("concat(%s, replace(base64(value), '\\r\\n')) AS value", header)
  sparklyr::invoke(spark_dataset(spark, batches, "BINARY"), "selectExpr", list(line))
}

# The engine's source of a task's record batches. `frame` has its connection and run.
record_batch_source <- function(input, blocks, frame) {
  path <- tempfile(fileext = ".arrows")
  on_run_end(frame$run, function() unlink(path))
  stream <- file(path, "wb")
  writeBin(input$schema, stream)
  lapply(blocks$path, function(path) writeBin(line_bytes(spooled_line(path)), stream))
  writeBin(end_of_stream, stream)
  close(stream)
  table <- mill_read_ipc(path, col_types = input$whole, con = frame$con)
  cursor <- open_cursor(live_frame(step_of(table), frame$run))
  list(op = "cursor", cursor = cursor, ids = input$spec$ids)
}

#' @exportS3Method sparklyr::spark_dataframe
# nolint next: object_name_linter.
spark_dataframe.tbl_mill_spark <- function(x, ...) {
  spark <- step_of(x)$con$spark
  shards <- with_frame(x, function(frame) {
    scope <- new_scope(set_groups(settle(frame)))
    ptype <- frame_ptype(scope$frame)
    lapply(names(ptype), spark_type, ptype)
    work <- list(fn = write_record_batches, binds = FALSE, spreads = TRUE, most = Inf)
    c(run_partitions(scope, c(work, lasting = TRUE)), list(ptype = ptype))
  })
  ptype <- shards$ptype
  schema <- sparklyr::invoke_new(spark$sc, "org.apache.spark.sql.types.StructType")
  for (name in names(ptype)) {
    schema <- sparklyr::invoke(schema, "add", name, spark_type(name, ptype)[["spark"]])
  }
  batches <- spark_chain(
    shards$lines %||% upload_lines(spark, shards$local),
    list("where", "value LIKE 'x%'"),
    list("selectExpr", list(sprintf("unbase64(substring(value, %d))", header_size + 1L))),
    list("as", spark_encoder(spark, "BINARY")),
    list("toJavaRDD")
  )
  session <- sparklyr::spark_session(spark$sc)
  spark_static(spark, "sql.api.r.SQLUtils", "toDataFrame", batches, schema, session)
}

#' @exportS3Method sparklyr::sdf_register
# nolint next: object_name_linter.
sdf_register.tbl_mill_spark <- function(x, name = NULL) {
  sparklyr::sdf_register(sparklyr::spark_dataframe(x), name)
}

# Spark's name for the type of a column, and the arrow package's.
spark_type <- function(name, data) {
  switch(
    kind_of(data[[name]]),
    logical = c(spark = "boolean", arrow = "boolean"),
    integer = c(spark = "int", arrow = "int32"),
    integer64 = c(spark = "bigint", arrow = "int64"),
    double = c(spark = "double", arrow = "float64"),
    factor = ,
    character = c(spark = "string", arrow = "utf8"),
    Date = c(spark = "date", arrow = "date32"),
    POSIXct = c(spark = "timestamp", arrow = "timestamp"),
    mill_abort(
      "Spark has no type for {.var {name}}, a {.cls {class(data[[name]])}}. Convert it first.",
      "type",
      call = NULL
    )
  )
}

write_record_batches <- function(frame) {
  if (!is_installed("arrow")) {
    mill_abort(
      "Install the arrow package on the executors to make a Spark table.",
      "spark",
      call = NULL
    )
  }
  column <- function(name, data) {
    type <- spark_type(name, data)[["arrow"]]
    type <- if (type == "timestamp") {
      arrow::timestamp("us", "UTC")
    } else {
      getExportedValue("arrow", type)()
    }
    x <- data[[name]]
    arrow::Array$create(if (is.factor(x)) as.character(x) else x, type)
  }
  read <- filled_reader(frame, full = TRUE)
  while (!is.null(data <- read())) {
    batch <- inject(arrow::record_batch(!!!lapply(set_names(names(data)), column, data)))
    frame$run$write(new_line("x", 1L, bytes = batch$serialize()))
  }
}
