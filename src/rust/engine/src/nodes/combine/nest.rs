//! A join that gives each row of `x` one cell, in which the host puts a table of its matches.

use std::rc::Rc;
use std::sync::Arc;

use super::join::{Join, conclude};
use crate::data::{Batch, Column, Id, Ids, NA_INT, NO_ROW};
use crate::error::{Error, Result};
use crate::exec::{Context, Morsel, Stream};
use crate::host::Callback;
use crate::plan::{Names, Node, Plan};
use crate::spec::Spec;

pub struct NestJoin {
    /// A left join. Its new columns go to the host, and no further.
    join: Join,
    id: Id,
    /// Gets that join's rows for a batch: the row of `x`, the row of `y`, and the new columns.
    nest: Rc<dyn Callback>,
}

impl NestJoin {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let (join, id) = (Join::parse(spec.get("join"))?, spec.get("ids").id()?);
        Ok(NestJoin { join, id, nest: spec.get("nest").callback()? })
    }
}

fn row_numbers(rows: &[u32]) -> Column {
    Column::Integer(
        rows.iter().map(|&row| if row == NO_ROW { NA_INT } else { row as i32 + 1 }).collect(),
    )
}

impl Node for NestJoin {
    fn describe(&self, names: &Names) -> String {
        self.join.describe(names)
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        let used = needed.remove(&self.id) || !self.join.audit.is_idle();
        if used {
            needed.extend(self.join.rules.brought.iter().map(|column| column.0));
            self.join.prune(needed);
        }
        used
    }

    fn commutes_with_limit(&self) -> bool {
        self.join.audit.is_idle()
    }

    fn side(&mut self) -> Option<&mut Plan> {
        self.join.side()
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let NestJoin { join: Join { side, rules, mut audit, .. }, id, nest } = *self;
        let matcher = rules.build(side.stream(context)?.concat()?, context)?;
        let assembler = rules.assembler(matcher, &mut audit, keep.clone(), context)?;
        let prober = assembler.clone();
        let list = move |x: Batch| {
            let [x_rows, y_rows] = prober.pairs(&x, &prober.probe(&x)?, 0..x.rows())?;
            let mut columns = vec![row_numbers(&x_rows), row_numbers(&y_rows)];
            columns.extend(prober.brought.take(&y_rows).into_columns().map(|column| column.1));
            Ok((x, Batch::positional(x_rows.len(), columns)))
        };
        let fill = move |listed: Result<(Batch, Batch)>| {
            let (mut x, listed) = listed?;
            let cells = nest.call(Some(listed))?;
            x.set(id, cells.ok_or_else(|| Error::internal("Nothing was nested."))?.get(0)?.clone());
            Ok(Morsel::Ready(x.retain(&keep)))
        };
        let nested = input.in_order_after(list, |listed| listed.map(fill)).calling_host();
        Ok(conclude(nested, assembler, audit))
    }
}
