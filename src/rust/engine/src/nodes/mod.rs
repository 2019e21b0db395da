//! The operators of a plan, one a file. `query::registry` has the `op` that asks for each.

mod aggregate;
mod cluster;
mod filter;
mod iterate;
mod join;
mod limit;
mod partial_aggregation;
mod project;
mod reshape;
mod sort;
mod threshold;
mod udf;
mod union;
mod window;

pub use aggregate::Aggregate;
pub use cluster::Cluster;
pub use filter::{Filter, Predicate};
pub use iterate::WhileLoop;
pub use join::{BuildCache, Join, NestJoin, Order, X_ROW};
pub use limit::Limit;
pub use project::Project;
pub use reshape::{GroupTopK, Longer, Pick, Take, Unnest, Wider};
pub use sort::Sort;
pub use threshold::Threshold;
pub use udf::Udf;
pub use union::Union;
pub use window::Windows;
