//! Brings the rows of each group together, and never splits a group between batches.

use std::rc::Rc;
use std::sync::Arc;

use crate::data::{Batch, Column, HostWeight, Id, Ids, check_addressable, effort};
use crate::error::{Error, Result};
use crate::exec::{Batches, Context, Morsel, Stream};
use crate::expr::Names;
use crate::fast::Path;
use crate::host::Callback;
use crate::keys::{Direction, Groups};
use crate::plan::Node;
use crate::spec::Spec;
use crate::spill::{Materialized, ROW, by_key, materialize, numbered, sorted};
use crate::task::par_map;

/// The column that holds the number of the first row of each row's group.
const FIRST: Id = Id::MAX - 2;

/// Batches are this much smaller than usual, so that a large group mostly has one to itself, and
/// reaches a function without being cut out again.
const PARTS_OF_BATCH: usize = 4;
/// The most groups whose next rows all stay in the CPU's cache.
const MOST_SCATTERED: usize = 1 << 10;

pub struct Cluster {
    pub keys: Vec<Id>,
    /// Groups come in the order of their keys, not of their first rows.
    pub sorted: bool,
    /// The new column that numbers the groups from 1.
    id: Id,
    /// Gets the `shown` columns of one row of a group that is too large, and raises the error.
    refuse: Option<Rc<dyn Callback>>,
    shown: Vec<Id>,
}

impl Cluster {
    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(Cluster {
            keys: spec.get("keys").ids()?,
            sorted: spec.get("sorted").flag(),
            id: spec.get("ids").id()?,
            refuse: spec.get("refuse").optional(Spec::callback)?,
            shown: spec.get("shown").ids()?,
        })
    }

    fn in_memory(&self, batch: Batch, keep: &Ids, context: &Context) -> Result<Stream> {
        let (keys, rows, sorted, id) =
            (batch.get_all(&self.keys)?, batch.rows(), self.sorted, self.id);
        let work = batch.effort();
        let batch = batch.retain(keep);
        let width = batch.row_bytes();
        let (groups, batch, scattered) = context.offload(work, move || {
            let groups = Groups::by(&keys, rows)?;
            let groups = if sorted { groups.sorted(&keys)? } else { groups };
            if groups.in_runs() {
                return Ok((groups, batch, true));
            }
            if !Path::ScatterGroups.taken(groups.count() <= MOST_SCATTERED) {
                groups.members();
                return Ok((groups, batch, false));
            }
            groups.sizes();
            let columns = par_map(batch.into_columns(), |(id, x)| Ok((id, groups.scatter(&x))))?;
            Ok((groups, Batch::new(rows, columns), true))
        })?;
        let (size, starts) =
            (context.batch_size().rows_of(width).div_ceil(PARTS_OF_BATCH), groups.starts());
        let mut cuts = vec![0];
        for group in 1..groups.count() {
            if (starts[group] - starts[cuts[cuts.len() - 1]]) as usize >= size {
                cuts.push(group);
            }
        }
        cuts.push(groups.count());
        let whole = Arc::new((groups, batch));
        let morsels = (1..cuts.len()).map(move |at| {
            let (own, whole) = (cuts[at - 1]..cuts[at], whole.clone());
            let rows = starts[own.start] as usize..starts[own.end] as usize;
            Ok(Morsel::pending(effort(rows.len(), width), move |emit| {
                let ((groups, batch), mut ids) = (&*whole, Vec::with_capacity(rows.len()));
                for group in own {
                    ids.resize(ids.len() + groups.sizes()[group] as usize, group as i32 + 1);
                }
                let batch = if scattered {
                    batch.slice(rows)
                } else {
                    batch.take(&groups.members().rows[rows])
                };
                emit(batch.with([(id, Column::Integer(ids.into()))]))
            }))
        });
        Ok(Stream::new(context, morsels))
    }

    /// Rows that have [`ROW`], group by group and with the groups' numbers, in any batches.
    pub(super) fn beyond_memory(&self, input: Stream) -> Result<Stream> {
        let (rows, keys) = if self.sorted || self.keys.is_empty() {
            let order = self.keys.iter().map(|&id| (id, Direction::Groups)).collect();
            (sorted(input, order)?, self.keys.clone())
        } else {
            (self.by_appearance(input)?, vec![FIRST])
        };
        let (id, mut last, mut count) = (self.id, None::<Batch>, 0);
        let number = move |batch: Result<Batch>| {
            let batch = batch?;
            let own = batch.relabel(&keys, keys.iter().copied())?;
            // The last row of the batch before shows whether its group goes on.
            let before = last.replace(own.slice(own.rows().saturating_sub(1)..own.rows()));
            let skip = usize::from(before.is_some());
            let all = Batch::concat(&Vec::from_iter(before.into_iter().chain([own])))?;
            let groups = Groups::by(&all.get_all(&keys)?, all.rows())?;
            let offset = count - skip;
            count = offset + groups.count();
            check_addressable(count)?;
            let ids = groups.ids()[skip..].iter().map(|&id| (offset as u32 + id + 1) as i32);
            Ok(Morsel::Ready(batch.with([(id, Column::Integer(ids.collect()))])))
        };
        Ok(rows.in_order(|batches| batches.map(number)))
    }

    fn by_appearance(&self, input: Stream) -> Result<Stream> {
        let context = &input.context().clone();
        by_key(input, &self.keys, vec![(FIRST, Direction::Up)], |part| {
            if !part.fits(context) {
                let first = part.head()?.get(ROW)?.clone();
                return Ok(part.stream(context).map(move |batch| {
                    let firsts = first.take(&vec![0; batch.rows()]);
                    Ok(batch.with([(FIRST, firsts)]))
                }));
            }
            let (batch, keys) = (part.load(context)?, self.keys.clone());
            let (batch, rows) = context.offload(batch.effort(), move || {
                let groups = Groups::by(&batch.get_all(&keys)?, batch.rows())?;
                let firsts = batch.get(ROW)?.take(groups.first()).take(groups.ids());
                Ok((batch.with([(FIRST, firsts)]), groups.members().rows.clone()))
            })?;
            Ok(Stream::gather(context, batch, rows))
        })
    }
}

impl Node for Cluster {
    fn describe(&self, names: &Names) -> String {
        format!("gather groups{}", names.by(&self.keys))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        needed.remove(&self.id);
        needed.extend(self.keys.iter().chain(&self.shown));
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        match materialize(input)? {
            Materialized::Whole(batch, reservation) => {
                Ok(self.in_memory(batch, &keep, context)?.keeping(reservation))
            }
            Materialized::Overflow(input) => {
                let rows = self.beyond_memory(numbered(input))?;
                let limit = context.budget.largest_group();
                Ok(rows.in_order(move |batches| self.whole_groups(batches, keep, limit)))
            }
        }
    }
}

impl Cluster {
    /// Cuts batches anew, so that each ends where a group does.
    fn whole_groups(
        self,
        mut batches: Batches,
        keep: Arc<Ids>,
        limit: usize,
    ) -> impl Iterator<Item = Result<Morsel>> {
        let id = self.id;
        let kept = Ids::from_iter(keep.iter().copied().chain([id]));
        let (mut open, mut weight) = (Vec::<Batch>::new(), HostWeight::default());
        let mut next = move || {
            while let Some(all) = batches.next().transpose()? {
                let batch = all.clone().retain(&kept);
                let ids = batch.get(id)?.cells::<i32>()?;
                let cut = ids.partition_point(|id| Some(id) < ids.last());
                let continues = match open.first() {
                    Some(first) => first.get(id)?.cells::<i32>()?.first() == ids.last(),
                    None => cut == 0,
                };
                if !continues {
                    let last = batch.slice(cut..batch.rows());
                    let mut done = std::mem::replace(&mut open, vec![last]);
                    done.push(batch.slice(0..cut));
                    weight = HostWeight::default();
                    return Ok(Some(done));
                }
                batch.columns().iter().try_for_each(|(_, column)| weight.add(column))?;
                open.push(batch);
                if weight.bytes() > limit {
                    if let Some(refuse) = &self.refuse {
                        refuse.call(Some(all.slice(0..1).relabel(&self.shown, 0..)?))?;
                    }
                    return Err(Error::user("memory", "A group does not fit in the memory limit."));
                }
            }
            Ok(Some(std::mem::take(&mut open)).filter(|done| !done.is_empty()))
        };
        let join = |done: Vec<Batch>| Batch::concat(&done).map(Morsel::Ready);
        std::iter::from_fn(move || next().transpose()).map(move |done| done.and_then(join))
    }

    /// One that R never sees.
    pub(super) fn new(keys: Vec<Id>, sorted: bool, id: Id) -> Self {
        Cluster { keys, sorted, id, refuse: None, shown: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn sizes(limit: usize) -> Result<Vec<usize>> {
        let ids = Batch::positional(9, vec![ints([1, 2, 2, 2, 2, 2, 2, 3, 4])]);
        let batches = Stream::of_batch(&context(1, 2), ids).batches();
        let size = |morsel| if let Morsel::Ready(batch) = morsel { batch.rows() } else { 0 };
        let whole = Cluster::new(Vec::new(), false, 0).whole_groups(batches, Arc::default(), limit);
        whole.map(|morsel| morsel.map(size)).collect()
    }

    #[test]
    fn batches_end_with_their_groups_and_a_group_beyond_the_limit_is_refused() {
        assert_eq!(sizes(100), Ok(vec![1, 6, 1, 1]));
        assert!(matches!(sizes(12), Err(Error::User { class: "memory", .. })));
    }
}
