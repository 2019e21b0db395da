//! `min()` and `max()` of numbers.

use super::{Entry, Mergeable, Summary};
use crate::data::{Column, NA_INT, is_na_real};
use crate::error::Result;
use crate::exec::task::warn;
use crate::keys::Groups;

pub const FUNCTIONS: &[Entry<Summary>] = &[
    ("min", |options| {
        Summary::mergeable(Extreme { sign: -1.0, na_rm: options.get("na_rm").flag() })
    }),
    ("max", |options| {
        Summary::mergeable(Extreme { sign: 1.0, na_rm: options.get("na_rm").flag() })
    }),
];

/// The state is the best value as a double, and the widest kind of value seen.
struct Extreme {
    /// 1 for the greatest, -1 for the least.
    sign: f64,
    na_rm: bool,
}

const NOTHING: i32 = 0;
const INTEGERS: i32 = 1;
const DOUBLES: i32 = 2;

impl Extreme {
    /// The best value of each group, and whether it had any. `NA` beats `NaN`, which beats all else.
    fn best(&self, values: &[f64], groups: &Groups) -> Vec<(f64, bool)> {
        let (sign, na_rm) = (self.sign, self.na_rm);
        groups.fold(values, (-sign * f64::INFINITY, false), |(best, seen), x| {
            if !x.is_nan() {
                *best = if x * sign > *best * sign { x } else { *best };
                *seen = true;
            } else if !na_rm && !is_na_real(*best) {
                (*best, *seen) = (x, true);
            }
        })
    }
}

impl Mergeable for Extreme {
    fn partial(&self, args: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        let kind = if args[0].is_integral() { INTEGERS } else { DOUBLES };
        let best = self.best(&args[0].doubles()?, groups);
        Ok(vec![
            Column::Double(best.iter().map(|state| state.0).collect()),
            Column::Integer(
                best.iter().map(|state| if state.1 { kind } else { NOTHING }).collect(),
            ),
        ])
    }

    fn merge(&self, states: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        let best = self.best(states[0].cells()?, groups);
        let kinds = groups.fold(states[1].cells::<i32>()?, NOTHING, |kind, x| *kind = x.max(*kind));
        Ok(vec![
            Column::Double(best.iter().map(|state| state.0).collect()),
            Column::Integer(kinds.into()),
        ])
    }

    fn finish(&self, states: &[Column]) -> Result<Column> {
        let kinds = states[1].cells::<i32>()?;
        if kinds.contains(&NOTHING) {
            warn(if self.sign > 0.0 {
                "no non-missing arguments to max; returning -Inf"
            } else {
                "no non-missing arguments to min; returning Inf"
            });
        }
        if kinds.iter().any(|&kind| kind != INTEGERS) {
            return Ok(states[0].clone());
        }
        let best = states[0].cells::<f64>()?.iter();
        Ok(Column::Integer(best.map(|&x| if x.is_nan() { NA_INT } else { x as i32 }).collect()))
    }
}
