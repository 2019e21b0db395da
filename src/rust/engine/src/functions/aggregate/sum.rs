//! `sum()` and `mean()`.

use super::total::{Compensated, Total};
use super::{Entry, Mergeable, Summary, add_counts, whole_numbers};
use crate::data::{Cell, Column, NA_INT, NA_REAL};
use crate::error::Result;
use crate::functions::vectorised;
use crate::keys::Groups;

pub const FUNCTIONS: &[Entry<Summary>] = &[
    ("sum", |options| Summary::mergeable(Sum { mean: false, na_rm: options.get("na_rm").flag() })),
    ("mean", |options| Summary::mergeable(Sum { mean: true, na_rm: options.get("na_rm").flag() })),
];

/// The state is a count, and then a sum of integers or the four parts of a [`Total`].
struct Sum {
    mean: bool,
    na_rm: bool,
}

fn to_columns(totals: impl Iterator<Item = Total> + Clone) -> [Column; 4] {
    let part = |get: fn(Total) -> f64| Column::Double(totals.clone().map(get).collect());
    [part(|t| t.ordinary.high), part(|t| t.ordinary.low), part(|t| t.scaled), part(|t| t.missing)]
}

fn to_totals(states: &[Column]) -> Result<Vec<Total>> {
    let part = |at: usize| states[at].cells::<f64>().map(|values| &values[..]);
    let (high, low, scaled, missing) = (part(1)?, part(2)?, part(3)?, part(4)?);
    let total = |at: usize| Total {
        ordinary: Compensated { high: high[at], low: low[at] },
        scaled: scaled[at],
        missing: missing[at],
    };
    Ok((0..high.len()).map(total).collect())
}

impl Sum {
    fn of_integers(&self, values: &[i32], groups: &Groups) -> Vec<Column> {
        let states = groups.fold(values, (0_i64, 0_u32, false), |(sum, count, missing), x| {
            *sum += if x == NA_INT { 0 } else { i64::from(x) };
            *count += u32::from(x != NA_INT);
            *missing |= x == NA_INT;
        });
        let sums = states
            .iter()
            .map(|&(sum, _, missing)| if missing && !self.na_rm { i64::MISSING } else { sum });
        vec![
            Column::Long(states.iter().map(|state| state.1.into()).collect()),
            Column::Long(sums.collect()),
        ]
    }

    fn of_doubles(&self, values: &[f64], groups: &Groups) -> Vec<Column> {
        let na_rm = self.na_rm;
        let step = |(sum, count): &mut (Compensated, i64), x: f64| {
            let skip = na_rm & x.is_nan();
            sum.add(if skip { 0.0 } else { x });
            *count += i64::from(!skip);
        };
        let states = vectorised(
            #[inline(always)]
            || groups.fold(values, Default::default(), step),
        );
        let parts = if states.iter().all(|(sum, _)| sum.is_ordinary()) {
            to_columns(states.iter().map(|&(ordinary, _)| Total { ordinary, ..Total::default() }))
        } else {
            let totals = groups.fold(values, Total::default(), |total, x| {
                if !(na_rm && x.is_nan()) {
                    total.add(x, self.mean);
                }
            });
            to_columns(totals.iter().copied())
        };
        [Column::Long(states.iter().map(|state| state.1).collect())]
            .into_iter()
            .chain(parts)
            .collect()
    }
}

impl Mergeable for Sum {
    fn partial(&self, args: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        Ok(match &args[0] {
            Column::Double(values) => self.of_doubles(values, groups),
            other => self.of_integers(other.cells()?, groups),
        })
    }

    fn merge(&self, states: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        let mut merged = vec![add_counts(&states[0], groups)?];
        if let Column::Long(sums) = &states[1] {
            let sums = groups.fold(sums, 0_i64, |sum, x| {
                *sum = if sum.is_missing() || x.is_missing() {
                    i64::MISSING
                } else {
                    sum.saturating_add(x)
                };
            });
            merged.push(Column::Long(sums.into()));
        } else {
            let merge = |total: &mut Total, later| total.merge(later, self.mean);
            merged.extend(to_columns(
                groups.fold(&to_totals(states)?, Total::default(), merge).iter().copied(),
            ));
        }
        Ok(merged)
    }

    fn finish(&self, states: &[Column]) -> Result<Column> {
        let counts = states[0]
            .cells::<i64>()?
            .iter()
            .map(|&count| if self.mean { count as f64 } else { 1.0 });
        Ok(match &states[1] {
            Column::Long(sums) if !self.mean => whole_numbers(sums),
            Column::Long(sums) => {
                let mean = |(&sum, count): (&i64, f64)| {
                    if sum.is_missing() { NA_REAL } else { sum as f64 / count }
                };
                Column::Double(sums.iter().zip(counts).map(mean).collect())
            }
            _ => Column::Double(
                to_totals(states)?
                    .iter()
                    .zip(counts)
                    .map(|(total, count)| total.over(count))
                    .collect(),
            ),
        })
    }
}
