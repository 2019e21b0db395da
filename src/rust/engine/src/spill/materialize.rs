//! Reads a whole stream into one batch, if the memory budget allows.

use crate::data::{Batch, check_addressable};
use crate::error::Result;
use crate::exec::{Morsel, Stream};
use crate::memory::Reservation;

/// Row numbers, packed keys and hash tables take about this much for each row.
const INDEX_BYTES: usize = 32;

/// What it takes to work on these rows: themselves, one copy, and indices.
pub fn footprint(batch: &Batch) -> usize {
    if batch.rows() == 0 { 0 } else { 2 * batch.bytes() + INDEX_BYTES * batch.rows() }
}

pub enum Materialized {
    /// All the rows. Keep the reservation as long as them, as [`Stream::keeping`] does.
    Whole(Batch, Reservation),
    /// They do not fit. This is the same stream, from its start.
    Overflow(Stream),
}

/// Reads a stream into one batch, if the budget has room to work on it.
pub fn materialize(input: Stream) -> Result<Materialized> {
    let context = input.context().clone();
    let (mut batches, mut reservation) = (input.batches(), context.budget.for_work());
    let (mut held, mut rows, mut effort) = (Vec::new(), 0, 0);
    while let Some(batch) = batches.next().transpose()? {
        rows += batch.rows();
        effort += batch.effort();
        let fits = check_addressable(rows).is_ok() && reservation.grow(footprint(&batch));
        held.push(batch);
        if !fits {
            let again = held.into_iter().map(Ok).chain(batches);
            let morsels = again.map(|batch| batch.map(Morsel::Ready));
            return Ok(Materialized::Overflow(Stream::new(&context, morsels)));
        }
    }
    Ok(Materialized::Whole(context.offload(effort, move || Batch::concat(&held))?, reservation))
}

/// Joins consecutive batches into chunks of about `bytes`, but of at least a full batch.
pub fn chunks(input: Stream, bytes: usize) -> impl Iterator<Item = Result<Batch>> {
    chunks_by_width(input, move |_| bytes)
}

/// As [`chunks`], where the `bytes` depend on the number of columns.
pub(super) fn chunks_by_width(
    input: Stream,
    bytes: impl Fn(usize) -> usize,
) -> impl Iterator<Item = Result<Batch>> {
    let (context, mut batches) = (input.context().clone(), input.batches().fuse());
    let full = context.batch_size();
    let mut next = move || {
        let (mut held, mut rows, mut size, mut effort) = (Vec::<Batch>::new(), 0, 0, 0);
        while (size < bytes(held.first().map_or(0, |batch| batch.columns().len()))
            || (rows < full.rows && size < full.bytes))
            && let Some(batch) = batches.next().transpose()?
        {
            rows += batch.rows();
            size += footprint(&batch) / 2;
            effort += batch.effort();
            held.push(batch);
        }
        if held.is_empty() {
            return Ok(None);
        }
        context.offload(effort, move || Batch::concat(&held)).map(Some)
    };
    std::iter::from_fn(move || next().transpose())
}
