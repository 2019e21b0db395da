# A shell starts its background jobs with SIGINT ignored, and R and its children leave it so.
skip_if_interrupts_ignored <- function() {
  status <- if (file.exists("/proc/self/status")) readLines("/proc/self/status")
  skip_if(any(grepl("^SigIgn:.*[2367abef]$", status)), "This process ignores SIGINT")
}
