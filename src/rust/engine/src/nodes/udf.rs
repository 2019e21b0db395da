//! Adds columns that a function of the host computes, batch by batch and in order.

use std::rc::Rc;
use std::sync::Arc;

use crate::data::{Batch, Id, Ids};
use crate::error::{Error, Result};
use crate::exec::{Context, Morsel, Stream};
use crate::host::Callback;
use crate::plan::{Names, Node};
use crate::spec::Spec;

pub struct Udf {
    ids: Vec<Id>,
    args: Vec<Id>,
    label: String,
    callback: Rc<dyn Callback>,
    /// Nobody can tell on which rows it was called, so it may be moved or dropped.
    pure: bool,
    /// Only stands, in a description, for native work whose types are not known yet.
    sketch: bool,
}

impl Udf {
    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(Udf {
            ids: spec.get("ids").ids()?,
            args: spec.get("args").ids()?,
            label: spec.get("label").str()?.to_owned(),
            callback: spec.get("callback").callback()?,
            pure: spec.get("pure").flag(),
            sketch: spec.get("sketch").flag(),
        })
    }

    fn apply(&self, mut batch: Batch) -> Result<Batch> {
        let result = self.callback.call(Some(batch.relabel(&self.args, 0..)?))?;
        let result = result.filter(|result| result.rows() == batch.rows());
        let result = result.ok_or_else(|| Error::internal("A function lost or added rows."))?;
        self.ids
            .iter()
            .zip(result.into_columns())
            .for_each(|(&id, (_, column))| batch.set(id, column));
        Ok(batch)
    }
}

impl Node for Udf {
    fn describe(&self, _: &Names) -> String {
        self.label.clone()
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        let before = needed.len();
        needed.retain(|id| !self.ids.contains(id));
        let used = needed.len() < before || !self.pure;
        if used {
            needed.extend(&self.args);
        }
        used
    }

    fn commutes_with_filter(&self, reads: &Ids) -> bool {
        self.pure && !self.ids.iter().any(|id| reads.contains(id))
    }

    fn commutes_with_limit(&self) -> bool {
        self.pure
    }

    fn calls_host(&self) -> bool {
        !self.sketch
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, _: &Context) -> Result<Stream> {
        let apply =
            move |batch: Result<Batch>| Ok(Morsel::Ready(self.apply(batch?)?.retain(&keep)));
        Ok(input.in_order(|batches| batches.map(apply)).calling_host())
    }
}
