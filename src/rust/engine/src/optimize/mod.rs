//! Rewrites a plan to do less work for the same rows. One rule a module.

mod filters;
mod limits;
mod prune;
mod windows;

use crate::plan::Plan;

pub fn optimize(plan: &mut Plan) {
    filters::push_down(plan);
    windows::fuse(plan);
    prune::prune(plan);
    limits::push_down(plan);
    plan.steps.iter_mut().filter_map(|step| step.node.side()).for_each(optimize);
}
