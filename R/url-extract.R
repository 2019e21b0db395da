#' Extract a part of a URL
#'
#' Divides each URL as RFC 3986 does, and gives one part just as it is written: nothing is decoded,
#' and case is kept. Inside a verb on a lazy table it runs in the engine.
#'
#' @param x A character vector or a factor.
#' @param part One of `"host"`, `"scheme"`, `"port"`, `"path"`, `"query"` and `"fragment"`.
#' @return A character vector as long as `x`. An element is `NA` if it is no URL of the form
#'   `scheme://...`, or lacks that part. A URL always has a path, which may be `""`.
#' @export
#' @examples
#' urls <- c("https://example.org:8080/docs?page=2#top", "not a URL")
#' url_extract(urls)
#' url_extract(urls, "query")
#'
#' as_mill(data.frame(url = urls)) |> dplyr::count(host = url_extract(url))
url_extract <- function(x, part = "host") {
  check_text(part)
  check_choice(part, c("host", "scheme", "port", "path", "query", "fragment"))
  if (!is.character(x) && !is.factor(x) && !(is.logical(x) && all(is.na(x)))) {
    mill_abort("{.arg x} must be a character vector, not {.obj_type_friendly {x}}.", "type")
  }
  if (length(x) == 0) {
    return(character())
  }
  urls <- as_mill(new_tibble(list(url = as.character(x)), length(x)))
  dplyr::pull(dplyr::mutate(urls, url = url_extract(url, !!part)))
}

native("millrace", "url_extract", "scalar", function(.call, x, part = "host") {
  require_kinds(list(x), c("character", "factor"))
  scalar(.call, args = list(ir_text(x)), options = list(part = constant(part)))
})
