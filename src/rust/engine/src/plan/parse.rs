//! The planner: which source or node each `op` of a [`Spec`] stands for.

use std::sync::Arc;

use super::{Names, Node, Plan, Source, Step};
use crate::error::Result;
use crate::spec::{Entry, Spec, make};
use crate::{nodes, sources};

pub type NodeEntry = Entry<Box<dyn Node>>;
pub type SourceEntry = Entry<Box<dyn Source>>;

fn source(spec: &Spec) -> Result<Box<dyn Source>> {
    make(&[sources::SOURCES], spec.get("op").str()?, spec)
}

fn node(spec: &Spec) -> Result<Box<dyn Node>> {
    make(nodes::MODULES, spec.get("op").str()?, spec)
}

impl Plan {
    pub fn parse(spec: &Spec) -> Result<Plan> {
        let mut names = Names::default();
        names.learn(spec.get("source"))?;
        let mut steps = Vec::new();
        for item in spec.get("nodes").items() {
            names.learn(item)?;
            steps.push(Step { node: node(item)?, keep: Arc::default() });
        }
        let output = spec.get("output").ids()?;
        Ok(Plan { source: source(spec.get("source"))?, steps, output, names })
    }
}
