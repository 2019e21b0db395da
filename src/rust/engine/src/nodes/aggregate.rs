//! Hash aggregation: a row for each group, in the order of first appearance or of the keys.
//!
//! Each task reduces its batch to states, and the driver merges them in row order, so memory
//! follows the number of groups. A summary such as the median makes it hold the rows instead.

use std::sync::Arc;

use crate::data::{Batch, Column, Id, Ids};
use crate::error::{Error, Result};
use crate::exec::task::par_map;
use crate::exec::{Context, Stream};
use crate::functions::aggregate::Mergeable;
use crate::functions::{self, Summary};
use crate::keys::{Groups, SortKey, order};
use crate::plan::{Names, Node};
use crate::spec::Spec;

/// The rows looked at to tell whether reducing a batch is worth it.
const SAMPLE_ROWS: usize = 2048;
/// How many batches' worth of rows may wait for a merge.
const WAITING_BATCHES: usize = 64;

struct Call {
    id: Id,
    name: String,
    args: Vec<Id>,
    summary: Summary,
}

impl Call {
    fn mergeable(&self) -> Result<&dyn Mergeable> {
        match &self.summary {
            Summary::Mergeable(summary) => Ok(summary.as_ref()),
            Summary::Holistic(_) => Err(Error::internal("A holistic summary has no state.")),
        }
    }
}

pub struct Aggregate {
    keys: Vec<Id>,
    sorted: bool,
    calls: Vec<Call>,
}

/// The keys of some groups, and the state of each call for them.
struct Partial {
    keys: Batch,
    states: Vec<Vec<Column>>,
}

enum Part {
    Reduced(Partial),
    /// Rows with so many groups that reducing them alone would gain nothing.
    Raw(Batch),
}

impl Part {
    fn rows(&self) -> usize {
        match self {
            Part::Reduced(partial) => partial.keys.rows(),
            Part::Raw(batch) => batch.rows(),
        }
    }
}

impl Aggregate {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let calls =
            spec.get("ids").ids()?.into_iter().zip(spec.get("calls").items()).map(|(id, call)| {
                let name = call.get("fn").str()?.to_owned();
                let summary = functions::summary(&name, call.get("options"))?;
                Ok(Call { id, name, args: call.get("args").ids()?, summary })
            });
        let calls = calls.collect::<Result<_>>()?;
        Ok(Aggregate { keys: spec.get("keys").ids()?, sorted: spec.get("sorted").flag(), calls })
    }

    /// The groups of a batch, and their keys. No rows are one empty group, from which dplyr
    /// works out the types of the result.
    fn group(&self, batch: &Batch) -> Result<(Groups, Batch)> {
        let keys = batch.relabel(&self.keys, self.keys.iter().copied())?;
        let groups = Groups::by(
            &batch.get_all(&self.keys[..if batch.rows() == 0 { 0 } else { self.keys.len() }])?,
            batch.rows(),
        )?;
        let keys = keys.take(groups.first());
        Ok((groups, keys))
    }

    fn reduce(&self, batch: &Batch) -> Result<Partial> {
        let (groups, keys) = self.group(batch)?;
        let states = par_map(&self.calls, |call| {
            call.mergeable()?.partial(&batch.get_all(&call.args)?, &groups)
        })?;
        Ok(Partial { keys, states })
    }

    fn start(&self, batch: Batch) -> Result<Part> {
        let sample = || self.group(&batch.slice(0..SAMPLE_ROWS));
        if batch.rows() == 0
            || (batch.rows() > 2 * SAMPLE_ROWS && sample()?.0.count() > SAMPLE_ROWS * 19 / 20)
        {
            return Ok(Part::Raw(batch));
        }
        self.reduce(&batch).map(Part::Reduced)
    }

    fn merge(&self, parts: Vec<Part>) -> Result<Partial> {
        let (mut partials, mut raw) = (Vec::new(), Vec::new());
        let mut parts = parts.into_iter().peekable();
        while let Some(part) = parts.next() {
            match part {
                Part::Reduced(partial) => partials.push(partial),
                Part::Raw(batch) => raw.push(batch),
            }
            if !raw.is_empty() && !matches!(parts.peek(), Some(Part::Raw(_))) {
                partials.push(self.reduce(&Batch::concat(&std::mem::take(&mut raw))?)?);
            }
        }
        if partials.len() == 1 {
            return Ok(partials.swap_remove(0));
        }
        let keys: Vec<_> = partials.iter().map(|partial| partial.keys.clone()).collect();
        let (groups, keys) = self.group(&Batch::concat(&keys)?)?;
        let states = par_map(self.calls.iter().enumerate(), |(at, call)| {
            let joined = (0..partials[0].states[at].len()).map(|field| {
                Column::concat(
                    &partials
                        .iter()
                        .map(|partial| partial.states[at][field].clone())
                        .collect::<Vec<_>>(),
                )
            });
            call.mergeable()?.merge(&joined.collect::<Result<Vec<_>>>()?, &groups)
        })?;
        Ok(Partial { keys: keys.trimmed(), states })
    }

    fn assemble(&self, mut result: Batch, values: Vec<Column>, no_rows: bool) -> Result<Batch> {
        self.calls.iter().zip(values).for_each(|(call, value)| result.set(call.id, value));
        if no_rows && !self.keys.is_empty() {
            return Ok(result.slice(0..0));
        }
        if !self.sorted {
            return Ok(result);
        }
        let keys: Vec<_> =
            result.get_all(&self.keys)?.into_iter().map(SortKey::for_groups).collect();
        Ok(result.take(&order(&keys, result.rows())?))
    }

    fn of_all_rows(&self, batch: &Batch) -> Result<Batch> {
        let (groups, keys) = self.group(batch)?;
        let values =
            par_map(&self.calls, |call| call.summary.of(&batch.get_all(&call.args)?, &groups))?;
        self.assemble(keys, values, batch.rows() == 0)
    }

    fn of_stream(self: Arc<Self>, input: Stream, context: &Context) -> Result<Batch> {
        let (mut parts, mut empty, mut waiting, mut merged) = (Vec::new(), None, 0, 0);
        let this = self.clone();
        for part in input.results(move |batch| this.start(batch)) {
            let part = part?;
            if part.rows() == 0 {
                empty = Some(part);
                continue;
            }
            // A part costs some memory and time however small it is.
            waiting += part.rows().max(context.settings.batch_rows / 16);
            parts.push(part);
            if waiting > (WAITING_BATCHES * context.settings.batch_rows).max(4 * merged) {
                let this = self.clone();
                parts = vec![Part::Reduced(context.offload(waiting, move || this.merge(parts))?)];
                (waiting, merged) = (0, parts[0].rows());
            }
        }
        let no_rows = parts.is_empty();
        parts.extend(empty.filter(|_| no_rows));
        context.offload(parts.iter().map(Part::rows).sum(), move || {
            let Partial { keys, states } = self.merge(parts)?;
            let values = par_map(self.calls.iter().zip(&states), |(call, state)| {
                call.mergeable()?.finish(state)
            })?;
            self.assemble(keys, values, no_rows)
        })
    }
}

impl Node for Aggregate {
    fn describe(&self, names: &Names) -> String {
        if self.calls.is_empty() {
            return format!("distinct {}", names.list(&self.keys));
        }
        let calls: Vec<_> = self
            .calls
            .iter()
            .map(|call| format!("{}({})", call.name, names.list(&call.args)))
            .collect();
        format!("aggregate {}{}", calls.join(", "), names.by(&self.keys))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        self.calls.retain(|call| needed.contains(&call.id));
        *needed =
            self.calls.iter().flat_map(|call| &call.args).chain(&self.keys).copied().collect();
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let result = if self.calls.iter().all(|call| call.mergeable().is_ok()) {
            Arc::<Aggregate>::from(self).of_stream(input, context)?
        } else {
            let batch = input.concat()?;
            context.offload(batch.rows(), move || self.of_all_rows(&batch))?
        };
        Ok(Stream::of_batch(context, result.retain(&keep)))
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
            ("calls", list([sum])),
        ]);
        let result = run(&plan_over_ab(vec![node], [2, 3]));
        assert_eq!([2, 3].map(|id| integers(result.get(id).unwrap())), [[7, 8], [8, 7]]);
    }
}
