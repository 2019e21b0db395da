//! Makes one row of each group, by spreading its values over new columns.
//!
//! Its input comes from [`cluster`](crate::nodes::cluster), so each batch is of whole groups.

use std::sync::Arc;

use crate::data::{Batch, Column, Id, Ids, NO_ROW, effort};
use crate::error::{Error, Result, spread};
use crate::exec::{Context, Morsel, Stream};
use crate::expr::Names;
use crate::keys::Groups;
use crate::plan::Node;
use crate::spec::Spec;

pub struct Wider {
    /// The column that numbers the groups.
    group: Id,
    /// The columns that say where a row's values go, each with its value for every slot.
    labels: Vec<(Id, Column)>,
    spreads: Vec<Spread>,
}

struct Spread {
    values: Id,
    /// The value of a slot that no row fills.
    fill: Option<Column>,
    /// The new column of each slot that is needed.
    slots: Vec<(usize, Id)>,
}

impl Spread {
    fn parse(spec: &Spec) -> Result<Self> {
        spec.check("spread", "values slots fill?")?;
        Ok(Spread {
            values: spec.get("values").id()?,
            fill: spec.get("fill").optional(Spec::column)?,
            slots: spec.get("slots").ids()?.into_iter().enumerate().collect(),
        })
    }
}

impl Wider {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let labels = spec.get("keys").ids()?.into_iter().zip(spec.get("labels").items());
        Ok(Wider {
            group: spec.get("group").id()?,
            labels: labels.map(|(id, label)| Ok((id, label.column()?))).collect::<Result<_>>()?,
            spreads: spec.get("spreads").items().map(Spread::parse).collect::<Result<_>>()?,
        })
    }

    fn slots(&self) -> usize {
        self.labels.first().map_or(0, |(_, label)| label.rows())
    }

    /// Groups the labels followed by the rows, so that a row's group is its slot.
    fn match_labels(&self, batch: &Batch) -> Result<Groups> {
        let both =
            |(id, label): &(Id, Column)| Column::concat(&[label.clone(), batch.get(*id)?.clone()]);
        let keys: Vec<_> = self.labels.iter().map(both).collect::<Result<_>>()?;
        Groups::by(&keys, self.slots() + batch.rows())
    }

    /// The width of the rows that it makes of a batch.
    fn row_bytes(&self, batch: &Batch) -> usize {
        let width = |x: &Spread| x.slots.len() * batch.find(x.values).map_or(0, Column::row_bytes);
        size_of::<u32>() * self.slots() + self.spreads.iter().map(width).sum::<usize>()
    }

    fn widen(&self, batch: &Batch, keep: &Ids) -> Result<Batch> {
        let groups = Groups::by(&batch.get_all(&[self.group])?, batch.rows())?;
        let (matched, count) = (self.match_labels(batch)?, groups.count());
        let mut sources = vec![NO_ROW; self.slots() * count];
        let slots = matched.ids()[self.slots()..].iter();
        for ((row, &group), &slot) in (0..).zip(groups.ids()).zip(slots) {
            // A row without a slot only makes its group appear.
            if let Some(source) = sources.get_mut(slot as usize * count + group as usize)
                && std::mem::replace(source, row) != NO_ROW
            {
                return Err(Error::user("duplicate", "Two rows have a value for the same cell."));
            }
        }
        let mut result = batch.clone().retain(keep).take(groups.first());
        // The row just past the end holds the fill, or is missing.
        sources.iter_mut().for_each(|row| *row = (*row).min(batch.rows() as u32));
        for spread in &self.spreads {
            let values = [batch.get(spread.values)?.clone()].into_iter().chain(spread.fill.clone());
            let values = Column::concat(&values.collect::<Vec<_>>())?;
            for &(slot, id) in &spread.slots {
                result.set(id, values.take(&sources[slot * count..][..count]));
            }
        }
        Ok(result)
    }
}

impl Node for Wider {
    fn describe(&self, names: &Names) -> String {
        let values = names.list(self.spreads.iter().map(|spread| &spread.values));
        format!("pivot wider: {values} by {}", names.list(self.labels.iter().map(|(id, _)| id)))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        for spread in &mut self.spreads {
            spread.slots.retain(|(_, id)| needed.remove(id));
        }
        self.spreads.retain(|spread| !spread.slots.is_empty());
        needed.extend(self.spreads.iter().map(|spread| spread.values));
        needed.extend(self.labels.iter().map(|(id, _)| *id).chain([self.group]));
        true
    }

    /// Its input has whole groups.
    fn is_row_wise(&self) -> bool {
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let (this, size) = (Arc::<Wider>::from(self), context.batch_size());
        let cut = move |batch: Batch| {
            let width = this.row_bytes(&batch);
            let ids = batch.get(this.group)?.cells::<i32>()?.clone();
            let (this, keep, mut next) = (this.clone(), keep.clone(), Some(0));
            Ok(std::iter::from_fn(move || {
                // Groups have consecutive numbers.
                let (start, groups) = (next?, size.rows_of(width));
                let end = start
                    + ids[start..].partition_point(|id| ((id - ids[start]) as usize) < groups);
                next = (end < ids.len()).then_some(end);
                let (this, keep, rows) = (this.clone(), keep.clone(), batch.slice(start..end));
                let work = rows.effort().max(effort(groups.min(rows.rows()), width));
                Some(Morsel::pending(work, move |emit| emit(this.widen(&rows, &keep)?)))
            }))
        };
        Ok(input.in_order(|batches| batches.flat_map(move |batch| spread(batch.and_then(&cut)))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn widen(labels: [i32; 4]) -> Result<Batch> {
        let spread = Spread { values: 2, fill: Some(ints([0])), slots: vec![(0, 3), (1, 4)] };
        let node = Wider { group: 0, labels: vec![(1, ints([20, 10]))], spreads: vec![spread] };
        let columns = vec![ints([1, 1, 2, 3]), ints(labels), ints([5, 6, 7, 8])];
        node.widen(&Batch::positional(4, columns), &Ids::new())
    }

    #[test]
    fn empty_slots_are_filled_and_unknown_labels_only_make_a_row() {
        let result = widen([10, 20, 10, 99]).unwrap();
        assert_eq!([3, 4].map(|id| integers(result.get(id).unwrap())), [[6, 0, 0], [5, 7, 0]]);
    }

    #[test]
    fn two_values_for_a_cell_are_an_error() {
        assert!(matches!(widen([10, 10, 10, 10]), Err(Error::User { class: "duplicate", .. })));
    }
}
