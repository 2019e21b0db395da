//! Operators with a second table: joins and unions.
//!
//! A join holds its second table, `y`, in a [`Matcher`], and streams its first, `x`, past it. So
//! its rows are in dplyr's order without a sort. If `y` exceeds the memory budget, [`spill`]
//! does the same part by part.

mod assemble;
mod audit;
mod condition;
mod index;
pub mod join;
mod matcher;
mod nest;
mod search;
pub mod shelf;
mod spill;
mod union;

pub use matcher::Matcher;

use crate::plan::NodeEntry;

pub const NODES: &[NodeEntry] = &[
    ("join", |spec| Ok(Box::new(join::Join::parse(spec)?))),
    ("nest_join", |spec| Ok(Box::new(nest::NestJoin::parse(spec)?))),
    ("union", |spec| Ok(Box::new(union::Union::parse(spec)?))),
];
