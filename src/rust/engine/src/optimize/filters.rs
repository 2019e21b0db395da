//! Predicate pushdown: moves each filter as early as it can go, into every input that it concerns,
//! and tells the sources about those that reach them.
//!
//! A predicate that may fail or warn must not meet rows that the query kept from it. So it moves
//! only while it would see the same values, and past that an optional copy goes ahead of it.

use std::mem::take;

use crate::data::Id;
use crate::expr::Expr;
use crate::fast::Path;
use crate::nodes::{Filter, Join, Predicate, Project};
use crate::plan::{Effect, Plan, Route, Step};

/// Each step is tried with every moving predicate, so to keep the pass linear only so many move.
const MOST_MOVING: usize = 64;
/// Replacing columns by their expressions may double a predicate's size at each step.
const MOST_SIZE: usize = 64;

/// A predicate on its way to the source.
pub(super) struct Moving {
    pub predicate: Predicate,
    /// It is worth evaluating here. A copy is not, until it has passed a costly step.
    pays: bool,
}

impl Moving {
    pub fn new(predicate: Predicate, pays: bool) -> Self {
        Moving { predicate, pays }
    }
}

pub fn push_down(plan: &mut Plan) {
    move_predicates(plan, |_| true, |_, _, _| ());
    plan.steps.iter_mut().filter_map(|step| step.node.side()).for_each(push_down);
}

/// Moves the predicates that are `chosen`, in one pass from the last step to the first. `visit`
/// sees each step with its position, once they have passed it, and may add to them.
pub(super) fn move_predicates(
    plan: &mut Plan,
    chosen: impl Fn(&Predicate) -> bool,
    mut visit: impl FnMut(usize, &mut Step, &mut Vec<Moving>),
) {
    let (mut moving, mut reversed) = (Vec::new(), Vec::new());
    for (at, mut step) in take(&mut plan.steps).into_iter().enumerate().rev() {
        if let Some(filter) = step.downcast_mut::<Filter>() {
            let lifted = filter.predicates.extract_if(.., |predicate| chosen(predicate));
            moving.splice(..0, lifted.map(|predicate| Moving::new(predicate, true)));
            if filter.predicates.is_empty() && moving.len() <= MOST_MOVING {
                continue;
            }
        } else if !moving.is_empty() {
            let staying = pass(&mut step, &mut moving);
            place(staying, &mut reversed);
        }
        visit(at, &mut step, &mut moving);
        if step.downcast::<Filter>().is_none_or(|filter| !filter.predicates.is_empty()) {
            reversed.push(step);
        }
        if moving.len() > MOST_MOVING {
            place(moving.split_off(MOST_MOVING / 2), &mut reversed);
        }
    }
    let takes_hints = plan.source.takes_hints();
    for Moving { predicate, .. } in moving.iter().filter(|_| takes_hints) {
        match &predicate.keys {
            Some(keys) => plan.key_hints.push((keys.clone(), predicate.expr.clone())),
            None if predicate.expr.is_repeatable() => plan.source.hint_filter(&predicate.expr),
            None => (),
        }
    }
    place(moving, &mut reversed);
    reversed.reverse();
    plan.steps = reversed;
}

/// Puts predicates before the `reversed` steps.
fn place(moving: Vec<Moving>, reversed: &mut Vec<Step>) {
    let paying = moving.into_iter().filter(|moving| moving.pays);
    let mut predicates = Vec::from_iter(paying.map(|moving| moving.predicate));
    if predicates.is_empty() {
        return;
    }
    match reversed.last_mut().and_then(Step::downcast_mut::<Filter>) {
        Some(next) if next.predicates.len() < MOST_MOVING => {
            predicates.append(&mut next.predicates);
            next.predicates = predicates;
        }
        _ => reversed.push(Step::new(Box::new(Filter::new(predicates)), Vec::new())),
    }
}

/// Takes the `moving` predicates past a step, and returns those that must stay after it.
fn pass(step: &mut Step, moving: &mut Vec<Moving>) -> Vec<Moving> {
    if let Some(join) = step.downcast_mut::<Join>().filter(|_| Path::InnerJoins.taken(true)) {
        join.narrow(|brought| moving.iter().any(|x| x.predicate.expr.rejects_missing(&brought)));
    }
    let mut routes = step.node.routes();
    if !Path::Pushdown.taken(true) {
        routes.retain(|route| route.columns.is_none() && route.effect == Effect::Same);
    }
    let (costly, mut passed) = (!step.node.is_fused(), false);
    let (mut staying, mut for_side) = (Vec::<Moving>::new(), Vec::new());
    for Moving { mut predicate, pays } in take(moving) {
        // A predicate that stays may be what keeps a later one from failing.
        let guarded = staying.iter().any(|earlier| !earlier.predicate.optional);
        let sent = routes
            .iter()
            .filter_map(|route| Some((route, through(&predicate, route, &step.makes, guarded)?)));
        let sent = Vec::from_iter(sent);
        // Rows that lose their matches must not go on as if they had none.
        let firm =
            sent.iter().any(|(route, _)| route.whole_groups && route.effect == Effect::Partial);
        predicate.optional &= !firm;
        let mut moved = false;
        for (route, (mut before, replaces)) in sent {
            (moved, passed) = (moved || replaces, true);
            before.optional &= !(firm && replaces);
            let pays = costly || !before.optional || (pays && replaces);
            if route.to_side {
                for_side.push(before)
            } else {
                moving.push(Moving::new(before, pays))
            }
        }
        if !moved {
            let inlined = step.downcast().and_then(|project| inlined(&predicate, project));
            moving.extend(inlined.map(|copy| Moving::new(copy, false)));
            staying.push(Moving::new(predicate, pays || firm));
        }
    }
    if passed {
        step.node.note_filtered();
    }
    if let Some(side) = step.node.side().filter(|_| !for_side.is_empty()) {
        side.push(Box::new(Filter::new(for_side)), Vec::new());
    }
    staying
}

/// The predicate for the input that `route` leads to, and whether it replaces the original.
fn through(
    predicate: &Predicate,
    route: &Route,
    makes: &[Id],
    guarded: bool,
) -> Option<(Predicate, bool)> {
    let column = |id| match &route.columns {
        None => (!makes.contains(&id)).then_some(Expr::Column(id)),
        Some(columns) => columns.iter().find(|pair| pair.0 == id).map(|pair| Expr::Column(pair.1)),
    };
    let unchanged = route.columns.is_none();
    let rewrite = |expr: &Expr| {
        let reads = expr.reads();
        if unchanged {
            return reads.iter().all(|&id| column(id).is_some()).then(|| expr.clone());
        }
        let fits = !reads.is_empty() && (route.identical || expr.respects_equality());
        expr.substitute(&column).filter(|_| fits)
    };
    let (total, same) = (predicate.expr.is_total(), route.effect == Effect::Same);
    let may_move = match predicate.optional {
        _ if total => route.effect != Effect::Partial,
        true => route.effect != Effect::Partial && !route.whole_groups,
        false => same && !guarded,
    };
    // Only a predicate that is never skipped keeps groups whole.
    let optional = !route.whole_groups;
    if let Some(expr) = rewrite(&predicate.expr).filter(|_| may_move) {
        let optional = optional && predicate.optional;
        return Some((Predicate { expr, optional, ..predicate.clone() }, true));
    }
    // Where rows lose their matches, the original must be able to go with the copy.
    let copyable = total || optional || route.effect != Effect::Partial;
    let expr = predicate.expr.implied(&|part| {
        let safe = if optional { part.is_repeatable() } else { part.is_total() };
        rewrite(part).filter(|_| safe && copyable)
    })?;
    let label = match &predicate.label {
        Some(label) if expr.size() < predicate.expr.size() => Some(format!("part of {label}")),
        label => label.clone(),
    };
    Some((Predicate { expr, label, optional, ..predicate.clone() }, false))
}

/// A copy that computes the projection's column for itself.
fn inlined(predicate: &Predicate, project: &Project) -> Option<Predicate> {
    let column = |id| Some(if id == project.id { project.expr.clone() } else { Expr::Column(id) });
    let small = |expr: &Expr| expr.size() <= MOST_SIZE && expr.is_repeatable();
    let wanted = Path::Pushdown.taken(true) && predicate.expr.reads().contains(&project.id);
    if !(wanted && small(&predicate.expr) && small(&project.expr)) {
        return None;
    }
    let expr = predicate.expr.substitute(&column).filter(small)?;
    Some(Predicate { expr, optional: true, ..predicate.clone() })
}

#[cfg(test)]
mod tests {
    use crate::spec::Spec;
    use crate::testing::*;

    fn above(id: i32, bound: i32) -> Spec {
        call(">", [col(id), lit(bound)])
    }

    #[test]
    fn a_filter_passes_a_projection_that_it_does_not_read() {
        let twice = || project(3, "c", call("*", [col(1), lit(2)]));
        let early = plan_over_ab(vec![twice(), filter(above(2, 7))], [3]);
        assert_eq!(optimised(&early)[1..], ["filter b > 7", "project c = a * 2"]);
        let late = plan_over_ab(vec![twice(), filter(above(3, 7))], [3]);
        assert_eq!(optimised(&late)[1..], ["project c = a * 2", "filter c > 7"]);
    }

    #[test]
    fn a_filter_stays_behind_a_limit() {
        let plan = plan_over_ab(vec![limit(2), filter(above(2, 7))], [1]);
        assert_eq!(optimised(&plan)[1..], ["limit 2", "filter b > 7"]);
    }

    #[test]
    fn each_filter_goes_to_its_side_of_a_join_and_a_key_goes_to_both() {
        let filters = [above(3, 7), above(2, 6), above(1, 2)].map(filter);
        let nodes = [vec![join_on_a(&["matched"])], filters.into()].concat();
        let plan = plan_over_ab(nodes, [1]);
        assert_eq!(
            optimised(&plan)[1..],
            [
                "filter b > 6, a > 2",
                "scan table of 5 rows: a, b",
                "filter b > 7, a > 2 (early copy)",
                "inner join"
            ]
        );
        assert_eq!(integers(run(&plan).get(1).unwrap()), [3, 4]);
    }

    #[test]
    fn a_left_join_is_an_inner_one_if_a_filter_rejects_its_gaps() {
        let after = |test| plan_over_ab(vec![join_on_a(&["matched", "x"]), filter(test)], [1]);
        assert_eq!(optimised(&after(above(3, 7)))[2..], ["filter b > 7", "inner join"]);
        let gaps = after(call("is.na", [col(3)]));
        assert_eq!(optimised(&gaps)[2..], ["left join", "filter is.na(b)"]);
    }

    #[test]
    fn what_alternatives_imply_for_one_side_goes_there() {
        let both = |x, y| call("&", [above(2, x), above(3, y)]);
        let test = call("|", [both(6, 9), both(7, 5)]);
        let lines = optimised(&plan_over_ab(vec![join_on_a(&["matched"]), filter(test)], [1]));
        assert_eq!(lines[1], "filter (b > 6) | (b > 7) (early copy)");
        assert_eq!(lines[3], "filter (b > 9) | (b > 5) (early copy)");
        assert!(lines[5].starts_with("filter ((b > 6) & (b > 9))"));
    }

    #[test]
    fn a_predicate_that_may_warn_is_only_copied_past_a_join() {
        let test = call(">", [call("sqrt", [col(2)]), lit(2)]);
        let lines = optimised(&plan_over_ab(vec![join_on_a(&["matched"]), filter(test)], [1]));
        assert_eq!(lines[1], "filter sqrt(b) > 2 (early copy)");
        assert_eq!(lines[4], "filter sqrt(b) > 2");
    }

    #[test]
    fn only_a_filter_on_its_keys_passes_a_window() {
        let after = |id| plan_over_ab(vec![window(3, "c", "cumsum", 1), filter(above(id, 2))], [3]);
        assert_eq!(optimised(&after(2))[1..], ["filter b > 2", "window cumsum(a) by b"]);
        assert_eq!(optimised(&after(1))[1..], ["window cumsum(a) by b", "filter a > 2"]);
    }
}
