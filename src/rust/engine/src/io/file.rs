//! One file of any format: what it says of itself, and the parts in which it is read.

use std::fmt::Display;
use std::fs::File;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use foldhash::HashSet;
use serde_json::{Value, json};

use super::from_arrow::Converter;
use super::handle::Handle;
use super::problems::Inspection;
use super::remote::{Download, Object, ObjectReader};
use super::types::RType;
use super::version::Version;
use super::{MOST_COLUMNS, MOST_DEPTH};
use crate::data::{Batch, BatchSize, Id};
use crate::error::{Error, Result};
use crate::exec::{Context, Job, Morsel};
use crate::expr::Expr;
use crate::memory::Budget;

/// So few bytes between two ranges cost less than the headers of another request.
const MOST_GAP: u64 = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub r_type: RType,
    /// How R rebuilds the vector, or null.
    pub layout: Value,
}

impl Field {
    pub fn new(name: String, r_type: RType) -> Self {
        Field { name, r_type, layout: Value::Null }
    }

    pub fn describe(&self) -> Value {
        json!({ "name": self.name, "type": self.r_type.describe(), "layout": self.layout })
    }
}

/// What opening a file shows.
#[derive(Default)]
pub struct Header {
    pub fields: Vec<Field>,
    /// Reading all the rows might change the types.
    pub guessed: bool,
    pub rows: Option<usize>,
    /// See [`super::note`].
    pub note: Value,
    /// A choice that the reader made, and that the user should hear of.
    pub remark: Option<String>,
}

/// What a query wants from each file.
#[derive(Clone)]
pub struct Scan {
    pub columns: Vec<(Id, Arc<Field>)>,
    /// Of all columns, wanted or not.
    pub names: Arc<HashSet<String>>,
    pub filters: Vec<Expr>,
    pub limit: usize,
    /// Those to read, in a format that has them.
    pub row_groups: Range<usize>,
    pub size: BatchSize,
    pub budget: Budget,
    /// The types are guesses, so a value that would have changed one is a misfit.
    pub guessed: bool,
}

impl Scan {
    /// Of every row of some columns, whose types are known.
    pub fn all_rows(columns: Vec<(Id, Arc<Field>)>, context: &Context) -> Self {
        Scan {
            columns,
            names: Arc::default(),
            filters: Vec::new(),
            limit: usize::MAX,
            row_groups: 0..usize::MAX,
            size: context.batch_size(),
            budget: context.budget.clone(),
            guessed: false,
        }
    }

    /// The most rows in a batch, if all its columns are numbers.
    pub fn batch_rows(&self) -> usize {
        self.size.rows_of(size_of::<f64>() * self.columns.len())
    }
}

/// The scan cuts the batches that are still too large.
pub type Parts = Box<dyn Iterator<Item = Result<Morsel>>>;
pub type Survey = Box<dyn Iterator<Item = Result<Job<Vec<Field>>>>>;

pub trait Reader: Send + Sync {
    fn parts(self: Arc<Self>, scan: Arc<Scan>) -> Result<Parts>;

    /// Jobs that between them find the types of all the rows, if the header only guessed.
    fn survey(self: Arc<Self>, _size: BatchSize) -> Result<Survey> {
        Ok(Box::new(std::iter::empty()))
    }

    /// Jobs that between them find the rows that a scan skips.
    fn inspect(self: Arc<Self>, _size: BatchSize) -> Result<Inspection> {
        Ok(Box::new(std::iter::empty()))
    }

    /// The memory that it takes, if opening the file again would make the same reader.
    fn footer_bytes(&self) -> usize {
        0
    }

    fn row_groups(&self) -> Option<usize> {
        None
    }

    /// How many row groups the scan reads.
    fn wanted_row_groups(&self, _scan: &Scan) -> Option<usize> {
        None
    }
}

pub type Opened = (Arc<dyn Reader>, Header);

pub const CHANGED: &str = "it has changed since it was opened. Open it again.";

/// A file as it was when it was first opened.
#[derive(Clone)]
pub struct Location {
    /// For a file on a server, its address without any secrets.
    pub path: Arc<PathBuf>,
    pub bytes: u64,
    version: Option<Version>,
    pub object: Option<Arc<Object>>,
}

/// Bytes of a file that are on their way from a server, and are kept as long as this is.
#[derive(Clone)]
pub struct Expected {
    location: Location,
    downloads: Vec<Arc<Download>>,
}

impl Expected {
    pub fn wait(&self) -> Result<()> {
        self.downloads.iter().try_for_each(|x| x.wait()).map_err(|e| self.location.blame(e, ""))
    }
}

impl Location {
    pub fn new(path: &str) -> Self {
        let about = std::fs::metadata(path).ok();
        let bytes = about.as_ref().map_or(0, |about| about.len());
        let version = about.as_ref().map(Version::of);
        Location { path: Arc::new(path.into()), bytes, version, object: None }
    }

    pub fn remote(shown: &str, object: Object) -> Self {
        let path = Arc::new(shown.into());
        Location { path, bytes: object.bytes(), version: None, object: Some(Arc::new(object)) }
    }

    /// Says that some `ranges` of the file will soon be read. Those that nearly touch are joined.
    pub fn expect(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> Result<Expected> {
        let mut expected = Expected { location: self.clone(), downloads: Vec::new() };
        let Some(object) = &self.object else { return Ok(expected) };
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let is_near = next.start <= last.end.saturating_add(MOST_GAP);
            last.end = if is_near { last.end.max(next.end) } else { last.end };
            is_near
        });
        for range in ranges {
            expected.downloads.push(object.download(range).map_err(|e| self.blame(e, ""))?);
        }
        Ok(expected)
    }

    /// For a reader that goes from the start of the file to its end.
    pub fn open_in_order(&self) -> Result<Handle> {
        match &self.object {
            Some(object) => Ok(Handle::Remote(ObjectReader::new(object.clone(), true))),
            None => self.open(),
        }
    }

    pub fn open(&self) -> Result<Handle> {
        if let Some(object) = &self.object {
            return Ok(Handle::Remote(ObjectReader::new(object.clone(), false)));
        }
        // Opening a pipe would wait for its writer, and it could be read only once.
        let about = std::fs::metadata(&*self.path).map_err(|e| self.error(e))?;
        if !about.is_file() {
            return Err(self.error("it is not a regular file."));
        }
        let file = File::open(&*self.path).map_err(|e| self.error(e))?;
        let about = file.metadata().map_err(|e| self.error(e))?;
        let is_same = Some(Version::of(&about)) == self.version;
        if is_same { Ok(Handle::Local(file)) } else { Err(self.error(CHANGED)) }
    }

    /// An error if the file has been written to, so that what was read may be of two versions. One
    /// that has been replaced or removed is still whole for a reader that has it open.
    pub fn check_unchanged(&self) -> Result<()> {
        let Some(then) = self.version else { return Ok(()) };
        match std::fs::metadata(&*self.path).map(|about| Version::of(&about)) {
            Ok(now) if now.identity == then.identity && now != then => Err(self.error(CHANGED)),
            _ => Ok(()),
        }
    }

    /// An error unless it still has the size that another process saw.
    pub fn check_size(&self, bytes: u64) -> Result<()> {
        if self.bytes == bytes { Ok(()) } else { Err(self.error(CHANGED)) }
    }

    pub fn error(&self, cause: impl Display) -> Error {
        self.blame(Error::user("file", cause.to_string()), "")
    }

    pub fn too_deep(&self, name: &str) -> Error {
        let cause = format!("column `{name}` is nested more than {MOST_DEPTH} levels deep.");
        self.blame(Error::user("limit", cause), "")
    }

    pub fn too_wide(&self) -> Error {
        self.blame(Error::user("limit", format!("it has more than {MOST_COLUMNS} columns.")), "")
    }

    /// Puts the file, and a `place` in it, before the cause of an error.
    pub fn blame(&self, error: Error, place: &str) -> Error {
        let Error::User { class, message } = error else { return error };
        let stop = if message.ends_with(['.', '?']) { "" } else { "." };
        Error::user(class, format!("Can't read '{}': {place}{message}{stop}", self.path.display()))
    }

    /// Runs a decoder, which a damaged file may make panic.
    pub fn decoding<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let damaged = |panic: Box<_>| format!("it is damaged ({}).", Error::from_panic(&*panic));
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(self.error(damaged(panic))))
    }

    /// The `columns` of Arrow batches. A column that they lack has missing values.
    pub fn converted<'a>(
        &'a self,
        mut batches: impl Iterator<Item = std::result::Result<RecordBatch, impl Display>> + 'a,
        columns: &'a [(Id, Arc<Field>)],
    ) -> impl Iterator<Item = Result<Batch>> + 'a {
        let mut converters: Vec<_> = columns.iter().map(|_| Converter::default()).collect();
        let mut convert = move |batch: RecordBatch| {
            let names = batch.schema_ref().fields().iter().map(|field| field.name());
            let arrays: foldhash::HashMap<_, _> = names.zip(batch.columns()).collect();
            let columns = columns.iter().zip(&mut converters).map(|((id, field), converter)| {
                let column = match (arrays.get(&field.name), &field.r_type) {
                    (Some(array), RType::Mixed(mixed)) => mixed.convert(array, &self.path),
                    (Some(array), r_type) => converter.convert(array, r_type),
                    (None, _) => Ok(field.r_type.missing(batch.num_rows())),
                };
                Ok((
                    *id,
                    column.map_err(|e| self.blame(e, &format!("in column `{}`, ", field.name)))?,
                ))
            });
            Ok(Batch::new(batch.num_rows(), columns.collect::<Result<Vec<_>>>()?))
        };
        let mut next =
            move || batches.next().map(|x| convert(x.map_err(|e| self.error(e))?)).transpose();
        std::iter::from_fn(move || self.decoding(&mut next).transpose())
    }
}
