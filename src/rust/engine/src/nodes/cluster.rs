//! Brings the rows of each group together, and never splits a group between batches.

use std::sync::Arc;

use crate::data::{Column, Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Morsel, Stream};
use crate::keys::Groups;
use crate::plan::{Names, Node};
use crate::spec::Spec;

pub struct Cluster {
    keys: Vec<Id>,
    /// Groups come in the order of their keys, not of their first rows.
    sorted: bool,
    /// The new column that numbers the groups from 1.
    id: Id,
}

impl Cluster {
    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(Cluster {
            keys: spec.get("keys").ids()?,
            sorted: spec.get("sorted").flag(),
            id: spec.get("ids").id()?,
        })
    }
}

impl Node for Cluster {
    fn describe(&self, names: &Names) -> String {
        format!("gather groups{}", names.by(&self.keys))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        needed.remove(&self.id);
        needed.extend(&self.keys);
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let batch = input.concat()?;
        let (keys, rows, sorted, id) =
            (batch.get_all(&self.keys)?, batch.rows(), self.sorted, self.id);
        let groups = context.offload(rows, move || {
            let groups = Groups::by(&keys, rows)?;
            let groups = if sorted { groups.sorted(&keys)? } else { groups };
            groups.members();
            Ok(Arc::new(groups))
        })?;
        let mut cuts = vec![0];
        for &start in &groups.members().starts {
            if start as usize >= cuts[cuts.len() - 1] + context.settings.batch_rows
                && (start as usize) < rows
            {
                cuts.push(start as usize);
            }
        }
        cuts.push(rows);
        let batch = Arc::new(batch.retain(&keep));
        let morsels = (1..cuts.len()).map(move |at| {
            let (range, batch, groups) = (cuts[at - 1]..cuts[at], batch.clone(), groups.clone());
            Ok(Morsel::pending(range.len(), move |emit| {
                let (rows, ids) = (&groups.members().rows[range], groups.ids());
                let mut batch = batch.take(rows);
                batch.set(
                    id,
                    Column::Integer(rows.iter().map(|&row| ids[row as usize] as i32 + 1).collect()),
                );
                emit(batch)
            }))
        });
        Ok(Stream::new(context, morsels))
    }
}
