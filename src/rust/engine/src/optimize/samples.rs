//! Asks each source that feeds a join how many rows its filter leaves. A table in memory tries the
//! filter on a sample, and files go by their paths and the statistics in their footers.

use crate::nodes::{Filter, Join, Predicate};
use crate::plan::Plan;

/// `is_joined` says whether the plan's own result goes into a join.
pub fn measure(plan: &mut Plan, is_joined: bool) {
    let is_joined = is_joined || plan.steps.iter().any(|step| step.downcast::<Join>().is_some());
    let first = plan.steps.first_mut().and_then(|step| step.downcast_mut::<Filter>());
    if let Some(Filter { predicates, .. }) = first.filter(|_| is_joined) {
        let guess: f64 = predicates.iter().map(Predicate::selectivity).product();
        let tests = Vec::from_iter(predicates.iter().map(|predicate| &predicate.expr));
        if let Some(share) = plan.source.share(&tests, guess) {
            let each = share.powf(1.0 / predicates.len() as f64);
            predicates.iter_mut().for_each(|predicate| predicate.share = Some(each));
        }
    }
    let sides = plan.steps.iter_mut().filter_map(|step| step.node.side());
    sides.for_each(|side| measure(side, is_joined));
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_sample_replaces_the_guess_at_what_a_filter_leaves() {
        let estimate = |bound| {
            let below = filter(call("<", [col(2), lit(bound)]));
            let side = plan_over([(0..10_000).collect(), (0..10_000).collect()], vec![below], [1]);
            let plan = plan_over_ab(vec![join_to(side, 1, 3, &["matched"], "all")], [3]);
            optimised(&plan).into_iter().find(|line| line.starts_with("filter")).unwrap()
        };
        assert_eq!(estimate(9000), "filter b < 9000 (about 9,000 rows)");
        assert_eq!(estimate(1000), "filter b < 1000 (about 1,000 rows)");
    }
}
