//! Hashes keys by value, so that equal keys hash alike in any batch and with any dictionary.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::real_bits;
use crate::data::{Column, to_real};
use crate::error::Result;

const STATE: FixedState = FixedState::with_seed(0);

fn mix<T: Copy>(hashes: &mut [u64], cells: &[T], bits: impl Fn(T) -> u64) {
    for (hash, &cell) in hashes.iter_mut().zip(cells) {
        *hash = STATE.hash_one((*hash, bits(cell)));
    }
}

/// An integer hashes as the equal double does, since batches of one column may differ in kind.
pub fn hash_rows(keys: &[Column], rows: usize) -> Result<Vec<u64>> {
    let mut hashes = vec![0; rows];
    for key in keys {
        match key {
            Column::Logical(values) | Column::Integer(values) => {
                mix(&mut hashes, values, |x| real_bits(to_real(x)));
            }
            Column::Double(values) => mix(&mut hashes, values, real_bits),
            Column::Long(values) => mix(&mut hashes, values, |x| x as u64),
            Column::Text(text) => {
                let entry =
                    |code| if code == 0 { 0 } else { STATE.hash_one(text.dictionary.bytes(code)) };
                if text.dictionary.codes() < rows {
                    let entries: Vec<_> = (0..text.dictionary.codes() as u32).map(entry).collect();
                    mix(&mut hashes, &text.codes, |code| entries[code as usize]);
                } else {
                    mix(&mut hashes, &text.codes, entry);
                }
            }
            Column::Object(_) => return Err(key.unexpected()),
        }
    }
    Ok(hashes)
}
