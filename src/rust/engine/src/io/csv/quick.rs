//! The usual numbers, parsed eight bytes at a time and without a branch on their length.
//!
//! Each function may look at the bytes around its field, and gives `None` for anything unusual.

use std::ops::Range;

const ONES: u64 = 0x0101_0101_0101_0101;
const POWERS: [u64; 17] = {
    let (mut powers, mut at) = ([1; 17], 1);
    while at < 17 {
        powers[at] = 10 * powers[at - 1];
        at += 1;
    }
    powers
};

/// Eight bytes from `at`, in which a digit is its value.
#[inline(always)]
fn word(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?) ^ (ONES * 0x30))
}

/// The top bit of each byte that is no digit.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    (((word & (ONES * 0x7f)) + ONES * 0x76) | word) & (ONES * 0x80)
}

#[inline(always)]
fn value(word: u64) -> u64 {
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The sign, value and end of the one to eight digits that a field starts with.
#[inline(always)]
fn leading(bytes: &[u8], field: &Range<usize>) -> Option<(bool, u64, usize)> {
    let negative = *bytes.get(field.start)? == b'-';
    let start = field.start + usize::from(negative);
    let word = word(bytes, start)?;
    let digits = non_digits(word).trailing_zeros() as usize / 8;
    let padded = (word as u8 == 0) & (digits > 1);
    (!padded & (digits > 0)).then(|| (negative, value(word << (64 - 8 * digits)), start + digits))
}

#[inline(always)]
pub fn integer(bytes: &[u8], field: &Range<usize>) -> Option<i32> {
    let (negative, size, end) = leading(bytes, field)?;
    (end == field.end).then_some(if negative { -(size as i32) } else { size as i32 })
}

#[inline(always)]
pub fn real(bytes: &[u8], field: &Range<usize>, mark: u8) -> Option<f64> {
    let (negative, whole, end) = leading(bytes, field)?;
    let rest = field.end.checked_sub(end)?;
    let places = rest.saturating_sub(1);
    if (places > 16) | ((rest > 0) & (*bytes.get(end)? != mark)) {
        return None;
    }
    let start = field.end.checked_sub(16)?;
    let kept = !(u128::MAX >> (4 * places) >> (4 * places));
    let (high, low) =
        (word(bytes, start)? & kept as u64, word(bytes, start + 8)? & (kept >> 64) as u64);
    let digits =
        whole.checked_mul(POWERS[places])?.checked_add(value(high) * POWERS[8] + value(low))?;
    // Both numbers are exact as doubles, so their quotient is rounded rightly.
    let exact = (non_digits(high) | non_digits(low) == 0) & (digits <= 1 << 53);
    let size = digits as i64 as f64 / POWERS[places] as i64 as f64;
    exact.then_some(f64::from_bits(size.to_bits() | u64::from(negative) << 63))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::numbers;
    use crate::testing::random;

    #[test]
    fn a_quick_answer_is_the_slow_one() {
        let (mut random, mut quick) = (random(), 0);
        for _ in 0..100_000 {
            let byte =
                |_| b"0123456789012345678901234567890123456789...--e/: \xb5"[random.below(50)];
            let text: Vec<u8> = (0..48).map(byte).collect();
            let start = random.below(24);
            let field = start..start + random.below(21);
            if let Some(x) = real(&text, &field, b'.') {
                assert_eq!(
                    Some(x.to_bits()),
                    numbers::real(&text[field.clone()], false).map(f64::to_bits)
                );
                quick += 1;
            }
            assert!(
                integer(&text, &field)
                    .is_none_or(|x| Some(x) == numbers::integer(&text[field], false))
            );
        }
        assert!(quick > 2000);
    }
}
