//! Makes several rows of each row, by stacking some of its columns.

use std::ops::Range;
use std::sync::Arc;

use super::each_of;
use crate::data::{Batch, Cell, Column, Id, Ids, Values};
use crate::error::Result;
use crate::exec::{Context, Morsel, Stream};
use crate::expr::Names;
use crate::map_cells;
use crate::plan::Node;
use crate::spec::Spec;

pub struct Longer {
    /// How many rows each row becomes.
    times: usize,
    /// New columns that say which of those rows this is, with `times` values each.
    labels: Vec<(Id, Column)>,
    /// New columns, and the `times` columns that each takes its values from in turn.
    stacks: Vec<(Id, Vec<Id>)>,
}

/// Cells `wanted` of the columns read row by row.
fn interleave<T: Cell>(columns: &[Column], wanted: Range<usize>) -> Result<Values<T>> {
    let times = columns.len();
    let mut cells = vec![T::MISSING; columns[0].rows() * times];
    for (at, column) in columns.iter().enumerate() {
        for (row, &cell) in cells.chunks_exact_mut(times).zip(column.cells::<T>()?.iter()) {
            row[at] = cell;
        }
    }
    Ok(Values::from(cells).slice(wanted))
}

impl Longer {
    /// The `ids` are those of the labels, and then of the stacks.
    pub fn parse(spec: &Spec) -> Result<Self> {
        let mut ids = spec.get("ids").ids()?.into_iter();
        let labels = spec.get("labels").items().zip(&mut ids);
        let labels = labels.map(|(label, id)| Ok((id, label.column()?))).collect::<Result<_>>()?;
        let stacks = spec.get("stacks").items().zip(ids);
        let stacks = stacks.map(|(stack, id)| Ok((id, stack.ids()?))).collect::<Result<_>>()?;
        Ok(Longer { times: spec.get("times").count()?.max(1), labels, stacks })
    }

    /// The width of the rows that the batch becomes.
    fn row_bytes(&self, batch: &Batch, keep: &Ids) -> usize {
        let width = |id: &Id| batch.find(*id).map_or(0, Column::row_bytes);
        let stacked: usize = self.stacks.iter().flat_map(|(_, stack)| stack).map(width).sum();
        let labels: usize = self.labels.iter().map(|(_, label)| label.row_bytes()).sum();
        keep.iter().map(width).sum::<usize>() + labels + stacked / self.times
    }

    /// Rows `wanted` of what the batch becomes.
    fn lengthen(&self, batch: &Batch, wanted: Range<usize>, keep: &Ids) -> Result<Batch> {
        let from = wanted.start / self.times;
        let batch = batch.slice(from..wanted.end.div_ceil(self.times));
        let wanted = wanted.start - from * self.times..wanted.end - from * self.times;
        let (rows, turns): (Vec<u32>, Vec<u32>) = (0..batch.rows() as u32)
            .flat_map(|row| (0..self.times as u32).map(move |turn| (row, turn)))
            .unzip();
        let mut result = batch.clone().retain(keep).take(&rows[wanted.clone()]);
        for (id, label) in &self.labels {
            result.set(*id, label.take(&turns[wanted.clone()]));
        }
        for (id, stack) in &self.stacks {
            let columns = Column::unify(&batch.get_all(stack)?)?;
            let stacked = map_cells!(&columns[0], |_cells| interleave(&columns, wanted.clone())?);
            result.set(*id, stacked);
        }
        Ok(result)
    }
}

impl Node for Longer {
    fn describe(&self, names: &Names) -> String {
        let stacked = names.list(self.stacks.iter().map(|(id, _)| id));
        format!("pivot longer, {} rows for each: {stacked}", self.times)
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        self.labels.retain(|(id, _)| needed.remove(id));
        self.stacks.retain(|(id, _)| needed.remove(id));
        needed.extend(self.stacks.iter().flat_map(|(_, stack)| stack));
        true
    }

    fn commutes_with_filter(&self) -> bool {
        true
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let (this, size) = (Arc::<Longer>::from(self), context.batch_size());
        let cut = move |batch: Batch| {
            let (this, keep) = (this.clone(), keep.clone());
            let (rows, width) = (batch.rows() * this.times, this.row_bytes(&batch, &keep));
            Morsel::each_batch(size, rows, width, move |wanted| {
                this.lengthen(&batch, wanted, &keep)
            })
        };
        Ok(input.in_order(|batches| each_of(batches, cut)))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_row_may_be_cut_between_batches() {
        let node = fields([
            ("op", string("longer")),
            ("ids", numbers([3, 4])),
            ("times", numbers([3])),
            ("labels", list([numbers([10, 20, 30])])),
            ("stacks", list([numbers([1, 2, 1])])),
        ]);
        let result = run(&plan_over_ab(vec![node, limit(5)], [1, 3, 4]));
        assert_eq!(
            [1, 3, 4].map(|id| integers(result.get(id).unwrap())),
            [[1, 1, 1, 2, 2], [10, 20, 30, 10, 20], [1, 7, 1, 2, 7]]
        );
    }
}
