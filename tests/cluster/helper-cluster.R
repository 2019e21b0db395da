# A real Spark cluster of two executors, on loopback. Run it under tools/with-spark.

start_cluster <- function() {
  config <- sparklyr::spark_config()
  hosts <- c("spark.driver.host", "spark.driver.bindAddress", "sparklyr.gateway.address")
  config[c(hosts, "spark.executorEnv.SPARK_LOCAL_IP")] <- "127.0.0.1"
  config[c("spark.ui.enabled", "spark.master.rest.enabled")] <- "false"
  config[paste0("sparklyr.", c("gateway.routing", "connect.enablehivesupport"))] <- FALSE
  config$sparklyr.apply.packages <- FALSE
  config$sparklyr.connect.timeout <- 300
  # The first job waits for both executors.
  config$spark.cores.max <- 2
  config$spark.scheduler.minRegisteredResourcesRatio <- 1
  suppressWarnings(withr::with_dir(
    tempdir(),
    sparklyr::spark_connect("local-cluster[2,1,1024]", config = config)
  ))
}
