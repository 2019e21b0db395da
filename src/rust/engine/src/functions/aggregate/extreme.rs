//! `min()` and `max()` of numbers.

use super::{Entry, Mergeable, Summary, ranked};
use crate::data::{Column, NA_INT, is_na_real, to_real};
use crate::error::Result;
use crate::keys::Groups;
use crate::task::warn;

pub const FUNCTIONS: &[Entry<Summary>] = &[
    ("min", "na_rm?", |options| {
        Summary::mergeable(Extreme { sign: -1.0, na_rm: options.get("na_rm").flag() })
    }),
    ("max", "na_rm?", |options| {
        Summary::mergeable(Extreme { sign: 1.0, na_rm: options.get("na_rm").flag() })
    }),
];

/// The state is the best value as a double, and the widest kind of value seen.
#[derive(Clone, Copy)]
struct Extreme {
    /// 1 for the greatest, -1 for the least.
    sign: f64,
    na_rm: bool,
}

const NOTHING: i32 = 0;
const INTEGERS: i32 = 1;
const DOUBLES: i32 = 2;

impl Extreme {
    /// The best value of each group, and whether it had any. `NA` beats `NaN`, which beats all.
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

    /// As [`Extreme::best`]. Values are mapped so that the best is the greatest: `NA`, the least
    /// integer, stays so when negated, and wraps to the greatest when one is taken off.
    fn best_integer(&self, values: &[i32], groups: &Groups) -> Vec<(f64, bool)> {
        let (sign, shift) = (self.sign as i32, i32::from(!self.na_rm));
        let step =
            |best: &mut i32, x: i32| *best = x.wrapping_mul(sign).wrapping_sub(shift).max(*best);
        let state = |best: i32| match best.wrapping_add(shift).wrapping_mul(sign) {
            x if values.is_empty() || (x == NA_INT && self.na_rm) => {
                (-self.sign * f64::INFINITY, false)
            }
            x => (to_real(x), true),
        };
        groups.fold(values, i32::MIN, step).into_iter().map(state).collect()
    }
}

impl Mergeable for Extreme {
    fn partial(&self, args: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        let (kind, best) = match &args[0] {
            Column::Double(values) => (DOUBLES, self.best(values, groups)),
            other => (INTEGERS, self.best_integer(other.cells()?, groups)),
        };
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

    fn ranked(&self) -> Option<Box<dyn Mergeable>> {
        Some(ranked::extreme(*self))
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
