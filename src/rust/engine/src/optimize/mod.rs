//! Rewrites a plan to do less work for the same rows. One rule a module.
//!
//! Plans may have many thousands of nodes or of columns, so each rule makes one pass.

mod build_sides;
mod filters;
mod join_order;
mod limits;
mod prune;
mod samples;
mod sorts;
mod subexpressions;
mod thresholds;
mod transfer;
mod windows;

use crate::data::Ids;
use crate::nodes::{Join, Project, Udf, Windows};
use crate::plan::{Plan, Step};

/// A table with fewer rows is not worth sparing a join.
const LARGE_ROWS: f64 = 50_000.0;

pub fn optimize(plan: &mut Plan) {
    remove_rows(plan);
    tune(plan);
}

fn remove_rows(plan: &mut Plan) {
    sorts::drop_unseen(plan, true);
    filters::push_down(plan);
}

/// The rules that run on a whole plan before it is cut into stages.
pub fn rewrite(plan: &mut Plan) {
    fn fuse(plan: &mut Plan) {
        windows::fuse(plan);
        plan.steps.iter_mut().filter_map(|step| step.node.side()).for_each(fuse);
    }
    remove_rows(plan);
    fuse(plan);
}

/// The rules that run on each stage, once its sources are known.
pub fn tune(plan: &mut Plan) {
    if plan.steps.iter_mut().any(|step| step.node.side().is_some()) {
        samples::measure(plan, false);
        join_order::reorder(plan);
        transfer::add_key_filters(plan);
        build_sides::choose(plan, true);
    }
    trim(plan);
}

/// The rules that look at one chain of steps at a time.
fn trim(plan: &mut Plan) {
    windows::fuse(plan);
    subexpressions::share(plan);
    prune::prune(plan);
    limits::push_down(plan);
    thresholds::push_down(plan);
    plan.steps.iter_mut().filter_map(|step| step.node.side()).for_each(trim);
}

/// Puts the steps in the order of their places. Steps with the same place keep their order.
fn reorder<P: Ord>(steps: Vec<Step>, places: Vec<P>) -> Vec<(P, Step)> {
    let mut placed = Vec::from_iter(places.into_iter().zip(steps));
    placed.sort_by(|a, b| a.0.cmp(&b.0));
    placed
}

/// Moves steps towards the source. `earliest` sees each step in turn with its position, counted
/// from 1, and gives the position of the step that it should follow, if it is to move.
fn hoist(plan: &mut Plan, mut earliest: impl FnMut(usize, &Step) -> Option<usize>) {
    let place = |(at, step)| earliest(at, step).unwrap_or(at);
    let places = (1..).zip(&plan.steps).map(place).collect();
    let placed = reorder(std::mem::take(&mut plan.steps), places);
    plan.steps = placed.into_iter().map(|(_, step)| step).collect();
}

/// Whether a step makes the same of each row, whatever other rows it gets and in whatever order.
fn takes_rows_apart(step: &mut Step) -> bool {
    let is_simple = step.node.is_fused() && !step.node.observes_order(false);
    is_simple || step.downcast_mut().is_some_and(Join::is_lookup)
}

/// The columns that a step reads, if it only adds columns and may be moved.
fn movable_reads(step: &Step) -> Option<Ids> {
    let project = || step.downcast::<Project>().map(|project| project.expr.reads());
    let udf = || Some(step.downcast::<Udf>()?.movable_args()?.iter().copied().collect());
    step.downcast().map(Windows::reads).or_else(project).or_else(udf)
}
