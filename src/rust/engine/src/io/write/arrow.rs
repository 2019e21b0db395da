//! Parquet and Arrow IPC, which are both written from Arrow arrays.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::SchemaDescriptor;
use serde_json::Value;

use super::{Format, Output, factor};
use crate::data::Batch;
use crate::error::{Error, Result};
use crate::io::note;
use crate::io::to_arrow::{array_of, data_type};
use crate::io::types::RType;
use crate::spec::Spec;

fn refused(cause: impl std::fmt::Display) -> Error {
    Error::user("file", format!("Can't write this table: {cause}."))
}

pub(super) struct Ipc {
    columns: Vec<Output>,
    pub schema: SchemaRef,
}

impl Ipc {
    pub fn new(columns: Vec<Output>, table_note: Value) -> Self {
        let field = |column: &Output| {
            let ordered = matches!(column.r_type, RType::Factor { ordered: true, .. });
            let field = Field::new(&column.name, data_type(&column.r_type), true)
                .with_dict_is_ordered(ordered);
            let plain = matches!(
                column.r_type.name(),
                "logical" | "integer" | "double" | "character" | "Date"
            );
            match plain && column.note["layout"].is_null() {
                true => field,
                false => field.with_metadata(note::write(column.note.clone())),
            }
        };
        let schema = Schema::new(columns.iter().map(field).collect::<Vec<_>>());
        let schema = if table_note.is_object() {
            schema.with_metadata(note::write(table_note))
        } else {
            schema
        };
        Ipc { columns, schema: Arc::new(schema) }
    }
}

impl Format for Ipc {
    type Group = RecordBatch;
    type State = FileWriter<Vec<u8>>;

    fn encode(&self, rows: &Batch) -> Result<RecordBatch> {
        let arrays =
            self.columns.iter().map(|x| x.with(rows, |column| array_of(column, &x.r_type)));
        RecordBatch::try_new(self.schema.clone(), arrays.collect::<Result<_>>()?).map_err(refused)
    }

    fn begin(&self) -> Result<Self::State> {
        FileWriter::try_new(Vec::new(), &self.schema).map_err(refused)
    }

    fn append(&self, file: &mut Self::State, rows: RecordBatch) -> Result<Vec<u8>> {
        file.write(&rows).map_err(refused)?;
        Ok(std::mem::take(file.get_mut()))
    }

    fn end(&self, file: Self::State) -> Result<Vec<u8>> {
        file.into_inner().map_err(refused)
    }
}

pub(super) struct Parquet {
    arrow: Ipc,
    properties: WriterProperties,
    encoders: ArrowRowGroupWriterFactory,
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
        let (file, encoders) = start(&arrow.schema, &properties)?;
        Ok(Parquet { arrow, properties, encoders, descriptor: file.schema_descr().clone() })
    }
}

impl Format for Parquet {
    type Group = Vec<Chunk>;
    type State = ParquetFile;
    const BATCHES: usize = 4;

    fn encode(&self, rows: &Batch) -> Result<Self::Group> {
        let mut encoders = self.encoders.create_column_writers(0).map_err(refused)?.into_iter();
        let mut chunks = Vec::<Chunk>::new();
        for (output, field) in self.arrow.columns.iter().zip(self.arrow.schema.fields()) {
            let array = output.with(rows, |column| array_of(column, &output.r_type))?;
            if let RType::Factor { levels, .. } = &output.r_type {
                let (codes, column) =
                    (rows.get(output.id)?.cells()?, self.descriptor.column(chunks.len()));
                let (bytes, about) = factor::chunk(codes, levels, column).map_err(refused)?;
                chunks.push(Box::new(move |group| group.append_column(&bytes, about)));
                encoders.next();
                continue;
            }
            for (leaf, mut encoder) in
                compute_leaves(field, &array).map_err(refused)?.iter().zip(&mut encoders)
            {
                let chunk = encoder.write(leaf).and_then(|()| encoder.close()).map_err(refused)?;
                chunks.push(Box::new(|group| chunk.append_to_row_group(group)));
            }
        }
        Ok(chunks)
    }

    fn begin(&self) -> Result<ParquetFile> {
        Ok(start(&self.arrow.schema, &self.properties)?.0)
    }

    fn append(&self, file: &mut ParquetFile, chunks: Self::Group) -> Result<Vec<u8>> {
        let mut group = file.next_row_group().map_err(refused)?;
        chunks.into_iter().try_for_each(|chunk| chunk(&mut group)).map_err(refused)?;
        group.close().map_err(refused)?;
        Ok(std::mem::take(file.inner_mut()))
    }

    fn end(&self, file: ParquetFile) -> Result<Vec<u8>> {
        file.into_inner().map_err(refused)
    }
}
