//! `median()` and `quantile()` of type 7, by selection within each group.

use super::{Entry, Summary};
use crate::data::{Column, NA_INT, NA_REAL};
use crate::error::{Error, Result};
use crate::exec::task::{par_map, ranges};
use crate::keys::Groups;
use crate::spec::Spec;

pub const FUNCTIONS: &[Entry<Summary>] = &[("median", median), ("quantile", quantile)];

/// Calls `f` with the present values of each group, and whether it had missing ones.
fn each_group<T: Send>(
    values: &Column,
    groups: &Groups,
    f: impl Fn(&mut [f64], bool) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (values, members) = (values.doubles()?, groups.members());
    let values: &[f64] = &values;
    let chunks = par_map(ranges(groups.count(), groups.count().div_ceil(64).max(1)), |chunk| {
        let mut present = Vec::new();
        let results = chunk.map(|group| {
            let rows = members.of(group);
            present.clear();
            present.extend(rows.iter().map(|&row| values[row as usize]).filter(|x| !x.is_nan()));
            let incomplete = present.len() < rows.len();
            f(&mut present, incomplete)
        });
        results.collect::<Result<Vec<T>>>()
    })?;
    Ok(chunks.into_iter().flatten().collect())
}

/// The value of rank `at`, from 0, and the next one if there is one.
fn neighbours(values: &mut [f64], at: usize) -> (f64, f64) {
    let (_, &mut low, above) = values.select_nth_unstable_by(at, f64::total_cmp);
    (low, above.iter().copied().reduce(f64::min).unwrap_or(low))
}

/// The median of integers is an integer unless some group has to average two.
fn median(options: &Spec) -> Result<Summary> {
    let na_rm = options.get("na_rm").flag();
    Summary::holistic(move |args, groups| {
        let medians = each_group(&args[0], groups, |values, incomplete| {
            if values.is_empty() || (incomplete && !na_rm) {
                return Ok((NA_REAL, false));
            }
            let (low, high) = neighbours(values, (values.len() - 1) / 2);
            Ok(if values.len() % 2 == 1 { (low, false) } else { (low.midpoint(high), true) })
        })?;
        Ok(if args[0].is_integral() && !medians.iter().any(|median| median.1) {
            Column::Integer(
                medians.iter().map(|&(x, _)| if x.is_nan() { NA_INT } else { x as i32 }).collect(),
            )
        } else {
            Column::Double(medians.iter().map(|median| median.0).collect())
        })
    })
}

fn quantile(options: &Spec) -> Result<Summary> {
    let (p, na_rm) = (options.get("p").number()?, options.get("na_rm").flag());
    Summary::holistic(move |args, groups| {
        let quantiles = each_group(&args[0], groups, |values, incomplete| {
            if incomplete && !na_rm {
                return Err(Error::user(
                    "eval",
                    "`quantile()`: missing values and NaN's not allowed if 'na.rm' is FALSE.",
                ));
            }
            if values.is_empty() {
                return Ok(NA_REAL);
            }
            let rank = 1.0 + (values.len() - 1) as f64 * p;
            let ((low, high), h) = (neighbours(values, rank as usize - 1), rank.fract());
            Ok(if h > 0.0 && high != low { (1.0 - h) * low + h * high } else { low })
        })?;
        Ok(Column::Double(quantiles.into()))
    })
}
