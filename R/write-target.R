# Where a write goes: first to a hidden place beside its path, and then in one step to the path.

# Refuses a path before any work is done. `sources` are the files that the query reads.
new_target <- function(path, format, partitioned, overwrite, sources, call) {
  is_folder <- partitioned || endsWith(path, "/") || dir.exists(path)
  real <- normalizePath(sub("(.)/+$", "\\1", path), "/", mustWork = FALSE)
  target <- list(
    shown = path,
    path = real,
    staging = tempfile(".millrace-", dirname(real)),
    format = format,
    is_folder = is_folder,
    overwrite = overwrite,
    sources = sources,
    call = call
  )
  if (!nzchar(path) || !(is_folder || dir.exists(dirname(real)))) {
    refuse_target(target, "Its folder does not exist.")
  }
  kept_files(target)
  target
}

refuse_target <- function(target, why, .envir = caller_env()) {
  why <- cli::format_inline(why, .envir = .envir)
  mill_abort(c("Can't write {.file {target$shown}}.", x = "{why}"), "file", call = target$call)
}

# The files in the target's folder that are no part of its data set, or an error.
kept_files <- function(target) {
  path <- target$path
  entries <- list.files(path, all.files = TRUE, recursive = TRUE, include.dirs = TRUE)
  if (!file.exists(path) || (dir.exists(path) && length(entries) == 0)) {
    return(character())
  }
  if (!engine(.Call(wrap__rust_is_replaceable, engine_path(path)))) {
    refuse_target(target, "It is not a regular file or a folder.")
  }
  if (!target$overwrite) {
    refuse_target(target, "It exists. Use {.code overwrite = TRUE} to replace it.")
  }
  if (file.access(path, 2) != 0) {
    refuse_target(target, "It is read-only.")
  }
  full <- file.path(path, entries)
  name <- basename(entries)
  is_folder <- dir.exists(full)
  is_part <- grepl("^(part|data)[-_][0-9]", name)
  is_data <- !is_folder & has_extension(name, target$format) & !is_hidden(name)
  read <- normalizePath(full, "/", FALSE) %in%
    normalizePath(as.character(target$sources), "/", FALSE)
  ours <- is_data & (is_part | read | dirname(entries) != ".")
  is_partition <- grepl(".=", name) & !nzchar(Sys.readlink(full))
  foreign <- entries[(is_folder & !is_partition) | (is_data & !ours)]
  if (length(foreign) > 0) {
    refuse_target(
      target,
      "It holds {.file {foreign[[1]]}}, which is no part of a data set to replace."
    )
  }
  summaries <- "^(_SUCCESS|_(common_)?metadata|[.](part-.*|_SUCCESS)[.]crc)$"
  entries[!is_folder & !ours & !grepl(summaries, name)]
}

start_staging <- function(target) {
  staging <- target$staging
  unlink(staging, recursive = TRUE, expand = FALSE)
  create <- if (target$is_folder) \(path) dir.create(path, recursive = TRUE) else file.create
  tryCatch(create(staging), warning = function(cnd) {
    refuse_target(target, "{sub('.*reason ', '', conditionMessage(cnd))}")
  })
  # Private data must stay private, even while it is written.
  if (file.exists(target$path) && dir.exists(target$path) == target$is_folder) {
    Sys.chmod(staging, file.mode(target$path), use_umask = FALSE)
  }
}

publish <- function(target) {
  for (file in kept_files(target)) {
    from <- file.path(target$path, file)
    to <- file.path(target$staging, file)
    dir.create(dirname(to), showWarnings = FALSE, recursive = TRUE)
    if (!suppressWarnings(file.link(from, to) || file.copy(from, to, copy.date = TRUE))) {
      refuse_target(target, "Its file {.file {file}} could not be kept.")
    }
  }
  home <- getwd()
  replace <- target$overwrite || dir.exists(target$path)
  paths <- engine_path(c(target$staging, target$path))
  engine(.Call(wrap__rust_publish, paths[[1]], paths[[2]], replace), new_run(target$call))
  # The working directory may have been the folder that is now replaced.
  if (!identical(getwd(), home)) {
    setwd(if (dir.exists(home)) home else target$path)
  }
}
