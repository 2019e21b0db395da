//! Aggregates rows that come out of order.
//!
//! Each row gets a rank, which says where it belongs. A group takes its keys from its row of least
//! rank, which would have been its first, and the groups are then sorted by that rank.

use std::sync::Arc;

use super::Call;
use crate::data::{Batch, Column, Id};
use crate::error::Result;
use crate::exec::{Context, Morsel, Stream};
use crate::functions::Summary;
use crate::functions::aggregate::Mergeable;
use crate::keys::Groups;
use crate::plan::MOST_NUMBERED;
use crate::spill::Spool;

/// The summaries to which the order of a group's rows makes no difference but for rounding.
pub const ORDERLESS: &[&str] = &[
    "n",
    "n_distinct",
    "any",
    "all",
    "min",
    "max",
    "sum",
    "mean",
    "median",
    "quantile",
    "var",
    "sd",
    "cov",
    "cor",
];

/// A rank has a row's position in the stream in these bits, and its row number above them.
const POSITION_BITS: u32 = 63 - MOST_NUMBERED.ilog2();

impl Call {
    pub(super) fn use_ranks(&mut self, rank: Id) {
        if let Some(ranked) = self.mergeable().ok().and_then(Mergeable::ranked) {
            self.summary = Arc::new(Summary::Mergeable(ranked));
            self.args.push(rank);
        }
    }
}

/// Turns the row numbers `id` into ranks.
pub fn ranked(input: Stream, id: Id) -> Stream {
    let mut end = 0;
    let mut rank = move |batch: Batch| {
        let positions = end..end + batch.rows() as i64;
        end = positions.end;
        Morsel::pending(batch.effort(), move |emit| {
            let numbers = batch.get(id)?.cells::<i32>()?.iter().zip(positions);
            let ranks = numbers.map(|(&number, at)| i64::from(number) << POSITION_BITS | at);
            let ranks = Column::Long(ranks.collect());
            emit(batch.with([(id, ranks)]))
        })
    };
    input.in_order(|batches| batches.map(move |batch| batch.map(&mut rank)))
}

/// The row of each group that has the least rank.
pub fn earliest(ranks: &Column, groups: &Groups) -> Result<Vec<u32>> {
    let ranks = ranks.cells::<i64>()?;
    let mut least = Vec::from_iter(groups.first().iter().map(|&row| (i64::MAX, row)));
    let numbered = |rows: std::ops::Range<usize>| rows.map(|row| (ranks[row], row as u32));
    groups.advance(&mut least, numbered, |least, row| {
        if row.0 < least.0 {
            *least = row;
        }
    });
    Ok(least.into_iter().map(|(_, row)| row).collect())
}

/// The row of least rank, of a group that is too large to hold.
pub fn earliest_of(group: &Spool, id: Id, context: &Context) -> Result<Batch> {
    group.clone().stream(context).batches().try_fold(group.head()?, |best, batch| {
        let both = Batch::concat(&[best, batch?])?;
        Ok(both.take(&earliest(both.get(id)?, &Groups::whole(both.rows()))?).compacted())
    })
}
