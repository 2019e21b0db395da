# Installs the packages named in a DESCRIPTION file that are missing or too old. Exits with 1 if
# that cannot be done, or if R itself is too old.

fields <- read.dcf(commandArgs(trailingOnly = TRUE), c("Depends", "Imports", "Suggests"))
entries <- trimws(unlist(strsplit(fields, ",")))
packages <- sub(" .*", "", entries)
versions <- ifelse(grepl(">=", entries), gsub(".*>= *|[)]", "", entries), "0.0")

is_met <- function(package, version) {
  if (package == "R") {
    return(getRversion() >= version)
  }
  nzchar(system.file(package = package)) && utils::packageVersion(package) >= version
}
unmet <- function() packages[!mapply(is_met, packages, versions)]

if (length(unmet()) && !"R" %in% unmet()) {
  if (identical(unname(getOption("repos")), "@CRAN@")) {
    utils::chooseCRANmirror(ind = 1, local.only = TRUE)
  }
  utils::install.packages(unmet())
}
quit(status = as.integer(length(unmet()) > 0))
