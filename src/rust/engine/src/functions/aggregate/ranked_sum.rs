//! `sum()` of rows that come out of order, with their ranks as a second argument.
//!
//! Whether a sum is `NA` or `NaN` depends on which came first, and `Inf - Inf` is a `NaN` too. So
//! the state of the plain sum is followed by the least rank of each of those four values.

use super::Mergeable;
use super::sum::Sum;
use super::total::{are_ordinary, is_quiet};
use crate::data::{Column, NA_REAL, is_na_real};
use crate::error::Result;
use crate::keys::Groups;

pub struct RankedSum;

const PLAIN: Sum = Sum { mean: false, na_rm: false };
const KINDS: usize = 4;
const NEVER: i64 = i64::MAX;

/// Notes the rank of `x`, if it is `NA`, `NaN`, `Inf` or `-Inf`, in that place of `least`.
fn note(least: &mut [i64; KINDS], (x, rank): (f64, i64)) {
    let (kind, rank) = match x {
        _ if x.is_finite() => return,
        _ if is_na_real(x) => (0, if is_quiet(x) { -1 } else { rank }),
        _ if x.is_nan() => (1, rank),
        _ => (2 + usize::from(x < 0.0), rank),
    };
    least[kind] = rank.min(least[kind]);
}

impl Mergeable for RankedSum {
    fn partial(&self, args: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        let (values, ranks) = (args[0].doubles()?, args[1].cells::<i64>()?);
        let mut least = vec![[NEVER; KINDS]; groups.count()];
        if !are_ordinary(&values) {
            groups.advance(&mut least, |rows| rows.map(|row| (values[row], ranks[row])), note);
        }
        let mut states = PLAIN.partial(args, groups)?;
        states.extend((0..KINDS).map(|kind| Column::Long(least.iter().map(|x| x[kind]).collect())));
        Ok(states)
    }

    fn merge(&self, states: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        let (plain, ranks) = states.split_at(states.len() - KINDS);
        let mut merged = PLAIN.merge(plain, groups)?;
        for ranks in ranks {
            let least =
                groups.fold(ranks.cells::<i64>()?, NEVER, |least, x| *least = x.min(*least));
            merged.push(Column::Long(least.into()));
        }
        Ok(merged)
    }

    fn finish(&self, states: &[Column]) -> Result<Column> {
        let (plain, ranks) = states.split_at(states.len() - KINDS);
        let sums = PLAIN.finish(plain)?;
        let Column::Double(sums) = &sums else { return Ok(sums) };
        let least = |kind: usize| ranks[kind].cells::<i64>();
        let (na, nan, above, below) = (least(0)?, least(1)?, least(2)?, least(3)?);
        let settled = sums.iter().enumerate().map(|(at, &sum)| match na[at] {
            NEVER => sum,
            na if na < nan[at].min(above[at].max(below[at])) => NA_REAL + 0.0,
            _ => f64::NAN,
        });
        Ok(Column::Double(settled.collect()))
    }
}
