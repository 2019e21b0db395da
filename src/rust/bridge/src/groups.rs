//! Finds the groups of R's own vectors, and calls an R function for each of them.

use extendr_api::SEXP;
use extendr_api::prelude::*;
use millrace_engine::data::Column;
use millrace_engine::error::{Error, Result};
use millrace_engine::keys::{Groups, prefetch};

use crate::api::*;
use crate::session::{context, entry, guarded};
use crate::spec::parse;
use crate::{export, import};

/// How many rows of the next group are fetched into the CPU's cache while R works on this one.
const FETCHED: usize = 64;

/// For a batch of keys: the `first` row of each group, its size, and the `order` of rows that
/// brings each group together. Rows count from 1.
#[extendr]
fn rust_locate(keys: Robj, sorted: bool, settings: Robj) -> Robj {
    entry(|| {
        let keys = import::batch(&keys)?;
        let (rows, keys) = (keys.rows(), Vec::from_iter(keys.into_columns().map(|key| key.1)));
        let groups = context(&parse(&settings)?)?.offload(rows, move || {
            let groups = Groups::by(&keys, rows)?;
            let groups = if sorted { groups.sorted(&keys)? } else { groups };
            groups.members();
            Ok(groups)
        })?;
        let integers = |values: &[u32], from: i32| {
            export::pieces(&[Column::Integer(values.iter().map(|&x| x as i32 + from).collect())])
        };
        let (first, sizes) = (integers(groups.first(), 1)?, integers(groups.sizes(), 0)?);
        Ok(list!(first = first, sizes = sizes, order = integers(&groups.members().rows, 1)?).into())
    })
}

/// A new vector with the `rows`, from 1, of a vector without attributes. `next` are wanted soon.
///
/// # Safety
/// The rows must be in `column`, which is logical, integer, double or character.
unsafe fn cut(column: SEXP, rows: &[i32], next: &[i32]) -> SEXP {
    unsafe fn copy<T: Copy>(from: *const T, to: *mut T, rows: &[i32]) {
        for (at, &row) in rows.iter().enumerate() {
            // SAFETY: as for `cut`, and `to` has a place for each row.
            unsafe { to.add(at).write(from.add(row as usize - 1).read()) };
        }
    }
    // SAFETY: the caller's promise. Only asking for `from` may allocate, so that comes first.
    unsafe {
        let (kind, from) = (TYPEOF(column) as u32, DATAPTR_RO(column));
        let part = Rf_allocVector(kind, rows.len() as isize);
        match kind {
            REALSXP => copy(from.cast(), REAL(part), rows),
            STRSXP => (0..).zip(rows).for_each(|(at, &row)| {
                SET_STRING_ELT(part, at, from.cast::<SEXP>().add(row as usize - 1).read());
            }),
            _ => copy(from.cast(), INTEGER(part), rows),
        }
        let width = if matches!(kind, REALSXP | STRSXP) { 8 } else { 4 };
        for &row in next.iter().take(FETCHED) {
            prefetch(from.wrapping_byte_add(width * (row as usize - 1)));
        }
        part
    }
}

/// Whether `column` has a part for each of `groups`, or else can be cut up to `last_row`.
fn is_usable(column: &Robj, groups: usize, last_row: usize) -> bool {
    match column.rtype() {
        Rtype::List => column.len() == groups,
        Rtype::Logicals | Rtype::Integers | Rtype::Doubles | Rtype::Strings => {
            column.len() >= last_row
        }
        _ => false,
    }
}

fn members<'a>(order: &'a Robj, sizes: &[i32]) -> Result<Vec<&'a [i32]>> {
    // SAFETY: it is checked to be an integer vector.
    let mut rest = if order.is_integer() { unsafe { import::elements(order)? } } else { &[][..] };
    let ordered = rest.iter().all(|&row| row > 0);
    let rows: Option<_> = sizes.iter().map(|&size| rest.split_off(..size as usize)).collect();
    rows.filter(|_| ordered).ok_or_else(|| Error::internal("R sent groups without their rows."))
}

/// The value of `call` in `env` for each group. Its arguments are names, which are bound to the
/// group's parts of `columns`; `marker` is bound to its number. A column is a list of parts, or is
/// cut as each group's turn comes, since R's collector is slow to go over many live vectors.
#[extendr]
fn rust_each_group(
    call: Robj,
    env: Robj,
    marker: Robj,
    columns: List,
    order: Robj,
    sizes: &[i32],
) -> Robj {
    entry(|| {
        let (members, columns) = (members(&order, sizes)?, Vec::from_iter(columns.values()));
        let last_row = members.iter().copied().flatten().max().map_or(0, |&row| row as usize);
        let usable = columns.iter().all(|column| is_usable(column, members.len(), last_row));
        if !usable || call.len() != columns.len() + 1 {
            return Err(Error::internal("R sent columns that do not fit their groups."));
        }
        let values = export::allocate(VECSXP, members.len())?;
        // SAFETY: the closure only borrows, the columns are checked, and `bind` protects its value.
        unsafe {
            let bind = |name: SEXP, value: SEXP| {
                Rf_defineVar(name, Rf_protect(value), env.get());
                Rf_unprotect(1);
            };
            guarded(|| {
                for (group, rows) in (0..).zip(&members) {
                    bind(marker.get(), Rf_ScalarInteger(group as i32 + 1));
                    let next = members.get(group as usize + 1).copied().unwrap_or_default();
                    let mut argument = call.get();
                    for column in columns.iter().map(|column| column.get()) {
                        argument = CDR(argument);
                        let listed = TYPEOF(column) as u32 == VECSXP;
                        let part = if listed {
                            VECTOR_ELT(column, group)
                        } else {
                            cut(column, rows, next)
                        };
                        bind(CAR(argument), part);
                    }
                    let value = R_forceAndCall(call.get(), columns.len() as i32, env.get());
                    SET_VECTOR_ELT(values.get(), group, value);
                    if group % 256 == 255 {
                        R_CheckUserInterrupt();
                    }
                }
                values.get()
            })
        }
    })
}

extendr_module! {
    mod groups;
    fn rust_locate;
    fn rust_each_group;
}
