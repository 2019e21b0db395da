//! Running sums, products, extremes and logic.

use super::{Entry, Window};
use crate::data::{Column, NA_INT, is_na_real};
use crate::error::Result;
use crate::exec::task::warn;
use crate::functions::aggregate::total::Total;
use crate::keys::Groups;

pub const FUNCTIONS: &[Entry<Window>] = &[
    ("cumsum", |_| Window::new(true, cumsum)),
    ("cumprod", |_| Window::new(true, |x, groups| running(x, groups, 1.0, |a, b| a * b))),
    ("cummean", |_| Window::new(true, cummean)),
    ("cummax", |_| Window::new(true, |x, groups| extreme(x, groups, 1))),
    ("cummin", |_| Window::new(true, |x, groups| extreme(x, groups, -1))),
    ("cumany", |_| Window::new(true, |x, groups| quantifier(x, groups, 1))),
    ("cumall", |_| Window::new(true, |x, groups| quantifier(x, groups, 0))),
];

fn cumsum(x: &[Column], groups: &Groups) -> Result<Column> {
    if let Column::Double(values) = &x[0] {
        let sums = groups.scan(values, Total::default(), |total, x| {
            total.add(x, true);
            total.value()
        });
        return Ok(Column::Double(sums.into()));
    }
    let sums = groups.scan(x[0].cells::<i32>()?, 0_i32, |sum, x| {
        *sum = match sum.checked_add(x) {
            _ if *sum == NA_INT || x == NA_INT => NA_INT,
            Some(next) if next != NA_INT => next,
            _ => {
                warn("integer overflow in 'cumsum'; use 'cumsum(as.numeric(.))'");
                NA_INT
            }
        };
        *sum
    });
    Ok(Column::Integer(sums.into()))
}

/// A missing value lasts, and `NA` replaces `NaN`.
fn running(
    x: &[Column],
    groups: &Groups,
    start: f64,
    step: impl Fn(f64, f64) -> f64,
) -> Result<Column> {
    let values = groups.scan(&x[0].doubles()?, start, |state, x| {
        if !state.is_nan() || is_na_real(x) {
            *state = if x.is_nan() { x } else { step(*state, x) };
        }
        *state
    });
    Ok(Column::Double(values.into()))
}

fn cummean(x: &[Column], groups: &Groups) -> Result<Column> {
    let means = groups.scan(&x[0].doubles()?, (0.0_f64, 0.0), |(sum, count), x| {
        if !sum.is_nan() {
            *sum += x;
        }
        *count += 1.0;
        *sum / *count
    });
    Ok(Column::Double(means.into()))
}

fn extreme(x: &[Column], groups: &Groups, sign: i32) -> Result<Column> {
    if !x[0].is_integral() {
        let sign = f64::from(sign);
        return running(
            x,
            groups,
            -sign * f64::INFINITY,
            |a, b| if a * sign > b * sign { a } else { b },
        );
    }
    let values = groups.scan(x[0].cells::<i32>()?, -sign * i32::MAX, |best, x| {
        if *best != NA_INT && (x == NA_INT || x * sign > *best * sign) {
            *best = x;
        }
        *best
    });
    Ok(Column::Integer(values.into()))
}

fn quantifier(x: &[Column], groups: &Groups, decisive: i32) -> Result<Column> {
    let values = groups.scan(x[0].cells::<i32>()?, 1 - decisive, |state, x| {
        if *state != decisive && x != 1 - decisive {
            *state = x;
        }
        *state
    });
    Ok(Column::Logical(values.into()))
}
