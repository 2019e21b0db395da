//! Summaries of rows that come out of order, with their ranks as a second argument.
//!
//! Whether a sum is `NA` or `NaN` depends on which came first, and so does whether an extreme is 0
//! or -0. So the plain summary's state is followed by the least rank of each such kind of value.

use super::Mergeable;
use super::total::is_quiet;
use crate::data::{Column, NA_REAL, is_na_real};
use crate::error::Result;
use crate::keys::Groups;

const NEVER: i64 = i64::MAX;

struct Ranked<S, K, const KINDS: usize> {
    plain: S,
    /// Which kind a value is, if its order can matter.
    kind: K,
    /// The right value, from the plain summary's and the least rank of each kind.
    settle: fn(f64, [i64; KINDS]) -> f64,
}

pub fn sum(plain: impl Mergeable) -> Box<dyn Mergeable> {
    let kind = |x: f64| match x {
        _ if x.is_finite() => None,
        _ if is_na_real(x) => Some(usize::from(is_quiet(x))),
        _ if x.is_nan() => Some(2),
        _ => Some(3 + usize::from(x < 0.0)),
    };
    // As in `Total::add()`. `Inf - Inf` is a `NaN` too.
    let settle = |sum, [na, quiet_na, nan, above, below]: [i64; 5]| match na {
        _ if quiet_na != NEVER || na < nan.min(above.max(below)) => NA_REAL + 0.0,
        NEVER => sum,
        _ => f64::NAN,
    };
    Box::new(Ranked { plain, kind, settle })
}

pub fn extreme(plain: impl Mergeable) -> Box<dyn Mergeable> {
    let kind = |x: f64| (x == 0.0).then_some(usize::from(x.is_sign_negative()));
    let settle = |best, [positive, negative]: [i64; 2]| match best {
        0.0 if negative < positive => -0.0,
        0.0 => 0.0,
        _ => best,
    };
    Box::new(Ranked { plain, kind, settle })
}

impl<S, K, const KINDS: usize> Mergeable for Ranked<S, K, KINDS>
where
    S: Mergeable,
    K: Fn(f64) -> Option<usize> + Send + Sync + 'static,
{
    fn partial(&self, args: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        let (values, ranks) = (args[0].doubles()?, args[1].cells::<i64>()?);
        let mut least = vec![[NEVER; KINDS]; groups.count()];
        if values.iter().any(|&x| (self.kind)(x).is_some()) {
            let ranked = |rows: std::ops::Range<usize>| rows.map(|row| (values[row], ranks[row]));
            groups.advance(&mut least, ranked, |least, (x, rank)| {
                (self.kind)(x).into_iter().for_each(|kind| least[kind] = rank.min(least[kind]));
            });
        }
        let mut states = self.plain.partial(args, groups)?;
        states.extend((0..KINDS).map(|kind| Column::Long(least.iter().map(|x| x[kind]).collect())));
        Ok(states)
    }

    fn merge(&self, states: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        let (plain, ranks) = states.split_at(states.len() - KINDS);
        let mut merged = self.plain.merge(plain, groups)?;
        for ranks in ranks {
            let least =
                groups.fold(ranks.cells::<i64>()?, NEVER, |least, x| *least = x.min(*least));
            merged.push(Column::Long(least.into()));
        }
        Ok(merged)
    }

    fn finish(&self, states: &[Column]) -> Result<Column> {
        let (plain, ranks) = states.split_at(states.len() - KINDS);
        let values = self.plain.finish(plain)?;
        let Column::Double(values) = &values else { return Ok(values) };
        let ranks = ranks.iter().map(Column::cells::<i64>).collect::<Result<Vec<_>>>()?;
        let settled =
            |(at, &x): (usize, &f64)| (self.settle)(x, std::array::from_fn(|kind| ranks[kind][at]));
        Ok(Column::Double(values.iter().enumerate().map(settled).collect()))
    }
}
