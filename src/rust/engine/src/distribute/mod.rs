//! Distribution: cuts an optimised plan into stages, where its rows must move between machines.
//!
//! A stage is an ordinary plan, which one task runs for each partition of its inputs. The rows that
//! it leaves are its *shards*. The pass is adaptive: each stage is planned with the real sizes of
//! the shards before it, so a small result needs no more shuffles, and a small side is broadcast.
//!
//! The pass is a pure function of the plan and those sizes. So the driver and each task get the
//! same stage by running it, and no optimised plan need be sent between them.

mod blocks;
mod exchange;
mod flow;
mod join;
mod nodes;
mod operators;
#[cfg(test)]
mod tests;

pub use blocks::{Block, LIKE, SAMPLE};
pub use flow::{DIRECTIONS, Origin, Route, Shards, Sizes};

use self::nodes::Partitioner;
use crate::data::{Id, Ids};
use crate::error::{Error, Result};
use crate::keys::Direction;
use crate::nodes::Cluster;
use crate::optimize;
use crate::plan::{Plan, Source};
use crate::spec::Spec;

/// The ids of the pass's own columns lie between the host's and those of partial aggregates.
const FIRST_ID: Id = 1 << 29;

/// Where the rows of the last stage must be.
#[derive(Clone, Copy)]
enum Goal {
    /// In one stream, in order, on the driver.
    Driver,
    /// In several partitions, unless they are few.
    Stored,
    /// Wherever they are.
    Anywhere,
    /// In partitions that are each a range of the rows.
    Ranges,
    /// In the partitions that a column gives.
    By(Id),
}

pub struct Stage {
    pub plan: Plan,
    pub is_last: bool,
    /// It also gives a sample of these columns.
    sample: Option<Ids>,
    /// Of the last stage: how the last of its output columns sort its rows into their order.
    pub order: Vec<Direction>,
    partition: usize,
}

/// Why the pass ends early.
enum Stop {
    /// It can't go on until this stage has run.
    At(Box<Stage>),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Stop::Failed(error)
    }
}

type Planned<T> = std::result::Result<T, Stop>;

struct Pass {
    /// The sizes of the stages that have run, and how many of them the pass has met.
    sizes: Vec<Sizes>,
    stages: usize,
    /// The partitions after a shuffle, and the one that this process is to run, from 1.
    partitions: usize,
    partition: usize,
    /// Up to so many bytes are left to one task, or sent to every task.
    small: f64,
    broadcast: f64,
    next_id: Id,
}

/// The first stage of `plan` that has not run. Its sources are [`Shards`].
pub fn next_stage(mut plan: Plan, spec: &Spec) -> Result<Stage> {
    spec.check("stage", "goal by? spreads sizes partitions partition small broadcast sources?")?;
    let goal = match spec.get("goal").str()? {
        "driver" => Goal::Driver,
        "stored" => Goal::Stored,
        "anywhere" => Goal::Anywhere,
        "ranges" => Goal::Ranges,
        _ => Goal::By(spec.get("by").id()?),
    };
    let mut pass = Pass {
        sizes: spec.get("sizes").items().map(Sizes::parse).collect::<Result<_>>()?,
        stages: 0,
        partitions: spec.get("partitions").count()?,
        partition: spec.get("partition").count()?,
        small: spec.get("small").number()?,
        broadcast: spec.get("broadcast").number()?,
        next_id: FIRST_ID,
    };
    optimize::rewrite(&mut plan);
    match pass.last_stage(plan, goal, spec.get("spreads").flag()) {
        Ok(stage) => Ok(stage),
        Err(Stop::At(stage)) => Ok(*stage),
        Err(Stop::Failed(error)) => Err(error),
    }
}

impl Pass {
    fn new_id(&mut self) -> Id {
        self.next_id += 1;
        self.next_id
    }

    /// With `spreads`, even few rows end in several partitions.
    fn last_stage(&mut self, mut plan: Plan, goal: Goal, spreads: bool) -> Planned<Stage> {
        let mut output = plan.output.clone();
        if let Goal::By(id) = goal {
            plan.output.push(id);
        }
        // R reads such groups batch by batch, with numbers that run through the whole table.
        let groups = plan.steps.pop_if(|step| step.downcast::<Cluster>().is_some());
        let mut needed = Ids::from_iter(plan.output.iter().copied());
        let groups = groups.map(|mut step| {
            step.node.prune(&mut needed);
            step
        });
        plan.output = Vec::from_iter(needed.iter().copied());
        let mut flow = self.flow(plan)?;
        if groups.is_some() || matches!(goal, Goal::Driver) {
            flow = self.on_driver(flow, &needed)?;
            flow.plan.steps.extend(groups);
            needed.extend(&output);
        }
        flow = match goal {
            Goal::Driver | Goal::Anywhere => flow,
            Goal::Stored => self.evened(flow, self.small),
            Goal::Ranges => self.in_ranges(flow, &needed)?,
            Goal::By(id) => self.repartition(flow, &needed, Partitioner::Column(id), false)?,
        };
        if spreads {
            flow = self.spread(flow, &needed)?;
        }
        output.extend(flow.order_ids());
        flow.plan.output = output;
        let order = flow.order.iter().map(|key| key.1).collect();
        Ok(Stage { order, ..Stage::of_plan(flow.plan, self.partition) })
    }
}

impl Stage {
    /// What it reads. The first is its own source, and the rest are those of second inputs.
    pub fn inputs(&mut self) -> Vec<Shards> {
        let sources = self.plan.sources().into_iter();
        sources.filter_map(|source| Shards::of(source.as_ref()).cloned()).collect()
    }

    /// Whether its rows go to other partitions than the one that made them.
    pub fn is_partitioned(&self) -> bool {
        self.plan.steps.last().is_some_and(|step| step.downcast::<Partitioner>().is_some())
    }

    /// Puts a real source in the place of each of its [inputs](Stage::inputs), and finishes the
    /// optimiser's work.
    pub fn with_sources(mut self, sources: Vec<Box<dyn Source>>) -> Self {
        for (slot, mut source) in self.plan.sources().into_iter().zip(sources) {
            let hints = Shards::of(slot.as_ref()).map(|shards| &shards.hints);
            hints.into_iter().flatten().for_each(|hint| source.hint_filter(hint));
            *slot = source;
        }
        if self.is_partitioned() {
            self.plan.output.push(nodes::BUCKET);
        }
        optimize::tune(&mut self.plan);
        self
    }
}
