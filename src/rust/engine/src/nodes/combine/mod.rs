//! Operators with a second table: joins and unions.

use crate::plan::NodeEntry;

pub const NODES: &[NodeEntry] = &[];
