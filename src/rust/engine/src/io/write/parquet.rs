//! Rows as the row groups of a Parquet file.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::SchemaDescriptor;
use serde_json::Value;

use super::ipc::Ipc;
use super::{Format, Output, factor, refused};
use crate::data::{Batch, Column};
use crate::error::Result;
use crate::io::note;
use crate::io::to_arrow::{array_of, repeated_strings};
use crate::io::types::RType;
use crate::spec::Spec;

/// The columns that have encoders at one time. Each of those takes over 100 kB.
const STRIPE: usize = 8;

pub(super) struct Parquet {
    arrow: Ipc,
    properties: WriterProperties,
    /// For each [`STRIPE`] of the columns.
    encoders: Vec<ArrowRowGroupWriterFactory>,
    descriptor: SchemaDescriptor,
}

type ParquetFile = SerializedFileWriter<Vec<u8>>;
/// Appends an encoded column to a row group.
type Chunk =
    Box<dyn FnOnce(&mut SerializedRowGroupWriter<Vec<u8>>) -> parquet::errors::Result<()> + Send>;

fn start(
    schema: &SchemaRef,
    properties: &WriterProperties,
) -> Result<(ParquetFile, ArrowRowGroupWriterFactory)> {
    let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.clone()));
    writer.and_then(ArrowWriter::into_serialized_writer).map_err(refused)
}

impl Parquet {
    pub fn new(columns: Vec<Output>, table_note: Value, options: &Spec) -> Result<Self> {
        let compression = match options.get("compression").str()? {
            "snappy" => Compression::SNAPPY,
            "zstd" => Compression::ZSTD(Default::default()),
            "gzip" => Compression::GZIP(Default::default()),
            _ => Compression::UNCOMPRESSED,
        };
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_dictionary_page_size_limit(1 << 18)
            .set_offset_index_disabled(true)
            .build();
        let arrow = Ipc::new(columns, table_note);
        let (file, _) = start(&arrow.schema, &properties)?;
        let stripes = arrow.schema.fields().chunks(STRIPE).map(|x| Schema::new(x.to_vec()));
        let encoders = stripes.map(|schema| Ok(start(&Arc::new(schema), &properties)?.1));
        let encoders = encoders.collect::<Result<_>>()?;
        Ok(Parquet { arrow, properties, encoders, descriptor: file.schema_descr().clone() })
    }
}

impl Format for Parquet {
    /// Its columns, and about their bytes.
    type Group = (Vec<Chunk>, usize);
    type State = ParquetFile;
    const BATCHES: usize = 4;

    fn encode(&self, batches: &[Batch]) -> Result<Self::Group> {
        let (mut chunks, mut size) = (Vec::<Chunk>::new(), 0);
        let mut encoders = Vec::new().into_iter();
        let columns = self.arrow.columns.iter().zip(self.arrow.schema.fields());
        for (at, (output, field)) in columns.enumerate() {
            if at % STRIPE == 0 {
                let made = self.encoders[at / STRIPE].create_column_writers(0);
                encoders = made.map_err(refused)?.into_iter();
            }
            if let RType::Factor { levels, .. } = &output.r_type {
                let parts = batches.iter().map(|batch| batch.get(output.id).cloned());
                let codes = Column::concat(&parts.collect::<Result<Vec<_>>>()?)?;
                let column = self.descriptor.column(chunks.len());
                let (bytes, about) =
                    factor::chunk(codes.cells()?, levels, column).map_err(refused)?;
                size += bytes.len();
                chunks.push(Box::new(move |group| group.append_column(&bytes, about)));
                encoders.next();
                continue;
            }
            let mut own = Vec::new();
            for batch in batches {
                let array = output.with(batch, |column| {
                    repeated_strings(column).map_or_else(|| array_of(column, &output.r_type), Ok)
                })?;
                let leaves = compute_leaves(field, &array).map_err(refused)?;
                own.extend(encoders.by_ref().take(leaves.len() - own.len()));
                for (leaf, encoder) in leaves.iter().zip(&mut own) {
                    ArrowColumnWriter::write(encoder, leaf).map_err(refused)?;
                }
            }
            for encoder in own {
                let chunk = encoder.close().map_err(refused)?;
                size += chunk.close().bytes_written as usize;
                chunks.push(Box::new(|group| chunk.append_to_row_group(group)));
            }
        }
        Ok((chunks, size))
    }

    fn begin(&self) -> Result<ParquetFile> {
        Ok(start(&self.arrow.schema, &self.properties)?.0)
    }

    fn append(&self, file: &mut ParquetFile, (chunks, size): Self::Group) -> Result<Vec<u8>> {
        // The writer's own buffer may still hold some bytes of the group before.
        file.inner_mut().reserve(size + (8 << 10));
        let mut group = file.next_row_group().map_err(refused)?;
        chunks.into_iter().try_for_each(|chunk| chunk(&mut group)).map_err(refused)?;
        group.close().map_err(refused)?;
        Ok(std::mem::take(file.inner_mut()))
    }

    fn add_footer(&self, file: &mut ParquetFile, footer: String) {
        file.append_key_value_metadata(KeyValue::new(note::FOOTER_KEY.to_owned(), footer));
    }

    fn end(&self, file: ParquetFile) -> Result<Vec<u8>> {
        file.into_inner().map_err(refused)
    }
}
