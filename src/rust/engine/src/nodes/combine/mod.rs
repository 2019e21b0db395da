//! Operators with a second table: joins and unions.
//!
//! A join holds its second table, `y`, in a [`Matcher`], and streams its first, `x`, past it. So
//! its rows are in dplyr's order without a sort.

mod assemble;
mod audit;
mod condition;
mod index;
pub mod join;
mod matcher;
mod nest;
mod search;
mod union;

pub use matcher::Matcher;

use crate::error::Result;
use crate::exec::Morsel;
use crate::plan::NodeEntry;

pub const NODES: &[NodeEntry] = &[
    ("join", |spec| Ok(Box::new(join::Join::parse(spec)?))),
    ("nest_join", |spec| Ok(Box::new(nest::NestJoin::parse(spec)?))),
    ("union", |spec| Ok(Box::new(union::Union::parse(spec)?))),
];

/// The morsels, or else the error.
fn spread(morsels: Result<impl Iterator<Item = Morsel>>) -> impl Iterator<Item = Result<Morsel>> {
    let (morsels, error) = morsels.map_or_else(|e| (None, Some(e)), |all| (Some(all), None));
    morsels.into_iter().flatten().map(Ok).chain(error.map(Err))
}
