//! Grouping and ordering rows by key columns.

mod digits;
mod groups;
mod number;
mod order;

pub use digits::real_bits;
pub use groups::{GroupCache, Groups, Members};
pub use order::{SortKey, order};
