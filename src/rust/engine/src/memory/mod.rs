//! The memory budget, and the files that take what exceeds it.
