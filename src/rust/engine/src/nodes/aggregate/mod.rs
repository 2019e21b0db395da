//! Hash aggregation: a row for each group, in the order of first appearance or of the keys.

mod large;
mod phases;
mod ranks;
mod states;

use std::sync::Arc;

pub(super) use large::{of_large_group, present};

use self::phases::Phase;
use super::Threshold;
use crate::data::{Batch, Id, Ids};
use crate::error::{Error, Result};
use crate::exec::{Context, Stream};
use crate::expr::Names;
use crate::functions::aggregate::Mergeable;
use crate::functions::{self, Summary};
use crate::keys::{Direction, Groups, Work, order_by};
use crate::memory::Memo;
use crate::plan::{Estimate, Node, Route};
use crate::spec::Spec;
use crate::spill::{Materialized, ROW, Spool, by_key, materialize, numbered};
use crate::task::{self, par_map, threads};

#[derive(Clone)]
struct Call {
    id: Id,
    name: String,
    args: Vec<Id>,
    summary: Arc<Summary>,
}

impl Call {
    fn mergeable(&self) -> Result<&dyn Mergeable> {
        match &*self.summary {
            Summary::Mergeable(summary) => Ok(summary.as_ref()),
            Summary::Holistic(..) => Err(Error::internal("A holistic summary has no state.")),
        }
    }
}

#[derive(Clone, Default)]
pub struct Aggregate {
    pub keys: Vec<Id>,
    pub sorted: bool,
    /// Columns of which each group keeps the value in its first row.
    carried: Vec<Id>,
    /// If the rows come out of order, the column that [`ranks`] them.
    rank: Option<Id>,
    phase: Phase,
    calls: Vec<Call>,
    memo: Memo,
    /// Of a top-k that comes next.
    pub threshold: Option<Arc<Threshold>>,
    /// One group may decide the type of every group's result, as when a sum of integers overflows.
    pub widens: bool,
    /// A filter has moved ahead of it, so that having no rows is no cause for a warning.
    filtered: bool,
}

impl Aggregate {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let calls =
            spec.get("ids").ids()?.into_iter().zip(spec.get("calls").items()).map(|(id, call)| {
                call.check("aggregate call", "fn args options?")?;
                let name = call.get("fn").str()?.to_owned();
                let summary = Arc::new(functions::summary(&name, call.get("options"))?);
                Ok(Call { id, name, args: call.get("args").ids()?, summary })
            });
        let calls = calls.collect::<Result<_>>()?;
        let (keys, sorted) = (spec.get("keys").ids()?, spec.get("sorted").flag());
        Ok(Aggregate {
            keys,
            sorted,
            calls,
            widens: spec.get("widens").flag(),
            ..Aggregate::default()
        })
    }

    pub fn distinct(keys: Vec<Id>) -> Self {
        Aggregate { keys, ..Aggregate::default() }
    }

    /// Without keys. Each call has its id, name and arguments.
    pub(super) fn of_calls(calls: Vec<(Id, String, Vec<Id>, Arc<Summary>)>) -> Self {
        let calls =
            calls.into_iter().map(|(id, name, args, summary)| Call { id, name, args, summary });
        Aggregate { calls: calls.collect(), ..Aggregate::default() }
    }

    pub fn makes(&self) -> Vec<Id> {
        self.calls.iter().map(|call| call.id).collect()
    }

    fn reads(&self) -> Ids {
        let args = self.calls.iter().flat_map(|call| &call.args);
        args.chain(&self.keys).chain(&self.carried).chain(&self.rank).copied().collect()
    }

    fn is_mergeable(&self) -> bool {
        self.calls.iter().all(|call| matches!(*call.summary, Summary::Mergeable(_)))
    }

    /// The keys, the carried columns, the rank and, once rows have gone to disk, their numbers.
    fn labels(&self, batch: &Batch) -> Result<Batch> {
        let ids = self.keys.iter().chain(&self.carried).chain(&self.rank).copied();
        let ids: Vec<_> = ids.chain(batch.find(ROW).map(|_| ROW)).collect();
        batch.relabel(&ids, ids.iter().copied())
    }

    /// A row for each group: its labels, and what `work` gives.
    fn for_groups(&self, batch: &Batch, memo: &Memo, work: Work<Batch>) -> Result<Batch> {
        // No rows are one empty group, from which dplyr works out the types of the result.
        let rows = batch.rows();
        let keys = if rows == 0 { Vec::new() } else { batch.get_all(&self.keys)? };
        let groups = memo.of("groups", &keys, rows, || Groups::by(&keys, rows))?;
        let mut result = self.labels(batch)?;
        if groups.count() != batch.rows() {
            result = match self.rank {
                Some(rank) => result.par_take(&ranks::earliest(batch.get(rank)?, &groups)?)?,
                None => result.par_take(groups.first())?,
            };
        }
        if !self.calls.is_empty() {
            let mut unread: Ids = self.keys.iter().copied().chain([ROW]).chain(self.rank).collect();
            self.calls.iter().flat_map(|call| &call.args).for_each(|id| _ = unread.remove(id));
            let args = batch.columns().iter().filter(|(id, _)| !unread.contains(id));
            let args = Batch::new(rows, args.cloned());
            // Spreading rows costs about three times what a summary with a state does.
            let idle = threads() > 4 * self.calls.len();
            let pays = idle || !self.is_mergeable();
            let summarise = || groups.summarise(&args, pays, work);
            result =
                result.with(task::quiet_if(self.filtered && rows == 0, summarise)?.into_columns());
        }
        Ok(if keys.len() < self.keys.len() { result.slice(0..0) } else { result })
    }

    /// How the results of parts on disk are put together.
    fn order(&self) -> Vec<(Id, Direction)> {
        if self.sorted {
            self.keys.iter().map(|&id| (id, Direction::Groups)).collect()
        } else {
            vec![(self.rank.unwrap_or(ROW), Direction::Up)]
        }
    }

    fn in_order(&self, result: Batch) -> Result<Batch> {
        let result = match &self.threshold {
            Some(threshold) => threshold.admit(result)?,
            None => result,
        };
        if !self.sorted && self.rank.is_none() {
            return Ok(result);
        }
        result.par_take(&order_by(&result, &self.order())?)
    }

    fn of_all_rows(&self, batch: &Batch) -> Result<Batch> {
        self.in_order(self.for_groups(batch, &self.memo, &|batch, groups| {
            let values = par_map(&self.calls, |call| {
                Ok((call.id, call.summary.of(&batch.get_all(&call.args)?, groups)?))
            });
            Ok(Batch::new(groups.count(), values?))
        })?)
    }

    fn of_held_rows(self: &Arc<Self>, batch: Batch, context: &Context) -> Result<Stream> {
        let this = self.clone();
        let result = context.offload(batch.effort(), move || this.of_all_rows(&batch))?;
        Ok(Stream::of_batch(context, result))
    }

    /// For summaries such as the median, which need all the rows of a group.
    fn of_rows(self: Arc<Self>, input: Stream, context: &Context) -> Result<Stream> {
        match materialize(input)? {
            Materialized::Whole(batch, _reservation) => self.of_held_rows(batch, context),
            Materialized::Overflow(input) => self.of_spilled_rows(input, context),
        }
    }

    fn of_spilled_rows(self: Arc<Self>, input: Stream, context: &Context) -> Result<Stream> {
        let of_part = |part: Spool| {
            if part.fits(context) {
                return self.of_held_rows(part.load(context)?, context);
            }
            let mut result = self.labels(&match self.rank {
                Some(rank) => ranks::earliest_of(&part, rank, context)?,
                None => part.head()?,
            })?;
            for call in &self.calls {
                result.set(call.id, of_large_group(&call.summary, &call.args, &part, context)?);
            }
            Ok(Stream::of_batch(context, result))
        };
        if self.keys.is_empty() {
            return of_part(Spool::on_disk(input)?);
        }
        by_key(numbered(input), &self.keys, self.order(), of_part)
    }
}

impl Node for Aggregate {
    fn describe(&self, names: &Names) -> String {
        let phase = self.phase.word();
        if self.calls.is_empty() {
            return format!("{phase}distinct {}", names.list(&self.keys));
        }
        let calls: Vec<_> =
            self.calls.iter().map(|call| names.call(&call.name, &call.args)).collect();
        format!("{phase}aggregate {}{}", calls.join(", "), names.by(&self.keys))
    }

    fn name_columns(&self, names: &mut Names) {
        for call in &self.calls {
            names.derive(call.id, |names| names.call(&call.name, &call.args));
        }
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        if self.phase == Phase::Whole {
            self.calls.retain(|call| needed.contains(&call.id));
        }
        *needed = if self.phase == Phase::Final { self.state_columns() } else { self.reads() };
        true
    }

    fn routes(&self) -> Vec<Route> {
        Vec::from_iter((!self.widens).then(|| Route::by_keys(&self.keys)))
    }

    fn unique_keys(&self) -> Option<&[Id]> {
        Some(&self.keys)
    }

    fn observes_order(&self, output_is_observed: bool) -> bool {
        // The last bits of a sum of doubles follow the order of its terms.
        let is_blind =
            |call: &Call| ["n", "n_distinct", "any", "all"].contains(&call.name.as_str());
        let by_appearance = !self.sorted && !self.keys.is_empty();
        (by_appearance && output_is_observed) || !self.calls.iter().all(is_blind)
    }

    fn can_restore_order(&self) -> bool {
        let is_orderless = |call: &Call| ranks::ORDERLESS.contains(&call.name.as_str());
        self.phase == Phase::Whole && self.carried.is_empty() && self.calls.iter().all(is_orderless)
    }

    fn restore_order(&mut self, by: Id) {
        self.rank = Some(by);
    }

    fn note_filtered(&mut self) {
        self.filtered = true;
    }

    fn estimate(&mut self, input: Estimate) -> Option<Estimate> {
        if self.keys.is_empty() {
            return Some(Estimate { rows: 1.0, grouped: 0.0, ..input });
        }
        Some(Estimate { rows: input.rows / 4.0, grouped: input.grouped.max(input.rows), ..input })
    }

    fn run(
        mut self: Box<Self>,
        mut input: Stream,
        keep: Arc<Ids>,
        context: &Context,
    ) -> Result<Stream> {
        if let Some(rank) = self.rank {
            input = ranks::ranked(input, rank);
            self.calls.iter_mut().for_each(|call| call.use_ranks(rank));
        }
        let this = Arc::new(Aggregate { memo: context.memo.clone(), ..*self });
        let result =
            if this.is_mergeable() { this.of_states(input) } else { this.of_rows(input, context) };
        Ok(result?.retain(keep))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn groups_that_span_batches_are_merged_in_order_of_appearance() {
        let sum = fields([("fn", string("sum")), ("args", numbers([1]))]);
        let node = fields([
            ("op", string("aggregate")),
            ("keys", numbers([2])),
            ("ids", numbers([3])),
            ("sorted", flag(false)),
            ("calls", list([sum])),
        ]);
        let result = run(&plan_over_ab(vec![node], [2, 3]));
        assert_eq!([2, 3].map(|id| integers(result.get(id).unwrap())), [[7, 8], [8, 7]]);
    }
}
