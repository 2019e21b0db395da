//! Where the rows of a plan come from, one source a file.

pub mod cache;
pub mod parquet;
pub mod pulled;
pub mod sequence;
