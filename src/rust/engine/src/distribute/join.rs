//! Where the operators with a second input run.

use super::flow::{Flow, Route, Shards};
use super::nodes::Partitioner;
use super::operators::Needs;
use super::{Pass, Planned};
use crate::data::{Column, Id, Ids};
use crate::error::Error;
use crate::expr::Expr;
use crate::keys::Direction;
use crate::nodes::{Aggregate, Join, NestJoin, Project};
use crate::plan::{Node, Plan, Step};

fn side_of(step: &mut Step) -> Planned<&mut Plan> {
    Ok(step.node.side().ok_or_else(|| Error::internal("A node lacks its second input."))?)
}

fn join_of(step: &mut Step) -> Option<&mut Join> {
    if step.downcast::<NestJoin>().is_some() {
        return step.downcast_mut::<NestJoin>().map(|nest| &mut nest.join);
    }
    step.downcast_mut()
}

fn with_side(mut flow: Flow, mut step: Step, side: Plan) -> Planned<Flow> {
    *side_of(&mut step)? = side;
    flow.plan.steps.push(step);
    flow.is_unique = false;
    Ok(flow)
}

impl Pass {
    /// The flow of a step's second input, and the columns that the step reads of it.
    fn side(&mut self, step: &mut Step) -> Planned<(Flow, Ids)> {
        let plan = side_of(step)?.take();
        let needed = plan.output.iter().copied().collect();
        Ok((self.flow(plan)?, needed))
    }

    pub(super) fn union(&mut self, x: Flow, mut step: Step, needs: &Needs) -> Planned<Flow> {
        let (y, y_needs) = self.side(&mut step)?;
        if x.is_on_driver && y.is_on_driver {
            return with_side(x, step, y.plan);
        }
        let (mut x, mut y) = (self.in_ranges(x, &needs.before)?, self.in_ranges(y, &y_needs)?);
        let (first, second) = (self.finish(&mut x, &needs.before)?, self.finish(&mut y, &y_needs)?);
        let routes = match first.fits(self.small) && second.fits(self.small) {
            true => [Route::Gather; 2],
            false => [0, first.rows_by_partition().len()].map(|after| Route::Own { after }),
        };
        let x = Flow { keys: None, ..self.restart(x, &first, routes[0]) };
        with_side(x, step, Pass::reader(&y, &second, routes[1]))
    }

    pub(super) fn join(&mut self, mut x: Flow, mut step: Step, needs: &Needs) -> Planned<Flow> {
        let (mut y, y_needs) = self.side(&mut step)?;
        if x.is_on_driver && y.is_on_driver {
            return with_side(x, step, y.plan);
        }
        let (x_keys, y_keys): (Vec<Id>, Vec<Id>) =
            join_of(&mut step).into_iter().flat_map(|join| join.key_pairs()).unzip();
        let keeps_y = join_of(&mut step).is_some_and(|join| join.rules.keeps.y);
        if keeps_y {
            self.number(&mut y);
        }
        if !y_keys.is_empty() {
            y.push(Partitioner::Hash(y_keys.clone(), self.partitions), Vec::new());
        }
        let shards = self.finish(&mut y, &y_needs)?;
        let mut route = Route::Broadcast;
        if !(shards.fits(self.broadcast)
            && (x.is_single || self.may_broadcast(&mut step, &y, &shards, &y_keys)?))
        {
            if x_keys.is_empty() {
                x = self.gathered(x, &needs.before)?;
            } else if !(x.is_shuffled && x.keys.as_ref() == Some(&x_keys)) {
                let by = Partitioner::Hash(x_keys, self.partitions);
                x = self.repartition(x, &needs.before, by, shards.fits(self.small))?;
            }
            route = if x.is_single { Route::Gather } else { Route::Shuffle };
            x.is_on_driver &= shards.fits(self.small);
        }
        if let Some(join) = join_of(&mut step) {
            join.note_filtered();
            join.constraints.is_partial = route == Route::Shuffle;
            if keeps_y && !x.is_single {
                self.keep_unmatched_last(&mut x, join, &y);
            }
        }
        with_side(x, step, Pass::reader(&y, &shards, route))
    }

    /// Whether each partition of `x` can be joined to all of `y`, with the same rows and warnings.
    fn may_broadcast(
        &mut self,
        step: &mut Step,
        y: &Flow,
        shards: &Shards,
        keys: &[Id],
    ) -> Planned<bool> {
        let Some(join) = join_of(step) else { return Ok(false) };
        if join.rules.keeps.y || join.constraints.follows_y() {
            return Ok(false);
        }
        if !join.constraints.warns_of_repeats() {
            return Ok(true);
        }
        // No task would see that a row of `y` is matched in another too. That is of no account if
        // the keys of `y` are distinct.
        let mut distinct = Flow {
            plan: Pass::reader(y, shards, Route::Gather),
            names: y.names.clone(),
            is_single: true,
            order: Vec::new(),
            keys: None,
            group_orders: Vec::new(),
            ..*y
        };
        distinct.push(Aggregate::distinct(keys.to_vec()), Vec::new());
        let distinct = self.finish(&mut distinct, &Ids::new())?;
        let rows = |shards: &Shards| shards.rows_by_partition().iter().sum::<f64>();
        Ok(rows(&distinct) >= rows(shards))
    }

    /// The rows that only `y` has are missing in a new first order column, and keep those of `y`.
    fn keep_unmatched_last(&mut self, x: &mut Flow, join: &mut Join, y: &Flow) {
        self.number(x);
        let id = self.new_id();
        x.push(Project::new(id, Expr::Literal(Column::Logical(vec![1].into()))), vec![id]);
        x.order.insert(0, (id, Direction::Up));
        for &(from, direction) in &y.order {
            let id = self.new_id();
            join.rules.payload.push((id, from));
            x.order.push((id, direction));
        }
        x.keys = None;
    }
}
