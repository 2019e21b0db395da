//! Moves a join ahead of those that, by estimate, leave more rows than it does.
//!
//! Only a join that gives each row at most once moves, since that changes no order and can cause no
//! many-to-many warning. Any other sends the filter of its keys ahead instead: see `transfer`.

use super::takes_rows_apart;
use crate::fast::Path;
use crate::nodes::Join;
use crate::plan::{Plan, Step};

/// To keep the pass linear, a join passes only so many steps.
const MOST_PASSED: usize = 32;
/// Estimates are rough, so a join must leave this many times fewer rows than one that it passes.
const MARGIN: f64 = 2.0;

struct Placed {
    step: Step,
    may_be_passed: bool,
    /// Of a join, the rows that it gives for each that it takes.
    growth: Option<f64>,
}

pub fn reorder(plan: &mut Plan) {
    let estimates = plan.estimates();
    let mut placed = Vec::<Placed>::new();
    for (mut step, around) in std::mem::take(&mut plan.steps).into_iter().zip(estimates.windows(2))
    {
        step.node.side().into_iter().for_each(reorder);
        let growth = around[0].zip(around[1]).map(|(x, joined)| joined.rows / x.rows);
        let growth = growth.filter(|_| step.downcast::<Join>().is_some());
        let may_be_passed = takes_rows_apart(&mut step);
        let mut at = placed.len();
        if let (true, Some(growth), Some(join)) = (may_be_passed, growth, step.downcast_mut()) {
            at = earliest(join, growth, &placed);
        }
        if at < placed.len() {
            step.node.note_filtered();
            placed[at..].iter_mut().for_each(|passed| passed.step.node.note_filtered());
        }
        placed.insert(at, Placed { step, may_be_passed, growth });
    }
    plan.steps = placed.into_iter().map(|placed| placed.step).collect();
}

/// The place among the `earlier` steps where a join should stand.
fn earliest(join: &mut Join, growth: f64, earlier: &[Placed]) -> usize {
    let mut best = earlier.len();
    if !join.is_to_one() {
        return best;
    }
    let reads = Vec::from_iter(join.rules.conditions.iter().map(|condition| condition.x));
    for (at, other) in earlier.iter().enumerate().rev().take(MOST_PASSED) {
        if !other.may_be_passed || reads.iter().any(|id| other.step.makes.contains(id)) {
            break;
        }
        match other.growth {
            Some(theirs) if Path::JoinOrder.taken(MARGIN * growth <= theirs) => best = at,
            Some(_) => break,
            None => (),
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use crate::spec::Spec;
    use crate::testing::*;

    /// Gives each row of `a` three times, and brings 1 to 15 as #3.
    fn threefold() -> Spec {
        let side = plan_over(
            [(0..15).map(|row| row / 3 + 1).collect(), (1..=15).collect()],
            Vec::new(),
            [1],
        );
        join_to(side, 1, 3, &["matched"], "all")
    }

    fn with_two_or_four(key: i32, multiple: &str) -> Spec {
        let join = join_to(
            plan_over([vec![2, 4], vec![0, 0]], Vec::new(), [1]),
            key,
            4,
            &["matched"],
            multiple,
        );
        plan_over_ab(vec![threefold(), join], [3])
    }

    /// The rows of each join's second table, in the order of the joins.
    fn sides(plan: &Spec) -> Vec<String> {
        let lines = optimised(plan);
        let rows = lines[1..].iter().filter_map(|line| line.strip_prefix("scan table of "));
        rows.filter_map(|rows| rows.split(' ').next().map(str::to_owned)).collect()
    }

    #[test]
    fn a_join_with_one_match_at_most_goes_ahead_of_one_that_multiplies_rows() {
        let plan = with_two_or_four(1, "first");
        assert_eq!(sides(&plan), ["2", "15"]);
        assert_eq!(integers(run(&plan).get(3).unwrap()), [4, 5, 6, 10, 11, 12]);
    }

    #[test]
    fn a_join_stays_if_it_may_repeat_rows_or_needs_a_column_of_the_other() {
        assert_eq!(sides(&with_two_or_four(1, "all")), ["15", "2"]);
        assert_eq!(sides(&with_two_or_four(3, "first")), ["15", "2"]);
    }
}
