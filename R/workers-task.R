# What another R process does with a task, and how this one replays what happened there.

# Code that calls the function `name` of this package on the variable `argument`. It runs where the
# package may be absent, so it uses base R alone.
remote_call <- function(name) {
  version <- unname(getNamespaceVersion("millrace"))
  expr({
    found <- if (requireNamespace("millrace", quietly = TRUE)) getNamespaceVersion("millrace")
    if (!identical(unname(found), !!version)) {
      stop(
        "R on ",
        Sys.info()[["nodename"]],
        if (is.null(found)) " can't load millrace" else paste(" has millrace", found),
        !!sprintf(". Install millrace %s and its dependencies there, in one of: ", version),
        toString(.libPaths()),
        call. = FALSE
      )
    }
    asNamespace("millrace")[[!!name]](!!sym("argument"))
  })
}

run_task <- function(order) {
  the$jobs <- the$jobs[names(the$jobs) %in% order$live]
  if (is.null(the$jobs[[order$id]])) {
    if (is.null(order$job)) {
      return("send the job")
    }
    the$jobs <- c(the$jobs, set_names(list(open_parcel(order$job)), order$id))
  }
  chunk <- open_parcel(order$chunk)
  recorded <- with_pack(the$jobs[[order$id]], function(job) {
    lapply(chunk$namespaces, requireNamespace, quietly = TRUE)
    record_events(run_chunk(job, chunk))
  })
  parcel(recorded, if (is.character(order$chunk)) order$chunk)
}

# The `value` or `error` of `code`, and its `events`: output, messages and warnings, in order.
record_events <- function(code) {
  events <- list()
  streams <- list(stdout = rawConnection(raw(), "w"), stderr = rawConnection(raw(), "w"))
  sinks <- c(sink.number(), sink.number("message"))
  sink(streams$stdout)
  sink(streams$stderr, type = "message")
  on.exit({
    while (sink.number() > sinks[[1]]) {
      sink()
    }
    sink(if (sinks[[2]] != 2) getConnection(sinks[[2]]), type = "message")
    lapply(streams, close)
  })
  flush_output <- function() {
    for (name in names(streams)) {
      if (length(bytes <- rawConnectionValue(streams[[name]])) > 0) {
        events[[length(events) + 1L]] <<- list(stream = name, text = rawToChar(bytes))
        seek(streams[[name]], 0)
        truncate(streams[[name]])
      }
    }
  }
  keep <- function(restart) {
    function(cnd) {
      flush_output()
      events[[length(events) + 1L]] <<- cnd
      tryInvokeRestart(restart)
    }
  }
  outcome <- tryCatch(
    withCallingHandlers(
      list(value = code),
      warning = keep("muffleWarning"),
      message = keep("muffleMessage")
    ),
    error = function(cnd) list(error = cnd)
  )
  flush_output()
  c(outcome, list(events = events))
}

# Does here what `record_events()` saw.
replay_events <- function(recorded) {
  for (event in recorded$events) {
    if (inherits(event, "warning")) {
      warning(event)
    } else if (inherits(event, "message")) {
      message(event)
    } else {
      cat(event$text, file = if (event$stream == "stdout") stdout() else stderr())
    }
  }
  if (!is.null(recorded$error)) {
    stop(recorded$error)
  }
  recorded$value
}
