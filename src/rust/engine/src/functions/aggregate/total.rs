//! Sums of doubles with twice their precision.
//!
//! R adds in extended precision, so plain addition would differ from it in the last digits, and
//! by the size of the batches. That shows in tests such as `x == mean(x)`.

use crate::data::is_na_real;

/// A sum and the error of its roundings.
#[derive(Clone, Copy, Default)]
pub struct Compensated {
    pub high: f64,
    pub low: f64,
}

impl Compensated {
    #[inline(always)]
    pub fn add(&mut self, x: f64) {
        let sum = self.high + x;
        let added = sum - self.high;
        self.low += (self.high - (sum - added)) + (x - added);
        self.high = sum;
    }

    /// False if it has met a missing, infinite or enormous value, and a [`Total`] is needed.
    pub fn is_ordinary(&self) -> bool {
        self.high.abs() < ENORMOUS
    }

    #[inline]
    pub fn over(&self, count: f64) -> f64 {
        let quotient = self.high / count;
        quotient + ((-quotient).mul_add(count, self.high) + self.low) / count
    }
}

/// Several [`Compensated`] sums, laid out so that the CPU adds to all of them at once.
#[derive(Clone, Copy)]
pub struct Lanes<const K: usize> {
    high: [f64; K],
    low: [f64; K],
}

impl<const K: usize> Lanes<K> {
    pub const ZERO: Self = Lanes { high: [0.0; K], low: [0.0; K] };

    #[inline(always)]
    pub fn lane(&self, at: usize) -> Compensated {
        Compensated { high: self.high[at], low: self.low[at] }
    }

    #[inline(always)]
    pub fn add(&mut self, x: [f64; K]) {
        for (at, x) in x.into_iter().enumerate() {
            let mut sum = self.lane(at);
            sum.add(x);
            (self.high[at], self.low[at]) = (sum.high, sum.low);
        }
    }
}

const ENORMOUS: f64 = 1e270;
const SCALE: f64 = 18_446_744_073_709_551_616.0;

/// Whether a [`Compensated`] sum of these needs no [`Total`].
#[inline(always)]
pub fn are_ordinary(values: &[f64]) -> bool {
    values.iter().fold(true, |all, x| all & (x.abs() < ENORMOUS))
}

/// Whether a missing value came out of arithmetic.
pub fn is_quiet(missing: f64) -> bool {
    missing.to_bits() & 1 << 51 != 0
}

/// A sum of any doubles. As in R, it does not overflow on the way to a result that fits.
#[derive(Clone, Copy, Default)]
pub struct Total {
    pub ordinary: Compensated,
    /// The enormous and infinite terms, divided by `SCALE`.
    pub scaled: f64,
    /// The missing value that the sum has become, or 0.
    pub missing: f64,
}

impl Total {
    /// `na_wins` makes `NA` replace an earlier `NaN`. Otherwise, as in R's `sum()` on x86-64,
    /// only an `NA` that came out of arithmetic (a quiet one) does.
    #[inline]
    pub fn add(&mut self, x: f64, na_wins: bool) {
        if x.abs() < ENORMOUS {
            self.ordinary.add(x);
        } else if x.is_nan() {
            if !self.missing.is_nan() || (is_na_real(x) && (na_wins || is_quiet(x))) {
                self.missing = x;
            }
        } else {
            self.add_scaled(x / SCALE);
        }
    }

    fn add_scaled(&mut self, x: f64) {
        if !self.missing.is_nan() {
            self.scaled += x;
            if self.scaled.is_nan() {
                self.missing = f64::NAN;
            }
        }
    }

    pub fn merge(&mut self, later: Total, na_wins: bool) {
        self.ordinary.add(later.ordinary.high);
        self.ordinary.low += later.ordinary.low;
        self.add_scaled(later.scaled);
        if later.missing.is_nan() {
            self.add(later.missing, na_wins);
        }
    }

    #[inline]
    pub fn value(&self) -> f64 {
        if self.missing.is_nan() {
            self.missing + 0.0
        } else {
            self.ordinary.high + self.ordinary.low + self.scaled * SCALE
        }
    }

    /// The sum divided by `count`.
    #[inline]
    pub fn over(&self, count: f64) -> f64 {
        if self.missing.is_nan() {
            self.missing + 0.0
        } else {
            self.ordinary.over(count) + self.scaled / count * SCALE
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn total(values: &[f64]) -> Total {
        let mut total = Total::default();
        values.iter().for_each(|&x| total.add(x, true));
        total
    }

    #[test]
    fn the_mean_of_equal_values_is_that_value() {
        assert_eq!(total(&[0.1; 7]).over(7.0), 0.1);
        assert_eq!(total(&[1e308; 2]).over(2.0), 1e308);
    }

    #[test]
    fn small_terms_survive_large_ones() {
        assert_eq!(total(&[1e17, 1.0, -1e17]).over(1.0), 1.0);
    }
}
