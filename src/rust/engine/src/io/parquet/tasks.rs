//! Cuts the reading of a row group into tasks that each hold little.
//!
//! A task has a page of every column open. Where those pages alone are too large, as in a wide
//! file, the columns are read some at a time into a spill file, and the rows come back from there.

use std::ops::Range;
use std::sync::Arc;

use parquet::arrow::ProjectionMask;
use parquet::file::metadata::ColumnChunkMetaData;

use super::part::PartReader;
use crate::data::{Batch, effort};
use crate::error::Result;
use crate::exec::Morsel;
use crate::fast::Path;
use crate::io::file::Scan;
use crate::memory::Spilled;
use crate::task::{check, ranges};

const TASK_ROWS: usize = 1 << 19;
/// What writers commonly allow a column's dictionary and one of its pages.
const OPEN_BYTES: usize = 2 << 20;

/// Of some columns of a row group.
#[derive(Clone, Copy, Default)]
struct Sizes {
    decoded: usize,
    dictionaries: usize,
    /// The dictionaries, and a page of each column.
    open: usize,
}

impl Sizes {
    fn add(self, chunk: &ColumnChunkMetaData) -> Self {
        let count = |bytes: i64| usize::try_from(bytes).unwrap_or(0).min(1 << 40);
        let stored = count(chunk.uncompressed_size());
        // The text in a nested column does not stay in its dictionary.
        let is_nested = chunk.column_path().parts().len() > 1;
        let text = chunk.unencoded_byte_array_data_bytes().filter(|_| is_nested).map_or(0, count);
        let start = chunk.dictionary_page_offset().filter(|&start| start > 0);
        let dictionary = start.map_or(0, |start| chunk.data_page_offset().saturating_sub(start));
        Sizes {
            decoded: self.decoded + stored.max(text).max(8 * count(chunk.num_values())),
            dictionaries: self.dictionaries + count(dictionary).min(stored),
            open: self.open + stored.min(OPEN_BYTES),
        }
    }
}

/// The tasks that read the first `rows` of a row group. `columns` are those of the reader's scan.
pub fn of_row_group(
    reader: &Arc<PartReader>,
    columns: &ProjectionMask,
    group: usize,
    rows: usize,
) -> Result<impl Iterator<Item = Morsel> + use<>> {
    let (file, scan) = (&reader.file, &reader.scan);
    let about = &file.groups()[group];
    let chunks = about.columns().iter().enumerate().filter(|(at, _)| columns.leaf_included(*at));
    let sizes = chunks.clone().fold(Sizes::default(), |sizes, (_, chunk)| sizes.add(chunk));
    let width = (sizes.decoded / about.num_rows() as usize).max(1);
    let path = file.location.path.display();
    scan.budget.check_fits(width, || format!("A row of '{path}', in row group {},", group + 1))?;
    let batch_rows = scan.size.rows_of(width).min(scan.batch_rows());
    let room = scan.budget.partition_bytes().max(16 << 20);
    let is_striped = scan.columns.len() > 1 && Path::Stripes.taken(sizes.open > room);
    // Each task decodes the dictionaries and a page of each column again.
    let bytes = scan.size.task_bytes().max(2 * sizes.dictionaries).max(sizes.open);
    let most = if is_striped { rows } else { (bytes / width).clamp(1, TASK_ROWS) };
    let expected = file.location.expect(chunks.map(|(_, chunk)| place(chunk)))?;
    let reader = reader.clone();
    Ok(ranges(rows, rows.div_ceil(rows.div_ceil(most))).map(move |rows| {
        let (reader, expected) = (reader.clone(), expected.clone());
        if is_striped {
            return Morsel::divisible(effort(1, room), move |_| {
                expected.wait()?;
                in_stripes(&reader, group, rows, batch_rows, room / 2)
            });
        }
        Morsel::pending(effort(rows.len(), width), move |emit| {
            expected.wait()?;
            reader.emit(group, rows, batch_rows, emit)
        })
    }))
}

/// Where a chunk is in its file.
fn place(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()).max(0) as u64;
    start..start + chunk.compressed_size().max(0) as u64
}

/// Spills the `rows` of a row group, a stripe of columns whose pages fit in `room` at a time.
/// Returns a morsel for each batch, which puts its stripes together again.
fn in_stripes(
    reader: &PartReader,
    group: usize,
    rows: Range<usize>,
    batch_rows: usize,
    room: usize,
) -> Result<Vec<Morsel>> {
    let (file, scan) = (&reader.file, &reader.scan);
    let mut open = vec![0; file.leaves.len()];
    for (leaf, chunk) in file.groups()[group].columns().iter().enumerate() {
        open[file.footer.parquet_schema().get_column_root_idx(leaf)] +=
            Sizes::default().add(chunk).open;
    }
    let mut batches = vec![Vec::new(); rows.len().div_ceil(batch_rows)];
    let mut rest = &scan.columns[..];
    while !rest.is_empty() {
        let mut bytes = 0;
        let fitting = rest.iter().take_while(|(_, field)| {
            bytes += file.positions.get(&field.name).map_or(0, |&at| open[at]);
            bytes <= Path::Stripes.piece(room)
        });
        let (stripe, later) = rest.split_at(fitting.count().max(1));
        rest = later;
        let scan = Scan {
            row_groups: scan.row_groups.clone(),
            columns: stripe.to_vec(),
            names: scan.names.clone(),
            filters: Vec::new(),
            budget: scan.budget.clone(),
            ..**scan
        };
        let (reader, mut slots) =
            (PartReader::new(file.clone(), Arc::new(scan)), batches.iter_mut());
        reader.emit_part(group, rows.clone(), batch_rows, &mut |batch| {
            check()?;
            let slot = slots.next().ok_or_else(|| file.location.error(super::MISCOUNTED))?;
            slot.push(Spilled::write(&batch, &reader.scan.budget)?);
            Ok(())
        })?;
    }
    let morsel = |stripes: Vec<Spilled>| {
        let effort = effort(1, stripes.iter().map(Spilled::bytes).sum());
        Morsel::pending(effort, move |emit| {
            let mut columns = Vec::new();
            for stripe in &stripes {
                columns.extend(stripe.read(None)?.into_columns());
            }
            emit(Batch::new(stripes[0].rows(), columns))
        })
    };
    Ok(batches.into_iter().map(morsel).collect())
}
