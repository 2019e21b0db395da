//! Functions that give one value for each group.

mod count;
mod extreme;
mod moments;
mod pick;
mod quantile;
mod sum;
pub mod total;

use super::Entry;
use crate::data::Column;
use crate::error::Result;
use crate::keys::Groups;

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
pub trait Mergeable: Send + Sync {
    fn partial(&self, args: &[Column], groups: &Groups) -> Result<Vec<Column>>;

    /// Combines the states of each group, which are in the order of the rows that they stand for.
    fn merge(&self, states: &[Column], groups: &Groups) -> Result<Vec<Column>>;

    fn finish(&self, states: &[Column]) -> Result<Column>;
}

pub(super) type GroupKernel = Box<dyn Fn(&[Column], &Groups) -> Result<Column> + Send + Sync>;

pub enum Summary {
    Mergeable(Box<dyn Mergeable>),
    /// Needs all the rows of a group at once.
    Holistic(GroupKernel),
}

impl Summary {
    fn mergeable(summary: impl Mergeable + 'static) -> Result<Self> {
        Ok(Summary::Mergeable(Box::new(summary)))
    }

    fn holistic(
        kernel: impl Fn(&[Column], &Groups) -> Result<Column> + Send + Sync + 'static,
    ) -> Result<Self> {
        Ok(Summary::Holistic(Box::new(kernel)))
    }

    /// The value of each group, from all its rows.
    pub fn of(&self, args: &[Column], groups: &Groups) -> Result<Column> {
        match self {
            Summary::Mergeable(summary) => summary.finish(&summary.partial(args, groups)?),
            Summary::Holistic(kernel) => kernel(args, groups),
        }
    }
}

/// Whole numbers as R gives them: integers if all fit, else doubles.
fn whole_numbers(values: &[i64]) -> Column {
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

/// The sum of a column of counts in each group.
fn add_counts(counts: &Column, groups: &Groups) -> Result<Column> {
    Ok(Column::Long(groups.fold(counts.cells::<i64>()?, 0, |sum, count| *sum += count).into()))
}

fn sizes(groups: &Groups) -> Column {
    Column::Long(groups.sizes().into_iter().map(i64::from).collect())
}
