//! Runs one side of a join before the other, and fills the run-time filters with its keys.

use std::sync::Arc;

use crate::data::{Batch, Id};
use crate::error::Result;
use crate::exec::{Context, Morsel, Profile, Stream};
use crate::expr::KeyFilter;
use crate::spill::{Materialized, Spool, footprint};

#[derive(Clone, Copy)]
pub enum Order {
    /// The second table is read before anything else in the plan.
    SideFirst,
    /// The first table is read before the second, and held, unless it has more rows than these.
    InputFirst { most_rows: usize },
}

pub struct Transfer {
    pub order: Order,
    /// The key columns of the side that runs first, and the filter that each fills.
    pub filters: Vec<(Id, Arc<KeyFilter>)>,
}

/// A second table that was read before its join's turn.
pub struct ReadAhead {
    y: Materialized,
    profile: Option<Profile>,
}

impl ReadAhead {
    pub fn take(self, context: &Context) -> Materialized {
        if let Some((all, own)) = context.profile.as_ref().zip(self.profile) {
            all.adopt(&own);
        }
        self.y
    }
}

impl Transfer {
    /// Whether any filter found a place in the plan.
    pub fn is_wanted(&self) -> bool {
        self.filters.iter().any(|(_, keys)| Arc::strong_count(keys) > 1)
    }

    fn fill(&self, batches: &[Batch], context: &Context) -> Result<()> {
        let rows = batches.iter().map(Batch::rows).sum();
        for (id, keys) in self.filters.iter().filter(|(_, keys)| Arc::strong_count(keys) > 1) {
            let parts = batches.iter().map(|batch| batch.get(*id).cloned());
            let (parts, keys) = (parts.collect::<Result<Vec<_>>>()?, keys.clone());
            context.offload(rows, move || keys.fill(&parts))?;
        }
        Ok(())
    }

    /// `read` runs the second table.
    pub fn side_first(
        &self,
        context: &Context,
        read: impl FnOnce(&Context) -> Result<Materialized>,
    ) -> Result<ReadAhead> {
        let mut apart = context.clone();
        apart.profile = context.profile.as_ref().map(Profile::apart);
        let y = match read(&apart)? {
            Materialized::Whole(y, reservation) => {
                self.fill(std::slice::from_ref(&y), context)?;
                Materialized::Whole(y, reservation)
            }
            // The rows that were read would take the budget while they wait.
            Materialized::Overflow(y) => Materialized::Overflow(Spool::on_disk(y)?.stream(context)),
        };
        Ok(ReadAhead { y, profile: apart.profile })
    }

    /// Reads `x` to its end if it is small, and gives it again from its start.
    pub fn input_first(&self, x: Stream, most_rows: usize) -> Result<Stream> {
        let context = x.context().clone();
        Ok(read_if_small(x, most_rows, |batches| self.fill(batches, &context))?.0)
    }
}

/// If `x` is small, shows all its batches to `visit`. Gives `x` from its start, and whether it was.
pub fn read_if_small(
    x: Stream,
    most_rows: usize,
    visit: impl FnOnce(&[Batch]) -> Result<()>,
) -> Result<(Stream, bool)> {
    let context = x.context().clone();
    let (mut batches, mut reservation) = (x.batches().fuse(), context.budget.for_work());
    let (mut held, mut rows, mut bytes, mut small) = (Vec::new(), 0, 0, true);
    while small && let Some(batch) = batches.next().transpose()? {
        let size = footprint(&batch) / 2;
        (rows, bytes) = (rows + batch.rows(), bytes + size);
        small = rows <= most_rows && bytes <= context.budget.limit() / 8 && reservation.grow(size);
        held.push(batch);
    }
    if small {
        visit(&held)?;
    }
    let again = held.into_iter().map(Ok).chain(batches).map(|batch| batch.map(Morsel::Ready));
    Ok((Stream::new(&context, again).keeping(reservation), small))
}
