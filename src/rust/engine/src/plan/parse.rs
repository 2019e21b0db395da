//! The planner: which source or node each `op` of a [`Spec`] stands for.

use std::sync::Arc;

use super::{Names, Node, Plan, Source, Step};
use crate::error::{Error, Result};
use crate::spec::Spec;
use crate::{nodes, sources};

fn source(spec: &Spec) -> Result<Box<dyn Source>> {
    Ok(match spec.get("op").str()? {
        "host" | "cursor" => Box::new(sources::pulled::Pulled::parse(spec)?),
        "parquet" => Box::new(sources::parquet::ParquetScan::parse(spec)?),
        "seq" => Box::new(sources::sequence::Sequence::parse(spec)?),
        "table" => Box::new(sources::cache::CacheScan::parse(spec)?),
        op => return Err(Error::internal(format!("There is no source `{op}`."))),
    })
}

fn node(spec: &Spec) -> Result<Box<dyn Node>> {
    Ok(match spec.get("op").str()? {
        "aggregate" => Box::new(nodes::aggregate::Aggregate::parse(spec)?),
        "cluster" => Box::new(nodes::cluster::Cluster::parse(spec)?),
        "filter" => Box::new(nodes::filter::Filter::parse(spec)?),
        "limit" => Box::new(nodes::limit::Limit::parse(spec)?),
        "project" => Box::new(nodes::project::Project::parse(spec)?),
        "sort" => Box::new(nodes::sort::Sort::parse(spec)?),
        "udf" => Box::new(nodes::udf::Udf::parse(spec)?),
        "window" => Box::new(nodes::window::Window::parse(spec)?),
        op => return Err(Error::internal(format!("There is no node `{op}`."))),
    })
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
