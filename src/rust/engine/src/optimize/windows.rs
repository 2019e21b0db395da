//! Joins windows that have the same keys into one node, whose threads work on them side by side.

use crate::fast::Path;
use crate::nodes::project::Project;
use crate::nodes::window::Windows;
use crate::plan::{Plan, Step};

/// How many projections a window may pass, which keeps the work on a long plan linear.
const MOST_PASSED: usize = 64;

pub fn fuse(plan: &mut Plan) {
    if !Path::FusedWindows.taken(true) {
        return;
    }
    let mut steps = Vec::new();
    for mut step in plan.steps.drain(..) {
        if !step.downcast_mut().is_some_and(|later| join_earlier(&mut steps, later)) {
            steps.push(step);
        }
    }
    plan.steps = steps;
}

/// Only projections may lie between. Those that do not need the earlier windows go before them.
fn join_earlier(steps: &mut [Step], later: &mut Windows) -> bool {
    let between = steps.iter().rev().take(MOST_PASSED).map_while(Step::downcast::<Project>).count();
    let Some(at) = steps.len().checked_sub(between + 1) else { return false };
    let Some(earlier) = steps[at].downcast::<Windows>() else { return false };
    let mut dependent = earlier.writes();
    for project in steps[at + 1..].iter().filter_map(Step::downcast::<Project>) {
        if !project.expr.reads().is_disjoint(&dependent) {
            dependent.insert(project.id);
        }
    }
    if earlier.keys() != later.keys() || !later.reads().is_disjoint(&dependent) {
        return false;
    }
    if let Some(earlier) = steps[at].downcast_mut::<Windows>() {
        earlier.absorb(later);
    }
    let must_wait =
        |step: &Step| step.downcast::<Project>().is_none_or(|x| dependent.contains(&x.id));
    steps[at..].sort_by_key(must_wait);
    true
}

#[cfg(test)]
mod tests {
    use crate::spec::Spec;
    use crate::testing::*;

    fn window(id: i32, name: &str, arg: i32) -> Spec {
        fields([
            ("op", string("window")),
            ("ids", numbers([id])),
            ("names", string(&format!("w{id}"))),
            ("fn", string(name)),
            ("args", numbers([arg])),
            ("keys", numbers([2])),
        ])
    }

    #[test]
    fn windows_join_unless_one_needs_the_other() {
        let plan = |arg| {
            let nodes = vec![
                window(3, "cumsum", 1),
                project(4, "c", call("*", [col(3), lit(2)])),
                project(5, "d", call("-", [col(1), lit(1)])),
                window(6, "max", arg),
            ];
            plan_over_ab(nodes, [4, 6])
        };
        let joined = ["project d = a - 1", "window cumsum(a), max(d) by b", "project c = w3 * 2"];
        assert_eq!(optimised(&plan(5))[1..], joined);
        assert_eq!(integers(run(&plan(5)).get(6).unwrap()), [4, 4, 3, 3, 4]);
        let apart = ["window cumsum(a) by b", "project c = w3 * 2", "window max(c) by b"];
        assert_eq!(optimised(&plan(4))[1..], apart);
    }
}
