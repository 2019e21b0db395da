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

/// The state is a count, the four parts of a [`Total`], and whether any term was a double.
struct Sum {
    mean: bool,
    na_rm: bool,
}

/// The sum of each group, in the quickest form that holds it.
enum Sums {
    Whole(Vec<i64>),
    Ordinary(Vec<Compensated>),
    Any(Vec<Total>),
}

impl Sums {
    fn totals(self) -> Vec<Total> {
        let plain = |ordinary| Total { ordinary, ..Total::default() };
        let whole = |sum: i64| match sum {
            i64::MISSING => Total { missing: NA_REAL, ..Total::default() },
            _ => plain(Compensated { high: sum as f64, low: (sum - sum as f64 as i64) as f64 }),
        };
        match self {
            Sums::Whole(sums) => sums.into_iter().map(whole).collect(),
            Sums::Ordinary(sums) => sums.into_iter().map(plain).collect(),
            Sums::Any(totals) => totals,
        }
    }
}

fn to_columns(counts: Column, totals: &[Total], doubles: Vec<i32>) -> Vec<Column> {
    fn part(totals: &[Total], get: impl Fn(&Total) -> f64) -> Column {
        Column::Double(totals.iter().map(get).collect())
    }
    let (high, low) = (part(totals, |t| t.ordinary.high), part(totals, |t| t.ordinary.low));
    let (scaled, missing) = (part(totals, |t| t.scaled), part(totals, |t| t.missing));
    vec![counts, high, low, scaled, missing, Column::Logical(doubles.into())]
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
    /// The sums, and how many terms each has if that is not the size of its group.
    fn add(&self, values: &Column, groups: &Groups) -> Result<(Sums, Option<Vec<u32>>)> {
        Ok(match values {
            Column::Double(values) => self.of_doubles(values, groups),
            other => self.of_integers(other.cells()?, groups),
        })
    }

    fn of_integers(&self, values: &[i32], groups: &Groups) -> (Sums, Option<Vec<u32>>) {
        if !vectorised(|| values.contains(&NA_INT)) {
            return (Sums::Whole(groups.fold(values, 0, |sum, x| *sum += i64::from(x))), None);
        }
        // `NA` is added as the number that stands for it, and taken off again.
        let states = groups.fold(values, (0, 0), |(sum, gaps), x| {
            *sum += i64::from(x);
            *gaps += i64::from(x == NA_INT);
        });
        let sums = states.iter().map(|&(sum, gaps)| {
            if gaps > 0 && !self.na_rm { i64::MISSING } else { sum - gaps * i64::from(NA_INT) }
        });
        let counts = || groups.sizes().iter().zip(&states).map(|(n, s)| n - s.1 as u32).collect();
        (Sums::Whole(sums.collect()), self.mean.then(counts))
    }

    fn of_doubles(&self, values: &[f64], groups: &Groups) -> (Sums, Option<Vec<u32>>) {
        let (sums, counts) = if self.na_rm {
            let step = |(sum, count): &mut (Compensated, u32), x: f64| {
                let present = !x.is_nan();
                sum.add(f64::from_bits(x.to_bits() * u64::from(present)));
                *count += u32::from(present);
            };
            let (sums, counts) = groups.fold(values, Default::default(), step).into_iter().unzip();
            (sums, Some(counts))
        } else {
            (groups.fold(values, Compensated::default(), Compensated::add), None)
        };
        if sums.iter().all(Compensated::is_ordinary) {
            return (Sums::Ordinary(sums), counts);
        }
        let totals = groups.fold(values, Total::default(), |total, x| {
            if !(self.na_rm && x.is_nan()) {
                total.add(x, self.mean);
            }
        });
        (Sums::Any(totals), counts)
    }

    fn values(&self, sums: Sums, counts: impl Iterator<Item = f64>) -> Column {
        let mean = |(&sum, n): (&i64, f64)| if sum.is_missing() { NA_REAL } else { sum as f64 / n };
        Column::Double(match (sums, self.mean) {
            (Sums::Whole(sums), false) => return whole_numbers(&sums),
            (Sums::Whole(sums), true) => sums.iter().zip(counts).map(mean).collect(),
            (Sums::Ordinary(sums), false) => sums.iter().map(|sum| sum.high + sum.low).collect(),
            (sums, false) => sums.totals().iter().map(Total::value).collect(),
            (sums, true) => sums.totals().iter().zip(counts).map(|(sum, n)| sum.over(n)).collect(),
        })
    }

    /// Only a mean needs them.
    fn counts(&self, known: Option<Vec<u32>>, groups: &Groups) -> Vec<u32> {
        let sizes = || if self.mean { groups.sizes().to_vec() } else { vec![0; groups.count()] };
        known.unwrap_or_else(sizes)
    }
}

impl Mergeable for Sum {
    fn partial(&self, args: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        let (sums, counts) = self.add(&args[0], groups)?;
        let counts = Column::Long(self.counts(counts, groups).into_iter().map(i64::from).collect());
        let doubles = vec![i32::from(!args[0].is_integral()); groups.count()];
        Ok(to_columns(counts, &sums.totals(), doubles))
    }

    fn merge(&self, states: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        let merge = |total: &mut Total, later| total.merge(later, self.mean);
        let totals = groups.fold(&to_totals(states)?, Total::default(), merge);
        let doubles = vec![i32::from(states[5].cells::<i32>()?.contains(&1)); groups.count()];
        Ok(to_columns(add_counts(&states[0], groups)?, &totals, doubles))
    }

    fn finish(&self, states: &[Column]) -> Result<Column> {
        let (counts, totals) = (states[0].cells::<i64>()?, to_totals(states)?);
        let whole = |total: &Total| match total.value() {
            sum if sum.is_nan() => i64::MISSING,
            sum => sum as i64,
        };
        let fits = |total: &Total| total.ordinary.high.abs() < i64::MAX as f64 / 2.0;
        let sums = if states[5].cells::<i32>()?.contains(&1) || !totals.iter().all(fits) {
            Sums::Any(totals)
        } else {
            Sums::Whole(totals.iter().map(whole).collect())
        };
        Ok(self.values(sums, counts.iter().map(|&count| count as f64)))
    }

    fn of(&self, args: &[Column], groups: &Groups) -> Result<Column> {
        let (sums, counts) = self.add(&args[0], groups)?;
        Ok(self.values(sums, self.counts(counts, groups).into_iter().map(f64::from)))
    }
}
