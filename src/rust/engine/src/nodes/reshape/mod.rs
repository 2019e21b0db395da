//! Operators that change the shape of a table.

mod longer;
mod pick;
mod shortlist;
mod take;
mod wider;

use crate::error::{Result, spread};
use crate::exec::Morsel;
use crate::plan::NodeEntry;

pub const NODES: &[NodeEntry] = &[
    ("longer", |spec| Ok(Box::new(longer::Longer::parse(spec)?))),
    ("pick", |spec| Ok(Box::new(pick::Pick::parse(spec)?))),
    ("shortlist", |spec| Ok(Box::new(shortlist::Shortlist::parse(spec)?))),
    ("take", |spec| Ok(Box::new(take::Take::parse(spec)?))),
    ("wider", |spec| Ok(Box::new(wider::Wider::parse(spec)?))),
];

/// The morsels that `cut` makes of each item, end to end.
fn each_of<T, I: Iterator<Item = Morsel>>(
    items: impl Iterator<Item = Result<T>>,
    cut: impl Fn(T) -> I,
) -> impl Iterator<Item = Result<Morsel>> {
    items.flat_map(move |item| spread(item.map(&cut)))
}
