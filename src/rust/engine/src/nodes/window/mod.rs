//! Adds a column whose value in a row depends on the other rows of its group.

mod large;

use std::sync::Arc;

use crate::data::{Batch, Column, Id, Ids};
use crate::error::Result;
use crate::exec::task::threads;
use crate::exec::{Context, Memo, Stream};
use crate::functions;
use crate::functions::window::Reach;
use crate::keys::GroupCache;
use crate::memory::{Holding, hold};
use crate::plan::{Names, Node};
use crate::spec::Spec;

pub struct Window {
    id: Id,
    keys: Vec<Id>,
    name: String,
    args: Vec<Id>,
    function: functions::Window,
}

impl Window {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let name = spec.get("fn").str()?.to_owned();
        Ok(Window {
            id: spec.get("ids").id()?,
            keys: spec.get("keys").ids()?,
            args: spec.get("args").ids()?,
            function: functions::window(&name, spec.get("options"))?,
            name,
        })
    }

    fn compute(&self, batch: &Batch, cache: &GroupCache, memo: &Memo) -> Result<Column> {
        // dplyr works out the type of a result without rows from one empty group.
        let keys = if batch.rows() == 0 { Vec::new() } else { batch.get_all(&self.keys)? };
        let (groups, kernel) = (cache.by(&keys, batch.rows(), memo)?, &self.function.kernel);
        if matches!(self.function.reach, Reach::Groups) {
            return kernel(&batch.get_all(&self.args)?, &groups);
        }
        let args = batch.relabel(&self.args, self.args.iter().copied())?;
        let pays = self.function.gathers || threads() > 8;
        groups.transform(&args, pays, &|batch, groups| kernel(&batch.get_all(&self.args)?, groups))
    }
}

impl Node for Window {
    fn describe(&self, names: &Names) -> String {
        format!("window {}({}){}", self.name, names.list(&self.args), names.by(&self.keys))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        let used = needed.remove(&self.id);
        if used {
            needed.extend(self.keys.iter().chain(&self.args));
        }
        used
    }

    fn commutes_with_limit(&self) -> bool {
        self.function.causal
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let (this, cache) = (Arc::<Window>::from(self), context.groups.clone());
        let memo = context.memo.clone();
        let result = match hold(input)? {
            Holding::Whole(batch, reservation) => {
                let batch = context.offload(batch.rows(), move || {
                    let values = this.compute(&batch, &cache, &memo)?;
                    Ok(batch.with([(this.id, values)]))
                })?;
                Stream::of_batch(context, batch.retain(&keep)).keeping(reservation)
            }
            Holding::Overflow(input) => this.beyond_memory(input, &keep)?.retain(keep),
        };
        Ok(result)
    }
}
