source("../testthat/helper-parity.R", local = TRUE)
source("../testthat/helper-spark.R", local = TRUE)
source("../testthat/helper-servers.R", local = TRUE)

sc <- start_cluster()
withr::defer(sparklyr::spark_disconnect(sc), teardown_env())
con <- mill_connect(spark = sc)
# Even these small tables are to be shuffled between the executors.
withr::local_options(millrace.spark_gather_bytes = 0, .local_envir = teardown_env())
withr::local_locale(c(LC_TIME = "C"), .local_envir = teardown_env())

flights <- nycflights13::flights |>
  transmute(
    weekday = weekdays(time_hour),
    time_hour,
    origin = factor(origin),
    carrier,
    tailnum,
    month,
    dep_delay,
    arr_delay,
    distance
  )
some <- flights[seq(1, nrow(flights), 20), ]
