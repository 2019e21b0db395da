can_use_workers <- function(con) FALSE
