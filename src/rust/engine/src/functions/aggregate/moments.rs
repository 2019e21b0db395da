//! Variance, standard deviation, covariance and correlation.

use super::{Entry, Mergeable, Summary};
use crate::data::{Column, NA_REAL};
use crate::error::Result;
use crate::exec::task::warn;
use crate::keys::Groups;
use crate::spec::Spec;

pub const FUNCTIONS: &[Entry<Summary>] = &[
    ("var", |options| spread::<1>(options, |m| m.covariance(0, 0))),
    ("sd", |options| spread::<1>(options, |m| m.covariance(0, 0).sqrt())),
    ("cov", |options| spread::<2>(options, |m| m.covariance(0, 1))),
    ("cor", |options| spread::<2>(options, correlation)),
];

/// Sums about a centre that is near the mean, so that no digits cancel.
#[derive(Clone, Copy)]
struct Moments<const K: usize> {
    count: f64,
    incomplete: f64,
    centre: [f64; K],
    deviations: [f64; K],
    products: [[f64; K]; K],
}

impl<const K: usize> Moments<K> {
    const EMPTY: Self = Moments {
        count: 0.0,
        incomplete: 0.0,
        centre: [0.0; K],
        deviations: [0.0; K],
        products: [[0.0; K]; K],
    };

    fn fields(&mut self) -> impl Iterator<Item = &mut f64> {
        let sums = self
            .centre
            .iter_mut()
            .chain(&mut self.deviations)
            .chain(self.products.as_flattened_mut());
        [&mut self.count, &mut self.incomplete].into_iter().chain(sums)
    }

    #[inline(always)]
    fn add(&mut self, row: [f64; K]) {
        let d: [f64; K] = std::array::from_fn(|i| row[i] - self.centre[i]);
        for i in 0..K {
            self.deviations[i] += d[i];
            (0..K).for_each(|j| self.products[i][j] += d[i] * d[j]);
        }
    }

    /// The same sums about another centre.
    fn moved(mut self, centre: [f64; K]) -> Self {
        let (d, s): ([f64; K], _) =
            (std::array::from_fn(|i| self.centre[i] - centre[i]), self.deviations);
        for i in 0..K {
            self.deviations[i] += self.count * d[i];
            (0..K).for_each(|j| {
                self.products[i][j] += d[i] * s[j] + d[j] * s[i] + self.count * d[i] * d[j]
            });
        }
        Moments { centre, ..self }
    }

    fn merge(&mut self, other: Self) {
        let incomplete = self.incomplete + other.incomplete;
        if self.count == 0.0 {
            *self = other;
        } else if other.count > 0.0 {
            let share = other.count / (self.count + other.count);
            let centre = std::array::from_fn(|i| {
                self.centre[i] + share * (other.centre[i] - self.centre[i])
            });
            let mut other = other.moved(centre);
            *self = self.moved(centre);
            self.fields().zip(other.fields()).for_each(|(sum, term)| *sum += *term);
            self.centre = centre;
        }
        self.incomplete = incomplete;
    }

    fn covariance(&self, i: usize, j: usize) -> f64 {
        let product = self.products[i][j];
        let excess = if product.is_infinite() {
            0.0
        } else {
            self.deviations[i] * self.deviations[j] / self.count
        };
        let covariance = (product - excess) / (self.count - 1.0);
        if i == j && covariance < 0.0 { 0.0 } else { covariance }
    }
}

fn correlation(moments: &Moments<2>) -> f64 {
    let [x, y] = [0, 1].map(|i| moments.covariance(i, i).sqrt());
    if x == 0.0 || y == 0.0 {
        warn("the standard deviation is zero");
        return NA_REAL;
    }
    (moments.covariance(0, 1) / (x * y)).clamp(-1.0, 1.0)
}

struct Spread<const K: usize> {
    na_rm: bool,
    value: fn(&Moments<K>) -> f64,
}

fn spread<const K: usize>(options: &Spec, value: fn(&Moments<K>) -> f64) -> Result<Summary> {
    Summary::mergeable(Spread { na_rm: options.get("na_rm").flag(), value })
}

fn to_columns<const K: usize>(mut states: Vec<Moments<K>>) -> Vec<Column> {
    let mut columns = vec![Vec::new(); 2 + 2 * K + K * K];
    for state in &mut states {
        columns.iter_mut().zip(state.fields()).for_each(|(column, field)| column.push(*field));
    }
    columns.into_iter().map(|values| Column::Double(values.into())).collect()
}

fn to_moments<const K: usize>(columns: &[Column]) -> Result<Vec<Moments<K>>> {
    let columns: Vec<&[f64]> =
        columns.iter().map(|column| Ok(&column.cells()?[..])).collect::<Result<_>>()?;
    let mut states = vec![Moments::EMPTY; columns[0].len()];
    for (at, state) in states.iter_mut().enumerate() {
        state.fields().zip(&columns).for_each(|(field, column)| *field = column[at]);
    }
    Ok(states)
}

impl<const K: usize> Mergeable for Spread<K> {
    fn partial(&self, args: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        let args: Vec<_> = args.iter().map(Column::doubles).collect::<Result<_>>()?;
        let args: [&[f64]; K] = std::array::from_fn(|i| &args[i][..]);
        let rows = || {
            groups
                .ids()
                .iter()
                .enumerate()
                .map(|(row, &id)| (id as usize, args.map(|arg| arg[row])))
        };
        let complete = |row: &[f64; K]| !row.iter().any(|x| x.is_nan());
        let mut states = vec![Moments::<K>::EMPTY; groups.count()];
        // Measured from the first value, the mean of equal values is exact.
        for (id, row) in rows() {
            let state = &mut states[id];
            if !complete(&row) {
                state.incomplete += 1.0;
                continue;
            }
            if state.count == 0.0 {
                state.centre = row;
            }
            state.count += 1.0;
            (0..K).for_each(|i| state.deviations[i] += row[i] - state.centre[i]);
        }
        for state in states.iter_mut().filter(|state| state.count > 0.0) {
            (0..K).for_each(|i| state.centre[i] += state.deviations[i] / state.count);
            state.deviations = [0.0; K];
        }
        rows().filter(|(_, row)| complete(row)).for_each(|(id, row)| states[id].add(row));
        Ok(to_columns(states))
    }

    fn merge(&self, states: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        Ok(to_columns(groups.fold(&to_moments::<K>(states)?, Moments::EMPTY, Moments::merge)))
    }

    fn finish(&self, states: &[Column]) -> Result<Column> {
        let value = |state: &Moments<K>| {
            let unknown = state.count < 2.0 || (state.incomplete > 0.0 && !self.na_rm);
            if unknown { NA_REAL } else { (self.value)(state) }
        };
        Ok(Column::Double(to_moments(states)?.iter().map(value).collect()))
    }
}
