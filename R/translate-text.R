# Translations of functions of text.

# `as.numeric()` or `as.integer()` of text.
number_from_text <- function(.call, x) {
  in_r(.call)
}
