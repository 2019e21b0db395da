//! Operators that loop.

use crate::plan::NodeEntry;

pub const NODES: &[NodeEntry] = &[];
