//! Adds columns that a function of the host computes, batch by batch and in order.

use std::rc::Rc;
use std::sync::Arc;

use crate::data::{Batch, Id, Ids};
use crate::error::{Error, Result, spread};
use crate::exec::{Batches, Context, Stream, split};
use crate::expr::Names;
use crate::host::Callback;
use crate::plan::Node;
use crate::spec::Spec;

/// The rows of the first call of a pure function.
const FIRST_ROWS: usize = 1024;

pub struct Udf {
    ids: Vec<Id>,
    args: Vec<Id>,
    label: String,
    callback: Rc<dyn Callback>,
    /// Nobody can tell on which rows it was called, so it may be moved or dropped.
    pure: bool,
    /// Only stands, in a description, for native work whose types are not known yet.
    sketch: bool,
    defers_drops: bool,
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
            defers_drops: false,
        })
    }

    /// The columns that it reads, if the optimiser may move it.
    pub fn movable_args(&self) -> Option<&[Id]> {
        self.pure.then_some(&self.args)
    }

    fn apply(&self, batch: Batch, keep: &Ids) -> Result<Batch> {
        let result = self.callback.call(Some(batch.relabel(&self.args, 0..)?))?;
        let result = result.filter(|result| result.rows() == batch.rows());
        let result = result.ok_or_else(|| Error::internal("A function lost or added rows."))?;
        let columns = result.into_columns().map(|(_, column)| column);
        let batch = batch.with(self.ids.iter().copied().zip(columns));
        Ok(if self.defers_drops { batch } else { batch.retain(keep) })
    }
}

impl Node for Udf {
    fn describe(&self, _: &Names) -> String {
        self.label.clone()
    }

    fn name_columns(&self, names: &mut Names) {
        let call = self.label.strip_suffix(", batch by batch").unwrap_or(&self.label);
        self.ids.iter().for_each(|&id| names.derive(id, |_| call.to_owned()));
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        let used = self.ids.iter().filter(|id| needed.remove(id)).count() > 0 || !self.pure;
        if used {
            needed.extend(&self.args);
        }
        used
    }

    fn defers_drops(&mut self) -> Option<&mut bool> {
        Some(&mut self.defers_drops)
    }

    fn commutes_with_filter(&self) -> bool {
        self.pure
    }

    fn commutes_with_limit(&self) -> bool {
        self.pure
    }

    fn calls_host(&self) -> bool {
        !self.sketch
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let size = context.batch_size();
        // How wide its results are shows only in the first of them, so those are few.
        let mut most = if self.pure { FIRST_ROWS } else { usize::MAX };
        let results = move |mut batches: Batches| {
            let mut rest = None;
            let mut next = move || {
                let Some(mut batch) = rest.take().map(Ok).or_else(|| batches.next()).transpose()?
                else {
                    return Ok(None);
                };
                if batch.rows() / 2 > most {
                    rest = Some(batch.slice(most..batch.rows()));
                    batch = batch.slice(0..most);
                }
                let result = self.apply(batch, &keep)?;
                if self.pure && result.rows() > 0 {
                    most = size.rows_of(result.row_bytes());
                }
                Ok(Some(split(result, size)))
            };
            std::iter::from_fn(move || next().transpose()).flat_map(spread)
        };
        Ok(input.in_order(results).calling_host())
    }
}
