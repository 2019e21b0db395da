//! Aggregates a stream with summaries that have a state, in memory that follows the groups.
//!
//! A batch with few groups is reduced by the task that made it. Others wait until there are many
//! rows for each group. States merge in row order, at points that the threads do not affect. If
//! they outgrow the budget, they go to disk by key.

use std::sync::Arc;

use super::Aggregate;
use crate::data::{Batch, Column, Id};
use crate::error::Result;
use crate::exec::task::par_map;
use crate::exec::{Context, Memo, Morsel, Stream};
use crate::fast::Path;
use crate::keys::{Groups, Span};
use crate::memory::{Spool, by_key, chunks, footprint, numbered};

/// Reducing a batch pays if it has this many rows for each group.
const ROWS_PER_GROUP: usize = 16;
/// How many batches may always wait for a merge.
const WAITING_BATCHES: usize = 64;

/// The ids of states follow those of any plan. Each call has room for this many.
const FIRST_STATE: Id = 1 << 30;
const FIELDS: Id = 16;

enum Part {
    /// The keys of some groups, and the state of each call for them.
    Reduced(Batch),
    Raw(Batch),
}

impl Part {
    fn batch(&self) -> &Batch {
        let (Part::Reduced(batch) | Part::Raw(batch)) = self;
        batch
    }

    fn is_raw(&self) -> bool {
        matches!(self, Part::Raw(_))
    }
}

fn batches(parts: &[Part]) -> Vec<Batch> {
    parts.iter().map(|part| part.batch().clone()).collect()
}

fn rows(parts: &[Part]) -> usize {
    parts.iter().map(|part| part.batch().rows()).sum()
}

fn state_ids(call: usize) -> std::ops::Range<Id> {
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

impl Aggregate {
    fn reduce(&self, batch: &Batch) -> Result<Batch> {
        self.for_groups(batch, &self.memo, &|batch, groups| {
            let states = par_map(&self.calls, |call| {
                call.mergeable()?.partial(&batch.get_all(&call.args)?, groups)
            });
            Ok(with_states(groups.count(), states?))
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

    fn finish(&self, reduced: Batch) -> Result<Batch> {
        let values = par_map(self.calls.iter().enumerate(), |(at, call)| {
            Ok((call.id, call.mergeable()?.finish(&state(&reduced, at))?))
        })?;
        self.in_order(self.labels(&reduced)?.with(values))
    }

    fn start(&self, batch: Batch) -> Result<Part> {
        let (rows, keys) = (batch.rows(), &self.keys);
        let pays = rows < 1 << 12
            || ROWS_PER_GROUP * Groups::estimate(std::slice::from_ref(&batch), keys)? <= rows;
        if rows > 0 && Path::ReduceBatches.taken(pays) {
            self.reduce(&batch).map(Part::Reduced)
        } else {
            Ok(Part::Raw(batch))
        }
    }

    fn span(&self, parts: &[Part]) -> Result<Span> {
        let raw = parts.iter().filter(|part| part.is_raw()).map(|part| part.batch().clone());
        Span::of(&Vec::from_iter(raw), &self.keys)
    }

    /// Cuts parts into spans of raw rows, and single reduced ones.
    fn spans<'a>(&self, parts: &'a [Part]) -> Result<Vec<&'a [Part]>> {
        let span = self.span(parts)?;
        let runs = parts.chunk_by(|a, b| a.is_raw() && b.is_raw());
        Ok(runs.flat_map(|run| span.cut(run, rows(run))).collect())
    }

    fn merge_parts(&self, parts: Vec<Part>) -> Result<Batch> {
        let mut reduced = par_map(self.spans(&parts)?, |span| match span {
            [Part::Reduced(batch)] => Ok(batch.clone()),
            _ => self.reduce(&Batch::concat(&batches(span))?),
        })?;
        drop(parts);
        if reduced.len() == 1 { Ok(reduced.swap_remove(0).trimmed()) } else { self.merge(reduced) }
    }

    fn finish_parts(&self, parts: Vec<Part>) -> Result<Batch> {
        if parts[0].is_raw() && self.spans(&parts)?.len() == 1 {
            let all = Batch::concat(&batches(&parts))?;
            drop(parts);
            return self.of_all_rows(&all);
        }
        self.finish(self.merge_parts(parts)?)
    }

    /// Merging states takes several times their size, and more rows must have room to wait.
    fn is_too_large(&self, bytes: usize, context: &Context) -> bool {
        let budget = &context.budget;
        !self.keys.is_empty() && bytes > budget.part_bytes() && !budget.for_work().grow(6 * bytes)
    }

    /// Whether the states of the raw rows are sure to be too large, so that making them is no use.
    fn outgrows(&self, parts: &[Part], context: &Context) -> Result<bool> {
        let Some(raw) = parts.iter().find(|part| part.is_raw()) else { return Ok(false) };
        let each = self.reduce(&raw.batch().slice(0..1))?.bytes();
        Ok(self.is_too_large(each * self.span(parts)?.groups().min(rows(parts)), context))
    }

    pub(super) fn of_states(self: Arc<Self>, input: Stream) -> Result<Stream> {
        let (context, this) = (input.context().clone(), self.clone());
        let (batch_rows, part_bytes) = (context.settings.batch_rows, context.budget.part_bytes());
        let mut input = input.results(move |batch| this.start(batch));
        let (mut parts, mut empty, mut reservation) = (Vec::new(), None, context.budget.for_work());
        let (mut waiting, mut bytes, mut due) = (0, 0, WAITING_BATCHES * batch_rows);
        while let Some(part) = input.next().transpose()? {
            if part.batch().rows() == 0 {
                empty = Some(part);
                continue;
            }
            // A part costs some memory and time however small it is.
            waiting += part.batch().rows().max(batch_rows / 16);
            bytes += footprint(part.batch());
            let pressed = !reservation.grow(footprint(part.batch())) && bytes > part_bytes;
            parts.push(part);
            if waiting > due {
                due = due.max(self.span(&parts)?.patience(batch_rows).min(2 * waiting));
            }
            if pressed || waiting > due {
                reservation.clear();
                if self.outgrows(&parts, &context)? {
                    return self.spilled(parts, input, &context);
                }
                let this = self.clone();
                let merged = context.offload(waiting, move || this.merge_parts(parts))?;
                (waiting, bytes) = (0, 0);
                due = (WAITING_BATCHES * batch_rows).max(4 * merged.rows());
                let spills = self.is_too_large(merged.bytes(), &context);
                parts = vec![Part::Reduced(merged)];
                if spills {
                    return self.spilled(parts, input, &context);
                }
                // States that are small enough are kept even if other work has taken the budget.
                _ = reservation.grow(footprint(parts[0].batch()));
            }
        }
        parts.extend(empty.filter(|_| parts.is_empty()));
        let result = context.offload(rows(&parts), move || self.finish_parts(parts))?;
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
                Morsel::pending(batch.rows(), move |emit| match batch.rows() {
                    0 => Ok(()),
                    _ => emit(this.reduce(&batch)?),
                })
            }
        };
        let morsels = parts.into_iter().map(Ok).chain(rest).map(move |part| part.map(&morsel));
        let states = Stream::new(context, morsels);
        by_key(numbered(states), &self.keys, self.order(), |part: Spool| {
            let mut merged = None;
            for chunk in chunks(part.stream(context), context.budget.part_bytes()) {
                let (this, chunk) = (self.clone(), chunk?);
                let (rows, both) = (chunk.rows(), merged.into_iter().chain([chunk]).collect());
                merged = Some(context.offload(rows, move || this.merge(both))?);
            }
            let (this, merged) = (self.clone(), merged.unwrap_or_default());
            let result = context.offload(merged.rows(), move || this.finish(merged))?;
            Ok(Stream::of_batch(context, result))
        })
    }
}
