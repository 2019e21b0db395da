//! Gives each distinct key a dense group id, in order of first appearance.
//!
//! The key columns of a row are packed into one word. Words with a small range index an array.
//! Others go into one hash table or, if that outgrows the CPU's cache, are first partitioned.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use foldhash::{HashMap, HashMapExt, HashSet};

use super::digits::{Digit, Word, as_integers, real_bits};
use super::table::{self, Words};
use super::{find_repeats, hash_rows};
use crate::data::{Batch, Column, Id};
use crate::error::Result;
use crate::fast::Path;
use crate::task::{TASK_ROWS, par_map, ranges, threads};

/// The most entries of a hash table that stays in the CPU's cache.
const CACHED_ENTRIES: usize = 1 << 17;
/// A sample is made of runs, so that it notices sorted keys.
const SAMPLE_RUN: usize = 128;
const DISTINCT_SAMPLE: usize = 256;

pub(super) struct Numbering {
    pub ids: Vec<u32>,
    /// The first row with each id.
    pub first: Vec<u32>,
}

/// Chao's estimate: many keys seen once, and few seen twice, mean many that were not seen.
pub(super) fn estimate(batches: &[Batch], keys: &[Id]) -> Result<usize> {
    let rows: usize = batches.iter().map(Batch::rows).sum();
    let step = rows.div_ceil((rows >> 14).clamp(8, 64)).max(SAMPLE_RUN);
    let (mut sample, mut start) = (Vec::new(), 0);
    for batch in batches {
        let starts = (start..batch.rows()).step_by(step);
        let runs = starts.map(|start| start as u32..batch.rows().min(start + SAMPLE_RUN) as u32);
        let runs: Vec<_> = runs.collect();
        start = start + runs.len() * step - batch.rows();
        if !runs.is_empty() || sample.is_empty() {
            let chosen: Vec<_> = runs.into_iter().flatten().collect();
            sample.push(batch.relabel(keys, keys.iter().copied())?.take(&chosen));
        }
    }
    let sample = Batch::concat(&sample)?;
    // Looking for repeats in a whole dictionary would cost more than the sample.
    let small = |key: Column| match key {
        Column::Text(text) if !text.dictionary.knows_repeats() => Column::Text(text.compact()),
        other => other,
    };
    let keys: Vec<_> = sample.get_all(keys)?.into_iter().map(small).collect();
    let Numbering { ids, first } = number(&keys, sample.rows())?;
    let mut sizes = vec![0_u32; first.len()];
    ids.iter().for_each(|&id| sizes[id as usize] += 1);
    let [once, twice] = [1, 2].map(|n| sizes.iter().filter(|&&size| size == n).count());
    Ok(first.len() + once * once.saturating_sub(1) / (2 * twice + 2))
}

/// There must be a key.
pub(super) fn number(keys: &[Column], rows: usize) -> Result<Numbering> {
    if keys.len() > 1
        && Path::RowHashes.taken(keys.iter().any(is_mostly_distinct))
        && let Some(numbering) = by_row_hashes(keys, rows)?
    {
        return Ok(numbering);
    }
    // A dictionary that is far longer than the rows is likely to be shared by many tasks. It is
    // left to `Dictionary::canonical`, where the first finds its repeats and the others wait.
    for key in keys {
        if let Column::Text(text) = key
            && text.dictionary.codes() <= 2 * rows + 1
        {
            find_repeats(&text.dictionary)?;
        }
    }
    let as_digit = |Numbering { ids, first }| Digit::Numbered { base: first.len() as u64, ids };
    let (mut digits, mut bound) = (Vec::new(), 1_u64);
    for key in keys {
        let whole = match key {
            Column::Double(values) if Path::DenseKeys.taken(true) => as_integers(values)?,
            _ => None,
        };
        let digit = match whole.map(Column::Integer).as_ref().unwrap_or(key) {
            Column::Logical(values) | Column::Integer(values) => Digit::of_integers(values)?,
            Column::Text(text) => Digit::Text(text.clone()),
            _ if keys.len() == 1 => return of_wide(key),
            _ => as_digit(of_wide(key)?),
        };
        let packs = bound.checked_mul(digit.base()).is_some() && Path::PackedKeys.taken(true);
        if !packs && !digits.is_empty() {
            digits = vec![as_digit(of_digits(rows, &digits)?)];
            bound = digits[0].base();
        }
        bound *= digit.base();
        digits.push(digit);
    }
    of_digits(rows, &digits)
}

/// Whether the key has fractions, of which few repeat in a sample.
fn is_mostly_distinct(key: &Column) -> bool {
    let Column::Double(values) = key else { return false };
    let sample = values.iter().step_by((values.len() / DISTINCT_SAMPLE).max(1));
    let fractions = sample.filter(|x| x.fract() != 0.0).map(|&x| real_bits(x));
    values.len() >= DISTINCT_SAMPLE && 2 * HashSet::from_iter(fractions).len() > DISTINCT_SAMPLE
}

/// Whether each row has the keys of the first row of its group.
fn is_sound(keys: &[Column], Numbering { ids, first }: &Numbering) -> bool {
    let pairs = (0..).zip(ids).map(|(row, &id)| (row, first[id as usize] as usize));
    let pairs = Vec::from_iter(pairs.filter(|(row, first)| row != first));
    keys.iter().all(|key| match key {
        Column::Logical(x) | Column::Integer(x) => pairs.iter().all(|&(a, b)| x[a] == x[b]),
        Column::Double(x) => pairs.iter().all(|&(a, b)| real_bits(x[a]) == real_bits(x[b])),
        Column::Long(x) => pairs.iter().all(|&(a, b)| x[a] == x[b]),
        Column::Text(x) => pairs.iter().all(|&(a, b)| x.bytes(a) == x.bytes(b)),
        Column::Object(_) => false,
    })
}

/// Numbers the hashes of whole rows, which takes one large table and not one for each key. `None`
/// if two unequal rows have the same hash.
fn by_row_hashes(keys: &[Column], rows: usize) -> Result<Option<Numbering>> {
    let hash = |range: Range<usize>| {
        hash_rows(&Vec::from_iter(keys.iter().map(|key| key.slice(range.clone()))), range.len())
    };
    let hashes = par_map(ranges(rows, TASK_ROWS), hash)?.concat();
    let words = |rows: Range<usize>, words: &mut [u64]| words.copy_from_slice(&hashes[rows]);
    let numbering = match rows > CACHED_ENTRIES {
        true => Some(partitioned(rows, &words, CACHED_ENTRIES)?),
        false => table::number(HashMap::with_capacity(rows), rows, &words, |_| false)?,
    };
    Ok(numbering.filter(|numbering| is_sound(keys, numbering)))
}

/// For a key whose values take a whole word.
fn of_wide(key: &Column) -> Result<Numbering> {
    fn of<T: Copy + Sync>(cells: &[T], bits: impl Fn(T) -> u64 + Sync) -> Result<Numbering> {
        hashed(cells.len(), &|rows, words| {
            words.iter_mut().zip(&cells[rows]).for_each(|(word, &cell)| *word = bits(cell));
        })
    }
    match key {
        Column::Double(values) => of(values, real_bits),
        _ => of(key.cells::<i64>()?, |x| x as u64),
    }
}

fn of_digits(rows: usize, digits: &[Digit]) -> Result<Numbering> {
    let bound: u64 = digits.iter().map(Digit::base).product();
    // One thread fills an array, so many threads do better with partitions of a large one.
    let most = if threads() > 4 { 1 << 22 } else { u32::MAX.into() };
    let pays = bound <= (16 * rows as u64 + 256).min(4 * rows as u64 + (1 << 20)).min(most);
    if (pays || bound <= 1 << 20) && Path::DenseKeys.taken(pays) {
        let words = |rows, words: &mut [u32]| append_all(digits, rows, words);
        if let Some(numbering) = table::number(vec![0; bound as usize], rows, &words, |_| false)? {
            return Ok(numbering);
        }
    }
    hashed(rows, &|rows, words| append_all(digits, rows, words))
}

fn append_all<W: Word>(digits: &[Digit], rows: Range<usize>, words: &mut [W]) {
    digits.iter().for_each(|digit| digit.append(rows.clone(), words));
}

fn hashed(rows: usize, words: Words<u64>) -> Result<Numbering> {
    let crowded = |entries| Path::KeyPartitions.taken(entries > CACHED_ENTRIES);
    match table::number(HashMap::with_capacity(rows.min(2048)), rows, words, crowded)? {
        Some(numbering) => Ok(numbering),
        None => partitioned(rows, words, Path::KeyPartitions.piece(CACHED_ENTRIES)),
    }
}

fn partitioned(rows: usize, words: Words<u64>, cached: usize) -> Result<Numbering> {
    let partitions = (4 * rows / cached).clamp(2, 1024).next_power_of_two();
    let shift = 64 - partitions.trailing_zeros();
    let partition =
        |word: u64| ((word ^ (word >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> shift) as usize;
    let size = cached.max(rows / 1024);
    let chunks = par_map(ranges(rows, size), |range| {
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
    let earlier: Vec<AtomicU32> = vec![0; rows].into_iter().map(AtomicU32::new).collect();
    par_map(0..partitions, |p| {
        let mut table = HashMap::with_capacity((rows / partitions).min(cached) * 5 / 4);
        for (starts, sorted, origins) in &chunks {
            let part = starts[p]..starts[p + 1];
            for (&word, &row) in sorted[part.clone()].iter().zip(&origins[part]) {
                let first = *table.entry(word).or_insert(row);
                if first != row {
                    earlier[row as usize].store(first + 1, Relaxed);
                }
            }
        }
        Ok(())
    })?;
    drop(chunks);
    follow(earlier, size)
}

/// `links` has 0 for the first row of a group, and for any other row that first row, from 1.
fn follow(links: Vec<AtomicU32>, size: usize) -> Result<Numbering> {
    const IS_ID: u32 = 1 << 31;
    let firsts = par_map(ranges(links.len(), size), |range| {
        let rows = range.filter(|&row| links[row].load(Relaxed) == 0);
        Ok(Vec::from_iter(rows.map(|row| row as u32)))
    })?;
    let starts = firsts.iter().scan(0, |end, rows| {
        *end += rows.len() as u32;
        Some(*end - rows.len() as u32)
    });
    par_map(starts.zip(&firsts), |(start, rows)| {
        (start..).zip(rows).for_each(|(id, &row)| links[row as usize].store(id | IS_ID, Relaxed));
        Ok(())
    })?;
    par_map(links.chunks(size), |chunk| {
        for link in chunk {
            let own = link.load(Relaxed);
            let id = if own & IS_ID != 0 { own } else { links[own as usize - 1].load(Relaxed) };
            link.store(id & !IS_ID, Relaxed);
        }
        Ok(())
    })?;
    let ids = links.into_iter().map(AtomicU32::into_inner).collect();
    Ok(Numbering { ids, first: firsts.concat() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn every_strategy_numbers_by_first_appearance() {
        let key = |row: usize| row * 7919 % 500;
        let keys = [ints((0..3000).map(|row| key(row) as i32))];
        let words = |rows: Range<usize>, out: &mut [u64]| {
            rows.zip(out).for_each(|(row, out)| *out = key(row) as u64);
        };
        for numbering in [number(&keys, 3000), hashed(3000, &words), partitioned(3000, &words, 16)]
        {
            let Numbering { ids, first } = numbering.unwrap();
            assert_eq!(first, Vec::from_iter(0..500));
            assert_eq!(ids, Vec::from_iter((0..3000).map(|row| row % 500)));
        }
    }

    #[test]
    fn rows_with_distinct_fractions_are_numbered_by_their_hashes() {
        let keys = [reals((0..900).map(|row| f64::from(row % 600) + 0.5)), ints([7; 900])];
        assert!(is_mostly_distinct(&keys[0]) && !is_mostly_distinct(&reals([0.5; 900])));
        let mut numbering = by_row_hashes(&keys, 900).unwrap().unwrap();
        assert_eq!(numbering.ids, Vec::from_iter((0..900).map(|row| row % 600)));
        numbering.ids[899] = 0;
        assert!(!is_sound(&keys, &numbering));
    }

    #[test]
    fn the_estimate_tells_few_groups_from_many() {
        let of = |key: fn(i32) -> i32| {
            let all = Batch::positional(60_000, vec![ints((0..60_000).map(key))]);
            estimate(&[all.slice(0..9), all.slice(9..60_000)], &[0]).unwrap()
        };
        assert_eq!(of(|row| row % 100), 100);
        assert!(of(|row| row / 50) < 100);
        assert!(of(|row| row) > 100_000);
    }
}
