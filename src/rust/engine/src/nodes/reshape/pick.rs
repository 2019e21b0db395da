//! Takes the rows of each batch that the host chooses, in any order and any number of times.
//!
//! The host sees only the columns that it chooses by, and may add columns to the chosen rows.

use std::rc::Rc;
use std::sync::Arc;

use super::each_of;
use crate::data::{Batch, Id, Ids};
use crate::error::{Error, Result};
use crate::exec::{Context, Morsel, Stream};
use crate::expr::Names;
use crate::host::Callback;
use crate::plan::Node;
use crate::spec::Spec;

pub struct Pick {
    ids: Vec<Id>,
    args: Vec<Id>,
    label: String,
    /// Gives the chosen rows, counted from 1, and then the new columns.
    callback: Rc<dyn Callback>,
}

impl Pick {
    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(Pick {
            ids: spec.get("ids").ids()?,
            args: spec.get("args").ids()?,
            label: spec.get("label").str()?.to_owned(),
            callback: spec.get("callback").callback()?,
        })
    }

    fn choose(&self, batch: &Batch) -> Result<Batch> {
        let choice = self.callback.call(Some(batch.relabel(&self.args, 0..)?))?;
        choice.ok_or_else(|| Error::internal("A function chose nothing."))
    }
}

fn gather(batch: &Batch, choice: Batch, ids: &[Id]) -> Result<Batch> {
    let rows = choice.get(0)?.cells::<i32>()?.iter().map(|&row| (row as u32).wrapping_sub(1));
    let mut result = batch.take(&rows.collect::<Vec<_>>());
    for (&id, (_, column)) in ids.iter().zip(choice.into_columns().skip(1)) {
        result.set(id, column);
    }
    Ok(result)
}

impl Node for Pick {
    fn describe(&self, _: &Names) -> String {
        self.label.clone()
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        self.ids.iter().for_each(|id| _ = needed.remove(id));
        needed.extend(&self.args);
        true
    }

    fn calls_host(&self) -> bool {
        true
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let (ids, size) = (Arc::<[Id]>::from(self.ids.as_slice()), context.batch_size());
        let choose = move |batch: Result<Batch>| {
            let batch = batch?;
            Ok((self.choose(&batch)?, batch.retain(&keep)))
        };
        let cut = move |(choice, batch): (Batch, Batch)| {
            let (ids, width) = (ids.clone(), batch.row_bytes() + choice.row_bytes());
            let rows = choice.rows();
            Morsel::each_batch(size, rows, width, move |at| gather(&batch, choice.slice(at), &ids))
        };
        Ok(input.in_order(|batches| each_of(batches.map(choose), cut)).calling_host())
    }
}
