//! Hash joins. Set operations and `rows_*()` are joins too.
//!
//! The second table, `y`, is the build side: it is read whole and put in a hash table
//! ([`build_side`]). The first table, `x`, is the probe side, and streams past it. So the result is
//! in dplyr's order without a sort. Inequalities are then searched for among the rows with equal
//! keys ([`search`]). If the build side exceeds the memory budget, [`spill`] partitions both sides.
//! Where a later node can restore the order, the optimiser may [`swap`] the sides.

mod assemble;
mod build_cache;
mod build_side;
mod condition;
mod constraints;
mod hash_join;
mod index;
mod nest;
mod node;
mod search;
mod spill;
mod swap;
mod transfer;

pub use build_cache::BuildCache;
pub use nest::NestJoin;
pub use node::Join;
pub use swap::X_ROW;
pub use transfer::Order;
