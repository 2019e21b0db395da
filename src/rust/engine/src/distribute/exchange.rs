//! Ends a stage and starts the next: the ways in which rows move.

use super::flow::{Flow, Order, Route, Shards};
use super::nodes::{Number, Partitioner};
use super::{Pass, Planned, Stage, Stop};
use crate::data::{Column, Id, Ids, Text};
use crate::keys::Direction;
use crate::nodes::Sort;
use crate::plan::Plan;
use crate::spec::Spec;

/// Each shuffle may add an order column. Past so many, the rows are put in their order instead.
const MOST_ORDER_COLUMNS: usize = 8;

impl Pass {
    /// Ends the stage of `flow`, which must give the columns `needed`. What is left of the flow can
    /// only be [restarted](Pass::restart).
    pub(super) fn finish(&mut self, flow: &mut Flow, needed: &Ids) -> Planned<Shards> {
        match flow.stored() {
            Some(shards) => Ok(shards.clone()),
            None => self.run(flow, needed, None),
        }
    }

    fn run(&mut self, flow: &mut Flow, needed: &Ids, sample: Option<Ids>) -> Planned<Shards> {
        flow.plan.output = flow.output(needed);
        self.stages += 1;
        if let Some(sizes) = self.sizes.get(self.stages - 1) {
            return Ok(Shards::of_stage(self.stages, sizes.clone(), flow.order.clone()));
        }
        let stage =
            Stage { is_last: false, sample, ..Stage::of_plan(flow.plan.take(), self.partition) };
        Err(Stop::At(Box::new(stage)))
    }

    /// A plan that reads the shards of `flow`, and puts them in order if several have come
    /// together.
    pub(super) fn reader(flow: &Flow, shards: &Shards, route: Route) -> Plan {
        let mut plan = flow.plan.with_source(Box::new(Shards { route, ..shards.clone() }));
        let name = |id: &Id| Some(flow.names.find(*id).unwrap_or_else(|| "order".to_owned()));
        let names = Column::Text(Text::from_iter(flow.plan.output.iter().map(name)));
        plan.name(flow.plan.output.clone(), &Spec::Vector(names));
        if !shards.order.is_empty() && !matches!(route, Route::Own { .. } | Route::Sample) {
            plan.push(Box::new(Sort::new(shards.order.clone())), Vec::new());
        }
        plan
    }

    /// The next stage, which reads the `shards` of `flow`.
    pub(super) fn restart(&self, flow: Flow, shards: &Shards, route: Route) -> Flow {
        let is_single = route == Route::Gather;
        Flow {
            plan: Pass::reader(&flow, shards, route),
            is_single,
            is_on_driver: is_single && shards.fits(self.small),
            is_shuffled: route == Route::Shuffle,
            order: if is_single { Vec::new() } else { flow.order },
            ..flow
        }
    }

    /// As [`Pass::restart`], but few rows are gathered.
    pub(super) fn resume(&self, flow: Flow, shards: &Shards, route: Route) -> Flow {
        self.restart(flow, shards, if shards.fits(self.small) { Route::Gather } else { route })
    }

    /// The same rows where they are, in a new stage. Each column then has the widest kind that it
    /// has in any partition.
    pub(super) fn settled(&mut self, mut flow: Flow, needed: &Ids) -> Planned<(Flow, Shards)> {
        let shards = self.finish(&mut flow, needed)?;
        Ok((self.resume(flow, &shards, Route::Own { after: 0 }), shards))
    }

    pub(super) fn gathered(&mut self, mut flow: Flow, needed: &Ids) -> Planned<Flow> {
        if flow.is_single {
            return Ok(flow);
        }
        let shards = self.finish(&mut flow, needed)?;
        Ok(self.restart(flow, &shards, Route::Gather))
    }

    /// Any work on many rows is done on an executor first.
    pub(super) fn on_driver(&mut self, mut flow: Flow, needed: &Ids) -> Planned<Flow> {
        if flow.is_on_driver {
            return Ok(flow);
        }
        let shards = self.finish(&mut flow, needed)?;
        Ok(Flow { is_on_driver: true, ..self.restart(flow, &shards, Route::Gather) })
    }

    /// Gives the rows order columns that tell any two apart, wherever they go.
    pub(super) fn number(&mut self, flow: &mut Flow) {
        if flow.order.is_empty() || !flow.is_unique {
            let id = self.new_id();
            flow.push(Number::in_partition(id, self.partition), vec![id]);
            flow.order.push((id, Direction::Up));
            flow.is_unique = true;
        }
    }

    /// Moves each row to the partition that `by` gives it. Few rows are gathered if they `may`.
    pub(super) fn repartition(
        &mut self,
        mut flow: Flow,
        needed: &Ids,
        by: Partitioner,
        may: bool,
    ) -> Planned<Flow> {
        if flow.order.len() >= MOST_ORDER_COLUMNS {
            let mut all = needed.clone();
            by.reads(&mut all);
            flow = self.in_ranges(flow, &all)?;
        }
        let was_in_order = flow.order.is_empty();
        self.number(&mut flow);
        flow.keys = by.keys();
        flow.push(by, Vec::new());
        let mut shards = self.finish(&mut flow, needed)?;
        if may && shards.fits(self.small) {
            return Ok(self.restart(flow, &shards, Route::Gather));
        }
        // A task reads the blocks of one partition after another.
        shards.order.retain(|_| !was_in_order);
        Ok(self.restart(flow, &shards, Route::Shuffle))
    }

    /// The same rows, with each group of `keys` in one partition.
    pub(super) fn by_keys(&mut self, flow: Flow, needed: &Ids, keys: &[Id]) -> Planned<Flow> {
        if flow.has_whole_groups(keys) {
            Ok(flow)
        } else if keys.is_empty() {
            self.gathered(flow, needed)
        } else {
            self.repartition(flow, needed, Partitioner::Hash(keys.to_vec(), self.partitions), true)
        }
    }

    /// The same rows without order columns: each partition is a range of them.
    pub(super) fn in_ranges(&mut self, mut flow: Flow, needed: &Ids) -> Planned<Flow> {
        if flow.order.is_empty() {
            return Ok(flow);
        }
        self.number(&mut flow);
        let (order, ids): (Order, _) = (flow.order.clone(), flow.order_ids());
        let shards = self.run(&mut flow, needed, Some(ids.into_iter().collect()))?;
        let sample = Pass::reader(&flow, &shards, Route::Sample);
        let mut flow = self.resume(flow, &shards, Route::Own { after: 0 });
        if flow.is_single {
            return Ok(flow);
        }
        flow.push(Partitioner::Range { order, sample, partitions: self.partitions }, Vec::new());
        let shards = self.finish(&mut flow, needed)?;
        Ok(Flow { order: Vec::new(), keys: None, ..self.restart(flow, &shards, Route::Shuffle) })
    }

    /// If one task has all the rows, it cuts them into partitions of at least `bytes`.
    pub(super) fn evened(&self, mut flow: Flow, bytes: f64) -> Flow {
        if flow.is_single {
            flow.push(Partitioner::Even { partitions: self.partitions, bytes }, Vec::new());
        }
        flow
    }

    /// The same rows in several partitions, however few they are.
    pub(super) fn spread(&mut self, flow: Flow, needed: &Ids) -> Planned<Flow> {
        if !flow.is_single {
            return Ok(flow);
        }
        let mut flow = self.evened(flow, 0.0);
        let shards = self.finish(&mut flow, needed)?;
        Ok(Flow { keys: None, ..self.restart(flow, &shards, Route::Shuffle) })
    }
}
