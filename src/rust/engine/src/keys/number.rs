//! Numbers distinct words in order of first appearance: by a dense index if their range is small,
//! else by one hash table, else by partitioned hashing on every thread.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use foldhash::{HashMap, HashMapExt};

use crate::data::NO_ROW;
use crate::error::Result;
use crate::exec::task::{check, par_map, ranges};

const STRIP_ROWS: usize = 1024;
/// The most entries of a hash table that stays in the CPU's cache.
pub(super) const CACHED_ENTRIES: usize = 1 << 17;

/// Writes the words of a range of rows.
pub(super) type Words<'a> = &'a (dyn Fn(Range<usize>, &mut [u64]) + Sync);

pub(super) struct Numbering {
    pub ids: Vec<u32>,
    /// The first row with each id.
    pub first: Vec<u32>,
}

/// `bound` is above every word, if that is known.
pub(super) fn number(
    rows: usize,
    bound: Option<u64>,
    words: Words,
    cached: usize,
) -> Result<Numbering> {
    let numbered = match bound.filter(|&bound| bound <= 4 * rows as u64 + 256) {
        Some(bound) => {
            let mut index = vec![0; bound as usize];
            // The index holds ids from 1, so that zeroed memory is an empty index.
            serial(rows, words, usize::MAX, |word, next| {
                let slot = &mut index[word as usize];
                if *slot == 0 {
                    *slot = next + 1;
                }
                *slot - 1
            })?
        }
        None => {
            let mut table = HashMap::new();
            serial(rows, words, cached, |word, next| *table.entry(word).or_insert(next))?
        }
    };
    numbered.map_or_else(|| partitioned(rows, words, cached), Ok)
}

/// Gives up once there are more than `most` ids.
fn serial(
    rows: usize,
    words: Words,
    most: usize,
    mut find_or_add: impl FnMut(u64, u32) -> u32,
) -> Result<Option<Numbering>> {
    let (mut ids, mut first) = (Vec::with_capacity(rows), Vec::new());
    let mut strip = [0; STRIP_ROWS];
    for range in ranges(rows, STRIP_ROWS) {
        check()?;
        let strip = &mut strip[..range.len()];
        words(range.clone(), strip);
        ids.extend(range.zip(strip.iter()).map(|(row, &word)| {
            let id = find_or_add(word, first.len() as u32);
            if id as usize == first.len() {
                first.push(row as u32);
            }
            id
        }));
        if first.len() > most {
            return Ok(None);
        }
    }
    Ok(Some(Numbering { ids, first }))
}

fn partitioned(rows: usize, words: Words, cached: usize) -> Result<Numbering> {
    let partitions = (4 * rows / cached).clamp(2, 1024).next_power_of_two();
    let shift = 64 - partitions.trailing_zeros();
    let partition =
        |word: u64| ((word ^ (word >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> shift) as usize;
    let chunks = par_map(ranges(rows, cached), |range| {
        let mut chunk = vec![0; range.len()];
        words(range.clone(), &mut chunk);
        let mut ends = vec![0; partitions + 1];
        chunk.iter().for_each(|&word| ends[partition(word) + 1] += 1);
        (1..=partitions).for_each(|p| ends[p] += ends[p - 1]);
        let starts = ends.clone();
        let (mut sorted, mut origins) = (vec![0; chunk.len()], vec![0; chunk.len()]);
        for (row, &word) in range.zip(&chunk) {
            let at = &mut ends[partition(word)];
            (sorted[*at], origins[*at]) = (word, row as u32);
            *at += 1;
        }
        Ok((starts, sorted, origins))
    })?;
    // For each row, an earlier row with the same word, if there is one.
    let earlier: Vec<AtomicU32> = (0..rows).map(|_| AtomicU32::new(NO_ROW)).collect();
    par_map(0..partitions, |p| {
        let mut table = HashMap::with_capacity((rows / partitions).min(cached));
        for (starts, sorted, origins) in &chunks {
            for at in starts[p]..starts[p + 1] {
                let first = *table.entry(sorted[at]).or_insert(origins[at]);
                if first != origins[at] {
                    earlier[origins[at] as usize].store(first, Relaxed);
                }
            }
        }
        Ok(())
    })?;
    let mut ids: Vec<u32> = earlier.into_iter().map(AtomicU32::into_inner).collect();
    let mut first = Vec::new();
    for row in 0..rows {
        ids[row] = if ids[row] == NO_ROW {
            first.push(row as u32);
            first.len() as u32 - 1
        } else {
            ids[ids[row] as usize]
        };
    }
    Ok(Numbering { ids, first })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_strategy_numbers_by_first_appearance() {
        let word = |row: usize| (row as u64 * 7919) % 500;
        let words = |rows: Range<usize>, out: &mut [u64]| {
            rows.zip(out).for_each(|(row, out)| *out = word(row));
        };
        for (bound, cached) in [(Some(500), CACHED_ENTRIES), (None, CACHED_ENTRIES), (None, 16)] {
            let numbering = number(3000, bound, &words, cached).unwrap();
            assert_eq!(numbering.first, Vec::from_iter(0..500));
            assert_eq!(numbering.ids, Vec::from_iter((0..3000).map(|row| row % 500)));
        }
    }
}
