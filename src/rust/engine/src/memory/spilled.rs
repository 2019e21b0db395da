//! A batch on disk, written and read in one piece however many columns it has.
//!
//! It starts with each column's id and end, so that some columns can be read alone. A column is its
//! kind and its cells as they are in memory, then the dictionary entries or nested data they use.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer, ScalarBuffer, ToByteSlice};

use super::Budget;
use super::file::SpillFile;
use crate::data::{
    Batch, Cells, Column, Dictionary, Id, Ids, Nested, Objects, Part, Parts, Recipe, Text,
};
use crate::error::Result;

/// The bytes of a number. Every array starts at a multiple of this.
const WORD: usize = 8;

const LOGICAL: usize = 0;
const INTEGER: usize = 1;
const DOUBLE: usize = 2;
const LONG: usize = 3;
const TEXT: usize = 4;
const OBJECT: usize = 5;
const BYTES: usize = 6;
const LIST: usize = 7;
const STRUCT: usize = 8;

/// What stays in memory of each part of a column of objects.
pub enum Kept {
    Host(Arc<Part>),
    Recipe(Option<Recipe>),
}

#[derive(Clone)]
pub struct Spilled {
    file: Arc<SpillFile>,
    place: Range<usize>,
    rows: usize,
    columns: usize,
    kept: Option<Arc<Vec<Kept>>>,
}

struct Writer {
    bytes: Vec<u8>,
    kept: Vec<Kept>,
}

impl Writer {
    fn number(&mut self, number: usize) {
        self.bytes.extend((number as u64).to_ne_bytes());
    }

    fn array<T: ArrowNativeType>(&mut self, values: &[T]) {
        self.number(values.len());
        self.bytes.extend_from_slice(values.to_byte_slice());
        self.bytes.resize(self.bytes.len().next_multiple_of(WORD), 0);
    }

    fn cells<T: ArrowNativeType>(&mut self, kind: usize, values: &[T]) {
        self.number(kind);
        self.array(values);
    }

    fn column(&mut self, column: &Column) -> Result<()> {
        match column.compact()? {
            Column::Logical(cells) => self.cells(LOGICAL, &cells),
            Column::Integer(cells) => self.cells(INTEGER, &cells),
            Column::Double(cells) => self.cells(DOUBLE, &cells),
            Column::Long(cells) => self.cells(LONG, &cells),
            Column::Text(Text { codes, dictionary }) => {
                let (offsets, bytes) = dictionary.parts();
                self.cells(TEXT, &codes);
                self.array(&Vec::from_iter(offsets.iter().map(|&offset| offset as u64)));
                self.array(bytes);
            }
            Column::Object(Objects { codes, parts }) => {
                self.cells(OBJECT, &codes);
                self.number(parts.list().len());
                parts.list().iter().try_for_each(|part| self.part(part))?;
            }
        }
        Ok(())
    }

    fn part(&mut self, part: &Arc<Part>) -> Result<()> {
        self.number(self.kept.len());
        let Part::Cells(cells) = &**part else {
            self.kept.push(Kept::Host(part.clone()));
            return Ok(());
        };
        self.kept.push(Kept::Recipe(cells.recipe.clone()));
        self.nested(&cells.nested)
    }

    fn nested(&mut self, nested: &Nested) -> Result<()> {
        match nested {
            Nested::Plain(column) => self.column(column)?,
            Nested::Bytes(bytes) => self.cells(BYTES, bytes),
            Nested::List { sizes, items } => {
                self.cells(LIST, sizes);
                self.nested(items)?;
            }
            Nested::Struct { rows, fields } => {
                [STRUCT, *rows, fields.len()].into_iter().for_each(|number| self.number(number));
                fields.iter().try_for_each(|field| self.nested(field))?;
            }
        }
        Ok(())
    }
}

struct Reader<'a> {
    buffer: Buffer,
    at: usize,
    kept: &'a [Kept],
}

impl Reader<'_> {
    fn number(&mut self) -> usize {
        self.at += WORD;
        self.buffer.typed_data::<u64>()[self.at / WORD - 1] as usize
    }

    /// A copy, so that one column does not keep the others in memory.
    fn array<T: ArrowNativeType>(&mut self) -> Vec<T> {
        let count = self.number();
        let values = ScalarBuffer::<T>::new(self.buffer.clone(), self.at / size_of::<T>(), count);
        self.at += (count * size_of::<T>()).next_multiple_of(WORD);
        values.to_vec()
    }

    fn nested(&mut self) -> Nested {
        Nested::Plain(match self.number() {
            LOGICAL => Column::Logical(self.array().into()),
            INTEGER => Column::Integer(self.array().into()),
            DOUBLE => Column::Double(self.array().into()),
            LONG => Column::Long(self.array().into()),
            TEXT => {
                let codes = self.array::<u32>();
                let offsets = self.array::<u64>().into_iter().map(|offset| offset as usize);
                let dictionary = Dictionary::from_parts(offsets.collect(), self.array());
                Column::Text(Text::new(codes, dictionary))
            }
            OBJECT => {
                let codes = self.array().into();
                let parts = Parts::new((0..self.number()).map(|_| self.part()).collect());
                Column::Object(Objects { codes, parts })
            }
            BYTES => return Nested::Bytes(self.array()),
            LIST => return Nested::List { sizes: self.array(), items: Box::new(self.nested()) },
            _ => {
                let rows = self.number();
                let fields = (0..self.number()).map(|_| self.nested()).collect();
                return Nested::Struct { rows, fields };
            }
        })
    }

    fn part(&mut self) -> Arc<Part> {
        match &self.kept[self.number()] {
            Kept::Host(part) => part.clone(),
            Kept::Recipe(recipe) => {
                Arc::new(Part::Cells(Cells::new(self.nested(), recipe.clone())))
            }
        }
    }
}

/// A batch as it would be on disk, for another process of the same build.
pub struct Encoded {
    pub rows: usize,
    pub columns: usize,
    pub bytes: Vec<u8>,
    pub kept: Vec<Kept>,
}

impl Encoded {
    pub fn of(batch: &Batch) -> Result<Self> {
        let mut writer = Writer { bytes: Vec::with_capacity(batch.bytes()), kept: Vec::new() };
        writer.bytes.resize(2 * WORD * batch.columns().len(), 0);
        for (at, (id, column)) in batch.columns().iter().enumerate() {
            writer.column(column)?;
            let entry = [u64::from(*id), writer.bytes.len() as u64];
            writer.bytes[2 * WORD * at..][..2 * WORD].copy_from_slice(entry.to_byte_slice());
        }
        let Writer { bytes, kept } = writer;
        Ok(Encoded { rows: batch.rows(), columns: batch.columns().len(), bytes, kept })
    }

    pub fn batch(&self) -> Batch {
        let mut reader = Reader { buffer: self.bytes[..].into(), at: 0, kept: &self.kept };
        let ids = Vec::from_iter((0..self.columns).map(|_| (reader.number(), reader.number()).0));
        Batch::new(self.rows, ids.into_iter().map(|id| (id as Id, reader.nested().into_column())))
    }
}

impl Spilled {
    pub fn write(batch: &Batch, budget: &Budget) -> Result<Self> {
        let Encoded { rows, columns, bytes, kept } = Encoded::of(batch)?;
        let file = SpillFile::current(budget.spill_dir())?;
        let start = file.append(&bytes)?;
        let kept = (!kept.is_empty()).then(|| Arc::new(kept));
        Ok(Spilled { file, place: start..start + bytes.len(), rows, columns, kept })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.place.len()
    }

    fn reader(&self, bytes: Range<usize>) -> Result<Reader<'_>> {
        let mut buffer = MutableBuffer::from_len_zeroed(bytes.len());
        self.file.read(self.place.start + bytes.start, buffer.as_slice_mut())?;
        let kept = self.kept.as_ref().map_or(&[][..], |kept| kept);
        Ok(Reader { buffer: buffer.into(), at: 0, kept })
    }

    /// All its columns, or `only` some.
    pub fn read(&self, only: Option<&Ids>) -> Result<Batch> {
        let mut start = 2 * WORD * self.columns;
        let mut first = self.reader(0..if only.is_some() { start } else { self.place.len() })?;
        let mut places = Vec::with_capacity(self.columns);
        for _ in 0..self.columns {
            let (id, end) = (first.number() as Id, first.number());
            places.push((id, std::mem::replace(&mut start, end)..end));
        }
        let Some(only) = only else {
            let columns = places.into_iter().map(|(id, _)| (id, first.nested().into_column()));
            return Ok(Batch::new(self.rows, columns));
        };
        places.retain(|(id, _)| only.contains(id));
        let mut columns = Vec::with_capacity(places.len());
        for run in places.chunk_by(|a, b| a.1.end == b.1.start) {
            let mut reader = self.reader(run[0].1.start..run[run.len() - 1].1.end)?;
            columns.extend(run.iter().map(|(id, _)| (*id, reader.nested().into_column())));
        }
        Ok(Batch::new(self.rows, columns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::NA_REAL;
    use crate::testing::*;

    fn round_trip(column: &Column) -> Column {
        let batch = Batch::positional(column.rows(), vec![column.clone()]);
        let back = Spilled::write(&batch, &Budget::default()).unwrap().read(None).unwrap();
        back.get(0).unwrap().clone()
    }

    #[test]
    fn some_columns_are_read_alone() {
        let batch = Batch::positional(1, (0..5).map(|x| ints([x])).collect());
        let spilled = Spilled::write(&batch, &Budget::default()).unwrap();
        let back = spilled.read(Some(&[1, 3, 4, 9].into())).unwrap();
        let found = back.columns().iter().map(|(id, column)| (*id, integers(column)[0]));
        assert_eq!(Vec::from_iter(found), [(1, 1), (3, 3), (4, 4)]);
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
