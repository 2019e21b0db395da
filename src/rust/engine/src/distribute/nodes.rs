//! The operators that only a distributed plan has.

use std::sync::Arc;

use super::flow::Order;
use crate::data::{Batch, Column, Id, Ids, check_addressable};
use crate::error::Result;
use crate::exec::{Context, Morsel, Stream};
use crate::expr::Names;
use crate::keys::{hash_rows, order_by};
use crate::plan::{Node, Plan};
use crate::spill::Spool;

/// The partition that a row goes to, from 1.
pub const BUCKET: Id = super::FIRST_ID;
/// In a sample, the number of rows that each stands for.
pub const WEIGHT: Id = BUCKET - 1;
/// A row's number has its partition above so many bits.
const ROW_BITS: u32 = 40;

/// Calls `add` on each batch in turn, with the number of rows before it.
fn counting(input: Stream, add: impl Fn(Batch, usize) -> Result<Batch> + 'static) -> Stream {
    let mut rows = 0;
    input.in_order(|batches| {
        batches.map(move |batch| {
            let batch = batch?;
            let before = rows;
            rows += batch.rows();
            add(batch, before).map(Morsel::Ready)
        })
    })
}

/// Numbers the rows of a partition.
pub struct Number {
    id: Id,
    start: usize,
    /// The numbers are R's integers.
    is_users: bool,
}

impl Number {
    /// With numbers above those of earlier partitions, however many rows those have.
    pub fn in_partition(id: Id, partition: usize) -> Self {
        Number { id, start: partition << ROW_BITS, is_users: false }
    }

    /// As `row_number()`, after `before` rows.
    pub fn in_table(id: Id, before: f64) -> Self {
        Number { id, start: before as usize + 1, is_users: true }
    }
}

impl Node for Number {
    fn describe(&self, _: &Names) -> String {
        "number the rows".to_owned()
    }

    fn name_columns(&self, names: &mut Names) {
        names.derive(self.id, |_| "order".to_owned());
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        needed.remove(&self.id)
    }

    fn commutes_with_limit(&self) -> bool {
        true
    }

    fn run(self: Box<Self>, input: Stream, _: Arc<Ids>, _: &Context) -> Result<Stream> {
        Ok(counting(input, move |batch, before| {
            let numbers = self.start + before..self.start + before + batch.rows();
            let column = if self.is_users {
                check_addressable(numbers.end - 1)?;
                Column::Integer(numbers.map(|number| number as i32).collect())
            } else {
                Column::Long(numbers.map(|number| number as i64).collect())
            };
            Ok(batch.with([(self.id, column)]))
        }))
    }
}

/// Adds the columns of a plan of one row.
pub struct Constants(pub Plan);

impl Node for Constants {
    fn describe(&self, names: &Names) -> String {
        format!("give each row {}", names.list(&self.0.output))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        self.0.output.retain(|id| needed.remove(id));
        !self.0.output.is_empty()
    }

    fn side(&mut self) -> Option<&mut Plan> {
        Some(&mut self.0)
    }

    fn run(self: Box<Self>, input: Stream, _: Arc<Ids>, context: &Context) -> Result<Stream> {
        let row = self.0.stream(context)?.concat()?;
        Ok(input.map(move |batch| {
            let rows = batch.rows();
            Ok(batch.with(row.clone().into_columns().map(|(id, x)| (id, x.broadcast(rows)))))
        }))
    }
}

/// Ends a stage by giving each row its [`BUCKET`].
pub enum Partitioner {
    Hash(Vec<Id>, usize),
    /// A column has it already.
    Column(Id),
    /// Ranges of the `order` that have about as many rows each, going by a `sample`.
    Range {
        order: Order,
        sample: Plan,
        partitions: usize,
    },
    /// Runs of equally many rows, of at least `bytes` each.
    Even {
        partitions: usize,
        bytes: f64,
    },
}

fn with_buckets(batch: Batch, buckets: impl Iterator<Item = usize>) -> Batch {
    batch.with([(BUCKET, Column::Integer(buckets.map(|bucket| bucket as i32 + 1).collect()))])
}

/// The last row of each range but the last, of those in a sample.
fn bounds(sample: &Batch, order: &Order, partitions: usize) -> Result<Batch> {
    let weights = sample.get(WEIGHT)?.doubles()?;
    let share = weights.iter().sum::<f64>() / partitions as f64;
    let (mut rows, mut passed) = (Vec::new(), 0.0);
    for row in order_by(sample, order)? {
        passed += weights[row as usize];
        if passed >= share * (rows.len() + 1) as f64 && rows.len() + 1 < partitions {
            rows.push(row);
        }
    }
    Ok(sample.take(&rows).without(WEIGHT))
}

/// For each row, how many of the `bounds` come before it.
fn ranges(batch: &Batch, bounds: &Batch, order: &Order) -> Result<Vec<usize>> {
    let keys = batch.clone().retain(&order.iter().map(|key| key.0).collect());
    let (mut ranges, mut passed) = (vec![0; batch.rows()], 0);
    for row in order_by(&Batch::concat(&[keys, bounds.clone()])?, order)? {
        match ranges.get_mut(row as usize) {
            Some(range) => *range = passed,
            None => passed += 1,
        }
    }
    Ok(ranges)
}

impl Partitioner {
    pub fn keys(&self) -> Option<Vec<Id>> {
        if let Partitioner::Hash(keys, _) = self { Some(keys.clone()) } else { None }
    }

    pub fn reads(&self, needed: &mut Ids) {
        match self {
            Partitioner::Hash(keys, _) => needed.extend(keys),
            Partitioner::Column(id) => needed.extend([id]),
            Partitioner::Range { order, .. } => needed.extend(order.iter().map(|key| key.0)),
            Partitioner::Even { .. } => (),
        }
    }
}

impl Node for Partitioner {
    fn describe(&self, names: &Names) -> String {
        match self {
            Partitioner::Hash(keys, _) => format!("partition by hash of {}", names.list(keys)),
            Partitioner::Column(_) => "partition by runs of groups".to_owned(),
            Partitioner::Range { .. } => "partition by range".to_owned(),
            Partitioner::Even { .. } => "partition evenly".to_owned(),
        }
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        needed.remove(&BUCKET);
        self.reads(needed);
        if let Partitioner::Range { order, sample, .. } = self {
            sample.output = order.iter().map(|key| key.0).chain([WEIGHT]).collect();
        }
        true
    }

    fn side(&mut self) -> Option<&mut Plan> {
        if let Partitioner::Range { sample, .. } = self { Some(sample) } else { None }
    }

    fn run(self: Box<Self>, input: Stream, _: Arc<Ids>, context: &Context) -> Result<Stream> {
        Ok(match *self {
            Partitioner::Hash(keys, partitions) => input.map(move |batch| {
                // Spilling partitions by the same hash, so a bucket must not fix any of its bits.
                let bucket = |hash: u64| (hash % 2_147_483_647) as usize % partitions;
                let hashes = hash_rows(&batch.get_all(&keys)?, batch.rows())?;
                Ok(with_buckets(batch, hashes.into_iter().map(bucket)))
            }),
            Partitioner::Column(id) => input.map(move |batch| {
                let buckets = batch.get(id)?.doubles()?;
                Ok(with_buckets(batch, buckets.iter().map(|&bucket| bucket as usize - 1)))
            }),
            Partitioner::Range { order, sample, partitions } => {
                let bounds = bounds(&sample.stream(context)?.concat()?, &order, partitions)?;
                input.map(move |batch| {
                    let ranges = ranges(&batch, &bounds, &order)?;
                    Ok(with_buckets(batch, ranges.into_iter()))
                })
            }
            Partitioner::Even { partitions, bytes } => {
                let all = Spool::collect(input)?;
                let count = ((all.bytes() as f64 / bytes).ceil() as usize).clamp(1, partitions);
                let size = all.rows().div_ceil(count).max(1);
                counting(all.stream(context), move |batch, before| {
                    let rows = before..before + batch.rows();
                    Ok(with_buckets(batch, rows.map(|row| row / size)))
                })
            }
        })
    }
}
