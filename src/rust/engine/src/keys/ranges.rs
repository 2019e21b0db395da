//! Shares work on many groups among tasks. Each gets the rows of a range of groups, brought
//! together so that they fit the CPU's cache.

use std::ops::Range;

use super::Groups;
use super::number::Numbering;
use crate::data::{Batch, Column, Id};
use crate::error::Result;
use crate::exec::task::{par_map, ranges};
use crate::fast::Path;

const CHUNK_ROWS: usize = 1 << 16;
const MOST_RANGES: usize = 256;
/// Neighbouring groups share one of this many slots, which are never cut.
const SLOTS: usize = 1 << 14;
/// The column that holds each row's group.
const GROUP: Id = Id::MAX - 3;

/// Consecutive rows, sorted by their range.
struct Chunk {
    batch: Batch,
    /// Where each range starts, and the last one ends.
    starts: Vec<usize>,
    /// Where each row came from, if results are to go back there.
    order: Vec<u32>,
}

struct Division<'a> {
    groups: &'a Groups,
    batch: &'a Batch,
    ranges: Vec<Range<usize>>,
    /// None, if the rows are in runs already.
    chunks: Vec<Chunk>,
    restores: bool,
}

impl<'a> Division<'a> {
    fn new(
        groups: &'a Groups,
        batch: &'a Batch,
        pays: bool,
        restores: bool,
    ) -> Result<Option<Self>> {
        let pays = groups.rows() >= 4 * CHUNK_ROWS && (pays || groups.in_runs());
        if groups.count() < 2 || !Path::GroupRanges.taken(pays) {
            return Ok(None);
        }
        let size = Path::GroupRanges.piece(CHUNK_ROWS).max(groups.rows() / MOST_RANGES);
        let shift = groups.count().div_ceil(SLOTS).next_power_of_two().trailing_zeros();
        let ranges = balanced(groups, shift, size);
        let mut division = Division { groups, batch, ranges, chunks: Vec::new(), restores };
        if !groups.in_runs() {
            division.chunks = division.spread(shift, size)?;
        }
        Ok(Some(division))
    }

    fn spread(&self, shift: u32, size: usize) -> Result<Vec<Chunk>> {
        let mut range_of = Vec::new();
        for (at, range) in (0_u16..).zip(&self.ranges) {
            range_of.resize(range.end.div_ceil(1 << shift), at);
        }
        par_map(ranges(self.groups.rows(), size), |rows| {
            let ids = &self.groups.ids()[rows.clone()];
            let bins: Vec<_> = ids.iter().map(|&id| range_of[(id >> shift) as usize]).collect();
            let (order, starts) = by_bin(&bins, self.ranges.len());
            let mut batch = self.batch.slice(rows).take(&order);
            let ids = order.iter().map(|&row| ids[row as usize] as i32);
            batch.set(GROUP, Column::Integer(ids.collect()));
            Ok(Chunk { batch, starts, order: if self.restores { order } else { Vec::new() } })
        })
    }

    /// The rows of one range, and their groups, numbered from 0.
    fn share(&self, at: usize) -> Result<(Batch, Groups)> {
        let range = self.ranges[at].clone();
        let least = range.start as u32;
        let (batch, ids): (_, Vec<u32>) = if self.chunks.is_empty() {
            let rows = self.groups.run(range.clone());
            let ids = self.groups.ids()[rows.clone()].iter().map(|id| id - least);
            (self.batch.slice(rows), ids.collect())
        } else {
            let part = |chunk: &Chunk| chunk.batch.slice(chunk.starts[at]..chunk.starts[at + 1]);
            let batch = Batch::concat(&Vec::from_iter(self.chunks.iter().map(part)))?;
            let ids =
                batch.get(GROUP)?.cells::<i32>()?.iter().map(|&id| id as u32 - least).collect();
            (batch.without(GROUP), ids)
        };
        let mut first = vec![0; range.len()];
        ids.iter().enumerate().rev().for_each(|(row, &id)| first[id as usize] = row as u32);
        Ok((batch, Groups::of(Numbering { ids, first })))
    }

    fn map<T: Send>(&self, work: Work<T>) -> Result<Vec<T>> {
        par_map(0..self.ranges.len(), |at| {
            let (batch, groups) = self.share(at)?;
            work(&batch, &groups)
        })
    }

    /// Puts a column for each range into the order of the rows.
    fn restore(self, results: &[Column]) -> Result<Column> {
        if self.chunks.is_empty() {
            return Column::concat(results);
        }
        let (results, mut read) = (Column::unify(results)?, vec![0; results.len()]);
        let jobs = self.chunks.into_iter().map(|Chunk { starts, order, .. }| {
            let parts = results.iter().zip(&mut read).zip(starts.windows(2));
            let parts = parts.map(|((result, read), ends)| {
                let start = std::mem::replace(read, *read + ends[1] - ends[0]);
                result.slice(start..*read)
            });
            (Vec::from_iter(parts), order)
        });
        Column::concat(&par_map(jobs, |(parts, order)| {
            let mut places = vec![0; order.len()];
            (0..).zip(order).for_each(|(place, row)| places[row as usize] = place);
            Ok(Column::concat(&parts)?.take(&places))
        })?)
    }
}

/// The rows in the order of their bins; and where each bin starts, and the last one ends.
fn by_bin(bins: &[u16], count: usize) -> (Vec<u32>, Vec<usize>) {
    let mut next = vec![0_u32; count + 1];
    bins.iter().for_each(|&bin| next[bin as usize + 1] += 1);
    (1..=count).for_each(|at| next[at] += next[at - 1]);
    let (starts, mut order) = (next.iter().map(|&at| at as usize).collect(), vec![0; bins.len()]);
    for (row, &bin) in bins.iter().enumerate() {
        let at = next[bin as usize];
        next[bin as usize] = at + 1;
        order[at as usize] = row as u32;
    }
    (order, starts)
}

/// Ranges of whole slots that have about `size` rows each, to judge by a sample.
fn balanced(groups: &Groups, shift: u32, size: usize) -> Vec<Range<usize>> {
    let step = size / 256 + 1;
    let mut weights = vec![0; groups.count().div_ceil(1 << shift)];
    groups.ids().iter().step_by(step).for_each(|&id| weights[(id >> shift) as usize] += step);
    let (mut ranges, mut start, mut rows) = (Vec::new(), 0, 0);
    for (slot, weight) in weights.into_iter().enumerate() {
        let end = groups.count().min((slot + 1) << shift);
        rows += weight;
        if rows >= size || end == groups.count() {
            ranges.push(start..end);
            (start, rows) = (end, 0);
        }
    }
    ranges
}

pub type Work<'a, T> = &'a (dyn Fn(&Batch, &Groups) -> Result<T> + Sync);

impl Groups {
    /// Does `work` that gives a row for each group: in ranges, if that `pays` for many rows.
    pub fn summarise(&self, batch: &Batch, pays: bool, work: Work<Batch>) -> Result<Batch> {
        match Division::new(self, batch, pays, false)? {
            Some(division) => Batch::concat(&division.map(work)?),
            None => work(batch, self),
        }
    }

    /// As [`Groups::summarise`], for work that gives a value for each row.
    pub fn transform(&self, batch: &Batch, pays: bool, work: Work<Column>) -> Result<Column> {
        let Some(division) = Division::new(self, batch, pays, true)? else {
            return work(batch, self);
        };
        let results = division.map(work)?;
        division.restore(&results)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn ranges_see_whole_groups_and_their_results_return_to_their_rows() {
        let rows = 4 * CHUNK_ROWS + 7;
        let skewed: fn(i32) -> i32 = |row| if row % 2 == 0 { 0 } else { row % 40_001 };
        for key in [skewed, |row| row / 9] {
            let keys = ints((0..rows as i32).map(key));
            let batch = Batch::positional(rows, vec![ints(0..rows as i32)]);
            let groups = Groups::by(&[keys], rows).unwrap();
            let firsts = |batch: &Batch, groups: &Groups| Ok(batch.take(groups.first()));
            let spread = |batch: &Batch, groups: &Groups| {
                Ok(firsts(batch, groups)?.get(0)?.take(groups.ids()))
            };
            let summarised = groups.summarise(&batch, true, &firsts).unwrap();
            let transformed = groups.transform(&batch, true, &spread).unwrap();
            let whole = (firsts(&batch, &groups).unwrap(), spread(&batch, &groups).unwrap());
            assert!(integers(summarised.get(0).unwrap()) == integers(whole.0.get(0).unwrap()));
            assert!(integers(&transformed) == integers(&whole.1));
        }
    }
}
