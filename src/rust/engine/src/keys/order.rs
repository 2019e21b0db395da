//! A stable sort of rows. Keys become unsigned words that compare as the keys should; as many as
//! fit share a word; rows are spread by the word's top bits, and each bucket is sorted in cache.

use super::digits::span;
use crate::data::{Batch, Column, Id, NA_INT, is_na_real};
use crate::error::Result;
use crate::exec::task::{par_map, ranges};
use crate::fast::Path;

const CHUNK_ROWS: usize = 1 << 16;
const RADIX_BITS: u32 = 11;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Up,
    Down,
    /// As `group_by()` sorts: up, with `NaN` before `NA`.
    Groups,
}

impl Direction {
    pub fn of(descending: bool) -> Self {
        if descending { Direction::Down } else { Direction::Up }
    }
}

/// Missing values go last in both directions. Text is in the C locale.
#[derive(Clone)]
pub struct SortKey {
    pub column: Column,
    descending: bool,
    nan_before_na: bool,
}

impl SortKey {
    pub fn new(column: Column, descending: bool) -> Self {
        SortKey { column, descending, nan_before_na: false }
    }

    pub fn for_groups(column: Column) -> Self {
        SortKey { column, descending: false, nan_before_na: true }
    }

    /// A word for each row, equal where the keys tie, and a value that no word is above.
    pub fn words(&self) -> Result<(Vec<u64>, u64)> {
        // Present values are in `0..count`, and missing ones follow them.
        let place = |x: u64, count: u64| if self.descending { count - 1 - x } else { x };
        Ok(match &self.column {
            Column::Logical(values) | Column::Integer(values) => {
                let (least, count) = span(values);
                let offset = |x: i32| u64::from(x.wrapping_sub(least) as u32);
                let word = |&x: &i32| if x == NA_INT { count } else { place(offset(x), count) };
                (values.iter().map(word).collect(), count)
            }
            Column::Text(text) => {
                let compact =
                    (text.dictionary.codes() > 4 * text.codes.len()).then(|| text.compact());
                let text = compact.as_ref().unwrap_or(text);
                let (ranks, count) = (text.dictionary.ranks(), text.dictionary.codes() as u64);
                let word = |&code: &u32| match ranks[code as usize] {
                    0 => count,
                    rank => place(u64::from(rank), count),
                };
                (text.codes.iter().map(word).collect(), count)
            }
            Column::Double(values) => {
                let word = |&x: &f64| {
                    if x.is_nan() {
                        return u64::MAX - u64::from(self.nan_before_na && !is_na_real(x));
                    }
                    let bits = (x + 0.0).to_bits();
                    place(if x < 0.0 { !bits } else { bits | 1 << 63 }, u64::MAX)
                };
                (values.iter().map(word).collect(), u64::MAX)
            }
            Column::Long(values) => {
                let word = |&x: &i64| match x {
                    i64::MIN => u64::MAX,
                    _ => place(x.abs_diff(i64::MIN + 1), u64::MAX),
                };
                (values.iter().map(word).collect(), u64::MAX)
            }
            Column::Object(_) => return Err(self.column.unexpected()),
        })
    }
}

fn bits(most: u64) -> u32 {
    64 - most.leading_zeros()
}

/// The row numbers of a batch, sorted by some of its columns.
pub fn order_by(batch: &Batch, keys: &[(Id, Direction)]) -> Result<Vec<u32>> {
    let key = |&(id, direction): &(Id, Direction)| {
        let column = batch.get(id)?.clone();
        Ok(match direction {
            Direction::Groups => SortKey::for_groups(column),
            _ => SortKey::new(column, direction == Direction::Down),
        })
    };
    order(&keys.iter().map(key).collect::<Result<Vec<_>>>()?, batch.rows())
}

/// The row numbers in sorted order.
pub fn order(keys: &[SortKey], rows: usize) -> Result<Vec<u32>> {
    let mut levels: Vec<Vec<u64>> = Vec::new();
    let mut used = 0;
    for (words, most) in par_map(keys, SortKey::words)? {
        let width = bits(most);
        match levels.last_mut() {
            Some(level) if used + width < 64 && Path::PackedKeys.taken(true) => {
                level
                    .iter_mut()
                    .zip(words)
                    .for_each(|(packed, word)| *packed = *packed << width | word);
                used += width;
            }
            _ => {
                levels.push(words);
                used = width;
            }
        }
    }
    let Some((top, rest)) = levels.split_first() else { return Ok((0..rows as u32).collect()) };
    let mut pairs: Vec<(u64, u32)> = top.iter().copied().zip(0..).collect();
    sort_pairs(&mut pairs, rest)?;
    Ok(pairs.iter().map(|pair| pair.1).collect())
}

/// Sorts words with their rows, which come in rising order; breaks ties by `rest`, then by row.
fn sort_pairs(pairs: &mut [(u64, u32)], rest: &[Vec<u64>]) -> Result<()> {
    let (least, most) = pairs.iter().fold((u64::MAX, 0), |(l, m), p| (l.min(p.0), m.max(p.0)));
    if least >= most {
        let (Some((next, rest)), true) = (rest.split_first(), pairs.len() > 1) else {
            return Ok(());
        };
        pairs.iter_mut().for_each(|pair| pair.0 = next[pair.1 as usize]);
        return sort_pairs(pairs, rest);
    }
    if !Path::RadixSort.taken(pairs.len() > 256) {
        pairs.sort_unstable();
        if !rest.is_empty() {
            pairs.chunk_by_mut(|a, b| a.0 == b.0).try_for_each(|ties| sort_pairs(ties, rest))?;
        }
        return Ok(());
    }
    let radix = bits(pairs.len() as u64).saturating_sub(3).clamp(2, RADIX_BITS);
    let shift = bits(most - least).saturating_sub(radix);
    let bucket = |word: u64| ((word - least) >> shift) as usize;
    // Each chunk spreads its own rows; a bucket is then its part of each chunk, in order.
    let chunks = par_map(ranges(pairs.len(), CHUNK_ROWS), |range| {
        let mut starts = vec![0; bucket(most) + 2];
        pairs[range.clone()].iter().for_each(|pair| starts[bucket(pair.0) + 1] += 1);
        (1..starts.len()).for_each(|b| starts[b] += starts[b - 1]);
        let (mut next, mut spread) = (starts.clone(), vec![(0, 0); range.len()]);
        for &pair in &pairs[range] {
            let at = &mut next[bucket(pair.0)];
            spread[*at] = pair;
            *at += 1;
        }
        Ok((starts, spread))
    })?;
    let (mut buckets, mut left) = (Vec::new(), pairs);
    for b in 0..=bucket(most) {
        let size = chunks.iter().map(|(starts, _)| starts[b + 1] - starts[b]).sum();
        let (this, others) = left.split_at_mut(size);
        buckets.extend((size > 0).then_some((b, this)));
        left = others;
    }
    let finish = |(b, pairs): (usize, &mut [(u64, u32)])| {
        let mut at = 0;
        for (starts, spread) in &chunks {
            let part = &spread[starts[b]..starts[b + 1]];
            pairs[at..at + part.len()].copy_from_slice(part);
            at += part.len();
        }
        sort_pairs(pairs, rest)
    };
    if chunks.len() == 1 {
        buckets.into_iter().try_for_each(finish)
    } else {
        par_map(buckets, finish).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::NA_REAL;
    use crate::testing::*;

    #[test]
    fn missing_values_go_last_in_both_directions() {
        let x = reals([NA_REAL, 2.0, f64::NAN, f64::NEG_INFINITY, -0.0, 0.0]);
        assert_eq!(order(&[SortKey::new(x.clone(), false)], 6).unwrap(), [3, 4, 5, 1, 0, 2]);
        assert_eq!(order(&[SortKey::new(x, true)], 6).unwrap(), [1, 4, 5, 3, 0, 2]);
    }

    #[test]
    fn many_rows_sort_as_a_stable_comparison_sort_does() {
        let rows = 2 * CHUNK_ROWS + 5;
        let a: Vec<i32> = (0..rows).map(|row| (row * 7919 % 13) as i32 - 6).collect();
        let b: Vec<f64> = (0..rows).map(|row| (row * 104_729 % 5003) as f64 / 7.0 - 99.0).collect();
        let keys = [SortKey::new(ints(a.clone()), true), SortKey::new(reals(b.clone()), false)];
        let mut expected: Vec<usize> = (0..rows).collect();
        expected.sort_by(|&i, &j| a[j].cmp(&a[i]).then(b[i].total_cmp(&b[j])));
        assert!(order(&keys, rows).unwrap().into_iter().map(|row| row as usize).eq(expected));
    }
}
