# A verb may be bound many times. These keep its user from seeing that.

# `fn`, which is not called again for the same input.
remember_last <- function(fn) {
  last <- NULL
  function(x) {
    if (is.null(last) || !identical(last$x, x)) {
      last <<- list(x = x, value = fn(x))
    }
    last$value
  }
}

# A function that gives its first message only.
inform_once <- function() {
  told <- FALSE
  function(message) {
    if (!told) {
      told <<- TRUE
      inform(message)
    }
  }
}
