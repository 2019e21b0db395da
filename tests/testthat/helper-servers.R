# Real servers on the loopback address, with keys of their own. Each stops when `env` ends.

free_port <- function() {
  script <- "import socket; print(socket.create_server(('127.0.0.1', 0)).getsockname()[1])"
  as.integer(system2("python3", c("-c", shQuote(script)), stdout = TRUE))
}

skip_without <- function(...) {
  testthat::skip_if_not_installed("processx")
  for (program in c("python3", ...)) {
    testthat::skip_if(!nzchar(Sys.which(program)), paste(program, "is not installed"))
  }
}

local_process <- function(command, args, ..., env) {
  process <- processx::process$new(command, args, ..., supervise = TRUE)
  withr::defer(process$kill_tree(), env)
  process
}

wait_until <- function(works) {
  stopifnot(asNamespace("millrace")$wait_for(
    \() !inherits(try(suppressWarnings(works()), silent = TRUE), "try-error"),
    60
  ))
}

# MinIO with the bucket `data`, behind proxy.py. Returns the `storage` settings that reach it, and
# `rules()`, which sets the proxy's rules and returns its log since the last call.
local_minio <- function(proxy = testthat::test_path("proxy.py"), env = parent.frame()) {
  skip_without("minio")
  home <- withr::local_tempdir(.local_envir = env)
  dir.create(file.path(home, "disk", "data"), recursive = TRUE)
  withr::local_envvar(
    no_proxy = "*",
    NO_PROXY = "*",
    AWS_EC2_METADATA_DISABLED = "true",
    .local_envir = env
  )
  keys <- list(
    access_key_id = basename(tempfile("id")),
    secret_access_key = basename(tempfile("secret"))
  )
  port <- free_port()
  variables <- c(
    "current",
    MINIO_ROOT_USER = keys[[1]],
    MINIO_ROOT_PASSWORD = keys[[2]],
    MINIO_UPDATE = "off",
    MINIO_BROWSER = "off",
    HOME = home
  )
  args <- c("server", "--quiet", "--address", paste0("127.0.0.1:", port), file.path(home, "disk"))
  minio <- processx::process$new("minio", args, env = variables, supervise = TRUE)
  withr::defer(minio$kill(), env)
  front <- local_process("python3", c(proxy, port), stdout = "|", env = env)
  endpoint <- NULL
  wait_until(\() endpoint <<- paste0("http://127.0.0.1:", front$read_output_lines(1)[[1]]))
  wait_until(\() readLines(sprintf("http://127.0.0.1:%d/minio/health/cluster", port)))
  rules <- function(...) {
    given <- vapply(list(...), \(x) utils::URLencode(as.character(x), TRUE, TRUE), "")
    lines <- readLines(paste0(
      endpoint,
      "/-?",
      paste(names(given), given, sep = "=", collapse = "&")
    ))
    fields <- scan(
      text = lines,
      what = list(method = "", path = "", outcome = "", bytes = 0),
      sep = "\t",
      quote = "",
      quiet = TRUE
    )
    tibble::as_tibble(fields)
  }
  list(storage = c(keys, endpoint = endpoint, region = "us-east-1"), rules = rules, port = port)
}

# A web server for the files of a folder. It sends only whole files. Returns its address.
local_web_server <- function(folder, env = parent.frame()) {
  skip_without()
  withr::local_envvar(no_proxy = "*", NO_PROXY = "*", .local_envir = env)
  port <- free_port()
  local_process(
    "python3",
    c("-m", "http.server", "--bind", "127.0.0.1", "-d", folder, port),
    env = env
  )
  address <- paste0("http://127.0.0.1:", port)
  wait_until(\() readLines(address))
  address
}

# Starts PostgreSQL, and returns a function that connects to it.
local_postgres <- function(env = parent.frame()) {
  skip_without("initdb", "postgres")
  testthat::skip_if_not_installed("odbc")
  driver <- file.path(dirname(dirname(Sys.which("postgres"))), "lib", "psqlodbcw.so")
  testthat::skip_if(!file.exists(driver), "psqlodbc is not installed")
  home <- withr::local_tempdir(.local_envir = env)
  password <- basename(tempfile("password"))
  writeLines(password, file.path(home, "password"))
  # PostgreSQL refuses to run as root.
  as_user <- if (Sys.info()[["effective_user"]] == "root") {
    c("unshare", "--user", "--map-user=nobody")
  }
  data <- c("-D", file.path(home, "data"))
  make <- c(
    as_user,
    "initdb",
    data,
    "-U",
    "tester",
    "-E",
    "UTF8",
    "--no-sync",
    "-A",
    "scram-sha-256"
  )
  processx::run(make[[1]], c(make[-1], "--pwfile", file.path(home, "password")))
  port <- free_port()
  start <- c(as_user, "postgres", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F")
  server <- local_process(start[[1]], start[-1], env = env)
  withr::defer(if (server$signal(tools::SIGQUIT)) server$wait(5000), env)
  settings <- list(driver = driver, server = "127.0.0.1", port = port, database = "postgres")
  settings <- c(
    settings,
    uid = "tester",
    pwd = password,
    UseDeclareFetch = 1,
    Fetch = 10000,
    BoolsAsChar = 0
  )
  connect <- function() do.call(DBI::dbConnect, c(odbc::odbc(), settings))
  wait_until(\() DBI::dbDisconnect(connect()))
  structure(connect, settings = settings)
}

# Runs `test(db)` as one test for each database, on a new connection.
test_databases <- function(description, test, postgres) {
  connectors <- list(
    RSQLite = \() DBI::dbConnect(RSQLite::SQLite()),
    duckdb = \() {
      DBI::dbConnect(duckdb::duckdb(config = list(autoinstall_known_extensions = "false")))
    },
    odbc = function() {
      db <- postgres()()
      DBI::dbExecute(db, "DROP SCHEMA public CASCADE; CREATE SCHEMA public", immediate = TRUE)
      db
    }
  )
  for (package in names(connectors)) {
    testthat::test_that(paste0(description, ", with ", package), {
      testthat::skip_if_not_installed(package)
      testthat::skip_if_not_installed("dbplyr")
      db <- suppressMessages(connectors[[package]]())
      withr::defer(DBI::dbDisconnect(db))
      test(db)
    })
  }
}

# A function that calls `start(env = )` the first time, and returns its value from then on.
shared_server <- function(start, env = parent.frame()) {
  force(env)
  server <- NULL
  function() server <<- server %||% start(env = env)
}
