# What R's own functions do with each character. The engine knows no locale, so it is sent these
# facts as tables.
#
# A *set* of characters is a sorted vector of code points at which membership flips: `c(48, 58)` is
# the digits.

facts <- new.env(parent = emptyenv())

# `value` is computed once for each locale.
remembered <- function(name, value) {
  key <- paste(name, Sys.getlocale("LC_CTYPE"))
  facts[[key]] <- facts[[key]] %||% value
  facts[[key]]
}

last_code_point <- 0x10FFFFL

# Each of these stands for the code points up to the next. Most planes are unassigned or private,
# and so of one kind throughout. R refuses surrogates, U+FFFE and U+FFFF.
probe_points <- function() {
  planes <- c(4:13, 15:16) * 0x10000L
  remembered("points", sort(c(1:0xD7FF, 0xE000:0xFFFD, 0x10000:0x3FFFF, 0xE0000:0xE01F0, planes)))
}

set_of <- function(points) {
  points <- sort(unique(points))
  sort(c(setdiff(points, points + 1L), setdiff(points + 1L, points)))
}

set_complement <- function(set) {
  ends <- c(1L, last_code_point + 1L)
  sort(c(setdiff(set, ends), setdiff(ends, set)))
}

set_has <- function(set, points) {
  findInterval(points, set) %% 2L == 1L
}

set_union <- function(a, b) {
  edges <- sort(unique(c(a, b)))
  inside <- set_has(a, edges) | set_has(b, edges)
  edges[inside != c(FALSE, inside[-length(inside)])]
}

sets_meet <- function(a, b) {
  any(set_has(a, c(a, b)) & set_has(b, c(a, b)))
}

# The set of the characters that `pattern` matches in a `dialect` (see regex.R), among `points`.
matched_set <- function(pattern, dialect, points = NULL) {
  remembered(paste(dialect$name, dialect$ignore_case, pattern), {
    among <- points %||% probe_points()
    runs <- paste0(pattern, "+")
    left <- if (dialect$name == "icu") {
      options <- list(case_insensitive = dialect$ignore_case, stack_limit = 0L)
      stringi::stri_replace_all_regex(intToUtf8(among), runs, "", opts_regex = options)
    } else {
      gsub(runs, "", intToUtf8(among), dialect$ignore_case, perl = dialect$name == "pcre")
    }
    member <- !among %in% utf8ToInt(left)
    if (is.null(points)) {
      c(among, last_code_point + 1L)[diff(c(FALSE, member, FALSE)) != 0]
    } else {
      set_of(among[member])
    }
  })
}

# The characters that `toupper()` or `tolower()` changes, as `old`, and what they become, as `new`.
case_table <- function(name) {
  remembered(name, {
    old <- probe_points()
    new <- utf8ToInt(baseenv()[[name]](intToUtf8(old)))
    list(old = intToUtf8(old[old != new]), new = intToUtf8(new[old != new]))
  })
}

# The columns that stringr gives each run of characters, alone and after a zero-width joiner.
width_table <- function() {
  remembered("widths", {
    points <- probe_points()
    # The two planes of ideographs are wide throughout.
    points <- points[points <= 0x20000 | points >= 0x40000]
    characters <- intToUtf8(points, multiple = TRUE)
    alone <- stringi::stri_width(characters)
    joined <- stringi::stri_width(paste0("\u200d", characters))
    starts <- c(TRUE, diff(alone) != 0 | diff(joined) != 0)
    list(starts = points[starts], alone = alone[starts], joined = joined[starts])
  })
}

# Whether text without a mark has no known encoding here, as in the C locale. Each of R's functions
# then has its own way with bytes beyond ASCII.
is_encoding_unknown <- function() {
  !l10n_info()[["UTF-8"]] && is.na(iconv("\xe9", "", "UTF-8"))
}

# Declines a call on such text. What the engine has read from files is always marked.
require_known_encoding <- function(.call) {
  if (!is_encoding_unknown()) {
    return(invisible())
  }
  reason <- "the locale has no encoding for its text"
  frame <- .call$scope$frame
  only_files <- !any(plan_ops(frame) %in% c("table", "shards", "host", "cursor", "udf", "pick"))
  is_unknown <- function(text) is.character(text) && anyNA(iconv(text[!is.na(text)], "", "UTF-8"))
  for (x in .call$args) {
    if (is_unknown(if (is_constant(x)) x$value else levels(x$type))) {
      decline(reason)
    }
    if (!is_constant(x) && ir_kind(x) == "character" && !only_files) {
      require_never(.call$scope, ir_scalar("is_foreign", list(x), logical()), reason)
    }
  }
}
