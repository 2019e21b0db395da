//! Gives equal fields of a chunk one code, so that each distinct one is decoded once.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// With more distinct fields than this, and few repeats, looking them up is a waste.
const MANY: usize = 2048;

#[derive(Default)]
pub struct Interner<'a> {
    codes: HashTable<(&'a [u8], u32)>,
    hasher: RandomState,
    looked_up: usize,
}

impl<'a> Interner<'a> {
    /// The code of a field, which `decode` gives the first time.
    #[inline]
    pub fn code(&mut self, field: &'a [u8], decode: impl FnOnce() -> Option<u32>) -> Option<u32> {
        if self.codes.len() > MANY && 10 * self.codes.len() > 9 * self.looked_up {
            return decode();
        }
        self.looked_up += 1;
        let hash = |field: &[u8]| self.hasher.hash_one(field);
        if let Some((_, code)) = self.codes.find(hash(field), |(known, _)| *known == field) {
            return Some(*code);
        }
        let code = decode()?;
        self.codes.insert_unique(hash(field), (field, code), |(known, _)| hash(known));
        Some(code)
    }
}
