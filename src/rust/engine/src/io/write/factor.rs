//! A factor as a Parquet column chunk whose dictionary is its levels.
//!
//! The parquet crate would list the labels as they appear, and other readers take the levels, and
//! their order, from the dictionary.

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::data::NA_INT;

const PAGE_ROWS: usize = 1 << 15;

/// One bit-packed run of Parquet's hybrid encoding.
fn packed(values: impl Iterator<Item = u32>, width: u32) -> Vec<u8> {
    let values: Vec<u32> = values.collect();
    let (mut bytes, mut header) = (Vec::new(), 2 * values.len().div_ceil(8) + 1);
    while header >= 0x80 {
        bytes.push(header as u8 | 0x80);
        header >>= 7;
    }
    bytes.push(header as u8);
    let (mut pending, mut bits) = (0_u64, 0);
    for at in 0..values.len().next_multiple_of(8) {
        pending |= u64::from(values.get(at).copied().unwrap_or(0)) << bits;
        bits += width;
        while bits >= 8 {
            bytes.push(pending as u8);
            (pending, bits) = (pending >> 8, bits - 8);
        }
    }
    bytes
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

pub fn chunk(
    codes: &[i32],
    levels: &[String],
    column: ColumnDescPtr,
) -> Result<(Bytes, ColumnCloseResult)> {
    let mut sink = TrackedWrite::new(Vec::new());
    let mut pages = SerializedPageWriter::new(&mut sink);
    let mut write = |page: Page| {
        let size = page.buffer().len();
        pages.write_page(CompressedPage::new(page, size))
    };
    let dictionary = write(Page::DictionaryPage {
        buf: levels.iter().flat_map(|level| with_length(level.as_bytes())).collect(),
        num_values: levels.len() as u32,
        encoding: Encoding::PLAIN,
        is_sorted: false,
    })?;
    let width = levels.len().max(2).next_power_of_two().trailing_zeros();
    for codes in codes.chunks(PAGE_ROWS) {
        let defined = packed(codes.iter().map(|&code| u32::from(code != NA_INT)), 1);
        let keys = packed(
            codes.iter().filter(|&&code| code != NA_INT).map(|&code| code as u32 - 1),
            width,
        );
        write(Page::DataPage {
            buf: [with_length(&defined), vec![width as u8], keys].concat().into(),
            num_values: codes.len() as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
    }
    let bytes = Bytes::from(sink.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(column)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_num_values(codes.len() as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(bytes.len() as i64)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(dictionary.bytes_written as i64)
        .build()?;
    let (bytes_written, rows_written) = (bytes.len() as u64, codes.len() as u64);
    let (bloom_filter, column_index, offset_index) = (None, None, None);
    Ok((
        bytes,
        ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata,
            bloom_filter,
            column_index,
            offset_index,
        },
    ))
}
