//! Reads a Parquet file: a part for each row group that the filters do not rule out.

mod bloom;
mod chunk;
pub mod footer;
mod late;
mod page_index;
mod pages;
mod part;
mod plain;
mod runs;
mod schema;
mod statistics;
mod tasks;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_schema::Schema;
use foldhash::{HashMap, HashSet};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::RowGroupMetaData;

use super::arrow_types::fields_of;
use super::file::{Field, Header, Location, Opened, Parts, Reader, Scan, Survey};
use super::from_arrow::column_of;
use super::types::RType;
use super::{FIELD_BYTES, note, r_metadata};
use crate::data::{BatchSize, Column, Id};
use crate::error::{Error, Result, spread};
use crate::exec::Job;
use crate::meter::{Meter, Skipped};
use crate::task::check;
use pages::{Pages, is_from_old_parquet_cpp};
use part::PartReader;
use schema::Columns;

/// Without statistics, the types of whole numbers are guessed from so many rows.
const SAMPLE_ROWS: usize = 4096;

const MISCOUNTED: &str = "it is damaged: its counts of rows disagree.";

fn damaged() -> Error {
    Error::user("file", "it is damaged.")
}

struct ParquetFile {
    location: Location,
    /// The schema as it was written.
    schema: Arc<Schema>,
    positions: HashMap<String, usize>,
    /// Asks for the Arrow types that are quickest and safest to convert.
    footer: ArrowReaderMetadata,
    /// The columns whose types only their values can tell.
    guessed: Vec<usize>,
    /// For each column that is not nested, its place among the leaves of the schema.
    leaves: Vec<Option<usize>>,
}

pub fn open(location: Location) -> Result<Opened> {
    let footer = footer::load(&location)?;
    let Columns { mut fields, asked, unlisted, guessed, leaves } =
        schema::columns(&footer, &location)?;
    let schema = footer.schema().clone();
    let note = r_metadata::restore(&schema, &mut fields);
    let rows = footer.metadata().file_metadata().num_rows().try_into().ok();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(asked)));
    let footer = ArrowReaderMetadata::try_new(footer.metadata().clone(), options)
        .map_err(|e| location.error(e))?;
    let positions = fields.iter().map(|field| field.name.clone()).zip(0..).collect();
    let note = note::with_footer(note, schema.metadata().get(note::FOOTER_KEY));
    let file = ParquetFile { location, schema, positions, footer, guessed, leaves };
    for (position, encoded) in unlisted {
        if let RType::Factor { levels, .. } = &mut fields[position].r_type {
            *levels = file.levels(position, encoded)?;
        }
    }
    let guessed = !file.guessed.is_empty();
    if guessed {
        // A fault in these rows is left for the query that reads them.
        let sample = file.location.decoding(|| file.found_types(0, SAMPLE_ROWS, SAMPLE_ROWS));
        for (&position, found) in file.guessed.iter().zip(sample.unwrap_or_default()) {
            fields[position].r_type.unite(&found.r_type, false);
        }
    }
    Ok((Arc::new(file), Header { fields, guessed, rows, note, ..Header::default() }))
}

impl ParquetFile {
    fn groups(&self) -> &[RowGroupMetaData] {
        self.footer.metadata().row_groups()
    }

    /// How to read the statistics of a column, and its leaf, if they can be trusted.
    fn statistics_of(&self, field: &Field) -> Option<(StatisticsConverter<'_>, usize)> {
        if field.r_type.is_nested() || matches!(field.r_type, RType::Factor { .. }) {
            return None;
        }
        let descriptor = self.footer.parquet_schema();
        let converter = StatisticsConverter::try_new(&field.name, &self.schema, descriptor).ok()?;
        let leaf = converter.parquet_column_index()?;
        let metadata = self.footer.metadata().file_metadata();
        let is_sound =
            |group: &RowGroupMetaData| statistics::is_sound(group.column(leaf), metadata);
        self.groups().iter().all(is_sound).then_some((converter, leaf))
    }

    /// The least and the greatest value in each row group; missing where it is not known.
    fn bounds(&self, field: &Field) -> Option<[Column; 2]> {
        let (converter, _) = self.statistics_of(field)?;
        let [least, most] =
            [converter.row_group_mins(self.groups()), converter.row_group_maxes(self.groups())];
        Some([
            column_of(&least.ok()?, &field.r_type).ok()?,
            column_of(&most.ok()?, &field.r_type).ok()?,
        ])
    }

    /// Each row group to read, and how many of its rows.
    fn wanted_groups(&self, scan: &Scan) -> Vec<(usize, usize)> {
        let bounds = |id| self.bounds(&scan.columns.iter().find(|column| column.0 == id)?.1);
        let possible: Vec<_> =
            scan.filters.iter().filter_map(|x| statistics::possible(x, &bounds)).collect();
        let sizes = self.groups().iter().map(|group| (group.num_rows() as usize).min(scan.limit));
        let wanted =
            |&(group, rows): &(usize, usize)| rows > 0 && possible.iter().all(|flags| flags[group]);
        let own = sizes.enumerate().filter(|(group, _)| scan.row_groups.contains(group));
        own.filter(wanted).collect()
    }

    fn projection(&self, positions: impl IntoIterator<Item = usize>) -> ProjectionMask {
        ProjectionMask::roots(self.footer.parquet_schema(), positions)
    }

    fn projection_of(&self, columns: &[(Id, Arc<Field>)]) -> ProjectionMask {
        self.projection(columns.iter().filter_map(|(_, x)| self.positions.get(&x.name).copied()))
    }

    fn pages(&self) -> Result<Pages> {
        let always_compressed = is_from_old_parquet_cpp(self.footer.metadata().file_metadata());
        Ok(Pages { file: self.location.open()?, always_compressed })
    }

    /// Some rows of one row group.
    fn read(
        &self,
        group: usize,
        rows: Range<usize>,
        columns: ProjectionMask,
        batch_rows: usize,
    ) -> Result<ParquetRecordBatchReader> {
        let pages = self.pages()?;
        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(pages, self.footer.clone())
                .with_projection(columns)
                .with_row_groups(vec![group])
                .with_batch_size(batch_rows);
        if rows.len() != self.groups()[group].num_rows() as usize {
            builder = builder.with_offset(rows.start).with_limit(rows.len());
        }
        self.location.decoding(|| builder.build().map_err(|e| self.location.error(e)))
    }

    /// The types that the guessed columns have in each batch of the first `rows` of a row group.
    fn found_types(&self, group: usize, rows: usize, batch_rows: usize) -> Result<Vec<Field>> {
        let rows = 0..rows.min(self.groups()[group].num_rows() as usize);
        let columns = self.projection(self.guessed.iter().copied());
        let mut fields = Vec::new();
        for batch in self.read(group, rows, columns, batch_rows)? {
            check()?;
            fields.extend(fields_of(&batch.map_err(|e| self.location.error(e))?, true)?);
        }
        Ok(fields)
    }

    /// The labels of a factor. If it is `encoded` throughout, each row group starts with them.
    fn levels(&self, position: usize, encoded: bool) -> Result<Vec<String>> {
        let (mut labels, mut seen) = (Vec::new(), HashSet::default());
        for (group, about) in self.groups().iter().enumerate() {
            for batch in
                self.read(group, 0..about.num_rows() as usize, self.projection([position]), 4096)?
            {
                check()?;
                let batch = batch.map_err(|e| self.location.error(e))?;
                let entries = batch.column(0).as_any_dictionary().values().as_string::<i32>();
                let entries = entries.iter().flatten().map(str::to_owned);
                labels.extend(entries.filter(|label| seen.insert(label.clone())));
                if encoded && batch.column(0).null_count() < batch.num_rows() {
                    break;
                }
            }
        }
        Ok(labels)
    }
}

impl Reader for ParquetFile {
    fn parts(self: Arc<Self>, scan: Arc<Scan>) -> Result<Parts> {
        let columns = self.projection_of(&scan.columns);
        let wanted = self.wanted_groups(&scan);
        let rows = self.footer.metadata().file_metadata().num_rows() as usize;
        Meter::current().skip(Skipped {
            files: 0,
            row_groups: self.groups().len() - wanted.len(),
            rows: rows - wanted.iter().map(|(_, rows)| rows).sum::<usize>(),
        });
        let reader = Arc::new(PartReader::new(self, scan));
        Ok(Box::new(wanted.into_iter().flat_map(move |(group, rows)| {
            spread(tasks::of_row_group(&reader, &columns, group, rows))
        })))
    }

    fn survey(self: Arc<Self>, size: BatchSize) -> Result<Survey> {
        let batch_rows = size.rows_of(size_of::<i64>() * self.guessed.len());
        Ok(Box::new((0..self.groups().len()).map(move |group| {
            let file = self.clone();
            let fields = move || file.found_types(group, usize::MAX, batch_rows);
            Ok(Box::new(fields) as Job<_>)
        })))
    }

    fn footer_bytes(&self) -> usize {
        self.footer.metadata().memory_size() + 2 * FIELD_BYTES * self.leaves.len()
    }

    fn row_groups(&self) -> Option<usize> {
        Some(self.groups().len())
    }

    fn wanted_row_groups(&self, scan: &Scan) -> Option<usize> {
        Some(self.wanted_groups(scan).len())
    }
}
