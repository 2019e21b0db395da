//! Describes a plan for people.

use foldhash::HashMap;

use super::Plan;
use crate::data::Id;
use crate::error::Result;
use crate::spec::Spec;

/// What each column was called when it was made.
#[derive(Default)]
pub struct Names(HashMap<Id, String>);

impl Names {
    /// Reads the `ids` and `names` of the columns that a source or node makes.
    pub(super) fn learn(&mut self, spec: &Spec) -> Result<()> {
        let names = spec.get("names").strings()?;
        self.0.extend(spec.get("ids").ids()?.into_iter().zip(names));
        Ok(())
    }

    pub fn of(&self, id: Id) -> String {
        self.0.get(&id).cloned().unwrap_or_else(|| format!("#{id}"))
    }

    pub fn list<'a>(&self, ids: impl IntoIterator<Item = &'a Id>) -> String {
        ids.into_iter().map(|&id| self.of(id)).collect::<Vec<_>>().join(", ")
    }

    /// ` by a, b`, or nothing without keys.
    pub fn by(&self, keys: &[Id]) -> String {
        if keys.is_empty() { String::new() } else { format!(" by {}", self.list(keys)) }
    }
}

pub struct Line {
    /// How many second inputs deep the node is.
    pub depth: usize,
    pub calls_host: bool,
    pub text: String,
}

impl Plan {
    /// A line for each node, in the order that rows flow. A second input comes before its node.
    pub fn explain(&mut self) -> Vec<Line> {
        let mut lines =
            vec![Line { depth: 0, calls_host: false, text: self.source.describe(&self.names) }];
        for step in &mut self.steps {
            let side = step.node.side().map(Plan::explain).unwrap_or_default();
            lines.extend(side.into_iter().map(|line| Line { depth: line.depth + 1, ..line }));
            let text = step.node.describe(&self.names);
            lines.push(Line { depth: 0, calls_host: step.node.calls_host(), text });
        }
        lines
    }
}
