//! Adds a column, computed row by row.

use std::sync::Arc;

use crate::data::{Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::expr::Expr;
use crate::plan::{Names, Node};
use crate::spec::Spec;

pub struct Project {
    pub id: Id,
    pub expr: Expr,
}

impl Project {
    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(Project { id: spec.get("ids").id()?, expr: Expr::parse(spec.get("expr"))? })
    }
}

impl Node for Project {
    fn describe(&self, names: &Names) -> String {
        format!("project {} = {}", names.of(self.id), self.expr.describe(names))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        let used = needed.remove(&self.id);
        if used {
            needed.extend(self.expr.reads());
        }
        used
    }

    fn commutes_with_filter(&self, reads: &Ids) -> bool {
        !reads.contains(&self.id)
    }

    fn commutes_with_limit(&self) -> bool {
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, _: &Context) -> Result<Stream> {
        Ok(input.map(move |mut batch| {
            batch.set(self.id, self.expr.evaluate(&batch)?);
            Ok(batch.retain(&keep))
        }))
    }
}
