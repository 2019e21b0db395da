//! Aggregates a stream with summaries that have a state, in memory that follows the groups.
//!
//! A reduced batch has the keys of some groups, and the state of each call for them. If states
//! outgrow the budget, they go to disk by key.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Aggregate, Phase};
use crate::data::{Batch, Column, Id};
use crate::error::Result;
use crate::exec::{Context, Morsel, Stream};
use crate::fast::Path;
use crate::functions::aggregate::partials;
use crate::memory::Memo;
use crate::nodes::partial_aggregation::{Part, PartialAggregation, Reducer};
use crate::spill::{Spool, by_key, chunks, numbered};
use crate::task::par_map;

/// The ids of states follow those of any plan. Each call has room for this many.
const FIRST_STATE: Id = 1 << 30;
const FIELDS: Id = 16;

pub(super) fn state_ids(call: usize) -> std::ops::Range<Id> {
    let start = FIRST_STATE + call as Id * FIELDS;
    start..start + FIELDS
}

fn state(reduced: &Batch, call: usize) -> Vec<Column> {
    state_ids(call).map_while(|id| reduced.find(id).cloned()).collect()
}

fn with_states(rows: usize, states: Vec<Vec<Column>>) -> Batch {
    let states = states.into_iter().enumerate();
    Batch::new(rows, states.flat_map(|(call, state)| state_ids(call).zip(state)))
}

impl Reducer for Aggregate {
    fn keys(&self) -> &[Id] {
        &self.keys
    }

    fn reduce(&self, raw: &[Batch]) -> Result<Batch> {
        self.for_groups(&Batch::concat(raw)?, &self.memo, &|batch, groups| {
            let calls =
                self.calls.iter().map(|call| Ok((call.mergeable()?, batch.get_all(&call.args)?)));
            let states = partials(&calls.collect::<Result<Vec<_>>>()?, groups)?;
            Ok(with_states(groups.count(), states))
        })
    }

    fn merge(&self, reduced: Vec<Batch>) -> Result<Batch> {
        let all = Batch::concat(&reduced)?;
        drop(reduced);
        let merged = self.for_groups(&all, &Memo::default(), &|batch, groups| {
            let states = par_map(self.calls.iter().enumerate(), |(at, call)| {
                call.mergeable()?.merge(&state(batch, at), groups)
            });
            Ok(with_states(groups.count(), states?))
        })?;
        drop(all);
        Ok(merged.trimmed())
    }
}

impl Aggregate {
    fn finish(&self, reduced: Batch) -> Result<Batch> {
        if self.phase == Phase::Partial {
            return Ok(reduced);
        }
        let values = par_map(self.calls.iter().enumerate(), |(at, call)| {
            Ok((call.id, call.mergeable()?.finish(&state(&reduced, at))?))
        })?;
        self.in_order(self.labels(&reduced)?.with(values))
    }

    fn finish_parts(&self, parts: Vec<Part>) -> Result<Batch> {
        if self.phase == Phase::Partial && parts[0].batch().rows() == 0 {
            return Ok(parts[0].batch().clone().retain(&self.reads()));
        }
        if self.phase != Phase::Partial && parts[0].is_raw() && self.chunks(&parts)?.len() == 1 {
            let all = Batch::concat(&Part::batches(&parts))?;
            drop(parts);
            return self.of_all_rows(&all);
        }
        self.finish(self.merge_parts(parts)?)
    }

    /// Merging states takes several times their size, and more rows must have room to wait.
    fn is_too_large(&self, bytes: usize, context: &Context) -> bool {
        let budget = &context.budget;
        !self.keys.is_empty()
            && bytes > budget.partition_bytes()
            && !budget.for_work().grow(6 * bytes)
    }

    /// Whether the states of the raw rows are sure to be too large, so that making them is no use.
    fn outgrows(&self, parts: &[Part], context: &Context) -> Result<bool> {
        let Some(raw) = parts.iter().find(|part| part.is_raw()) else { return Ok(false) };
        let each = self.reduce(&[raw.batch().slice(0..1)])?.row_bytes();
        Ok(self.is_too_large(each * self.groups(parts)?.min(Part::rows(parts)), context))
    }

    pub(super) fn of_states(self: Arc<Self>, input: Stream) -> Result<Stream> {
        let (context, this) = (input.context().clone(), self.clone());
        // Until some batch has shrunk, each task gives its rows too, in case those are to spill.
        let all_raw = self.phase == Phase::Whole && !self.keys.is_empty();
        let all_raw = Arc::new(AtomicBool::new(all_raw && Path::RawSpill.taken(true)));
        let gives_rows = all_raw.clone();
        let mut input = input.results(move |batch| {
            let rows = gives_rows.load(Relaxed).then(|| batch.clone());
            let part = match this.phase {
                Phase::Final if batch.rows() > 0 => Part::Reduced(this.merge(vec![batch])?),
                _ => this.start(batch)?,
            };
            Ok((part, rows))
        });
        let (mut partial, mut empty) = (PartialAggregation::new(&self, &context), None);
        let mut has_rows = false;
        while let Some((part, rows)) = input.next().transpose()? {
            // A short batch is reduced whatever its keys are.
            let is_futile = |rows: &Batch| has_rows && 2 * part.batch().rows() > rows.rows();
            let rows = rows.filter(|rows| all_raw.load(Relaxed) && is_futile(rows));
            let part = rows.map_or(part, Part::Raw);
            has_rows |= part.batch().rows() > 0;
            all_raw.fetch_and(part.is_raw(), Relaxed);
            if part.batch().rows() == 0 {
                empty = Some(part);
            } else if partial.push(part)? {
                let (this, parts) = (self.clone(), partial.take()?);
                let outgrows = self.outgrows(&parts, &context)?;
                if outgrows && all_raw.load(Relaxed) && parts.iter().all(Part::is_raw) {
                    let rest = input.map(|next| Ok(next?.1.unwrap_or_default()));
                    let rows = Part::batches(&parts).into_iter().map(Ok).chain(rest);
                    drop(parts);
                    return self.of_spilled_rows(Stream::of_batches(&context, rows), &context);
                }
                all_raw.store(false, Relaxed);
                if outgrows {
                    return self.spilled(parts, input.map(|next| Ok(next?.0)), &context);
                }
                let merged =
                    context.offload(Part::effort(&parts), move || this.merge_parts(parts))?;
                if self.is_too_large(merged.bytes(), &context) {
                    let rest = input.map(|next| Ok(next?.0));
                    return self.spilled(vec![Part::Reduced(merged)], rest, &context);
                }
                partial.keep(merged);
            }
        }
        let (mut parts, reservation) = partial.finish()?;
        parts.extend(empty.filter(|_| parts.is_empty()));
        let result = context.offload(Part::effort(&parts), move || self.finish_parts(parts))?;
        Ok(Stream::of_batch(&context, result).keeping(reservation))
    }

    fn spilled(
        self: Arc<Self>,
        parts: Vec<Part>,
        rest: impl Iterator<Item = Result<Part>> + 'static,
        context: &Context,
    ) -> Result<Stream> {
        let this = self.clone();
        let morsel = move |part| match part {
            Part::Reduced(batch) => Morsel::Ready(batch),
            Part::Raw(batch) => {
                let this = this.clone();
                Morsel::pending(batch.effort(), move |emit| match batch.rows() {
                    0 => Ok(()),
                    _ => emit(this.reduce(&[batch])?),
                })
            }
        };
        let morsels = parts.into_iter().map(Ok).chain(rest).map(move |part| part.map(&morsel));
        let states = Stream::new(context, morsels);
        by_key(numbered(states), &self.keys, self.order(), |part: Spool| {
            let mut merged = None;
            for chunk in chunks(part.in_full_batches(context), context.budget.partition_bytes()) {
                let (this, chunk) = (self.clone(), chunk?);
                let (effort, both) = (chunk.effort(), merged.into_iter().chain([chunk]).collect());
                merged = Some(context.offload(effort, move || this.merge(both))?);
            }
            let (this, merged) = (self.clone(), merged.unwrap_or_default());
            let result = context.offload(merged.effort(), move || this.finish(merged))?;
            Ok(Stream::of_batch(context, result))
        })
    }
}
