//! Columns as bare R vectors. R puts their classes back.

use std::mem::MaybeUninit;
use std::sync::Arc;

use extendr_api::prelude::*;
use foldhash::{HashMap, HashMapExt};
use millrace_engine::data::{Batch, Cell, Column, Dictionary, FOREIGN, Id, NA_INT, Objects, Text};
use millrace_engine::error::{Error, Result};
use millrace_engine::exec::Context;
use millrace_engine::exec::task::par_map;
use millrace_engine::io::nested::Cells;

use crate::api::*;
use crate::session::{Held, guarded};

/// The rows that are worth a task to copy.
pub const COPY_ROWS: usize = 1 << 15;

pub fn allocate(kind: u32, length: usize) -> Result<Robj> {
    // SAFETY: the closure owns nothing.
    unsafe { guarded(|| Rf_allocVector(kind, length as isize)) }
}

/// Page faults are most of the cost of filling a large new vector, and huge pages have fewer.
#[cfg(target_os = "linux")]
fn advise_huge_pages(start: *mut u8, bytes: usize) {
    const HUGE: usize = 2 << 20;
    if bytes >= 2 * HUGE {
        let skip = start.align_offset(HUGE);
        // SAFETY: the range is inside the vector, and advice changes no contents.
        unsafe {
            libc::madvise(start.add(skip).cast(), (bytes - skip) / HUGE * HUGE, libc::MADV_HUGEPAGE)
        };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: *mut u8, _: usize) {}

/// With a `context`, its threads share the copying, and so the page faults.
fn numbers<T: Cell>(kind: u32, pieces: &[Column], context: Option<&Context>) -> Result<Robj> {
    let rows = pieces.iter().map(Column::rows).sum();
    let vector = allocate(kind, rows)?;
    assert_eq!(size_of::<T>(), if kind == REALSXP { 8 } else { 4 });
    if rows == 0 {
        return Ok(vector);
    }
    // SAFETY: the vector is new and has room for these rows, and R does not run while they are set.
    let mut rest: &mut [MaybeUninit<T>] = unsafe {
        let start: *mut u8 =
            if kind == REALSXP { REAL(vector.get()).cast() } else { INTEGER(vector.get()).cast() };
        advise_huge_pages(start, rows * size_of::<T>());
        std::slice::from_raw_parts_mut(start.cast(), rows)
    };
    let mut parts = Vec::new();
    for piece in pieces {
        let part = |from: &'_ [T]| rest.split_off_mut(..from.len());
        let cells = piece.cells::<T>()?.chunks(COPY_ROWS);
        parts.extend(cells.clone().zip(cells.filter_map(part)));
    }
    share(rows, context, parts, |(from, to)| {
        to.iter_mut().zip(from).for_each(|(to, &cell)| *to = MaybeUninit::new(cell));
    })?;
    Ok(vector)
}

/// Does `work` on each of `parts`: on the threads of the `context`, if there is one.
fn share<T: Send>(
    rows: usize,
    context: Option<&Context>,
    parts: Vec<T>,
    work: impl Fn(T) + Sync,
) -> Result<()> {
    let all = || {
        let each = |part| {
            work(part);
            Ok(())
        };
        par_map(parts, each).map(drop)
    };
    match context {
        Some(context) => context.install(rows, all),
        None => all(),
    }
}

/// Makes an R string for each code, and puts them in `vector` from position `start`.
///
/// # Safety
/// `vector` must be a character vector with room for them.
unsafe fn make_strings(
    vector: &Robj,
    start: usize,
    dictionary: &Dictionary,
    codes: impl Iterator<Item = u32>,
) -> Result<()> {
    let mut codes = (start as isize..).zip(codes);
    // SAFETY: the closure only borrows, and each string is stored before the next is made.
    let made = unsafe {
        guarded(|| {
            for (at, code) in codes.by_ref() {
                let (encoding, bytes) = match dictionary.bytes(code) {
                    [FOREIGN, encoding, bytes @ ..] => (i32::from(*encoding), bytes),
                    bytes => (UTF8, bytes),
                };
                let make = || Rf_mkCharLenCE(bytes.as_ptr().cast(), bytes.len() as i32, encoding);
                SET_STRING_ELT(vector.get(), at, if code == 0 { R_NaString } else { make() });
            }
            R_NilValue
        })
    };
    made.map(drop)
}

fn held(handle: &(dyn std::any::Any + Send + Sync)) -> Result<&Robj> {
    handle.downcast_ref::<Held>().ok_or_else(|| Error::internal("A handle is not R's."))?.get()
}

/// The addresses of R's string for each code of a dictionary, unless that has more entries than
/// the `rows` that use it.
fn host_strings(dictionary: &Dictionary, rows: usize) -> Result<Option<&[usize]>> {
    if dictionary.host_copy.get().is_none() && dictionary.codes() < rows {
        let copy = allocate(STRSXP, dictionary.codes())?;
        // SAFETY: `copy` has just been made with this length.
        unsafe { make_strings(&copy, 0, dictionary, 0..dictionary.codes() as u32)? };
        dictionary.host_copy.get_or_init(|| Box::new(Held::new(copy)));
    }
    let Some(copy) = dictionary.host_copy.get() else { return Ok(None) };
    // SAFETY: a copy has a string for every code, and lives unchanged as long as its dictionary.
    Ok(Some(unsafe {
        let start = STRING_PTR_RO(held(copy.as_ref())?.get());
        std::slice::from_raw_parts(start.cast(), dictionary.codes())
    }))
}

fn strings(pieces: &[Column], context: Option<&Context>) -> Result<Robj> {
    let texts: Vec<&Text> = pieces.iter().map(Column::text).collect::<Result<_>>()?;
    let mut known = Vec::new();
    for run in texts.chunk_by(|a, b| Arc::ptr_eq(&a.dictionary, &b.dictionary)) {
        let rows = run.iter().map(|text| text.codes.len()).sum();
        known.resize(known.len() + run.len(), host_strings(&run[0].dictionary, rows)?);
    }
    let rows = pieces.iter().map(Column::rows).sum();
    let vector = allocate(STRSXP, rows)?;
    if rows == 0 {
        return Ok(vector);
    }
    // SAFETY: the vector has these rows. Nothing in R is younger, and R does not run until they are
    // set, so its collector need not be told of the stores, as `SET_STRING_ELT` would tell it.
    let mut rest: &mut [usize] = unsafe {
        std::slice::from_raw_parts_mut(STRING_PTR_RO(vector.get()).cast_mut().cast(), rows)
    };
    let (mut parts, mut unmade, mut start) = (Vec::new(), Vec::new(), 0);
    for (text, known) in texts.into_iter().zip(known) {
        let slots = rest.split_off_mut(..text.codes.len()).unwrap_or_default();
        match known {
            Some(known) => {
                let chunks = text.codes.chunks(COPY_ROWS).zip(slots.chunks_mut(COPY_ROWS));
                parts.extend(chunks.map(|(codes, slots)| (known, codes, slots)));
            }
            None => unmade.push((start, text)),
        }
        start += text.codes.len();
    }
    share(rows, context, parts, |(known, codes, slots)| {
        slots.iter_mut().zip(codes).for_each(|(slot, &code)| *slot = known[code as usize]);
    })?;
    for (start, text) in unmade {
        // SAFETY: `vector` has room for every piece.
        unsafe { make_strings(&vector, start, &text.dictionary, text.codes.iter().copied())? };
    }
    Ok(vector)
}

/// The vectors that the rows come from, and each row's place in them end to end.
fn objects(objects: &Objects) -> Result<Robj> {
    let (mut parts, mut starts, mut rows) = (Vec::new(), HashMap::new(), 0);
    let places = objects.locate().map(|place| {
        let Some((part, row)) = place else { return NA_INT };
        let start = starts.entry(part).or_insert_with(|| {
            parts.push(&objects.parts[part]);
            rows += objects.parts[part].rows;
            rows - objects.parts[part].rows
        });
        (*start + row) as i32
    });
    let places = numbers::<i32>(INTSXP, &[Column::Integer(places.collect())], None)?;
    let parts = parts.iter().map(|part| match part.handle.downcast_ref::<Cells>() {
        Some(cells) => crate::files::export_nested(&cells.nested),
        None => held(part.handle.as_ref()).cloned(),
    });
    let parts = parts.collect::<Result<Vec<_>>>()?;
    Ok(list!(parts = List::from_values(parts), places = places).into())
}

/// One vector from the pieces of a column.
pub fn pieces(pieces: &[Column]) -> Result<Robj> {
    vector(pieces, None)
}

/// As [`pieces`], with the help of the `context`'s threads.
pub fn vector(pieces: &[Column], context: Option<&Context>) -> Result<Robj> {
    let alike = pieces.iter().all(|piece| piece.kind() == pieces[0].kind());
    match pieces.first().filter(|_| alike) {
        Some(Column::Logical(_)) => numbers::<i32>(LGLSXP, pieces, context),
        Some(Column::Integer(_)) => numbers::<i32>(INTSXP, pieces, context),
        Some(Column::Double(_)) => numbers::<f64>(REALSXP, pieces, context),
        Some(Column::Long(_)) => numbers::<i64>(REALSXP, pieces, context),
        Some(Column::Text(_)) => strings(pieces, context),
        Some(Column::Object(only)) if pieces.len() == 1 => objects(only),
        _ => vector(&[Column::concat(pieces)?], context),
    }
}

/// As `list(rows, columns)`.
pub fn batch(batch: &Batch) -> Result<Robj> {
    batches(std::slice::from_ref(batch))
}

/// As [`batch`], for one or more batches end to end.
pub fn batches(batches: &[Batch]) -> Result<Robj> {
    let column = |&(id, _): &(Id, Column)| {
        pieces(&batches.iter().map(|batch| batch.get(id).cloned()).collect::<Result<Vec<_>>>()?)
    };
    let columns = batches[0].columns().iter().map(column).collect::<Result<Vec<_>>>()?;
    let rows: usize = batches.iter().map(Batch::rows).sum();
    Ok(list!(rows = rows as i32, columns = List::from_values(columns)).into())
}
