//! Reads stored columns without a copy: a data frame of the host, or a cached result.

use std::rc::Rc;

use crate::data::{Batch, Column, Id, Ids, Stored};
use crate::error::Result;
use crate::exec::{Context, Stream, split};
use crate::plan::{Names, Source};
use crate::spec::Spec;

pub struct CacheScan {
    rows: usize,
    columns: Vec<(Id, Rc<Stored>)>,
}

impl CacheScan {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let columns: Vec<_> =
            spec.get("columns").items().map(Spec::stored).collect::<Result<_>>()?;
        let columns = spec.get("ids").ids()?.into_iter().zip(columns).collect();
        Ok(CacheScan { rows: spec.get("rows").count()?, columns })
    }

    /// Batches that end wherever a piece of any column ends.
    fn batches(&self) -> Result<Vec<Batch>> {
        let mut columns = Vec::new();
        for (id, stored) in &self.columns {
            let mut pieces = stored.pieces()?;
            pieces.reverse();
            columns.push((*id, pieces));
        }
        let (mut batches, mut left) = (Vec::new(), self.rows);
        while left > 0 || batches.is_empty() {
            let rows = columns
                .iter()
                .filter_map(|(_, pieces)| pieces.last())
                .map(Column::rows)
                .min()
                .unwrap_or(left);
            let heads = columns.iter_mut().filter_map(|(id, pieces)| {
                let piece = pieces.pop()?;
                pieces.extend((piece.rows() > rows).then(|| piece.slice(rows..piece.rows())));
                Some((*id, piece.slice(0..rows)))
            });
            batches.push(Batch::new(rows, heads));
            left -= rows;
        }
        Ok(batches)
    }
}

impl Source for CacheScan {
    fn describe(&self, names: &Names) -> String {
        format!(
            "scan table of {} rows: {}",
            self.rows,
            names.list(self.columns.iter().map(|(id, _)| id))
        )
    }

    fn prune(&mut self, needed: &Ids) {
        self.columns.retain(|(id, _)| needed.contains(id));
    }

    fn open(self: Box<Self>, context: &Context) -> Result<Stream> {
        let size = context.settings.batch_rows;
        Ok(Stream::new(
            context,
            self.batches()?.into_iter().flat_map(move |batch| split(batch, size)).map(Ok),
        ))
    }
}
