//! The operators of a plan, one a file, and the `op` by which a plan asks for each.

pub mod aggregate;
pub mod cluster;
pub mod combine;
pub mod filter;
pub mod iterate;
pub mod limit;
pub mod project;
pub mod reshape;
pub mod sort;
pub mod udf;
pub mod window;

use crate::plan::NodeEntry;

pub const MODULES: &[&[NodeEntry]] = &[NODES, combine::NODES, iterate::NODES, reshape::NODES];

const NODES: &[NodeEntry] = &[
    ("aggregate", |spec| Ok(Box::new(aggregate::Aggregate::parse(spec)?))),
    ("cluster", |spec| Ok(Box::new(cluster::Cluster::parse(spec)?))),
    ("filter", |spec| Ok(Box::new(filter::Filter::parse(spec)?))),
    ("limit", |spec| Ok(Box::new(limit::Limit::parse(spec)?))),
    ("project", |spec| Ok(Box::new(project::Project::parse(spec)?))),
    ("sort", |spec| Ok(Box::new(sort::Sort::parse(spec)?))),
    ("udf", |spec| Ok(Box::new(udf::Udf::parse(spec)?))),
    ("window", |spec| Ok(Box::new(window::Windows::parse(spec)?))),
];
