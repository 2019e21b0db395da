//! Predicate transfer: the smaller side of a join runs first, and its keys filter the other side.
//!
//! Such a run-time filter moves as any predicate does, so it reaches scans through further joins
//! and summaries. It only drops rows that would find no match, so no order changes. When the first
//! table is the smaller, the hash table of the second then holds only rows that match.

use super::LARGE_ROWS;
use super::filters::{Moving, move_predicates};
use crate::fast::Path;
use crate::nodes::{Filter, Join, Order, Predicate};
use crate::plan::{Estimate, Plan, Step};

pub fn add_key_filters(plan: &mut Plan) {
    let estimates = plan.estimates();
    // The host's functions must be called in the order, and on the rows, that the query says.
    let first_call = plan.steps.iter_mut().position(Step::calls_host).unwrap_or(usize::MAX);
    let is_key_filter = |predicate: &Predicate| predicate.keys.is_some();
    move_predicates(plan, is_key_filter, |at, step, moving| {
        let Some(join) = step.downcast_mut::<Join>().filter(|join| join.may_transfer()) else {
            return;
        };
        let (Some(x), Some(y)) = (estimates[at], join.side_plan().estimate()) else { return };
        let x = x.filtered(moving.iter().map(|moving| moving.predicate.selectivity()).product());
        let x_can = join.drops_unmatched_y() && at <= first_call;
        let y_can = join.drops_unmatched_x() && !join.side_plan().calls_host();
        match choose(x, y, x_can, y_can) {
            Some(order @ Order::SideFirst) => {
                let predicates = join.transfer(order, y.share).unwrap_or_default();
                moving.extend(predicates.into_iter().map(|x| Moving::new(x, false)));
            }
            Some(order) => {
                let predicates = join.transfer(order, x.share).unwrap_or_default();
                join.side_plan().push(Box::new(Filter::new(predicates)), Vec::new());
            }
            None => (),
        }
    });
    plan.steps.iter_mut().filter_map(|step| step.node.side()).for_each(add_key_filters);
}

/// Which side's keys should filter the other, of those that can.
fn choose(x: Estimate, y: Estimate, x_can: bool, y_can: bool) -> Option<Order> {
    let y_pays = x.scanned >= LARGE_ROWS && (y.is_filtered() || y.rows < LARGE_ROWS);
    // A reader that stops early, as a preview does, must not wait for a far larger table.
    let x_is_quick = x.scanned <= 8.0 * y.scanned;
    let x_pays =
        x_is_quick && y.scanned >= LARGE_ROWS && (x.is_filtered() || 2.0 * x.rows <= y.rows);
    let y_first = y_can && Path::SideKeys.taken(y_pays);
    // The first table is held while the second runs, so it must turn out small.
    let most_rows = if Path::InputKeys.taken(false) { usize::MAX } else { y.scanned as usize / 2 };
    let x_first = x_can && Path::InputKeys.taken(x_pays);
    match (y_first, x_first) {
        // However few rows `x` ends with, the keys of `y` may spare it the grouping of many.
        (true, true) if y.rows.max(y.grouped) < x.grouped => Some(Order::SideFirst),
        (true, true) if y.rows <= x.rows || (!x.is_filtered() && y.rows <= 4.0 * x.rows) => {
            Some(Order::SideFirst)
        }
        (_, true) => Some(Order::InputFirst { most_rows }),
        (true, false) => Some(Order::SideFirst),
        (false, false) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(rows: f64, share: f64) -> Estimate {
        Estimate::of_table(rows).filtered(share)
    }

    #[test]
    fn the_side_with_fewer_rows_filters_a_large_one() {
        let first = |x, y| match choose(x, y, true, true) {
            Some(Order::SideFirst) => "y",
            Some(_) => "x",
            None => "neither",
        };
        assert_eq!(first(table(6e6, 1.0), table(25.0, 1.0)), "y");
        assert_eq!(first(table(6e6, 1.0), table(1e6, 0.1)), "y");
        assert_eq!(first(table(1e5, 0.1), table(6e6, 0.4)), "x");
        assert_eq!(first(table(100.0, 1.0), table(6e6, 1.0)), "x");
        assert_eq!(first(Estimate { grouped: 3e6, ..table(1e6, 0.01) }, table(6e6, 0.4)), "y");
        assert_eq!(first(table(1e9, 1e-4), table(1e6, 1.0)), "neither");
        assert_eq!(first(table(1e7, 1.0), table(1e7, 1.0)), "neither");
        assert_eq!(first(table(1e3, 0.1), table(1e3, 0.1)), "neither");
    }
}
