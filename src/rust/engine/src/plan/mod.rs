//! A plan: a source, then nodes in a row. A node with a second input holds a plan of its own.
//!
//! Plans are flat so that a chain of thousands of verbs needs no recursion.

mod estimate;
mod explain;
mod route;

use std::any::Any;
use std::sync::Arc;

pub use estimate::Estimate;
pub use route::{Effect, Route};

use crate::data::{Id, Ids};
use crate::error::{Error, Result};
use crate::exec::{Context, Cursor, Stream, metered};
use crate::expr::{Expr, KeyFilter, Names};
use crate::spec::Spec;
use crate::spill::{Materialized, Spool, materialize};

/// A node that pulls batches from its input takes some of the stack of the driver. After this many
/// such nodes the rows so far are stored, so that a chain of any length fits.
const MOST_NESTED: usize = 1000;

/// See [`Node::restore_order`].
pub const MOST_NUMBERED: usize = 1 << 23;

pub trait Source: Any {
    fn describe(&self, names: &Names) -> String;

    /// Read only these columns.
    fn prune(&mut self, needed: &Ids);

    /// For a source that the host has labelled, the label with each column that is read.
    fn labelled_reads(&self) -> Vec<(String, Id)> {
        Vec::new()
    }

    /// About how many rows it has, if that is known without reading it.
    fn rows(&self) -> Option<usize> {
        None
    }

    /// The share of its rows that pass all these predicates, of which it has been told, if it can
    /// improve on a `guess` at little cost.
    fn share(&self, _predicates: &[&Expr], _guess: f64) -> Option<f64> {
        None
    }

    /// Whether its description has the number of its rows.
    fn states_rows(&self) -> bool {
        false
    }

    /// Whether it has any use for [`Source::hint_filter`].
    fn takes_hints(&self) -> bool {
        false
    }

    /// Rows for which `predicate` is not true may be left out.
    fn hint_filter(&mut self, _predicate: &Expr) {}

    /// Rows past the first `rows` may be left out.
    fn hint_limit(&mut self, _rows: usize) {}

    fn open(self: Box<Self>, context: &Context) -> Result<Stream>;
}

pub trait Node: Any {
    fn describe(&self, names: &Names) -> String;

    /// Says what computes each of its columns, for those that the user did not name.
    fn name_columns(&self, _names: &mut Names) {}

    /// Turns the columns needed after this node into those needed before it, and drops any work
    /// that nobody needs. Returns false if nothing is left to do.
    fn prune(&mut self, needed: &mut Ids) -> bool;

    /// A node that only adds columns or drops rows can leave the columns that are no longer needed
    /// to a later node. While this switch is on, the node ignores its `keep`.
    fn defers_drops(&mut self) -> Option<&mut bool> {
        None
    }

    /// Whether a filter that reads none of this node's columns gives the same result before it.
    fn commutes_with_filter(&self) -> bool {
        false
    }

    /// The ways by which a filter after this node may be applied before it.
    fn routes(&self) -> Vec<Route> {
        Vec::from_iter(self.commutes_with_filter().then(|| Route::unchanged(Effect::Same)))
    }

    /// Says that its inputs will lack rows which the query, as it was written, gave them.
    fn note_filtered(&mut self) {}

    /// Columns whose values differ between any two rows of its output.
    fn unique_keys(&self) -> Option<&[Id]> {
        None
    }

    /// Whether the order of its input's rows can show in the query's result, given whether that of
    /// its output can.
    fn observes_order(&self, _output_is_observed: bool) -> bool {
        true
    }

    /// Whether it can give its usual result from rows that are out of order.
    fn can_restore_order(&self) -> bool {
        false
    }

    /// Says that its input is in order only after a stable sort by this column of row numbers,
    /// which are below [`MOST_NUMBERED`].
    fn restore_order(&mut self, _by: Id) {}

    /// As [`Node::observes_order`], for its second input.
    fn observes_side_order(&self) -> bool {
        true
    }

    fn estimate(&mut self, input: Estimate) -> Option<Estimate> {
        Some(input)
    }

    /// Whether the first rows of the output are made from just the same rows of the input.
    fn commutes_with_limit(&self) -> bool {
        false
    }

    /// Rows past the first `rows` of the output may be left out.
    fn hint_limit(&mut self, _rows: usize) {}

    /// The plan of a second input. `prune` sets its `output`, and it is optimised after that.
    fn side(&mut self) -> Option<&mut Plan> {
        None
    }

    /// Whether it is only a stage of its input's tasks, added with [`Stream::map`].
    fn is_fused(&self) -> bool {
        false
    }

    /// Whether it may run on each run of its input's rows apart, and the results be put end to end.
    fn is_row_wise(&self) -> bool {
        false
    }

    /// Whether running it calls the host.
    fn calls_host(&self) -> bool {
        false
    }

    /// Does any work whose result the steps before it use. The last step is asked first.
    fn run_ahead(&mut self, _context: &Context) -> Result<()> {
        Ok(())
    }

    /// Puts the node on the end of a stream. `keep` is the columns that are needed after it.
    /// A node that needs all its rows reads them here and now.
    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream>;
}

pub struct Step {
    pub node: Box<dyn Node>,
    /// The columns that the node makes.
    pub makes: Vec<Id>,
    /// The columns that are needed after the node. The optimiser sets them.
    pub keep: Arc<Ids>,
}

impl Step {
    pub fn new(node: Box<dyn Node>, makes: Vec<Id>) -> Self {
        Step { node, makes, keep: Arc::default() }
    }

    pub fn calls_host(&mut self) -> bool {
        self.node.calls_host() || self.node.side().is_some_and(Plan::calls_host)
    }

    pub fn downcast<T: Node>(&self) -> Option<&T> {
        (self.node.as_ref() as &dyn Any).downcast_ref()
    }

    pub fn downcast_mut<T: Node>(&mut self) -> Option<&mut T> {
        (self.node.as_mut() as &mut dyn Any).downcast_mut()
    }
}

pub struct Plan {
    pub source: Box<dyn Source>,
    pub steps: Vec<Step>,
    pub output: Vec<Id>,
    /// Predicates for the source, of which it is told if their keys are known when it opens.
    pub key_hints: Vec<(Arc<KeyFilter>, Expr)>,
    /// Some columns and their names, as the host sent them.
    given_names: Vec<(Vec<Id>, Spec)>,
}

impl Plan {
    pub fn new(source: Box<dyn Source>, output: Vec<Id>) -> Self {
        Plan { source, steps: Vec::new(), output, key_hints: Vec::new(), given_names: Vec::new() }
    }

    /// Moves the plan out, and leaves one that can't run.
    pub fn take(&mut self) -> Plan {
        std::mem::replace(self, Plan::new(Box::new(Taken), self.output.clone()))
    }

    /// A plan of no steps, with the same output and names.
    pub fn with_source(&self, source: Box<dyn Source>) -> Plan {
        Plan { given_names: self.given_names.clone(), ..Plan::new(source, self.output.clone()) }
    }

    /// Its own source, and then those of its second inputs.
    pub fn sources(&mut self) -> Vec<&mut Box<dyn Source>> {
        let sides = self.steps.iter_mut().filter_map(|step| step.node.side());
        [&mut self.source].into_iter().chain(sides.flat_map(Plan::sources)).collect()
    }

    pub fn push(&mut self, node: Box<dyn Node>, makes: Vec<Id>) {
        self.steps.push(Step::new(node, makes));
    }

    pub fn name(&mut self, ids: Vec<Id>, names: &Spec) {
        self.given_names.push((ids, names.clone()));
    }

    /// [`Source::labelled_reads`] of all its sources.
    pub fn labelled_reads(&mut self) -> Vec<(String, Id)> {
        let sides = self.steps.iter_mut().filter_map(|step| step.node.side());
        sides.flat_map(Plan::labelled_reads).chain(self.source.labelled_reads()).collect()
    }

    /// Whether it is known that no two of its rows have the same values of `columns`.
    pub fn is_unique_by(&mut self, columns: &[Id]) -> bool {
        let mut nodes = self.steps.iter_mut().rev().map(|step| &mut step.node);
        let last = nodes.find_map(|node| node.defers_drops().is_none().then_some(node));
        let keys = last.and_then(|node| node.unique_keys());
        keys.is_some_and(|keys| keys.iter().all(|key| columns.contains(key)))
    }

    /// Whether any of its nodes calls the host.
    pub fn calls_host(&mut self) -> bool {
        self.steps.iter_mut().any(Step::calls_host)
    }

    /// Starts a whole query. Its batches have the `output` columns, numbered from 0.
    pub fn open(self, context: &Context, on_demand: bool) -> Result<Cursor> {
        let output = self.output.clone();
        let stream = self.watched(context)?;
        let batches = if on_demand { stream.on_demand() } else { stream }.batches();
        Ok(Cursor::new(Box::new(batches.map(move |batch| batch?.relabel(&output, 0..))), context))
    }

    /// Starts an optimised plan. Its batches have at least the `output` columns.
    pub fn stream(self, context: &Context) -> Result<Stream> {
        self.start(context, &|source| source)
    }

    /// As [`Plan::stream`], for the plan whose source measures the query's progress.
    pub fn watched(self, context: &Context) -> Result<Stream> {
        self.start(context, &|source| context.watch(source))
    }

    fn start(mut self, context: &Context, watch: &dyn Fn(Stream) -> Stream) -> Result<Stream> {
        let names = context.profile.as_ref().map(|_| self.names());
        self.steps.iter_mut().rev().try_for_each(|step| step.node.run_ahead(context))?;
        for (keys, predicate) in &self.key_hints {
            keys.hints(predicate).iter().for_each(|hint| self.source.hint_filter(hint));
        }
        let text = names.as_ref().map(|names| self.describe_source(names));
        let Plan { source, steps, .. } = self;
        let mut stream = watch(metered(context, false, text, |context| source.open(context))?);
        let mut nested = 0;
        for Step { node, keep, .. } in steps {
            nested += usize::from(!node.is_fused());
            if nested > MOST_NESTED {
                stream = stored(stream)?;
                nested = 1;
            }
            let text = names.as_ref().map(|names| node.describe(names));
            let calls_host = node.calls_host();
            stream = metered(context, calls_host, text, |context| node.run(stream, keep, context))?;
        }
        Ok(stream)
    }
}

struct Taken;

impl Source for Taken {
    fn describe(&self, _: &Names) -> String {
        String::new()
    }

    fn prune(&mut self, _: &Ids) {}

    fn open(self: Box<Self>, _: &Context) -> Result<Stream> {
        Err(Error::internal("A plan was run twice."))
    }
}

/// Runs a stream to its end, and streams the rows again from memory or from disk.
fn stored(input: Stream) -> Result<Stream> {
    let context = input.context().clone();
    Ok(match materialize(input)? {
        Materialized::Whole(batch, reservation) => {
            Stream::of_batch(&context, batch).keeping(reservation)
        }
        Materialized::Overflow(input) => Spool::on_disk(input)?.stream(&context),
    })
}
