//! A set of Parquet files: their footers, and the one table that they make together.

use std::fmt::Display;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Schema};
use foldhash::HashSet;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Encoding;
use parquet::file::metadata::ColumnChunkMetaData;

use super::arrow::{RType, column_of};
use crate::data::Column;
use crate::error::{Error, Result};

pub struct Dataset {
    pub files: Vec<Arc<ParquetFile>>,
    /// By name: a file that lacks one has missing values there.
    pub columns: Vec<(String, Arc<RType>)>,
}

pub struct ParquetFile {
    path: PathBuf,
    stamp: (u64, Option<SystemTime>),
    /// The schema as it was written.
    schema: Arc<Schema>,
    /// Asks for text as dictionaries where it is stored so.
    footer: ArrowReaderMetadata,
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::user("file", format!("Can't read '{}': {cause}", path.display()))
}

fn open(path: &Path) -> Result<(File, (u64, Option<SystemTime>))> {
    let file = File::open(path).map_err(|e| unreadable(path, e))?;
    let about = file.metadata().map_err(|e| unreadable(path, e))?;
    Ok((file, (about.len(), about.modified().ok())))
}

fn is_dictionary_encoded(chunk: &ColumnChunkMetaData) -> bool {
    chunk.page_encoding_stats_mask().map_or(chunk.dictionary_page_offset().is_some(), |pages| {
        pages.is_only(Encoding::RLE_DICTIONARY) || pages.is_only(Encoding::PLAIN_DICTIONARY)
    })
}

impl ParquetFile {
    fn open(path: PathBuf) -> Result<Self> {
        let (file, stamp) = open(&path)?;
        let footer = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())
            .map_err(|e| unreadable(&path, e))?;
        let mut this = ParquetFile { path, stamp, schema: footer.schema().clone(), footer };
        let fields = this.schema.fields().iter().map(|field| {
            let encoded = match RType::of(field.data_type()) {
                RType::Character => this.all_encoded(field.name()),
                other => matches!(other, RType::Factor { .. }),
            };
            let dictionary =
                DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
            if encoded {
                Arc::new(field.as_ref().clone().with_data_type(dictionary))
            } else {
                field.clone()
            }
        });
        let options = ArrowReaderOptions::new()
            .with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
        this.footer = ArrowReaderMetadata::try_new(this.footer.metadata().clone(), options)
            .map_err(|e| this.error(e))?;
        Ok(this)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        unreadable(&self.path, cause)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.schema.index_of(name).ok()
    }

    pub fn row_groups(&self) -> impl Iterator<Item = usize> {
        self.footer.metadata().row_groups().iter().map(|group| group.num_rows() as usize)
    }

    fn statistics(&self, name: &str) -> Option<StatisticsConverter<'_>> {
        StatisticsConverter::try_new(name, &self.schema, self.footer.parquet_schema()).ok()
    }

    fn all_encoded(&self, name: &str) -> bool {
        let leaf = self.statistics(name).and_then(|statistics| statistics.parquet_column_index());
        let groups = self.footer.metadata().row_groups();
        leaf.is_some_and(|leaf| {
            groups.iter().all(|group| is_dictionary_encoded(group.column(leaf)))
        })
    }

    /// The least and the greatest value in each row group; missing where it is not known.
    pub fn bounds(&self, name: &str) -> Option<[Column; 2]> {
        let (statistics, groups) = (self.statistics(name)?, self.footer.metadata().row_groups());
        let [least, most] = [statistics.row_group_mins(groups), statistics.row_group_maxes(groups)];
        Some([column_of(&least.ok()?).ok()?, column_of(&most.ok()?).ok()?])
    }

    /// Some rows of one row group. The batches have the given columns in the file's order.
    pub fn read(
        &self,
        group: usize,
        rows: Range<usize>,
        columns: &[usize],
        batch_rows: usize,
    ) -> Result<ParquetRecordBatchReader> {
        let (file, stamp) = open(&self.path)?;
        if stamp != self.stamp {
            return Err(self.error("it has changed since it was opened."));
        }
        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.footer.clone())
                .with_projection(ProjectionMask::roots(
                    self.footer.parquet_schema(),
                    columns.iter().copied(),
                ))
                .with_row_groups(vec![group])
                .with_batch_size(batch_rows);
        if Some(rows.len()) != self.row_groups().nth(group) {
            builder = builder.with_offset(rows.start).with_limit(rows.len());
        }
        builder.build().map_err(|e| self.error(e))
    }

    /// 64-bit integers are plain integers if the statistics show that all of them fit.
    fn r_type(&self, position: usize) -> RType {
        let field = self.schema.field(position);
        let fits = |bound: &Column| {
            let groups = self.footer.metadata().row_groups();
            let nulls =
                self.statistics(field.name()).and_then(|it| it.row_group_null_counts(groups).ok());
            let empty = |at: usize| {
                nulls.as_ref().is_some_and(|nulls| nulls.value(at) == groups[at].num_rows() as u64)
            };
            let small = |(at, x): (usize, &i64)| x.unsigned_abs() <= i32::MAX as u64 || empty(at);
            bound.cells::<i64>().is_ok_and(|bound| bound.iter().enumerate().all(small))
        };
        match RType::of(field.data_type()) {
            RType::Integer64
                if self.bounds(field.name()).is_some_and(|bounds| bounds.iter().all(fits)) =>
            {
                RType::Integer
            }
            RType::Factor { levels, .. } => {
                RType::Factor { levels, ordered: field.dict_is_ordered() == Some(true) }
            }
            other => other,
        }
    }

    /// Adds the labels of a factor that are not among `levels` yet.
    fn add_levels(&self, name: &str, levels: &mut Vec<String>) -> Result<()> {
        let Some(position) = self.position(name) else { return Ok(()) };
        let mut seen: HashSet<String> = levels.iter().cloned().collect();
        let encoded = self.all_encoded(name);
        for (group, rows) in self.row_groups().enumerate() {
            for batch in self.read(group, 0..rows, &[position], 4096)? {
                let batch = batch.map_err(|e| self.error(e))?;
                let labels = batch
                    .column(0)
                    .as_any_dictionary_opt()
                    .and_then(|x| x.values().as_string_opt::<i32>());
                let labels: Vec<_> = labels.into_iter().flatten().flatten().collect();
                levels.extend(
                    labels
                        .iter()
                        .map(|&label| label.to_owned())
                        .filter(|label| seen.insert(label.clone())),
                );
                if encoded && !labels.is_empty() {
                    break;
                }
            }
        }
        Ok(())
    }
}

impl Dataset {
    pub fn open(paths: Vec<String>) -> Result<Self> {
        let files = paths.into_iter().map(|path| ParquetFile::open(path.into()).map(Arc::new));
        let files: Vec<_> = files.collect::<Result<_>>()?;
        // A column of Arrow's null type has no type yet.
        let mut columns: Vec<(String, Option<RType>)> = Vec::new();
        for file in &files {
            let mut names = HashSet::default();
            for (position, field) in file.schema.fields().iter().enumerate() {
                let name = field.name();
                if !names.insert(name) {
                    return Err(file.error(format!("it has two columns named `{name}`.")));
                }
                let found = (*field.data_type() != DataType::Null).then(|| file.r_type(position));
                match (columns.iter_mut().find(|column| column.0 == *name), found) {
                    (None, found) => columns.push((name.clone(), found)),
                    (Some((_, Some(known))), Some(found)) => {
                        let (found_name, known_name) = (found.name(), known.name());
                        let clash = format!(
                            "column `{name}` is {found_name} here, but {known_name} in an earlier file."
                        );
                        *known = known.common(&found).ok_or_else(|| file.error(clash))?;
                    }
                    (Some((_, known)), found) => *known = known.take().or(found),
                }
            }
        }
        let columns = columns.into_iter().map(|(name, r_type)| {
            let mut r_type = r_type.unwrap_or(RType::Logical);
            if let RType::Factor { levels, .. } = &mut r_type {
                files.iter().try_for_each(|file| file.add_levels(&name, levels))?;
            }
            Ok((name, Arc::new(r_type)))
        });
        Ok(Dataset { columns: columns.collect::<Result<_>>()?, files })
    }

    pub fn rows(&self) -> usize {
        self.files.iter().flat_map(|file| file.row_groups()).sum()
    }
}
