//! Comparisons, and membership of a set.

use foldhash::HashSet;

use super::{Entry, Scalar, map1, map2};
use crate::data::{Cell, Column, NA_INT};
use crate::error::Result;
use crate::keys::real_bits;
use crate::spec::Spec;

macro_rules! comparison {
    ($op:tt) => {
        (stringify!($op), |_| Scalar::numeric(|x| Ok(Column::Logical(match (&x[0], &x[1]) {
            (Column::Text(a), Column::Text(b)) => map2(&a.codes, &b.codes, |i, j| {
                unless_missing(i, j, a.dictionary.bytes(i) $op b.dictionary.bytes(j))
            }),
            (Column::Long(a), Column::Long(b)) => map2(a, b, |a, b| unless_missing(a, b, a $op b)),
            (a, b) if a.is_integral() && b.is_integral() => {
                map2(a.cells::<i32>()?, b.cells::<i32>()?, |a, b| unless_missing(a, b, a $op b))
            }
            (a, b) => map2(&a.doubles()?, &b.doubles()?, |a, b| unless_missing(a, b, a $op b)),
        }))))
    };
}

/// Text is ordered by its bytes. R orders it by the locale, so only asks for `==` and `!=`.
pub const FUNCTIONS: &[Entry<Scalar>] = &[
    comparison!(==),
    comparison!(!=),
    comparison!(<),
    comparison!(<=),
    comparison!(>),
    comparison!(>=),
    ("is_in", is_in),
];

#[inline(always)]
fn unless_missing<T: Cell>(a: T, b: T, holds: bool) -> i32 {
    if a.is_missing() | b.is_missing() { NA_INT } else { holds.into() }
}

/// `NA` is a member if the set holds it, and so is `NaN`.
fn is_in(options: &Spec) -> Result<Scalar> {
    let values = options.get("values").column()?;
    if let Column::Text(text) = &values {
        let set: HashSet<Vec<u8>> =
            (0..values.rows()).filter_map(|row| Some(text.bytes(row)?.to_vec())).collect();
        let has_na = text.codes.contains(&0);
        return Scalar::new(move |x| {
            let text = x[0].text()?;
            let has =
                |code| if code == 0 { has_na } else { set.contains(text.dictionary.bytes(code)) };
            Ok(Column::Logical(text.codes.iter().map(|&code| has(code).into()).collect()))
        });
    }
    let set: HashSet<u64> = values.doubles()?.iter().map(|&x| real_bits(x)).collect();
    Scalar::numeric(move |x| {
        Ok(Column::Logical(map1(&x[0].doubles()?, |x| set.contains(&real_bits(x)).into())))
    })
}
