//! `sum()` and `mean()`.

use std::any::Any;

use super::total::{Compensated, Lanes, Total};
use super::{Entry, Mergeable, Summary, Use, add_counts, ranked, rows_of, whole_numbers};
use crate::data::{Cell, Column, NA_INT, NA_REAL};
use crate::error::Result;
use crate::keys::Groups;
use crate::simd::vectorised;

pub const FUNCTIONS: &[Entry<Summary>] = &[
    ("sum", "na_rm?", |options| {
        Summary::mergeable(Sum { mean: false, na_rm: options.get("na_rm").flag() })
    }),
    ("mean", "na_rm?", |options| {
        Summary::mergeable(Sum { mean: true, na_rm: options.get("na_rm").flag() })
    }),
];

/// The state is a count, the four parts of a [`Total`], and whether any term was a double.
#[derive(Clone, Copy)]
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

/// The sums, and how many terms each has if that is not the size of its group.
type Added = (Sums, Option<Vec<u32>>);

fn is_complete(values: &[i32]) -> bool {
    !vectorised(|| values.contains(&NA_INT))
}

/// For one or two columns that lack no value.
fn of_complete<const K: usize>(columns: [&[i32]; K], groups: &Groups) -> [Added; K] {
    let mut states = vec![[0; K]; groups.count()];
    let step =
        |sums: &mut [i64; K], x: [i32; K]| (0..K).for_each(|at| sums[at] += i64::from(x[at]));
    groups.advance(&mut states, |rows| rows_of(columns, rows), step);
    std::array::from_fn(|at| (Sums::Whole(states.iter().map(|sums| sums[at]).collect()), None))
}

/// For one or two columns, with the same `na_rm`.
fn of_doubles<const K: usize>(calls: [(&Sum, &[f64]); K], groups: &Groups) -> [Added; K] {
    let values = |rows| rows_of(calls.map(|call| call.1), rows);
    if !calls[0].0.na_rm {
        let mut states = vec![Lanes::<K>::ZERO; groups.count()];
        groups.advance(&mut states, values, Lanes::add);
        return std::array::from_fn(|at| {
            let ((call, values), sums) = (calls[at], states.iter().map(|sums| sums.lane(at)));
            (call.checked(sums.collect(), values, groups), None)
        });
    }
    let mut states = vec![(Lanes::<K>::ZERO, [0_u32; K]); groups.count()];
    groups.advance(&mut states, values, |(sums, counts), x| {
        sums.add(x.map(|x| f64::from_bits(x.to_bits() * u64::from(!x.is_nan()))));
        (0..K).for_each(|at| counts[at] += u32::from(!x[at].is_nan()));
    });
    std::array::from_fn(|at| {
        let (sums, counts) = states.iter().map(|(sums, n)| (sums.lane(at), n[at])).unzip();
        (calls[at].0.checked(sums, calls[at].1, groups), Some(counts))
    })
}

/// Sums and means of one kind can share a pass.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Whole,
    Double { na_rm: bool },
}

pub(super) fn kind((summary, args): &Use) -> Option<Kind> {
    let Sum { na_rm, .. } = *(*summary as &dyn Any).downcast_ref()?;
    Some(if args[0].is_integral() { Kind::Whole } else { Kind::Double { na_rm } })
}

/// The states of two calls, if both are sums or means that one pass can serve. Finding a row's
/// state takes longer than adding to it, so the second column costs little.
pub(super) fn in_one_pass(calls: &[&Use], groups: &Groups) -> Option<Vec<Vec<Column>>> {
    let [(a, x), (b, y)] = calls else { return None };
    let [a, b] = [*a, *b].map(|summary| (summary as &dyn Any).downcast_ref::<Sum>());
    let (a, b) = a.zip(b)?;
    let [first, second] = match (&x[0], &y[0]) {
        (Column::Double(x), Column::Double(y)) if a.na_rm == b.na_rm => {
            of_doubles([(a, x), (b, y)], groups)
        }
        (Column::Integer(x) | Column::Logical(x), Column::Integer(y) | Column::Logical(y))
            if is_complete(x) && is_complete(y) =>
        {
            of_complete([x, y], groups)
        }
        _ => return None,
    };
    Some(vec![a.state(first, &x[0], groups), b.state(second, &y[0], groups)])
}

impl Sum {
    fn add(&self, values: &Column, groups: &Groups) -> Result<Added> {
        let [added] = match values {
            Column::Double(values) => of_doubles([(self, values)], groups),
            other if is_complete(other.cells()?) => of_complete([other.cells()?], groups),
            other => [self.of_incomplete(other.cells()?, groups)],
        };
        Ok(added)
    }

    fn of_incomplete(&self, values: &[i32], groups: &Groups) -> Added {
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

    /// Adds the values again, with more care, if a sum is not ordinary.
    fn checked(&self, sums: Vec<Compensated>, values: &[f64], groups: &Groups) -> Sums {
        if sums.iter().all(Compensated::is_ordinary) {
            return Sums::Ordinary(sums);
        }
        Sums::Any(groups.fold(values, Total::default(), |total, x| {
            if !(self.na_rm && x.is_nan()) {
                total.add(x, self.mean);
            }
        }))
    }

    fn state(&self, (sums, counts): Added, values: &Column, groups: &Groups) -> Vec<Column> {
        let counts = Column::Long(self.counts(counts, groups).into_iter().map(i64::from).collect());
        to_columns(counts, &sums.totals(), vec![i32::from(!values.is_integral()); groups.count()])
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
        Ok(self.state(self.add(&args[0], groups)?, &args[0], groups))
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

    fn ranked(&self) -> Option<Box<dyn Mergeable>> {
        (!self.mean && !self.na_rm).then(|| ranked::sum(*self))
    }

    fn of(&self, args: &[Column], groups: &Groups) -> Result<Column> {
        let (sums, counts) = self.add(&args[0], groups)?;
        Ok(self.values(sums, self.counts(counts, groups).into_iter().map(f64::from)))
    }
}
