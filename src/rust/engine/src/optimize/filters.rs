//! Moves each filter as early as it can go, and tells the source about those that reach it.

use crate::nodes::filter::Filter;
use crate::plan::Plan;

pub fn push_down(plan: &mut Plan) {
    for at in 0..plan.steps.len() {
        let Some(filter) = plan.steps[at].downcast::<Filter>() else { continue };
        let reads = filter.predicate.reads();
        let passed = plan.steps[..at].iter().rev();
        let passed = passed.take_while(|step| step.node.commutes_with_filter(&reads)).count();
        plan.steps[at - passed..=at].rotate_right(1);
    }
    for filter in plan.steps.iter().map_while(|step| step.downcast::<Filter>()) {
        plan.source.hint_filter(&filter.predicate);
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_filter_passes_a_projection_that_it_does_not_read() {
        let twice = || project(3, "c", call("*", [col(1), lit(2)]));
        let early = plan_over_ab(vec![twice(), filter(call(">", [col(2), lit(7)]))], [3]);
        assert_eq!(optimised(&early)[1..], ["filter b > 7", "project c = a * 2"]);
        let late = plan_over_ab(vec![twice(), filter(call(">", [col(3), lit(7)]))], [3]);
        assert_eq!(optimised(&late)[1..], ["project c = a * 2", "filter c > 7"]);
    }

    #[test]
    fn a_filter_stays_behind_a_limit() {
        let plan = plan_over_ab(vec![limit(2), filter(call(">", [col(2), lit(7)]))], [1]);
        assert_eq!(optimised(&plan)[1..], ["limit 2", "filter b > 7"]);
    }
}
