//! Keeps the rows for which every one of some predicates is true.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use crate::data::true_rows;
use crate::data::{Batch, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::expr::{Expr, KeyFilter, Names};
use crate::plan::{Estimate, Node};
use crate::spec::Spec;
use crate::task;

/// An optional predicate that keeps nearly all of a batch is not tried on this many more.
const RESTED_BATCHES: usize = 15;

#[derive(Clone)]
pub struct Predicate {
    pub expr: Expr,
    /// The user's own words for the expression.
    pub label: Option<String>,
    /// A later step drops the same rows anyway. So this one may be skipped, as it is wherever it
    /// would fail or warn.
    pub optional: bool,
    /// The keys of a run-time filter.
    pub keys: Option<Arc<KeyFilter>>,
    /// The share of rows that it keeps, where there is a better guess than its form gives.
    pub share: Option<f64>,
}

impl Predicate {
    pub fn describe(&self, names: &Names) -> String {
        self.label.clone().unwrap_or_else(|| self.expr.describe(names))
    }

    pub fn selectivity(&self) -> f64 {
        self.share.unwrap_or_else(|| self.expr.selectivity())
    }
}

/// A predicate that is ready to run.
struct Test {
    predicate: Predicate,
    reads: Ids,
    total: bool,
    /// How many more batches it sits out.
    resting: AtomicUsize,
}

impl Test {
    fn new(predicate: Predicate) -> Self {
        let (reads, total) = (predicate.expr.reads(), predicate.expr.is_total());
        Test { predicate, reads, total, resting: AtomicUsize::new(0) }
    }

    /// Those of `rows` that pass, where `None` is all the batch's rows.
    fn passing(&self, batch: &Batch, rows: Option<&[u32]>) -> Result<Vec<u32>> {
        let expr = &self.predicate.expr;
        let Some(rows) = rows else { return Ok(true_rows(expr.evaluate(batch)?.cells()?)) };
        // Gathering most of the rows costs more than testing them all.
        let flags = if self.total && 2 * rows.len() > batch.rows() {
            expr.evaluate(batch)?.take(rows)
        } else {
            let columns = self.reads.iter().map(|&id| Ok((id, batch.get(id)?.take(rows))));
            expr.evaluate(&Batch::new(rows.len(), columns.collect::<Result<Vec<_>>>()?))?
        };
        let mut kept = true_rows(flags.cells()?);
        kept.iter_mut().for_each(|at| *at = rows[*at as usize]);
        Ok(kept)
    }

    /// As [`Test::passing`], or `None` if an optional test is skipped.
    fn apply(&self, batch: &Batch, rows: Option<&[u32]>) -> Result<Option<Vec<u32>>> {
        if !self.predicate.optional {
            return self.passing(batch, rows).map(Some);
        }
        if self.resting.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            return Ok(None);
        }
        let outcome = task::run(None, || self.passing(batch, rows));
        let kept = outcome.result.ok().filter(|_| outcome.warnings.is_empty());
        let given = rows.map_or(batch.rows(), <[u32]>::len);
        let kept = kept.filter(|kept| 8 * kept.len() <= 7 * given);
        if kept.is_none() {
            self.resting.store(RESTED_BATCHES, Relaxed);
        }
        Ok(kept)
    }
}

pub struct Filter {
    /// Each is evaluated only on the rows that pass those before it.
    pub predicates: Vec<Predicate>,
    defers_drops: bool,
}

impl Filter {
    pub fn new(predicates: Vec<Predicate>) -> Self {
        Filter { predicates, defers_drops: false }
    }

    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(Filter::new(vec![Predicate {
            expr: Expr::parse(spec.get("expr"))?,
            label: spec.get("label").optional(Spec::string)?,
            optional: false,
            keys: None,
            share: None,
        }]))
    }
}

fn keep_rows(batch: Batch, rows: &[u32]) -> Batch {
    let kept = batch.take(rows);
    drop(batch);
    kept.trimmed()
}

impl Node for Filter {
    fn describe(&self, names: &Names) -> String {
        let text = |predicate: &Predicate| match predicate.describe(names) {
            text if predicate.optional && predicate.keys.is_none() => {
                format!("{text} (early copy)")
            }
            text => text,
        };
        format!("filter {}", Vec::from_iter(self.predicates.iter().map(text)).join(", "))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        needed.extend(self.predicates.iter().flat_map(|predicate| predicate.expr.reads()));
        true
    }

    fn defers_drops(&mut self) -> Option<&mut bool> {
        Some(&mut self.defers_drops)
    }

    fn estimate(&mut self, input: Estimate) -> Option<Estimate> {
        Some(input.filtered(self.predicates.iter().map(Predicate::selectivity).product()))
    }

    fn observes_order(&self, output_is_observed: bool) -> bool {
        output_is_observed
    }

    fn is_fused(&self) -> bool {
        true
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, _: &Context) -> Result<Stream> {
        let Filter { mut predicates, defers_drops } = *self;
        predicates.retain(|predicate| predicate.keys.iter().all(|keys| keys.is_filled()));
        let tests = Vec::from_iter(predicates.into_iter().map(Test::new));
        Ok(input.map(move |batch| {
            let mut rows: Option<Vec<u32>> = None;
            for test in &tests {
                let kept = test.apply(&batch, rows.as_deref())?;
                rows = kept.filter(|kept| kept.len() < batch.rows()).or(rows);
            }
            let batch = if defers_drops { batch } else { batch.retain(&keep) };
            Ok(match rows {
                Some(rows) => keep_rows(batch, &rows),
                None => batch,
            })
        }))
    }
}
