//! Takes Arrow C streams from other R packages.

use std::cell::RefCell;
use std::ffi::c_void;
use std::rc::Rc;

use extendr_api::SEXP;
use extendr_api::prelude::*;
use millrace_engine::io::stream::{ArrowStream, FFI_ArrowArrayStream};
use millrace_engine::spec::Spec;

use crate::files::from_json;
use crate::session::{R_NilValue, entry};
use crate::spec::{handle, parse};

#[allow(improper_ctypes, reason = "`SEXP` points to an opaque type")]
unsafe extern "C" {
    fn R_ExternalPtrAddr(pointer: SEXP) -> *mut c_void;
    fn R_MakeExternalPtr(address: *mut c_void, tag: SEXP, kept: SEXP) -> SEXP;
}

/// A pointer to an empty `ArrowArrayStream`, for another package to fill.
#[extendr]
fn rust_new_stream() -> Robj {
    let stream = Rc::new(RefCell::new(FFI_ArrowArrayStream::empty()));
    let (address, owner) = (stream.as_ptr(), handle(Spec::Handle(stream)));
    // SAFETY: the pointer keeps the stream's owner alive.
    unsafe { Robj::from_sexp(R_MakeExternalPtr(address.cast(), R_NilValue, owner.get())) }
}

/// Takes over the stream at `pointer`, and describes its columns.
#[extendr]
fn rust_open_stream(pointer: Robj, batch_rows: f64) -> Robj {
    entry(|| {
        // SAFETY: R passes a pointer from above, or one of nanoarrow's streams. Null is checked.
        let stream =
            unsafe { R_ExternalPtrAddr(pointer.get()).cast::<FFI_ArrowArrayStream>().as_mut() };
        let empty = FFI_ArrowArrayStream::empty;
        let stream = stream.map_or_else(empty, |stream| std::mem::replace(stream, empty()));
        let stream = ArrowStream::open(stream, batch_rows as usize)?;
        let columns = from_json(&stream.describe())?;
        Ok(list!(columns = columns, handle = handle(Spec::Handle(Rc::new(RefCell::new(stream)))))
            .into())
    })
}

/// The next batch, whose columns stay in the engine, or `NULL`.
#[extendr]
fn rust_read_stream(stream: Robj) -> Robj {
    entry(|| {
        let batch = parse(&stream)?.handle::<RefCell<ArrowStream>>()?.borrow_mut().read()?;
        let Some(batch) = batch else { return Ok(().into()) };
        let rows = batch.rows() as i32;
        let columns: Vec<_> =
            batch.into_columns().map(|(_, column)| handle(Spec::Vector(column))).collect();
        Ok(list!(rows = rows, columns = List::from_values(columns)).into())
    })
}

extendr_module! {
    mod stream;
    fn rust_new_stream;
    fn rust_open_stream;
    fn rust_read_stream;
}
