//! Reads another library's batches through the Arrow C stream interface.

use std::collections::VecDeque;

use arrow_array::RecordBatch;
use arrow_array::RecordBatchReader;
pub use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use serde_json::Value;

use super::file::Field;
use super::from_arrow::Converter;
use super::ipc::fields_of;
use crate::data::Batch;
use crate::error::{Error, Result};
use crate::exec::task::ranges;

pub struct ArrowStream {
    reader: RecordBatchStreamReader,
    columns: Vec<(Field, Converter)>,
    batch_rows: usize,
    ready: VecDeque<RecordBatch>,
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::user("source", format!("Can't read the Arrow stream: {cause}"))
}

impl ArrowStream {
    /// A stream can be read only once, so its first batch gives the levels of its factors.
    pub fn open(stream: FFI_ArrowArrayStream, batch_rows: usize) -> Result<Self> {
        let mut reader = RecordBatchStreamReader::try_new(stream).map_err(failed)?;
        let first = reader.find(|batch| !matches!(batch, Ok(batch) if batch.num_rows() == 0));
        let first =
            first.unwrap_or_else(|| Ok(RecordBatch::new_empty(reader.schema()))).map_err(failed)?;
        let columns =
            fields_of(&first, false)?.into_iter().map(|field| (field, Converter::default()));
        let mut stream =
            ArrowStream { reader, columns: columns.collect(), batch_rows, ready: VecDeque::new() };
        stream.keep(&first);
        Ok(stream)
    }

    fn keep(&mut self, batch: &RecordBatch) {
        let slices = ranges(batch.num_rows(), self.batch_rows);
        self.ready.extend(slices.map(|rows| batch.slice(rows.start, rows.len())));
    }

    pub fn describe(&self) -> Value {
        self.columns.iter().map(|(field, _)| field.describe()).collect()
    }

    /// Doubles and integers without nulls share the stream's memory.
    pub fn read(&mut self) -> Result<Option<Batch>> {
        if self.ready.is_empty()
            && let Some(batch) = self.reader.next()
        {
            self.keep(&batch.map_err(failed)?);
        }
        let Some(batch) = self.ready.pop_front() else { return Ok(None) };
        let columns =
            self.columns.iter_mut().zip(batch.columns()).map(|((field, converter), array)| {
                converter
                    .convert(array, &field.r_type)
                    .map_err(|e| failed(format!("in column `{}`, {e}.", field.name)))
            });
        Ok(Some(Batch::positional(batch.num_rows(), columns.collect::<Result<_>>()?)))
    }
}
