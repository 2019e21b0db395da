//! Gives each item of a list column a row of its own.

use std::sync::Arc;

use crate::data::{Batch, Column, Id, Ids, NO_ROW, Nested, Objects, Recipe};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::expr::Names;
use crate::plan::{Effect, Node, Route};
use crate::spec::Spec;

pub struct Unnest {
    id: Id,
    list: Id,
    /// The recipe of the lists, and that of their items if those are nested.
    from: Recipe,
    recipe: Option<Recipe>,
    /// The item of a row that has none.
    missing: Column,
    keep_empty: bool,
}

impl Unnest {
    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(Unnest {
            id: spec.get("ids").id()?,
            list: spec.get("list").id()?,
            from: spec.get("from").str()?.into(),
            recipe: spec.get("recipe").str().ok().map(Recipe::from),
            missing: spec.get("missing").column().unwrap_or_else(|_| Objects::missing()),
            keep_empty: spec.get("keep_empty").flag(),
        })
    }

    /// About the bytes that a row gains. An item takes at least four.
    fn added_bytes(&self, batch: &Batch, keep: &Ids) -> usize {
        let width = |id: &Id| batch.find(*id).map_or(0, Column::row_bytes);
        width(&self.list) / 4 * (8 + keep.iter().map(width).sum::<usize>())
    }

    fn open(&self, batch: Batch, keep: &Ids) -> Result<Batch> {
        let lists = batch.get(self.list)?.objects()?.in_one_part(&self.from)?;
        let (sizes, starts, items) = match lists.cells().map(|cells| (cells, &*cells.nested)) {
            Some((cells, Nested::List { sizes, items })) => {
                let items = items.clone().with_recipe(self.recipe.as_ref());
                (&sizes[..], &cells.starts().rows[..], items)
            }
            _ => (&[][..], &[][..], self.missing.clone()),
        };
        let (mut rows, mut places) = (Vec::new(), Vec::new());
        for (row, list) in (0..).zip(lists.rows()) {
            match sizes.get(list as usize) {
                Some(&size) if size > 0 => {
                    let start = starts[list as usize] as u32;
                    places.extend(start..start + size as u32);
                }
                _ if self.keep_empty => places.push(NO_ROW),
                _ => {}
            }
            rows.resize(places.len(), row);
        }
        Ok(batch.retain(keep).take(&rows).with([(self.id, items.take(&places))]))
    }
}

impl Node for Unnest {
    fn describe(&self, names: &Names) -> String {
        format!("unnest {}", names.list([self.list].iter()))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        needed.remove(&self.id);
        needed.insert(self.list);
        true
    }

    fn routes(&self) -> Vec<Route> {
        vec![Route::unchanged(if self.keep_empty { Effect::Same } else { Effect::Exact })]
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, _: &Context) -> Result<Stream> {
        let this = Arc::<Unnest>::from(self);
        let (judge, kept) = (this.clone(), keep.clone());
        let added = move |batch: &Batch| judge.added_bytes(batch, &kept);
        Ok(input.widen(added, move |batch| this.open(batch, &keep)))
    }
}
