//! The blocks that the tasks of an earlier stage have left, which the host reads one at a time.

use std::rc::Rc;

use crate::data::{Batch, Id, Ids};
use crate::error::{Error, Result};
use crate::exec::{Context, Stream};
use crate::expr::Names;
use crate::host::Callback;
use crate::plan::Source;
use crate::spec::Spec;

pub struct Blocks {
    next: Rc<dyn Callback>,
    /// The first so many blocks have no rows, and only show the kinds of the columns.
    likes: usize,
    /// For blocks whose columns are numbered from 0.
    ids: Option<Vec<Id>>,
    needed: Ids,
    rows: Option<usize>,
    label: String,
}

impl Blocks {
    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(Blocks {
            next: spec.get("callback").callback()?,
            likes: spec.get("likes").count()?,
            ids: spec.get("ids").optional(Spec::ids)?,
            needed: Ids::new(),
            rows: spec.get("rows").optional(Spec::count)?,
            label: spec.get("label").string()?,
        })
    }

    fn read(&self) -> Result<Option<Batch>> {
        let Some(batch) = self.next.call(None)? else { return Ok(None) };
        let batch = match &self.ids {
            Some(ids) => batch.relabel(&Vec::from_iter(0..ids.len() as Id), ids.iter().copied())?,
            None => batch,
        };
        Ok(Some(batch.retain(&self.needed)))
    }
}

/// The rows of `batch`, with the kinds of `like`.
fn widened(batch: Batch, like: &Batch) -> Result<Batch> {
    let mut pairs = batch.columns().iter().zip(like.columns());
    if pairs.all(|((_, column), (_, like))| column.kind() == like.kind()) {
        return Ok(batch);
    }
    Batch::concat(&[batch, like.clone()])
}

impl Source for Blocks {
    fn describe(&self, _: &Names) -> String {
        self.label.clone()
    }

    fn prune(&mut self, needed: &Ids) {
        self.needed = needed.clone();
    }

    fn rows(&self) -> Option<usize> {
        self.rows
    }

    fn open(self: Box<Self>, context: &Context) -> Result<Stream> {
        let missing = || Error::internal("Some blocks have no kinds.");
        let likes = (0..self.likes).map(|_| self.read()?.ok_or_else(missing));
        let likes = likes.collect::<Result<Vec<_>>>()?;
        let like = if likes.is_empty() { Batch::default() } else { Batch::concat(&likes)? };
        let mut is_first = true;
        let mut next = move || match (self.read()?, std::mem::take(&mut is_first)) {
            (Some(batch), _) => widened(batch, &like).map(Some),
            (None, is_first) => Ok(is_first.then(|| like.clone())),
        };
        Ok(Stream::of_batches(context, std::iter::from_fn(move || next().transpose())))
    }
}
