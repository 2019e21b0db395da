//! The whole numbers from 1: integers if all fit, else doubles.

use crate::data::{Batch, Column, Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::expr::Names;
use crate::plan::Source;
use crate::spec::Spec;

pub struct Sequence {
    rows: usize,
    /// For one task of several, the rows of those before it.
    before: usize,
    integers: bool,
    id: Option<Id>,
}

impl Sequence {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let all = spec.get("rows").count()?;
        let before = spec.get("from").optional(Spec::count)?.unwrap_or(0);
        let rows = spec.get("to").optional(Spec::count)?.unwrap_or(all) - before;
        Ok(Sequence {
            rows,
            before,
            integers: all <= i32::MAX as usize,
            id: Some(spec.get("ids").id()?),
        })
    }
}

impl Source for Sequence {
    fn describe(&self, _: &Names) -> String {
        format!("sequence of {} rows", self.rows)
    }

    fn prune(&mut self, needed: &Ids) {
        self.id = self.id.filter(|id| needed.contains(id));
    }

    fn rows(&self) -> Option<usize> {
        Some(self.rows)
    }

    fn hint_limit(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
    }

    fn open(self: Box<Self>, context: &Context) -> Result<Stream> {
        Ok(Stream::generate(context, self.rows, size_of::<f64>(), move |range| {
            let rows = range.len();
            let range = self.before + range.start..self.before + range.end;
            let column = || match self.integers {
                true => Column::Integer(range.map(|row| row as i32 + 1).collect()),
                false => Column::Double(range.map(|row| row as f64 + 1.0).collect()),
            };
            Ok(Batch::new(rows, self.id.map(|id| (id, column()))))
        }))
    }
}
