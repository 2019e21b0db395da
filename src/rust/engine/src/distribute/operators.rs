//! Where each operator runs. One that is not row-wise, and is not named here, gets all its rows in
//! one task.

use std::rc::Rc;

use super::flow::{Flow, Order, Route, Shards};
use super::nodes::{Constants, Number};
use super::{Pass, Planned};
use crate::data::{Id, Ids};
use crate::error::Error;
use crate::keys::Direction;
use crate::nodes::{Aggregate, Cluster, Limit, Sort, Union, Windows};
use crate::plan::{Plan, Step};

/// The columns that are needed before a step, and after it.
pub(super) struct Needs {
    pub before: Ids,
    pub after: Ids,
}

/// The steps whose work is used, last first. A row-wise one never ends a stage, and has no `Needs`.
fn used_steps(plan: &mut Plan) -> Vec<(Step, Option<Needs>)> {
    let mut needed = Ids::from_iter(plan.output.iter().copied());
    let used = std::mem::take(&mut plan.steps).into_iter().rev().filter_map(|mut step| {
        let after = (!step.node.is_row_wise()).then(|| needed.clone());
        let is_used = step.node.prune(&mut needed);
        is_used.then(|| (step, after.map(|after| Needs { before: needed.clone(), after })))
    });
    used.collect()
}

fn as_groups(keys: &[Id]) -> Order {
    keys.iter().map(|&id| (id, Direction::Groups)).collect()
}

impl Pass {
    /// The last stage of a plan, once those before it have run.
    pub(super) fn flow(&mut self, mut plan: Plan) -> Planned<Flow> {
        let (names, output) = (Rc::new(plan.names()), plan.output.clone());
        let steps = used_steps(&mut plan);
        let source = Shards::of(plan.source.as_ref()).cloned();
        let mut source = source.ok_or_else(|| Error::internal("A source is not in shards."))?;
        source.order.iter_mut().for_each(|key| key.0 = self.new_id());
        let mut flow = Flow {
            plan: plan.with_source(Box::new(source.clone())),
            names,
            is_single: source.is_pinned,
            is_on_driver: source.is_pinned,
            is_shuffled: false,
            order: source.order.clone(),
            is_unique: false,
            keys: None,
            group_orders: Vec::new(),
        };
        if source.fits(self.small) {
            flow = self.restart(flow, &source, Route::Gather);
        }
        for (mut step, needs) in steps.into_iter().rev() {
            let Some(needs) = needs else {
                flow.is_unique &= step.node.defers_drops().is_some();
                flow.plan.steps.push(step);
                continue;
            };
            flow = self.place(flow, step, &needs)?;
        }
        flow.plan.output = output;
        Ok(flow)
    }

    fn place(&mut self, mut flow: Flow, mut step: Step, needs: &Needs) -> Planned<Flow> {
        if step.downcast::<Union>().is_some() {
            return self.union(flow, step, needs);
        }
        if step.node.side().is_some() {
            return self.join(flow, step, needs);
        }
        if let Some(sort) = step.downcast_mut::<Sort>() {
            Pass::sort(&mut flow, sort);
        } else if flow.is_single {
            // It has all the rows.
        } else if let Some(aggregate) = step.downcast_mut::<Aggregate>() {
            return self.aggregate(flow, std::mem::take(aggregate), needs);
        } else if step.downcast::<Windows>().is_some() {
            return self.windows(flow, step, needs);
        } else if let Some(cluster) = step.downcast::<Cluster>() {
            // The next node makes one row of each group, with the order columns of its first.
            flow = self.by_keys(flow, &needs.before, &cluster.keys)?;
            if cluster.sorted && !flow.is_single {
                flow.order = as_groups(&cluster.keys);
            }
        } else {
            if let Some(&Limit { rows }) = step.downcast() {
                flow.push(Limit { rows }, Vec::new());
            }
            flow = self.gathered(flow, &needs.before)?;
        }
        flow.plan.steps.push(step);
        Ok(flow)
    }

    fn sort(flow: &mut Flow, sort: &mut Sort) {
        for (id, order) in std::mem::take(&mut flow.group_orders) {
            let replaced = |key: &(Id, _)| if key.0 == id { order.clone() } else { vec![*key] };
            sort.keys = sort.keys.iter().flat_map(replaced).collect();
        }
        if !flow.is_single {
            flow.is_unique &= !flow.order.is_empty();
            flow.order.retain(|key| !sort.keys.contains(key));
            flow.order.splice(..0, sort.keys.iter().copied());
        }
    }

    fn aggregate(&mut self, mut flow: Flow, mut node: Aggregate, needs: &Needs) -> Planned<Flow> {
        let keys = node.keys.clone();
        if flow.has_whole_groups(&keys) || !node.can_split(flow.order.is_empty()) {
            flow = self.by_keys(flow, &needs.before, &keys)?;
        } else {
            let partial = node.split(flow.order_ids());
            let states = partial.state_columns();
            flow.push(partial, Vec::new());
            flow = self.by_keys(flow, &states, &keys)?;
        }
        let (widens, makes) = (node.widens, node.makes());
        if !flow.is_single {
            if node.sorted {
                (flow.order, flow.is_unique) = (as_groups(&keys), true);
            }
            node.in_partitions(flow.order_ids());
        }
        flow.push(node, makes);
        self.widened(flow, widens, needs)
    }

    /// If one group `widens` a column, later steps must find it so in every partition.
    fn widened(&mut self, flow: Flow, widens: bool, needs: &Needs) -> Planned<Flow> {
        Ok(if widens && !flow.is_single { self.settled(flow, &needs.after)?.0 } else { flow })
    }

    fn windows(&mut self, mut flow: Flow, mut step: Step, needs: &Needs) -> Planned<Flow> {
        let Some(windows) = step.downcast_mut::<Windows>() else { return Ok(flow) };
        let (keys, widens) = (windows.keys().to_vec(), windows.widens());
        if let Some((positions, totals)) = windows.as_totals() {
            return self.totals(flow, step, &positions, totals, needs);
        }
        let keys = if windows.numbers_groups() { Vec::new() } else { keys };
        flow = self.by_keys(flow, &needs.before, &keys)?;
        if flow.is_single {
            flow.plan.steps.push(step);
            return Ok(flow);
        }
        for (id, sorted) in windows.take_group_orders() {
            let order = if sorted { as_groups(&keys) } else { self.first_rows(&mut flow, &keys)? };
            flow.group_orders.push((id, order));
        }
        if !windows.is_empty() {
            step.node.note_filtered();
            flow.plan.steps.push(step);
        }
        self.widened(flow, widens, needs)
    }

    /// Adds the order columns of the first row of each row's group.
    fn first_rows(&mut self, flow: &mut Flow, keys: &[Id]) -> Planned<Order> {
        self.number(flow);
        let firsts: Order = flow.order.iter().map(|key| (self.new_id(), key.1)).collect();
        let ids = Vec::from_iter(firsts.iter().map(|key| key.0));
        flow.push(Windows::firsts(keys, &flow.order_ids(), &ids), ids);
        Ok(firsts)
    }

    /// Row numbers and summaries of a whole table, which every partition gets from the others.
    fn totals(
        &mut self,
        mut flow: Flow,
        step: Step,
        positions: &[Id],
        totals: Aggregate,
        needs: &Needs,
    ) -> Planned<Flow> {
        if !positions.is_empty() {
            flow = self.in_ranges(flow, &needs.before)?;
        }
        let shards;
        (flow, shards) = self.settled(flow, &needs.before)?;
        if flow.is_single {
            flow.plan.steps.push(step);
            return Ok(flow);
        }
        let start = shards.rows_by_partition().iter().take(self.partition.saturating_sub(1)).sum();
        for &id in positions {
            flow.push(Number::in_table(id, start), vec![id]);
        }
        let ids = totals.makes();
        if !ids.is_empty() {
            let again = Flow {
                plan: Pass::reader(&flow, &shards, Route::Own { after: 0 }),
                names: flow.names.clone(),
                order: flow.order.clone(),
                keys: None,
                group_orders: Vec::new(),
                ..flow
            };
            let needs =
                Needs { before: needs.before.clone(), after: ids.iter().copied().collect() };
            let mut totals = self.aggregate(again, totals, &needs)?;
            let row = self.finish(&mut totals, &needs.after)?;
            flow.push(Constants(Pass::reader(&totals, &row, Route::Broadcast)), ids);
        }
        Ok(flow)
    }
}
