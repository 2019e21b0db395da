//! Operators that change the shape of a table.

mod longer;
mod pick;
mod shortlist;
mod take;
mod wider;

use crate::error::Result;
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
    items.flat_map(move |item| {
        let (morsels, error) = item.map_or_else(|e| (None, Some(e)), |x| (Some(cut(x)), None));
        morsels.into_iter().flatten().map(Ok).chain(error.map(Err))
    })
}
