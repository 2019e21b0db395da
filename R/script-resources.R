# A script's resources: held as bytes, and laid out once in each process that runs the script.

# The `bytes` and `mode` of every file, named by its path from the resource's base name.
read_resources <- function(paths, call = caller_env()) {
  if (!is.null(paths) && (!is.character(paths) || anyNA(paths))) {
    mill_abort("{.arg resources} must be paths.", "argument", call = call)
  }
  paths <- unique(as.character(paths))
  for (path in paths[!file.exists(paths)]) {
    mill_abort("Can't find the resource {.file {path}}.", "file", call = call)
  }
  names <- basename(paths)
  names[names %in% c(".", "..")] <- basename(normalizePath(paths[names %in% c(".", "..")]))
  for (name in names[duplicated(names)]) {
    mill_abort("Two resources have the base name {.file {name}}.", "argument", call = call)
  }
  read <- function(path) list(bytes = readBin(path, raw(), file.size(path)), mode = file.mode(path))
  contents <- function(path, name) {
    if (!dir.exists(path)) {
      return(set_names(list(read(path)), name))
    }
    inside <- list.files(path, recursive = TRUE, all.files = TRUE)
    set_names(lapply(file.path(path, inside), read), file.path(name, inside))
  }
  unlist(unname(Map(contents, paths, names)), recursive = FALSE)
}

# Makes the resources' folder the working one and a library. Returns a function that undoes it.
enter_resources <- function(files, id) {
  folder <- file.path(tempdir(), paste0("millrace-script-", id))
  if (is.null(the$script_libraries[[id]]) || !dir.exists(folder)) {
    the$script_libraries[id] <- list(lay_out_resources(files, folder))
  }
  libraries <- .libPaths()
  .libPaths(c(the$script_libraries[[id]], libraries))
  home <- setwd(folder)
  function() {
    setwd(home)
    .libPaths(libraries)
  }
}

# Returns the libraries that hold the packages among them.
lay_out_resources <- function(files, folder) {
  unlink(folder, recursive = TRUE)
  paths <- file.path(folder, names(files))
  for (i in seq_along(files)) {
    dir.create(dirname(paths[[i]]), showWarnings = FALSE, recursive = TRUE)
    writeBin(files[[i]]$bytes, paths[[i]])
    Sys.chmod(paths[[i]], files[[i]]$mode)
  }
  for (path in paths[basename(paths) == names(files)]) {
    if (grepl("[.]zip$", path, ignore.case = TRUE)) {
      utils::unzip(path, exdir = folder)
    } else if (grepl("[.](tgz|tar|tar[.](gz|bz2|xz))$", path, ignore.case = TRUE)) {
      utils::untar(path, exdir = folder, tar = "internal")
    }
  }
  top <- list.dirs(folder, recursive = FALSE)
  is_package <- function(path) file.exists(file.path(path, "DESCRIPTION"))
  packages <- Filter(is_package, c(top, list.dirs(top[!is_package(top)], recursive = FALSE)))
  installed <- file.exists(file.path(packages, "Meta", "package.rds"))
  libraries <- unique(c(file.path(folder, ".library"), folder, dirname(packages[installed])))
  dir.create(libraries[[1]])
  install_resources(packages[!installed], libraries)
  libraries
}

# One package may need another, so those that fail are tried again while any succeeds.
install_resources <- function(packages, libraries) {
  paths <- paste(c(libraries, .libPaths()), collapse = .Platform$path.sep)
  restore <- set_variables(c(R_LIBS = paths, R_TESTS = ""))
  on.exit(restore())
  install <- function(package) {
    args <- c("CMD", "INSTALL", "--no-docs", "-l", shQuote(c(libraries[[1]], package)))
    suppressWarnings(system2(file.path(R.home("bin"), "R"), args, stdout = TRUE, stderr = TRUE))
  }
  while (length(packages) > 0) {
    logs <- lapply(packages, install)
    failed <- lengths(lapply(logs, attr, "status")) > 0
    if (all(failed)) {
      log <- paste(utils::tail(logs[[1]], 5), collapse = "\n")
      message <- c("Can't install the resource {.file {basename(packages[[1]])}}.", x = "{log}")
      mill_abort(message, "script", call = NULL)
    }
    packages <- packages[failed]
  }
}
