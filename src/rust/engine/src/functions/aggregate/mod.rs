//! Functions that give one value for each group.

mod count;
mod extreme;
mod moments;
mod pick;
mod quantile;
mod ranked;
mod sum;
pub mod total;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::Entry;
use crate::data::Column;
use crate::error::Result;
use crate::fast::Path;
use crate::keys::Groups;
use crate::task::{par_map, threads};

pub(super) const MODULES: &[&[Entry<Summary>]] = &[
    count::FUNCTIONS,
    extreme::FUNCTIONS,
    moments::FUNCTIONS,
    pick::FUNCTIONS,
    quantile::FUNCTIONS,
    sum::FUNCTIONS,
];

/// A summary with a small state. States are plain columns with a row for each group, so they can
/// be joined, regrouped and stored like any other rows.
pub trait Mergeable: Any + Send + Sync {
    fn partial(&self, args: &[Column], groups: &Groups) -> Result<Vec<Column>>;

    /// Combines the states of each group, which are in the order of the rows that they stand for.
    fn merge(&self, states: &[Column], groups: &Groups) -> Result<Vec<Column>>;

    fn finish(&self, states: &[Column]) -> Result<Column>;

    /// Whether it needs more of the rows' order than which state has the first of them.
    fn follows_order(&self) -> bool {
        false
    }

    /// What stands in for it when rows come out of order. That takes their ranks as a last argument.
    fn ranked(&self) -> Option<Box<dyn Mergeable>> {
        None
    }

    /// The value of each group, from all its rows.
    fn of(&self, args: &[Column], groups: &Groups) -> Result<Column> {
        self.finish(&self.partial(args, groups)?)
    }
}

/// A summary and its arguments.
pub type Use<'a> = (&'a dyn Mergeable, Vec<Column>);

/// The state of each summary for each group.
pub fn partials(calls: &[Use], groups: &Groups) -> Result<Vec<Vec<Column>>> {
    let paired = Path::PairedSums.taken(threads() == 1 || calls.len() >= 2 * threads());
    let kinds = Vec::from_iter(calls.iter().map(|call| sum::kind(call).filter(|_| paired)));
    let mut order = Vec::from_iter(0..calls.len());
    order.sort_by_key(|&at| kinds[at]);
    let alike = order.chunk_by(|&a, &b| kinds[a].is_some() && kinds[a] == kinds[b]);
    let states = par_map(alike.flat_map(|alike| alike.chunks(2)), |pass| {
        let pass = Vec::from_iter(pass.iter().map(|&at| &calls[at]));
        let apart = || pass.iter().map(|(summary, args)| summary.partial(args, groups)).collect();
        sum::in_one_pass(&pass, groups).map_or_else(apart, Ok)
    })?;
    let mut states = Vec::from_iter(order.iter().zip(states.into_iter().flatten()));
    states.sort_by_key(|(at, _)| **at);
    Ok(states.into_iter().map(|(_, state)| state).collect())
}

pub type GroupKernel = Arc<dyn Fn(&[Column], &Groups) -> Result<Column> + Send + Sync>;

pub enum Summary {
    Mergeable(Box<dyn Mergeable>),
    /// Needs all the rows of a group at once.
    Holistic(GroupKernel, OutOfCore),
}

/// How a holistic summary is found for a group that is too large to hold.
pub enum OutOfCore {
    /// It is a count, to which repeated rows add nothing.
    Distinct,
    Selection(Selection),
}

/// The value depends on a few rows of the sorted group.
pub struct Selection {
    /// The arguments from this one on sort the rows.
    pub order_from: usize,
    /// Rows whose first argument is missing are left out.
    pub na_rm: bool,
    pub choose: Box<Choose>,
}

/// Given the number of rows, and of those with a first argument: which to read, and what of them.
type Choose = dyn Fn(usize, usize) -> (Range<usize>, GroupKernel) + Send + Sync;

impl Summary {
    pub fn first() -> Self {
        Summary::Mergeable(Box::new(pick::End { last: false, na_rm: false }))
    }

    fn mergeable(summary: impl Mergeable + 'static) -> Result<Self> {
        Ok(Summary::Mergeable(Box::new(summary)))
    }

    /// The value of each group, from all its rows.
    pub fn of(&self, args: &[Column], groups: &Groups) -> Result<Column> {
        match self {
            Summary::Mergeable(summary) => summary.of(args, groups),
            Summary::Holistic(kernel, _) => kernel(args, groups),
        }
    }
}

/// Whole numbers as R gives them: integers if all fit, else doubles.
pub fn whole_numbers(values: &[i64]) -> Column {
    use crate::data::{Cell, NA_INT, NA_REAL};
    if values.iter().all(|&x| x.is_missing() || x.abs() <= i32::MAX.into()) {
        Column::Integer(
            values.iter().map(|&x| if x.is_missing() { NA_INT } else { x as i32 }).collect(),
        )
    } else {
        Column::Double(
            values.iter().map(|&x| if x.is_missing() { NA_REAL } else { x as f64 }).collect(),
        )
    }
}

/// The values of one or two columns in each of some rows.
#[inline(always)]
fn rows_of<T: Copy, const K: usize>(
    columns: [&[T]; K],
    rows: Range<usize>,
) -> impl Iterator<Item = [T; K]> {
    const { assert!(K == 1 || K == 2) };
    let (first, last) = (&columns[0][rows.clone()], &columns[K - 1][rows]);
    first.iter().zip(last).map(|(&a, &b)| std::array::from_fn(|at| if at == 0 { a } else { b }))
}

/// The sum of a column of counts in each group.
fn add_counts(counts: &Column, groups: &Groups) -> Result<Column> {
    Ok(Column::Long(groups.fold(counts.cells::<i64>()?, 0, |sum, count| *sum += count).into()))
}

fn sizes(groups: &Groups) -> Column {
    Column::Long(groups.sizes().iter().copied().map(i64::from).collect())
}
