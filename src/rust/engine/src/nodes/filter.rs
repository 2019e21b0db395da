//! Keeps the rows for which a predicate is true.

use std::sync::Arc;

use crate::data::{Batch, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::expr::Expr;
use crate::plan::{Names, Node};
use crate::spec::Spec;

pub struct Filter {
    pub predicate: Expr,
}

impl Filter {
    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(Filter { predicate: Expr::parse(spec.get("expr"))? })
    }
}

/// The rows whose flag is true. It has no branch to mispredict.
pub fn true_rows(flags: &[i32]) -> Vec<u32> {
    let (mut rows, mut kept) = (vec![0; flags.len()], 0);
    for (row, &flag) in (0..).zip(flags) {
        rows[kept] = row;
        kept += usize::from(flag == 1);
    }
    rows.truncate(kept);
    rows
}

fn keep_rows(batch: Batch, rows: &[u32]) -> Batch {
    if rows.len() == batch.rows() {
        return batch;
    }
    let kept = batch.take(rows);
    drop(batch);
    kept.trimmed()
}

impl Node for Filter {
    fn describe(&self, names: &Names) -> String {
        format!("filter {}", self.predicate.describe(names))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        needed.extend(self.predicate.reads());
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, _: &Context) -> Result<Stream> {
        Ok(input.map(move |batch| {
            let rows = true_rows(self.predicate.evaluate(&batch)?.cells()?);
            Ok(keep_rows(batch.retain(&keep), &rows))
        }))
    }
}
