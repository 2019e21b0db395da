//! File formats, and the Arrow arrays in which they are decoded.

pub mod arrow;
pub mod parquet;
