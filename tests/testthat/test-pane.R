# An observer that records each call, by its name and with its arguments.
local_observer <- function(.env = parent.frame()) {
  log <- new.env()
  record <- function(event) \(...) log[[event]] <- c(log[[event]], list(list(...)))
  events <- rlang::set_names(paste0("connection", c("Opened", "Updated", "Closed")))
  withr::local_options(connectionObserver = lapply(events, record), .local_envir = .env)
  log
}

test_that("the pane lists tables and columns, previews them, and disconnects", {
  log <- local_observer()
  con <- mill_connect(threads = 1, memory_limit = "50MB")
  pane <- log$connectionOpened[[1]]
  expect_match(pane$connectCode, 'mill_connect(threads = 1, memory_limit = "50MB")', fixed = TRUE)
  expect_identical(pane$listObjectTypes(), list(table = list(contains = "data")))
  expect_identical(nrow(pane$listObjects()), 0L)

  copy_to(con, mixed, "my table")
  copy_to(con, mill_seq(1e12, con), "vast", memory = FALSE)
  expect_identical(pane$listObjects(), data.frame(name = c("my table", "vast"), type = "table"))
  types <- c("chr", "fct", "int", "dbl", "lgl", "date")
  expect_identical(
    pane$listColumns(table = "my table"),
    data.frame(name = names(mixed), type = types)
  )
  expect_identical(pane$previewObject(rowLimit = 1000, table = "my table"), as.data.frame(mixed))
  expect_identical(pane$previewObject(rowLimit = 2, table = "vast"), data.frame(id = c(1, 2)))

  pane$disconnect()
  mill_disconnect(con)
  expect_error(tbl(con, "vast"), class = "millrace_state_error")
  expect_identical(log$connectionClosed, list(pane[c("type", "host")]))
})

test_that("the pane hears of new tables, new columns and removals, but not of new rows", {
  log <- local_observer()
  con <- mill_connect()
  state <- copy_to(con, tibble(x = 1), "state")
  compute(mutate(state, x = x + 1), "state")
  expect_length(log$connectionUpdated, 1)
  compute(mutate(state, y = x), "state")
  mill_uncache(state)
  update <- c(log$connectionOpened[[1]][c("type", "host")], hint = "state")
  expect_identical(log$connectionUpdated, rep(list(update), 3))
})

test_that("each connection has its own entry, which does not keep it alive", {
  log <- local_observer()
  kept <- mill_connect()
  local(mill_connect())
  gc()
  hosts <- vapply(log$connectionOpened, \(pane) pane$host, "")
  expect_false(hosts[[1]] == hosts[[2]])
  expect_identical(log$connectionClosed, list(list(type = "millrace", host = hosts[[2]])))
})

test_that("the default connection is not shown", {
  log <- local_observer()
  mill_disconnect(connection_or_default(NULL))
  as_mill(mixed)
  expect_null(log$connectionOpened)
})
