//! A hash join with its sides swapped: a small first table is the build side, and the second
//! streams past it.
//!
//! The result is then in the order of the second table. Each row carries the number of its row in
//! the first, and a stable sort by that number would give dplyr's order.

use std::sync::Arc;

use super::condition::{Condition, Multiple, Op};
use super::constraints::Constraints;
use super::hash_join::{Keeps, Rules};
use super::transfer::read_if_small;
use crate::data::{Batch, Column, Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::spill::{Materialized, materialize};

/// The number of a row of the first table. The ids after it are for the keys of the second.
pub const X_ROW: Id = 3 << 30;

impl Rules {
    /// Whether the same rows come of the join with its tables exchanged.
    pub(super) fn is_symmetric(&self) -> bool {
        let is_equality = |condition: &Condition| condition.op == Op::Equal && !condition.closest;
        self.multiple == Multiple::All
            && self.keeps.matched
            && !self.keeps.y
            && self.conditions.iter().all(is_equality)
    }

    pub(super) fn swapped(
        self,
        x: Batch,
        y: Stream,
        constraints: Constraints,
        keep: Arc<Ids>,
        context: &Context,
    ) -> Result<Stream> {
        let numbers = Column::Integer((0..x.rows() as i32).collect());
        let x = x.with([(X_ROW, numbers)]);
        let keys = (X_ROW + 1..).zip(&self.conditions);
        let renamed = keys.clone().map(|(id, condition)| (id, condition.y));
        let (to, from): (Vec<_>, Vec<_>) = renamed.chain(self.payload).unzip();
        let own = x.columns().iter().map(|&(id, _)| (id, id));
        let rules = Rules {
            conditions: keys.map(|(id, key)| Condition { x: id, y: key.x, ..*key }).collect(),
            keeps: Keeps { matched: true, x: false, y: self.keeps.x },
            payload: own.filter(|(id, _)| keep.contains(id)).collect(),
            ..self
        };
        let y = y.map(move |batch| batch.relabel(&from, to.iter().copied()));
        let build_side = rules.build(x, context)?;
        rules.probe(build_side, constraints, y, keep, context)
    }
}

/// The whole first table, unless it has more than `most_rows` or does not fit.
pub(super) fn materialize_if_small(x: Stream, most_rows: usize) -> Result<Materialized> {
    let (x, is_small) = read_if_small(x, most_rows, |_| Ok(()))?;
    if is_small { materialize(x) } else { Ok(Materialized::Overflow(x)) }
}

/// For a first table that turned out too large: the join keeps its order, so every number is 0.
pub(super) fn unswapped(x: Stream) -> Stream {
    x.map(|batch| {
        let zeros = Column::Integer(vec![0; batch.rows()].into());
        Ok(batch.with([(X_ROW, zeros)]))
    })
}
