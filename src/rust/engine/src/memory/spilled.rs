//! A column on disk: its cells as they are in memory, then the dictionary entries that they use.

use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, MutableBuffer, ScalarBuffer, ToByteSlice};

use super::Budget;
use super::file::SpillFile;
use crate::data::{Cell, Column, Dictionary, HostVector, Objects, Text, Values};
use crate::error::Result;
use crate::with_cells;

#[derive(Clone)]
enum Kind {
    Logical,
    Integer,
    Double,
    Long,
    Text {
        offsets: usize,
        bytes: usize,
    },
    /// The objects stay with the host; only their row numbers are on disk.
    Object(Arc<[Arc<HostVector>]>),
}

#[derive(Clone)]
pub struct Spilled {
    file: Arc<SpillFile>,
    start: usize,
    rows: usize,
    kind: Kind,
}

impl Spilled {
    pub fn write(column: &Column, budget: &Budget) -> Result<Self> {
        let file = SpillFile::current(budget.spill_dir())?;
        let cells = || file.append(&[with_cells!(column, |cells| cells.to_byte_slice())]);
        let (kind, start) = match column {
            Column::Logical(_) => (Kind::Logical, cells()?),
            Column::Integer(_) => (Kind::Integer, cells()?),
            Column::Double(_) => (Kind::Double, cells()?),
            Column::Long(_) => (Kind::Long, cells()?),
            Column::Object(objects) => (Kind::Object(objects.parts.clone()), cells()?),
            Column::Text(text) => {
                let text = text.compact();
                let (offsets, bytes) = text.dictionary.parts();
                let offsets: Vec<u64> = offsets.iter().map(|&offset| offset as u64).collect();
                let parts = [text.codes.to_byte_slice(), offsets.to_byte_slice(), bytes];
                (Kind::Text { offsets: offsets.len(), bytes: bytes.len() }, file.append(&parts)?)
            }
        };
        Ok(Spilled { file, start, rows: column.rows(), kind })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn read(&self) -> Result<Column> {
        Ok(match &self.kind {
            Kind::Logical => Column::Logical(self.cells()?),
            Kind::Integer => Column::Integer(self.cells()?),
            Kind::Double => Column::Double(self.cells()?),
            Kind::Long => Column::Long(self.cells()?),
            Kind::Object(parts) => {
                Column::Object(Objects { codes: self.cells()?, parts: parts.clone() })
            }
            &Kind::Text { offsets, bytes } => {
                let offsets_at = self.start + self.rows * size_of::<u32>();
                let mut entries = vec![0; bytes];
                self.file.read(offsets_at + offsets * size_of::<u64>(), &mut entries)?;
                let offsets = self.values::<u64>(offsets_at, offsets)?;
                let offsets = offsets.iter().map(|&offset| offset as usize).collect();
                Column::Text(Text::new(self.cells()?, Dictionary::from_parts(offsets, entries)))
            }
        })
    }

    fn cells<T: Cell>(&self) -> Result<Values<T>> {
        self.values(self.start, self.rows).map(Values::from)
    }

    fn values<T: ArrowNativeType>(&self, start: usize, count: usize) -> Result<ScalarBuffer<T>> {
        let mut buffer = MutableBuffer::from_len_zeroed(count * size_of::<T>());
        self.file.read(start, buffer.as_slice_mut())?;
        Ok(buffer.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::NA_REAL;
    use crate::testing::*;

    fn round_trip(column: &Column) -> Column {
        Spilled::write(column, &Budget::default()).unwrap().read().unwrap()
    }

    #[test]
    fn doubles_keep_every_bit() {
        let values = [NA_REAL, f64::NAN, -0.0];
        let back = round_trip(&reals(values));
        assert_eq!(back.cells::<f64>().unwrap().to_byte_slice(), values.to_byte_slice());
    }

    #[test]
    fn text_takes_only_the_entries_that_it_uses() {
        let back = round_trip(&texts([Some("unused"), Some(""), None, Some("b")]).slice(1..4));
        let text = back.text().unwrap();
        assert_eq!([0, 1, 2].map(|row| text.str(row).unwrap()), [Some(""), None, Some("b")]);
        assert_eq!(text.dictionary.codes(), 3);
    }
}
