//! Works out, from the end, which columns each node must pass on, and drops unused work.

use std::sync::Arc;

use crate::data::Ids;
use crate::plan::Plan;

pub fn prune(plan: &mut Plan) {
    let mut needed: Ids = plan.output.iter().copied().collect();
    plan.steps.reverse();
    plan.steps.retain_mut(|step| {
        step.keep = Arc::new(needed.clone());
        step.node.prune(&mut needed)
    });
    plan.steps.reverse();
    plan.source.prune(&needed);
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn unused_columns_are_neither_read_nor_computed() {
        let nodes = vec![
            project(3, "c", call("*", [col(1), lit(2)])),
            project(4, "d", call("-", [col(2), lit(1)])),
        ];
        assert_eq!(
            optimised(&plan_over_ab(nodes, [4])),
            ["scan table of 5 rows: b", "project d = b - 1"]
        );
    }
}
