//! Asks the system for the memory of a new vector in the cheapest way.
//!
//! Page faults are most of the cost of filling one. Advice changes no contents, and a system that
//! does not know it just refuses.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

use std::mem::MaybeUninit;

const HUGE: usize = 2 << 20;
const SMALL: usize = 1 << 12;

/// Asks for huge pages, which take few faults. Says whether the vector is large enough for them.
pub fn prefer_huge(bytes: &mut [MaybeUninit<u8>]) -> bool {
    #[cfg(target_os = "linux")]
    advise(bytes, HUGE, libc::MADV_HUGEPAGE);
    bytes.len() >= 2 * HUGE
}

/// Takes all the faults of some bytes in one call.
pub fn populate(bytes: &mut [MaybeUninit<u8>]) {
    #[cfg(target_os = "linux")]
    advise(bytes, SMALL, libc::MADV_POPULATE_WRITE);
}

#[cfg(target_os = "linux")]
fn advise(bytes: &mut [MaybeUninit<u8>], page: usize, advice: i32) {
    if bytes.len() >= 2 * page {
        let skip = bytes.as_ptr().align_offset(page);
        let (start, length) = (bytes[skip..].as_mut_ptr(), (bytes.len() - skip) / page * page);
        // SAFETY: the range is inside `bytes`.
        unsafe { libc::madvise(start.cast(), length, advice) };
    }
}
