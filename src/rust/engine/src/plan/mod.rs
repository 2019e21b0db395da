//! A plan: a source, then nodes in a row. A node with a second input holds a plan of its own.
//!
//! Plans are flat so that a chain of thousands of verbs needs no recursion.

mod explain;
mod parse;
mod profile;

use std::any::Any;
use std::sync::Arc;

pub use explain::{Line, Names};
pub use parse::{NodeEntry, SourceEntry};
pub use profile::Profile;
use profile::metered;

use crate::data::{Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Cursor, Stream};
use crate::expr::Expr;

pub trait Source {
    fn describe(&self, names: &Names) -> String;

    /// Read only these columns.
    fn prune(&mut self, needed: &Ids);

    /// Rows for which `predicate` is not true may be left out.
    fn hint_filter(&mut self, _predicate: &Expr) {}

    /// Rows past the first `rows` may be left out.
    fn hint_limit(&mut self, _rows: usize) {}

    fn open(self: Box<Self>, context: &Context) -> Result<Stream>;
}

pub trait Node: Any {
    fn describe(&self, names: &Names) -> String;

    /// Turns the columns needed after this node into those needed before it, and drops any work
    /// that nobody needs. Returns false if nothing is left to do.
    fn prune(&mut self, needed: &mut Ids) -> bool;

    /// Whether a filter that reads these columns gives the same result before this node.
    fn commutes_with_filter(&self, _reads: &Ids) -> bool {
        false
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

    /// Whether running it calls the host.
    fn calls_host(&self) -> bool {
        false
    }

    /// Puts the node on the end of a stream. `keep` is the columns that are needed after it.
    /// A node that needs all its rows reads them here and now.
    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream>;
}

pub struct Step {
    pub node: Box<dyn Node>,
    /// Set by [`crate::optimize`].
    pub keep: Arc<Ids>,
}

impl Step {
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
    names: Names,
}

impl Plan {
    /// Optimises and starts a whole query. Its batches have the `output` columns, numbered from 0.
    pub fn open(mut self, context: &Context, frugal: bool) -> Result<Cursor> {
        crate::optimize::optimize(&mut self);
        let output = self.output.clone();
        let stream = self.watched(context)?;
        let batches = if frugal { stream.frugal() } else { stream }.batches();
        Ok(Cursor::new(Box::new(batches.map(move |batch| batch?.relabel(&output, 0..)))))
    }

    /// Starts an optimised plan. Its batches have at least the `output` columns.
    pub fn stream(self, context: &Context) -> Result<Stream> {
        self.start(context, &|source| source)
    }

    /// As [`Plan::stream`], for the plan whose source measures the query's progress.
    pub fn watched(self, context: &Context) -> Result<Stream> {
        self.start(context, &|source| context.watch(source))
    }

    fn start(self, context: &Context, watch: &dyn Fn(Stream) -> Stream) -> Result<Stream> {
        let Plan { source, steps, names, .. } = self;
        let text = context.profile.as_ref().map(|_| source.describe(&names));
        let source = metered(context, false, text, |context| source.open(context))?;
        steps.into_iter().try_fold(watch(source), |input, Step { node, keep }| {
            let text = context.profile.as_ref().map(|_| node.describe(&names));
            metered(context, node.calls_host(), text, |context| node.run(input, keep, context))
        })
    }
}
