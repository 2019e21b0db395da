# Trims the folder `vendor` to what a build reads, and credits its crates in the file named by the
# argument. Run from src/rust.

targets <- c(
  "x86_64-unknown-linux-gnu",
  "aarch64-unknown-linux-gnu",
  "x86_64-apple-darwin",
  "aarch64-apple-darwin",
  "x86_64-pc-windows-gnu"
)
options <- c("--locked", "--workspace", "--prefix=none", "--edges=normal,build")
tree <- system2("cargo", c("tree", options, paste0("--target=", targets)), stdout = TRUE)
used <- sub("^(\\S+) v(\\S+).*", "\\1-\\2", tree)

# Cargo reads the manifest of every locked crate, even of one that no platform of ours compiles.
hollow <- function(crate) {
  unlink(setdiff(list.files(crate, full.names = TRUE), file.path(crate, "Cargo.toml")), TRUE)
  dir.create(file.path(crate, "src"))
  file.create(file.path(crate, "src", "lib.rs"))
}

credit <- function(crate) {
  manifest <- paste(readLines(file.path(crate, "Cargo.toml")), collapse = "\n")
  field <- function(name) {
    pattern <- sprintf('\n%s = (\\[[^]]*\\]|"[^"]*")', name)
    value <- regmatches(manifest, regexec(pattern, manifest))[[1]][2]
    toString(gsub('"| *<[^>]*>', "", unlist(regmatches(value, gregexpr('"[^"]*"', value)))))
  }
  parts <- c(field("license"), field("authors"), field("repository"))
  paste(c(basename(crate), parts[nzchar(parts)]), collapse = "\n  ")
}

crates <- list.files("vendor", full.names = TRUE)
for (crate in crates) {
  if (basename(crate) %in% used) {
    unlink(file.path(crate, c("tests", "benches", "testdata", ".github")), recursive = TRUE)
  } else {
    hollow(crate)
  }
  # Only the checksum of the whole crate stays, since some of its files are gone.
  sums <- file.path(crate, ".cargo-checksum.json")
  writeLines(sub('"files":\\{[^}]*\\}', '"files":{}', readLines(sums, warn = FALSE)), sums)
}

header <- paste0(
  "The Rust crates in src/rust/vendor.tar.xz, with their licences, authors and sources.\n",
  "Each keeps the licence files that it was published with."
)
credits <- vapply(crates[basename(crates) %in% used], credit, "")
writeLines(c(header, credits), commandArgs(trailingOnly = TRUE), sep = "\n\n")
