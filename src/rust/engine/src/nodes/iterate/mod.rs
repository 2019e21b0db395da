//! Operators that loop.

mod lanes;
mod program;
mod repeat;

use crate::plan::NodeEntry;

pub const NODES: &[NodeEntry] = &[("while", |spec| Ok(Box::new(repeat::Repeat::parse(spec)?)))];
