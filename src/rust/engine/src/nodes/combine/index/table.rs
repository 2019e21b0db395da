//! Finds the row that has a word: in a dense index if the words' range is small, else in hash
//! tables that each hold a partition, so that they are filled in cache and in parallel.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::data::NO_ROW;
use crate::error::Result;
use crate::exec::task::{par_map, ranges};
use crate::fast::Path;

/// A dense index may have this many slots for each row, and still be as small as a hash table.
const SLOTS_PER_ROW: usize = 8;
const MOST_PARTITIONS: usize = 1024;

/// Makes the words of a range of rows.
pub type Words<'a> = &'a (dyn Fn(Range<usize>) -> Result<Vec<u64>> + Sync);

pub fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// For each word, its row from 1, so that zeroed memory is an empty index.
pub struct Dense(Vec<u32>);

impl Dense {
    pub fn suits(bound: u64, rows: usize, chunk: usize) -> bool {
        let fits = |spare: usize| bound <= (SLOTS_PER_ROW * rows + spare) as u64;
        fits(1 << 16) && Path::DenseKeys.taken(fits(chunk))
    }

    /// `None` if two rows have one word. `bound` is above every word.
    pub fn build(bound: usize, rows: usize, chunk: usize, words: Words) -> Result<Option<Self>> {
        if rows > bound {
            return Ok(None);
        }
        let slots: Vec<AtomicU32> = vec![0; bound].into_iter().map(AtomicU32::new).collect();
        par_map(ranges(rows, chunk), |range| {
            for (word, row) in words(range.clone())?.into_iter().zip(range) {
                slots[word as usize].store(row as u32 + 1, Relaxed);
            }
            Ok(())
        })?;
        let slots: Vec<u32> = slots.into_iter().map(AtomicU32::into_inner).collect();
        let filled = par_map(slots.chunks(SLOTS_PER_ROW * chunk), |slots| {
            Ok(slots.iter().filter(|&&slot| slot != 0).count())
        })?;
        Ok((filled.iter().sum::<usize>() == rows).then_some(Dense(slots)))
    }

    #[inline]
    pub fn find(&self, word: u64) -> u32 {
        self.0[word as usize].wrapping_sub(1)
    }
}

/// Words with their rows. A word may be only a hash of a key, so callers say if keys are the same.
pub struct Hashed(Vec<HashTable<(u64, u32)>>);

/// Uses bits of the hash that the tables themselves do not.
#[inline]
fn partition(hash: u64, partitions: usize) -> usize {
    (hash >> 40) as usize & (partitions - 1)
}

impl Hashed {
    /// `None` if two rows have one word and are `same`.
    pub fn build(
        rows: usize,
        chunk: usize,
        words: Words,
        same: &(dyn Fn(u32, u32) -> bool + Sync),
    ) -> Result<Option<Self>> {
        let partitions = 2 * rows / Path::KeyPartitions.piece(chunk);
        let partitions = if Path::KeyPartitions.taken(true) { partitions } else { 1 };
        let partitions = partitions.clamp(1, MOST_PARTITIONS).next_power_of_two();
        let chunks = par_map(ranges(rows, chunk), |range| {
            let room = range.len() / partitions * 5 / 4;
            let mut parts: Vec<_> = (0..partitions).map(|_| Vec::with_capacity(room)).collect();
            for (word, row) in words(range.clone())?.into_iter().zip(range) {
                parts[partition(hash(word), partitions)].push((word, row as u32));
            }
            Ok(parts)
        })?;
        let tables = par_map(0..partitions, |at| {
            let parts = || chunks.iter().map(|parts| &parts[at]);
            let mut table = HashTable::with_capacity(parts().map(Vec::len).sum());
            for &(word, row) in parts().flatten() {
                let equal = |other: &(u64, u32)| other.0 == word && same(other.1, row);
                match table.entry(hash(word), equal, |other| hash(other.0)) {
                    Entry::Occupied(_) => return Ok(None),
                    Entry::Vacant(slot) => slot.insert((word, row)),
                };
            }
            Ok(Some(table))
        })?;
        Ok(tables.into_iter().collect::<Option<_>>().map(Hashed))
    }

    #[inline]
    pub fn find(&self, word: u64, same: impl Fn(u32) -> bool) -> u32 {
        let hash = hash(word);
        let table = &self.0[partition(hash, self.0.len())];
        table.find(hash, |entry| entry.0 == word && same(entry.1)).map_or(NO_ROW, |entry| entry.1)
    }
}
