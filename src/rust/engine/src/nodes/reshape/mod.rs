//! Operators that change the shape of a table.

use crate::plan::NodeEntry;

pub const NODES: &[NodeEntry] = &[];
