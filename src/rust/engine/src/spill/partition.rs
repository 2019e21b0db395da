//! Hash partitions rows on disk by their keys, recursively until each partition fits in memory.

use std::ops::Range;

use super::materialize::chunks_by_width;
use super::{Merger, Spool};
use crate::data::{Batch, Column, Id};
use crate::error::Result;
use crate::exec::{Morsel, Stream};
use crate::keys::{Direction, hash_rows};
use crate::memory::SpooledBatch;
use crate::task::par_map;

/// The column that [`numbered`] adds.
pub const ROW: Id = Id::MAX;

/// Rows of an unknown number are spread by this many bits of their hashes.
const FAN_OUT_BITS: u32 = 6;
/// Spreading more at a time misses the CPU's cache, but each column of a bin should get some rows.
const CHUNK_BYTES: Range<usize> = 8 << 20..32 << 20;
const COLUMN_BYTES: usize = 1 << 19;

/// Adds [`ROW`]: the number of each row, from 0, as a 64-bit integer.
pub fn numbered(input: Stream) -> Stream {
    numbered_as(input, ROW)
}

pub(super) fn numbered_as(input: Stream, id: Id) -> Stream {
    let mut end = 0;
    let mut number = move |mut batch: Batch| {
        let start = end;
        end += batch.rows() as i64;
        batch.set(id, Column::Long((start..end).collect()));
        Morsel::Ready(batch)
    };
    input.in_order(|batches| batches.map(move |batch| batch.map(&mut number)))
}

/// The rows of one input that fall in one part.
#[derive(Default)]
struct Bin {
    batches: Vec<SpooledBatch>,
    hash: Option<u64>,
    /// It has more than one key, so that splitting it again would help.
    mixed: bool,
}

impl Bin {
    fn append(&mut self, later: Bin) {
        self.hash = self.hash.or(later.hash);
        self.mixed |= later.mixed || (later.hash.is_some() && later.hash != self.hash);
        self.batches.extend(later.batches);
    }
}

/// Each bin's spool, and whether it is mixed. These `bits` of a row's hash give its bin.
fn spread(input: Stream, keys: &[Id], bits: Range<u32>) -> Result<Vec<(Spool, bool)>> {
    let context = input.context().clone();
    let (shift, count) = (bits.start, 1 << bits.len());
    let mut bins: Vec<Bin> = (0..count).map(|_| Bin::default()).collect();
    let mut empty = None;
    let most = context.budget.partition_bytes();
    let bytes = |columns: usize| {
        (COLUMN_BYTES * columns).clamp(CHUNK_BYTES.start, CHUNK_BYTES.end).min(most)
    };
    for chunk in chunks_by_width(input, bytes) {
        let (chunk, budget) = (chunk?, context.budget.clone());
        if empty.is_none() {
            empty = Some(SpooledBatch::on_disk(&chunk.slice(0..0), &budget)?);
        }
        let (keys, size) = (chunk.get_all(keys)?, context.batch_size().rows_of(chunk.row_bytes()));
        let filled = context.offload(chunk.effort(), move || {
            let hashes = hash_rows(&keys, chunk.rows())?;
            let mut members = vec![Vec::new(); count];
            for (row, hash) in (0..).zip(&hashes) {
                members[hash.rotate_right(shift) as usize & (count - 1)].push(row);
            }
            par_map(members, |rows: Vec<u32>| {
                let hash = rows.first().map(|&row| hashes[row as usize]);
                let mixed = rows.iter().any(|&row| Some(hashes[row as usize]) != hash);
                let write = |rows| SpooledBatch::on_disk(&chunk.take(rows), &budget);
                Ok(Bin {
                    batches: rows.chunks(size).map(write).collect::<Result<_>>()?,
                    hash,
                    mixed,
                })
            })
        })?;
        bins.iter_mut().zip(filled).for_each(|(bin, later)| bin.append(later));
    }
    let finish = |Bin { mut batches, mixed, .. }| {
        batches.extend(empty.clone().filter(|_| batches.is_empty()));
        (Spool(batches), mixed)
    };
    Ok(bins.into_iter().map(finish).collect())
}

/// Cuts inputs, each with its key columns, into one or more parts. Equal keys of all inputs are in
/// the same part, and rows keep their order. In each part the spool of the first input
/// [fits](Spool::fits), or else all its rows have the same key.
pub fn partition<const N: usize>(inputs: [(Stream, &[Id]); N]) -> Result<Vec<[Spool; N]>> {
    let mut parts = Vec::new();
    split(inputs, 0..FAN_OUT_BITS, &mut parts)?;
    Ok(parts)
}

fn split<const N: usize>(
    inputs: [(Stream, &[Id]); N],
    bits: Range<u32>,
    parts: &mut Vec<[Spool; N]>,
) -> Result<()> {
    let (context, keys) = (inputs[0].0.context().clone(), inputs.each_ref().map(|input| input.1));
    let bins = inputs.into_iter().map(|(input, keys)| spread(input, keys, bits.clone()));
    let bins = bins.collect::<Result<Vec<_>>>()?;
    for (at, &(_, mixed)) in bins[0].iter().enumerate() {
        let part: [Spool; N] = std::array::from_fn(|input| bins[input][at].0.clone());
        if mixed && !part[0].fits(&context) {
            let inputs =
                std::array::from_fn(|i| (part[i].clone().in_full_batches(&context), keys[i]));
            // Parts that are smaller than they need be are more runs to merge.
            let times = (part[0].bytes() / context.budget.partition_bytes().max(1)).max(1);
            let more = (times.saturating_add(times / 4).ilog2() + 1).min(FAN_OUT_BITS);
            split(inputs, bits.end..bits.end + more, parts)?;
        } else if part.iter().any(|spool| spool.rows() > 0)
            || (parts.is_empty() && at == bins[0].len() - 1)
        {
            parts.push(part);
        }
    }
    Ok(())
}

/// Does `work` on each [`partition`] of an input. Each result must be sorted by `order`, and so is
/// the whole.
pub fn by_key(
    input: Stream,
    keys: &[Id],
    order: Vec<(Id, Direction)>,
    mut work: impl FnMut(Spool) -> Result<Stream>,
) -> Result<Stream> {
    let mut merger = Merger::new(input.context(), order);
    for [part] in partition([(input, keys)])? {
        merger.add(work(part)?)?;
    }
    merger.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Budget;
    use crate::testing::*;

    #[test]
    fn parts_fit_or_have_one_key_and_merge_back_into_order() {
        let context = context(2, 4).with_budget(Budget::new(1, std::env::temp_dir()));
        let keys: Vec<i32> = (0..900).map(|row| if row % 3 == 0 { -1 } else { row / 2 }).collect();
        let input = Stream::of_batch(&context, Batch::positional(900, vec![ints(keys.clone())]));
        let output = by_key(numbered(input), &[0], vec![(ROW, Direction::Up)], |part| {
            let seen = integers(part.clone().load(&context)?.get(0)?);
            assert!(seen.len() <= 4 || seen == [-1; 300]);
            Ok(part.stream(&context))
        });
        assert_eq!(integers(output.unwrap().concat().unwrap().get(0).unwrap()), keys);
    }

    #[test]
    fn equal_keys_of_two_inputs_meet() {
        let context = context(2, 2);
        let stream = |keys| Stream::of_batch(&context, Batch::positional(3, vec![keys]));
        let inputs = [(stream(ints([1, 2, 3])), &[0][..]), (stream(reals([3.0, 1.0, 2.0])), &[0])];
        for part in partition(inputs).unwrap() {
            let [left, right] = part.map(|spool| {
                let keys = spool.load(&context).unwrap().get(0).unwrap().doubles().unwrap();
                keys.iter().map(|key| key.exp2()).sum::<f64>()
            });
            assert_eq!(left, right);
        }
    }
}
