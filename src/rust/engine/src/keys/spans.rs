//! Cuts waiting batches into spans: runs with so many rows for each group that it pays to shrink
//! each apart, on a thread of its own. The cuts never depend on the number of threads.

use super::Groups;
use crate::data::{Batch, Id};
use crate::error::Result;
use crate::exec::task::ranges;
use crate::fast::Path;

/// The rows that a span should have for each group.
const ROWS_PER_GROUP: usize = 32;
const WAITING_SPANS: usize = 4;
const MOST_WAITING_BATCHES: usize = 256;

/// The fewest rows of a span.
#[derive(Clone, Copy)]
pub struct Span(usize);

impl Span {
    /// For rows like those of `batches`.
    pub fn of(batches: &[Batch], keys: &[Id]) -> Result<Span> {
        let groups = if batches.is_empty() { 1 } else { Groups::estimate(batches, keys)?.max(1) };
        Ok(Span(Path::ReduceSpans.piece(ROWS_PER_GROUP * groups)))
    }

    /// About how many groups there are.
    pub fn groups(self) -> usize {
        self.0.div_ceil(ROWS_PER_GROUP)
    }

    /// How many rows it is worth waiting for.
    pub fn patience(self, batch_rows: usize) -> usize {
        let spans = (WAITING_SPANS * self.0).min(MOST_WAITING_BATCHES * batch_rows);
        spans.max(4 * self.groups())
    }

    /// Cuts items that have `rows` rows in all. A power of two shares out evenly on most machines.
    pub fn cut<T>(self, items: &[T], rows: usize) -> impl Iterator<Item = &[T]> {
        let spans = if Path::ReduceSpans.taken(true) { (rows / self.0).max(1) } else { 1 };
        ranges(items.len(), items.len().div_ceil(1 << spans.ilog2()).max(1)).map(|at| &items[at])
    }
}
