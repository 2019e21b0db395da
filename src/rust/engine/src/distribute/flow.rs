//! The stage that is being put together, and the shards that it reads.
//!
//! The order of a table's rows is that of its *order columns*, then of its partitions, and then of
//! the rows within a partition. Each partition is in that order. So a sort moves no rows, and a
//! shuffle need only number the rows first.

use std::any::Any;
use std::rc::Rc;

use crate::data::{Id, Ids};
use crate::error::{Error, Result};
use crate::exec::{Context, Stream};
use crate::expr::{Expr, Names};
use crate::keys::Direction;
use crate::plan::{Node, Plan, Source};
use crate::spec::Spec;

pub type Order = Vec<(Id, Direction)>;

/// By the numbers that the host knows them by.
pub const DIRECTIONS: [Direction; 3] = [Direction::Up, Direction::Down, Direction::Groups];

#[derive(Clone)]
pub struct Sizes {
    /// Of each partition.
    pub rows: Vec<f64>,
    pub bytes: f64,
}

impl Sizes {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let rows = spec.get("rows").column()?.doubles()?.to_vec();
        Ok(Sizes { rows, bytes: spec.get("bytes").number()? })
    }
}

/// Each is counted from 1.
#[derive(Clone, Copy)]
pub enum Origin {
    /// One of the sources of the whole plan.
    Source(usize),
    Stage(usize),
}

/// Which rows of an input a task gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// Those of its partition, which comes after so many others.
    Own { after: usize },
    /// As `Own`, in the same task as the same partition of other inputs.
    Shuffle,
    /// All, as the only task.
    Gather,
    /// All, like every other task.
    Broadcast,
    /// The sample of every partition.
    Sample,
}

/// Stands for rows that lie elsewhere.
#[derive(Clone)]
pub struct Shards {
    pub origin: Origin,
    pub route: Route,
    /// Not known for files and the like.
    pub sizes: Option<Sizes>,
    /// Only the driver can read it.
    pub is_pinned: bool,
    pub order: Order,
    pub(super) hints: Vec<Expr>,
}

impl Shards {
    pub(super) fn of_stage(stage: usize, sizes: Sizes, order: Order) -> Self {
        let (origin, route) = (Origin::Stage(stage), Route::Own { after: 0 });
        Shards { origin, route, sizes: Some(sizes), is_pinned: false, order, hints: Vec::new() }
    }

    /// The pass gives the order columns their ids.
    pub fn parse(spec: &Spec) -> Result<Self> {
        let order = spec.get("order").ids()?.into_iter();
        Ok(Shards {
            origin: Origin::Source(spec.get("number").optional(Spec::count)?.unwrap_or(0)),
            route: Route::Own { after: 0 },
            sizes: spec.get("sizes").optional(Sizes::parse)?,
            is_pinned: spec.get("pinned").flag(),
            order: order.map(|code| (0, DIRECTIONS[code as usize])).collect(),
            hints: Vec::new(),
        })
    }

    pub(super) fn of(source: &dyn Source) -> Option<&Shards> {
        (source as &dyn Any).downcast_ref()
    }

    pub(super) fn fits(&self, bytes: f64) -> bool {
        self.sizes.as_ref().is_some_and(|sizes| sizes.bytes <= bytes)
    }

    pub(super) fn rows_by_partition(&self) -> &[f64] {
        self.sizes.as_ref().map_or(&[], |sizes| &sizes.rows)
    }
}

impl Source for Shards {
    fn describe(&self, _: &Names) -> String {
        "read rows that are stored on Spark".to_owned()
    }

    fn prune(&mut self, _: &Ids) {}

    fn takes_hints(&self) -> bool {
        true
    }

    fn hint_filter(&mut self, predicate: &Expr) {
        self.hints.push(predicate.clone());
    }

    fn open(self: Box<Self>, _: &Context) -> Result<Stream> {
        Err(Error::internal("A stage was run without its inputs."))
    }
}

pub struct Flow {
    pub plan: Plan,
    /// Of all columns of the chain of steps that it is cut from.
    pub names: Rc<Names>,
    /// One task has all the rows, in order.
    pub is_single: bool,
    /// That task is the driver's, because the rows are few or come from there.
    pub is_on_driver: bool,
    /// Its tasks are those of a shuffle.
    pub is_shuffled: bool,
    pub order: Order,
    /// No two rows have the same order columns.
    pub is_unique: bool,
    /// Rows that are equal in these columns are in one partition.
    pub keys: Option<Vec<Id>>,
    /// Columns that would number groups for a later sort, each with what is sorted by instead.
    pub group_orders: Vec<(Id, Order)>,
}

impl Flow {
    pub fn push(&mut self, node: impl Node, makes: Vec<Id>) {
        self.plan.push(Box::new(node), makes);
    }

    pub fn order_ids(&self) -> Vec<Id> {
        self.order.iter().map(|key| key.0).collect()
    }

    /// Whether each group of `keys` is within one partition.
    pub fn has_whole_groups(&self, keys: &[Id]) -> bool {
        let is_coarser = |own: &Vec<Id>| own.iter().all(|id| keys.contains(id));
        self.is_single || self.keys.as_ref().is_some_and(is_coarser)
    }

    /// The columns that its shards must have, for those that later steps read.
    pub fn output(&self, needed: &Ids) -> Vec<Id> {
        let own = self.group_orders.iter().flat_map(|(_, order)| order).chain(&self.order);
        let mut all = Ids::from_iter(own.map(|key| key.0).chain(needed.iter().copied()));
        self.group_orders.iter().for_each(|(id, _)| _ = all.remove(id));
        all.into_iter().collect()
    }

    /// Its source, if it only reads shards where they are.
    pub fn stored(&self) -> Option<&Shards> {
        let shards = Shards::of(self.plan.source.as_ref())?;
        let is_bare = self.plan.steps.is_empty() && shards.route != Route::Shuffle;
        (is_bare && shards.sizes.is_some()).then_some(shards)
    }
}
