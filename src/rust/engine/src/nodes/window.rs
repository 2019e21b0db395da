//! Adds a column whose value in a row depends on the other rows of its group.

use std::sync::Arc;

use crate::data::{Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::functions;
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
        let (mut batch, cache) = (input.concat()?, context.groups.clone());
        let batch = context.offload(batch.rows(), move || {
            // dplyr works out the type of a result without rows from one empty group.
            let keys = if batch.rows() == 0 { Vec::new() } else { batch.get_all(&self.keys)? };
            let groups = cache.by(&keys, batch.rows())?;
            batch.set(self.id, (self.function.kernel)(&batch.get_all(&self.args)?, &groups)?);
            Ok(batch.retain(&keep))
        })?;
        Ok(Stream::of_batch(context, batch))
    }
}
