//! A join that gives each row of `x` one cell, in which the host puts a table of its matches.

use std::rc::Rc;
use std::sync::Arc;

use super::node::Join;
use crate::data::{Batch, Column, Id, Ids};
use crate::error::{Error, Result};
use crate::exec::{Batches, Context, Morsel, Stream};
use crate::expr::Names;
use crate::host::Callback;
use crate::plan::{Node, Plan};
use crate::spec::Spec;
use crate::spill::{ROW, numbered};

pub struct NestJoin {
    /// A left join. Its new columns go to the host, and no further.
    pub join: Join,
    id: Id,
    /// Gets that join's rows for some rows of `x`: which of those each is for, and the new columns.
    nest: Rc<dyn Callback>,
}

impl NestJoin {
    pub fn parse(spec: &Spec, join: Join) -> Result<Self> {
        Ok(NestJoin { join, id: spec.get("ids").id()?, nest: spec.get("nest").callback()? })
    }

    fn payload(&self) -> Vec<Id> {
        self.join.rules.payload.iter().map(|column| column.0).collect()
    }
}

/// The same rows, in batches that never part those of one [`ROW`].
fn whole_runs(batches: Batches) -> impl Iterator<Item = Result<Batch>> {
    let (mut batches, mut held) = (batches.fuse(), Vec::new());
    let mut next = move || {
        while let Some(batch) = batches.next().transpose()? {
            let rows = batch.get(ROW)?.cells::<i64>()?;
            let last_run = rows.partition_point(|row| Some(row) < rows.last());
            let before =
                held.last().map(|held: &Batch| held.get(ROW)?.cells::<i64>()).transpose()?;
            if last_run == 0 && before.is_none_or(|before| before.last() == rows.first()) {
                held.push(batch);
                continue;
            }
            held.push(batch.slice(0..last_run));
            let done = std::mem::replace(&mut held, vec![batch.slice(last_run..batch.rows())]);
            return Batch::concat(&done).map(Some);
        }
        (!held.is_empty()).then(|| Batch::concat(&std::mem::take(&mut held))).transpose()
    };
    std::iter::from_fn(move || next().transpose())
}

impl Node for NestJoin {
    fn describe(&self, names: &Names) -> String {
        self.join.describe(names)
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        let used = needed.remove(&self.id) || !self.join.constraints.is_idle();
        if used {
            needed.extend(self.payload());
            self.join.prune(needed);
        }
        used
    }

    fn commutes_with_limit(&self) -> bool {
        self.join.constraints.is_idle()
    }

    fn side(&mut self) -> Option<&mut Plan> {
        self.join.side()
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let payload = self.payload();
        let NestJoin { join, id, nest } = *self;
        let all = keep.iter().chain(&payload).copied().chain([ROW]).collect();
        let joined = Box::new(join).run(numbered(input), Arc::new(all), context)?;
        let fill = move |joined: Result<Batch>| {
            let joined = joined?;
            let rows = joined.get(ROW)?.cells::<i64>()?;
            let places =
                Column::Integer(rows.iter().map(|row| (row - rows[0]) as i32 + 1).collect());
            let listed = [vec![places], joined.get_all(&payload)?].concat();
            let cells = nest.call(Some(Batch::positional(joined.rows(), listed)))?;
            let firsts = (0..rows.len()).filter(|&at| at == 0 || rows[at] != rows[at - 1]);
            let firsts: Vec<u32> = firsts.map(|at| at as u32).collect();
            let mut x = joined.retain(&keep).take(&firsts);
            x.set(id, cells.ok_or_else(|| Error::internal("Nothing was nested."))?.get(0)?.clone());
            Ok(Morsel::Ready(x.retain(&keep)))
        };
        Ok(joined.in_order(|batches| whole_runs(batches).map(fill)).calling_host())
    }
}
