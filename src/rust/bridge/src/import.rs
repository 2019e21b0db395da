//! R vectors as columns. Numbers are borrowed; text becomes a dictionary.

use std::ffi::CStr;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;

use arrow_buffer::{Buffer, ScalarBuffer};
use extendr_api::SEXP;
use extendr_api::prelude::*;
use foldhash::{HashMap, HashMapExt};
use millrace_engine::data::{
    Batch, Cell, Cells, Column, Dictionary, FOREIGN, Objects, Part, Text, Values,
};
use millrace_engine::error::{Error, Result};
use millrace_engine::fast::Path;
use millrace_engine::keys::{Groups, prefetch};
use millrace_engine::memory::Picker;

use crate::api::*;
use crate::session::{Held, guarded};
use crate::stable::Stable;
use crate::to_r::allocate;

/// The class of `list(vector, size)`, which wraps a column that only R understands.
pub const OBJECTS: &str = "mill_objects";
/// The class of `list(nested, recipe)`: plain data for the engine to hold, and how R rebuilds it.
const CELLS: &str = "mill_cells";
/// Shorter vectors are copied, which is quicker than keeping them alive.
const BORROW_FROM: usize = 512;
const RECENT_STRINGS: usize = 1 << 13;
const MANY_STRINGS: usize = 1 << 17;
const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;

/// # Safety
/// `T` must be the element type of `vector`.
unsafe fn numbers<T: Cell>(vector: &Robj) -> Result<Values<T>> {
    let stable = Stable::of(vector)?;
    // SAFETY: the caller's promise.
    let values: &[T] = unsafe { stable.elements() };
    if values.len() < BORROW_FROM {
        return Ok(values.to_vec().into());
    }
    let start = NonNull::from(values).cast();
    let bytes = size_of_val(values);
    // SAFETY: the owner keeps the elements where they are, and unchanged.
    let buffer =
        unsafe { Buffer::from_custom_allocation(start, bytes, Arc::new(Held::new(stable))) };
    Ok(ScalarBuffer::from(buffer).into())
}

/// Adds a string as UTF-8 or, if it is not valid, as its own bytes. Returns its encoding unless
/// it is ASCII.
///
/// # Safety
/// `string` must be a live `CHARSXP`.
unsafe fn push(dictionary: &mut Dictionary, string: SEXP) -> Result<Option<i32>> {
    // SAFETY: R's strings end in a NUL.
    let (bytes, encoding) =
        unsafe { (CStr::from_ptr(R_CHAR(string)).to_bytes(), Rf_getCharCE(string)) };
    if bytes.is_ascii() || (encoding == UTF8 && str::from_utf8(bytes).is_ok()) {
        dictionary.push(bytes);
        return Ok((!bytes.is_ascii()).then_some(UTF8));
    }
    let mut translated = Vec::new();
    if encoding == NATIVE || encoding == LATIN1 {
        // SAFETY: the closure only borrows, and copies R's buffer before it frees it.
        unsafe {
            guarded(|| {
                let mark = vmaxget();
                translated.extend(CStr::from_ptr(Rf_translateCharUTF8(string)).to_bytes());
                vmaxset(mark);
                R_NilValue
            })?;
        }
    }
    // R spells a byte that it cannot translate as `<ff>`.
    let brackets = |text: &[u8]| text.iter().filter(|&&byte| byte == b'<').count();
    let exact = !translated.is_empty()
        && brackets(&translated) == brackets(bytes)
        && str::from_utf8(&translated).is_ok();
    dictionary.push(&if exact { translated } else { [&[FOREIGN, encoding as u8], bytes].concat() });
    Ok(Some(encoding))
}

/// A code for each string, and the string for each code, with `na` first. `None` if there are many.
fn few_codes(strings: &[SEXP], na: SEXP) -> Option<(Values<u32>, Vec<SEXP>)> {
    let (mut known, mut distinct) = (HashMap::new(), vec![na]);
    known.insert(na, 0);
    // Most columns have few strings, which this finds several times sooner than the map does.
    let mut recent =
        vec![(na, 0); (strings.len() / 8).clamp(1, RECENT_STRINGS).next_power_of_two()];
    let (mask, mut codes) = (recent.len() - 1, Vec::with_capacity(strings.len()));
    for strings in strings.chunks(RECENT_STRINGS) {
        if Path::KeyPartitions
            .taken(distinct.len() > MANY_STRINGS && 2 * distinct.len() > codes.len())
        {
            return None;
        }
        codes.extend(strings.iter().map(|&string| {
            let slot =
                &mut recent[((string.addr() as u64).wrapping_mul(SPREAD) >> 40) as usize & mask];
            if slot.0 != string {
                let code = known.entry(string).or_insert_with(|| {
                    distinct.push(string);
                    distinct.len() as u32 - 1
                });
                *slot = (string, *code);
            }
            slot.1
        }));
    }
    Some((codes.into(), distinct))
}

/// As [`few_codes`]. The engine's grouping keeps its tables in the CPU's cache.
fn many_codes(strings: &[SEXP], na: SEXP) -> Result<(Values<u32>, Vec<SEXP>)> {
    let addresses = [na].iter().chain(strings).map(|string| string.addr() as i64).collect();
    let groups = Groups::by(&[Column::Long(addresses)], strings.len() + 1)?;
    let others = groups.first()[1..].iter().map(|&row| strings[row as usize - 1]);
    Ok((groups.ids()[1..].to_vec().into(), [na].into_iter().chain(others).collect()))
}

/// R keeps one copy of each string in each encoding, so rows are told apart by address.
fn text(vector: &Robj, rows: Option<&[u32]>) -> Result<Text> {
    let stable = Stable::of(vector)?;
    // SAFETY: the caller has checked that it is a character vector; `NA` is a constant.
    let (strings, na): (&[SEXP], _) = unsafe { (stable.elements(), R_NaString) };
    let picked = rows.map(|rows| Vec::from_iter(rows.iter().map(|&row| strings[row as usize])));
    let strings = picked.as_deref().unwrap_or(strings);
    let (codes, distinct) = few_codes(strings, na).map_or_else(|| many_codes(strings, na), Ok)?;
    let (mut dictionary, mut encodings) = (Dictionary::default(), 0_u32);
    let copy = (strings.len() > 1).then(|| allocate(STRSXP, distinct.len())).transpose()?;
    for (at, &string) in distinct.iter().enumerate() {
        // R's strings are strewn over its heap. Each has a header, and then its bytes.
        if let Some(later) = distinct.get(at + 32) {
            [0, 64].into_iter().for_each(|byte| prefetch(later.wrapping_byte_add(byte)));
        }
        // SAFETY: `stable` keeps its strings alive, and `copy` has a place for each.
        unsafe {
            if at > 0
                && let Some(encoding) = push(&mut dictionary, string)?
            {
                encodings |= 1 << (encoding & 31);
            }
            if let Some(copy) = &copy {
                SET_STRING_ELT(copy.get(), at as isize, string);
            }
        }
    }
    if let Some(copy) = copy {
        dictionary.host_copy.get_or_init(|| Box::new(Held::new(copy)));
    }
    Ok(Text::new(
        codes,
        if encodings.count_ones() > 1 { dictionary } else { dictionary.known_distinct() },
    ))
}

/// Encodes some rows of a character vector. Other vectors are borrowed whole at no cost.
pub fn picker(vector: &Robj) -> Option<Picker> {
    let vector = (vector.rtype() == Rtype::Strings).then(|| vector.clone())?;
    Some(Rc::new(move |rows| text(&vector, Some(rows)).map(Column::Text)))
}

pub fn bytes(vector: &Robj) -> Result<Vec<u8>> {
    if vector.rtype() != Rtype::Raw {
        return Err(Error::internal("R sent something that is no raw vector."));
    }
    let stable = Stable::of(vector)?;
    // SAFETY: a raw vector holds bytes.
    Ok(unsafe { stable.elements() }.to_vec())
}

/// `NULL` has none.
pub fn integers(vector: &Robj) -> Result<Values<i32>> {
    if vector.is_null() {
        return Ok(Vec::new().into());
    }
    match column(vector)? {
        Column::Integer(values) => Ok(values),
        _ => Err(Error::internal("R sent something that is no integer vector.")),
    }
}

pub fn pair(list: &Robj) -> Result<(Robj, Robj)> {
    let mut items = list.as_list().into_iter().flat_map(|list| list.values());
    items
        .next()
        .zip(items.next())
        .ok_or_else(|| Error::internal("R sent something that is no pair."))
}

fn size(number: &Robj) -> Result<usize> {
    usize::try_from(number).map_err(|_| Error::internal("R sent something that is no size."))
}

pub fn column(vector: &Robj) -> Result<Column> {
    // SAFETY: each arm names the element type of its kind of vector.
    Ok(unsafe {
        match vector.rtype() {
            Rtype::Logicals => Column::Logical(numbers(vector)?),
            Rtype::Integers => Column::Integer(numbers(vector)?),
            Rtype::Doubles if vector.inherits("integer64") => Column::Long(numbers(vector)?),
            Rtype::Doubles => Column::Double(numbers(vector)?),
            Rtype::Strings => Column::Text(text(vector, None)?),
            _ if vector.inherits(crate::files::NESTED) => {
                crate::files::import_nested(vector)?.into_column()
            }
            _ if vector.inherits(CELLS) => {
                let (nested, recipe) = pair(vector)?;
                let recipe = crate::spec::parse(&recipe)?.str()?.into();
                let cells = Cells::new(crate::files::import_nested(&nested)?, Some(recipe));
                Column::Object(Objects::new(Part::Cells(cells)))
            }
            _ => {
                let (values, rows) = pair(vector)?;
                let handle = Box::new(Held::new(values));
                Column::Object(Objects::new(Part::Host { rows: size(&rows)? as u32, handle }))
            }
        }
    })
}

/// From `list(rows, columns)`, or from a block that the engine has decoded.
pub fn batch(list: &Robj) -> Result<Batch> {
    if list.rtype() == Rtype::ExternalPtr {
        let block = crate::spec::parse(list)?.handle::<crate::wire::Decoded>()?.take();
        return block.ok_or_else(|| Error::internal("A block was read twice."));
    }
    let (rows, columns) = pair(list)?;
    let (rows, columns) =
        (size(&rows)?, columns.as_list().into_iter().flat_map(|list| list.values()));
    let columns: Vec<Column> = columns.map(|vector| column(&vector)).collect::<Result<_>>()?;
    if columns.iter().any(|column| column.rows() != rows) {
        return Err(Error::internal("R sent columns of unequal lengths."));
    }
    Ok(Batch::positional(rows, columns))
}
