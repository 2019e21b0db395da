//! Splits an aggregation in two, so that only the states of its groups move between machines.

use super::Aggregate;
use super::states::state_ids;
use crate::data::{Id, Ids};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    Whole,
    /// It gives states. For an input of no rows it gives that input, whose kinds decide the
    /// result's.
    Partial,
    /// It takes states, in the order of their groups' first rows.
    Final,
}

impl Phase {
    pub fn word(self) -> &'static str {
        match self {
            Phase::Whole => "",
            Phase::Partial => "partial ",
            Phase::Final => "final ",
        }
    }
}

impl Aggregate {
    /// Unless the partitions are ranges of the rows, a state that starts later may end earlier.
    pub fn can_split(&self, in_ranges: bool) -> bool {
        self.calls
            .iter()
            .all(|call| call.mergeable().is_ok_and(|x| in_ranges || !x.follows_order()))
    }

    /// Makes this the final phase, and returns the partial one, which keeps the `order` columns.
    pub fn split(&mut self, order: Vec<Id>) -> Aggregate {
        self.phase = Phase::Final;
        Aggregate { phase: Phase::Partial, sorted: false, carried: order, ..self.clone() }
    }

    /// Says that it runs on each of several partitions, and must keep their `order` columns.
    pub fn in_partitions(&mut self, order: Vec<Id>) {
        self.carried = order;
        self.filtered = true;
    }

    /// All that may pass from the partial phase to the final one.
    pub fn state_columns(&self) -> Ids {
        (0..self.calls.len()).flat_map(state_ids).chain(self.reads()).collect()
    }
}
