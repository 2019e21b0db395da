//! The rows that a task leaves, as blocks: batches that are each for one partition.

use std::collections::BTreeMap;

use super::Stage;
use super::nodes::{BUCKET, WEIGHT};
use crate::data::{Batch, Column, Ids};
use crate::error::{Result, spread};
use crate::exec::Context;
use crate::plan::Plan;
use crate::spill::chunks;

/// In place of a partition: a block of no rows, whose columns have the widest kinds of all blocks.
pub const LIKE: i32 = -1;
/// In place of a partition: a sample of the rows.
pub const SAMPLE: i32 = 0;

const BLOCK_BYTES: usize = 4 << 20;
/// The most that is cut into blocks at once, however many partitions there are.
const CHUNK_BYTES: usize = 32 << 20;
/// A sample has at least so many rows, and fewer than twice as many.
const SAMPLE_ROWS: usize = 128;

pub struct Block {
    pub partition: i32,
    pub batch: Batch,
}

/// Evenly spaced rows of a stream whose length is not known.
struct Sample {
    columns: Ids,
    rows: Option<Batch>,
    seen: usize,
    stride: usize,
}

impl Sample {
    fn add(&mut self, batch: &Batch) -> Result<()> {
        let start = self.seen.next_multiple_of(self.stride) - self.seen;
        let rows = Vec::from_iter((start as u32..batch.rows() as u32).step_by(self.stride));
        self.seen += batch.rows();
        let new = batch.clone().retain(&self.columns).take(&rows);
        let mut all = Batch::concat(&Vec::from_iter(self.rows.take().into_iter().chain([new])))?;
        while all.rows() >= 2 * SAMPLE_ROWS {
            all = all.take(&Vec::from_iter((0..all.rows() as u32).step_by(2)));
            self.stride *= 2;
        }
        self.rows = Some(all.compacted());
        Ok(())
    }

    fn block(self) -> Option<Block> {
        let rows = self.rows.filter(|rows| rows.rows() > 0)?;
        let weights = Column::Double(vec![self.stride as f64; rows.rows()].into());
        Some(Block { partition: SAMPLE, batch: rows.with([(WEIGHT, weights)]) })
    }
}

/// The rows of a batch for each partition. Without a [`BUCKET`] they stay in their `own`.
fn by_partition(batch: Batch, own: i32) -> Result<Vec<(i32, Batch)>> {
    let Some(buckets) = batch.find(BUCKET).cloned() else { return Ok(vec![(own, batch)]) };
    let mut rows = BTreeMap::<i32, Vec<u32>>::new();
    for (row, &bucket) in (0..).zip(&buckets.cells::<i32>()?[..]) {
        rows.entry(bucket).or_default().push(row);
    }
    let batch = batch.without(BUCKET);
    Ok(rows.into_iter().map(|(bucket, rows)| (bucket, batch.take(&rows))).collect())
}

impl Stage {
    /// A whole plan, as the work of one `partition`.
    pub fn of_plan(plan: Plan, partition: usize) -> Self {
        Stage { plan, is_last: true, sample: None, order: Vec::new(), partition }
    }

    /// Runs it. The columns of a last stage are numbered from 0, and others keep their ids.
    pub fn blocks(self, context: &Context) -> Result<impl Iterator<Item = Result<Block>> + use<>> {
        let Stage { plan, is_last, sample, partition, .. } = self;
        let (mut output, kept) = (plan.output.clone(), Ids::from_iter(plan.output.iter().copied()));
        output.retain(|&id| id != BUCKET);
        let bytes = if kept.contains(&BUCKET) { CHUNK_BYTES } else { BLOCK_BYTES };
        let mut chunks =
            chunks(plan.watched(context)?, bytes.min(context.budget.partition_bytes()));
        let mut sample = sample.map(|columns| Sample { columns, rows: None, seen: 0, stride: 1 });
        let mut like = None::<Batch>;
        let labelled = move |batch: Batch| match is_last {
            true => batch.relabel(&output, 0..),
            false => Ok(batch.without(BUCKET)),
        };
        let mut next = move || -> Result<Option<Vec<Block>>> {
            let Some(chunk) = chunks.next().transpose()? else {
                let Some(batch) = like.take() else { return Ok(None) };
                let sample = sample.take().and_then(Sample::block);
                return Ok(Some(
                    sample.into_iter().chain([Block { partition: LIKE, batch }]).collect(),
                ));
            };
            let chunk = chunk.retain(&kept);
            sample.iter_mut().try_for_each(|sample| sample.add(&chunk))?;
            let empty = labelled(chunk.take(&[]).compacted())?;
            like = Some(Batch::concat(&Vec::from_iter(like.take().into_iter().chain([empty])))?);
            let parts = by_partition(chunk, partition as i32)?.into_iter();
            let blocks = parts.filter(|(_, batch)| batch.rows() > 0);
            let block = |(partition, batch)| Ok(Block { partition, batch: labelled(batch)? });
            blocks.map(block).collect::<Result<Vec<_>>>().map(Some)
        };
        Ok(std::iter::from_fn(move || next().transpose())
            .flat_map(|x| spread(x.map(Vec::into_iter))))
    }
}
