//! The operators of a plan, one a file.

pub mod aggregate;
pub mod cluster;
pub mod filter;
pub mod limit;
pub mod project;
pub mod sort;
pub mod udf;
pub mod window;
