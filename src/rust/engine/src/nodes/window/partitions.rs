//! What it takes to compute windows on a table that is in several partitions.

use super::{Window, Windows};
use crate::data::Id;
use crate::functions::Summary;
use crate::functions::window::Strategy;
use crate::nodes::Aggregate;

impl Windows {
    /// The new columns `ids` have the values of `columns` in the first row of each group.
    pub fn firsts(keys: &[Id], columns: &[Id], ids: &[Id]) -> Self {
        let first = |(&column, &id)| Window {
            id,
            keys: keys.to_vec(),
            name: "first".to_owned(),
            args: vec![column],
            function: Summary::first().into(),
            spans_groups: false,
            filtered: true,
        };
        Windows(columns.iter().zip(ids).map(first).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn numbers_groups(&self) -> bool {
        self.0.iter().any(|window| window.name == "group_id")
    }

    /// Whether one group may decide the type of every group's result.
    pub fn widens(&self) -> bool {
        self.0.iter().any(|window| window.spans_groups)
    }

    /// Takes out the windows that number groups only for a sort. Each has its id, and whether the
    /// groups are in the order of their keys.
    pub fn take_group_orders(&mut self) -> Vec<(Id, bool)> {
        let orders = self.0.extract_if(.., |window| window.name == "group_order");
        orders.map(|window| (window.id, !window.args.is_empty())).collect()
    }

    /// If all rows are one group, and each window is a row number or a summary with a state: the
    /// ids of the row numbers, and the aggregation of the rest.
    pub fn as_totals(&self) -> Option<(Vec<Id>, Aggregate)> {
        let (mut positions, mut calls) = (Vec::new(), Vec::new());
        for Window { id, keys, name, args, function, .. } in &self.0 {
            match &function.strategy {
                _ if !keys.is_empty() => return None,
                _ if name == "position" => positions.push(*id),
                Strategy::Summary(summary) if matches!(**summary, Summary::Mergeable(_)) => {
                    calls.push((*id, name.clone(), args.clone(), summary.clone()));
                }
                _ => return None,
            }
        }
        Some((positions, Aggregate::of_calls(calls)))
    }
}
