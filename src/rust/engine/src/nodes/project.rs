//! Adds a column, computed row by row.

use std::sync::Arc;

use crate::data::{Batch, Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::expr::{Expr, Names};
use crate::plan::Node;
use crate::spec::Spec;

pub struct Project {
    pub id: Id,
    pub expr: Expr,
    /// The user's own words for the expression.
    label: Option<String>,
    defers_drops: bool,
}

impl Project {
    pub fn new(id: Id, expr: Expr) -> Self {
        Project { id, expr, label: None, defers_drops: false }
    }

    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(Project {
            id: spec.get("ids").id()?,
            expr: Expr::parse(spec.get("expr"))?,
            label: spec.get("label").optional(Spec::string)?,
            defers_drops: false,
        })
    }

    fn text(&self, names: &Names) -> String {
        self.label.clone().unwrap_or_else(|| self.expr.describe(names))
    }
}

impl Node for Project {
    fn describe(&self, names: &Names) -> String {
        if names.is_given(self.id) {
            format!("project {} = {}", names.of(self.id), self.text(names))
        } else {
            format!("project {}", self.text(names))
        }
    }

    fn name_columns(&self, names: &mut Names) {
        names.derive(self.id, |names| self.text(names));
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        let used = needed.remove(&self.id);
        if used {
            needed.extend(self.expr.reads());
        }
        used
    }

    fn defers_drops(&mut self) -> Option<&mut bool> {
        Some(&mut self.defers_drops)
    }

    fn commutes_with_filter(&self) -> bool {
        true
    }

    fn commutes_with_limit(&self) -> bool {
        true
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

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let (expr, budget) = (self.expr.clone(), context.budget.clone());
        let project = move |mut batch: Batch| {
            let column = self.expr.evaluate(&batch)?;
            if let (1, Expr::Call(call)) = (batch.rows(), &self.expr) {
                budget
                    .check_fits(column.row_bytes(), || format!("One value of `{}()`", call.name))?;
            }
            batch.set(self.id, column);
            Ok(if self.defers_drops { batch } else { batch.retain(&keep) })
        };
        Ok(input.widen(move |batch| expr.row_bytes(batch), project))
    }
}
