//! Columns as bare R vectors. R puts their classes back.

use std::mem::MaybeUninit;
use std::sync::Arc;

use arrow_buffer::ToByteSlice;
use extendr_api::SEXP;
use extendr_api::prelude::*;
use millrace_engine::data::{
    Batch, Cells, Column, Dictionary, FOREIGN, Id, NA_INT, Objects, Part, Text,
};
use millrace_engine::error::{Error, Result};
use millrace_engine::exec::Context;
use millrace_engine::task::par_map;
use millrace_engine::with_cells;

use crate::api::*;
use crate::pages;
use crate::session::{Held, guarded};
use crate::to_r::{allocate, record};

/// The rows that are worth a task to copy.
pub const COPY_ROWS: usize = 1 << 15;

/// Some of the bytes of a new vector, and what goes there.
struct Fill<'a> {
    from: &'a [u8],
    to: &'a mut [MaybeUninit<u8>],
    huge: bool,
}

impl Fill<'_> {
    fn run(self) -> Result<()> {
        if !self.huge {
            pages::populate(self.to);
        }
        self.to.iter_mut().zip(self.from).for_each(|(to, &byte)| *to = MaybeUninit::new(byte));
        Ok(())
    }
}

/// A new vector for a column of numbers, and the `fills` that set its values. `None` for any
/// other column.
///
/// # Safety
/// The vector must outlive the fills, and must not be read until they have run.
unsafe fn numbers<'a>(pieces: &'a [Column], fills: &mut Vec<Fill<'a>>) -> Result<Option<Robj>> {
    let (kind, width) = match pieces[0] {
        Column::Logical(_) => (LGLSXP, 4),
        Column::Integer(_) => (INTSXP, 4),
        Column::Double(_) | Column::Long(_) => (REALSXP, 8),
        Column::Text(_) | Column::Object(_) => return Ok(None),
    };
    let rows = pieces.iter().map(Column::rows).sum();
    let vector = allocate(kind, rows)?;
    if rows == 0 {
        return Ok(Some(vector));
    }
    // SAFETY: the vector is new and has room for these rows, and R's collector moves nothing.
    let mut rest: &mut [MaybeUninit<u8>] = unsafe {
        let start: *mut u8 =
            if kind == REALSXP { REAL(vector.get()).cast() } else { INTEGER(vector.get()).cast() };
        std::slice::from_raw_parts_mut(start.cast(), rows * width)
    };
    let huge = pages::prefer_huge(rest);
    let bytes = pieces.iter().map(|piece| with_cells!(piece, |cells| cells[..].to_byte_slice()));
    for from in bytes.flat_map(|bytes| bytes.chunks(COPY_ROWS * width)) {
        fills.extend(rest.split_off_mut(..from.len()).map(|to| Fill { from, to, huge }));
    }
    Ok(Some(vector))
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

pub fn held(handle: &(dyn std::any::Any + Send + Sync)) -> Result<&Robj> {
    handle.downcast_ref::<Held>().ok_or_else(|| Error::internal("A handle is not R's."))?.get()
}

/// R's string for each code of a dictionary, unless that has more entries than the `rows` that use
/// it.
fn host_strings(dictionary: &Dictionary, rows: usize) -> Result<Option<&[SEXP]>> {
    if dictionary.host_copy.get().is_none() && dictionary.codes() < rows {
        let copy = allocate(STRSXP, dictionary.codes())?;
        // SAFETY: `copy` has just been made with this length.
        unsafe { make_strings(&copy, 0, dictionary, 0..dictionary.codes() as u32)? };
        dictionary.host_copy.get_or_init(|| Box::new(Held::new(copy)));
    }
    let Some(copy) = dictionary.host_copy.get() else { return Ok(None) };
    let copy = held(copy.as_ref())?;
    // SAFETY: a copy is an ordinary vector with a string for every code, and lives unchanged as
    // long as its dictionary.
    Ok(Some(unsafe { std::slice::from_raw_parts(STRING_PTR_RO(copy.get()), dictionary.codes()) }))
}

/// One character vector from the pieces of a column of text.
pub fn strings(pieces: &[Column]) -> Result<Robj> {
    let texts: Vec<&Text> = pieces.iter().map(Column::text).collect::<Result<_>>()?;
    let vector = allocate(STRSXP, pieces.iter().map(Column::rows).sum())?;
    let mut start = 0;
    for run in texts.chunk_by(|a, b| Arc::ptr_eq(&a.dictionary, &b.dictionary)) {
        let rows = run.iter().map(|text| text.codes.len()).sum();
        let known = host_strings(&run[0].dictionary, rows)?;
        for text in run {
            // SAFETY: `vector` is ordinary, and has room for every piece.
            unsafe {
                let to = vector.get();
                match known {
                    Some(known) => {
                        (start as isize..).zip(&text.codes[..]).for_each(|(at, &code)| {
                            SET_STRING_ELT(to, at, known[code as usize]);
                        })
                    }
                    None => {
                        make_strings(&vector, start, &text.dictionary, text.codes.iter().copied())?
                    }
                }
            }
            start += text.codes.len();
        }
    }
    Ok(vector)
}

/// The vectors that the rows come from, the recipes of those that R must first rebuild, and each
/// row's place in them end to end.
fn objects(objects: &Objects) -> Result<Robj> {
    let objects = objects.compact()?;
    let places = objects.codes.iter().map(|&code| if code == 0 { NA_INT } else { code as i32 });
    let places = pieces(&[Column::Integer(places.collect())])?;
    let parts = objects.parts.list().iter().map(|part| match &**part {
        Part::Cells(cells) => crate::files::export_nested(&cells.nested),
        Part::Host { handle, .. } => held(handle.as_ref()).cloned(),
    });
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let recipes = objects.parts.list().iter().map(|part| Cells::of(part).ok()?.recipe.clone());
    let recipes = strings(&[Column::Text(recipes.collect())])?;
    record!(parts = parts, recipes = recipes, places = places)
}

/// One vector from the pieces of a column.
pub fn pieces(pieces: &[Column]) -> Result<Robj> {
    Ok(vectors(vec![pieces.to_vec()], None)?.remove(0))
}

/// As [`pieces`], for each of several columns. The threads of a `context` copy the numbers, and so
/// share their page faults, while R's own thread makes the vectors that only it can.
pub fn vectors(mut columns: Vec<Vec<Column>>, context: Option<&Context>) -> Result<Vec<Robj>> {
    for pieces in &mut columns {
        let kind = pieces.first().map(Column::kind).filter(|&kind| kind != "object");
        if kind.is_none() || pieces.iter().any(|piece| Some(piece.kind()) != kind) {
            *pieces = vec![Column::concat(pieces)?];
        }
    }
    let mut fills = Vec::new();
    // SAFETY: `made` outlives the fills, and its vectors are returned only if all of them have run.
    let made = columns.iter().map(|pieces| unsafe { numbers(pieces, &mut fills) });
    let made = made.collect::<Result<Vec<_>>>()?;
    let complete = |(made, pieces): (&Option<Robj>, &Vec<Column>)| match (made, &pieces[0]) {
        (Some(vector), _) => Ok(vector.clone()),
        (None, Column::Object(only)) => objects(only),
        (None, _) => strings(pieces),
    };
    let fill = || par_map(fills, Fill::run).map(drop);
    let others = || made.iter().zip(&columns).map(complete).collect();
    match context {
        Some(context) => context.beside(fill, others),
        None => fill().and_then(|()| others()),
    }
}

/// As `list(rows, columns)`.
pub fn batch(batch: &Batch) -> Result<Robj> {
    batches(std::slice::from_ref(batch))
}

/// As [`batch`], for one or more batches end to end.
pub fn batches(batches: &[Batch]) -> Result<Robj> {
    let column =
        |&(id, _): &(Id, Column)| batches.iter().map(|batch| batch.get(id).cloned()).collect();
    let columns = vectors(batches[0].columns().iter().map(column).collect::<Result<_>>()?, None)?;
    let rows: usize = batches.iter().map(Batch::rows).sum();
    record!(rows = rows as i32, columns = columns)
}
