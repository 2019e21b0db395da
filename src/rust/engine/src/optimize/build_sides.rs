//! Makes a small first table the build side of its join, so that a large second one streams.
//!
//! The rows then come out of order. So the join must lead, through steps that take each row apart,
//! to a summary or a sort that can restore the order, or to a reader that is blind to it.

use super::LARGE_ROWS;
use crate::fast::Path;
use crate::nodes::{Join, X_ROW};
use crate::plan::{Estimate, MOST_NUMBERED, Plan, Step};

/// `observed` says whether the order of the plan's own result counts.
pub fn choose(plan: &mut Plan, observed: bool) {
    let estimates = plan.estimates();
    let first_call = plan.steps.iter_mut().position(Step::calls_host).unwrap_or(usize::MAX);
    // The next step that needs its rows in order, if it can do without. It may be past the last.
    let mut sink = (!observed).then_some(plan.steps.len());
    for at in (0..plan.steps.len()).rev() {
        let (step, later) = plan.steps[at..].split_at_mut(1);
        let step = &mut step[0];
        if let (Some(end), Some(x), Some(join)) = (sink, estimates[at], step.downcast_mut::<Join>())
            && at < first_call
            && let Some(most_rows) = most_rows(x, join)
        {
            join.swap(most_rows);
            let (between, rest) = later.split_at_mut(end - at - 1);
            between.iter_mut().for_each(|step| step.node.note_filtered());
            rest.first_mut().into_iter().for_each(|sink| sink.node.restore_order(X_ROW));
            sink = None;
        } else if step.node.can_restore_order() {
            sink = Some(at);
        } else if !super::takes_rows_apart(step) {
            sink = None;
        }
    }
    for step in &mut plan.steps {
        let observed = step.node.observes_side_order();
        step.node.side().into_iter().for_each(|side| choose(side, observed));
    }
}

/// If a swap looks to pay, the most rows that the first table may turn out to have.
fn most_rows(x: Estimate, join: &mut Join) -> Option<usize> {
    let y = join.side_plan().estimate()?;
    let pays = y.rows >= LARGE_ROWS && 2.0 * x.rows <= y.rows;
    let is_forced = Path::BuildSides.taken(false);
    let most = if is_forced { usize::MAX } else { y.rows as usize / 2 };
    (Path::BuildSides.taken(pays) && join.may_swap()).then_some(most.min(MOST_NUMBERED))
}

#[cfg(test)]
mod tests {
    use crate::spec::Spec;
    use crate::testing::*;

    /// Joins `a` to the key of 60,000 rows, which counts down from 5, and brings their numbers as #3.
    fn join_to_many() -> Spec {
        let side = plan_over(
            [(0..60_000).map(|row| 5 - row % 6).collect(), (0..60_000).collect()],
            Vec::new(),
            [1],
        );
        join_to(side, 1, 3, &["matched"], "all")
    }

    fn summary(function: &str) -> Spec {
        let options = fields([("n", numbers([1]))]);
        let (name, args) = (("fn", string(function)), ("args", numbers([3])));
        let call = match function {
            "nth" => fields([name, args, ("options", options)]),
            _ => fields([name, args]),
        };
        fields([
            ("op", string("aggregate")),
            ("keys", numbers([1])),
            ("ids", numbers([4])),
            ("sorted", flag(false)),
            ("calls", list([call])),
        ])
    }

    fn is_swapped(plan: &Spec) -> bool {
        optimised(plan).iter().any(|line| line.contains("building on the first table"))
    }

    #[test]
    fn a_summary_lets_a_large_second_table_stream_and_keeps_the_order_of_its_groups() {
        let plan = plan_over_ab(vec![join_to_many(), summary("min")], [1, 4]);
        assert!(is_swapped(&plan));
        let result = run_in(&plan, 4096);
        assert_eq!(integers(result.get(1).unwrap()), [1, 2, 3, 4, 5]);
        assert_eq!(integers(result.get(4).unwrap()), [4, 3, 2, 1, 0]);
    }

    #[test]
    fn a_sort_breaks_its_ties_by_the_row_of_the_first_table() {
        let sort = [("op", string("sort")), ("keys", numbers([2])), ("descending", flag(true))];
        let plan = plan_over_ab(vec![join_to_many(), fields(sort), limit(2)], [3]);
        assert_eq!(
            optimised(&plan).iter().rev().nth(1).unwrap(),
            "top 2 by desc(b), row of the first table"
        );
        assert_eq!(integers(run_in(&plan, 4096).get(3).unwrap()), [2, 8]);
    }

    #[test]
    fn a_join_whose_order_shows_is_left_alone() {
        assert!(!is_swapped(&plan_over_ab(vec![join_to_many()], [3])));
        assert!(!is_swapped(&plan_over_ab(vec![join_to_many(), summary("nth")], [4])));
        assert!(!is_swapped(&plan_over_ab(vec![join_to_many(), limit(9), summary("min")], [4])));
    }
}
