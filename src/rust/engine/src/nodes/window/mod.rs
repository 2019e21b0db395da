//! Adds columns whose value in a row depends on the other rows of its group.

mod large;
mod partitions;

use std::sync::Arc;

use crate::data::{Batch, Column, Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::expr::Names;
use crate::functions;
use crate::functions::window::Strategy;
use crate::keys::{GroupCache, Groups};
use crate::memory::Memo;
use crate::plan::{Node, Route};
use crate::spec::Spec;
use crate::spill::{Materialized, materialize};
use crate::task::{self, par_map, threads};

/// About what each further window takes for a row: its result, and the rows that it spreads.
const WORK_BYTES: usize = 32;

struct Window {
    id: Id,
    keys: Vec<Id>,
    name: String,
    args: Vec<Id>,
    function: functions::Window,
    /// Its value in one group depends on the others: on their number, or on a type that they widen.
    spans_groups: bool,
    /// A filter has moved ahead of it, so that having no rows is no cause for a warning.
    filtered: bool,
}

impl Window {
    fn groups(&self, batch: &Batch, cache: &GroupCache, memo: &Memo) -> Result<Arc<Groups>> {
        // dplyr works out the type of a result without rows from one empty group.
        let keys = if batch.rows() == 0 { Vec::new() } else { batch.get_all(&self.keys)? };
        cache.by(&keys, batch.rows(), memo)
    }

    fn compute(&self, batch: &Batch, groups: &Groups) -> Result<Column> {
        let quiet = self.filtered && batch.rows() == 0;
        let kernel = |args: &[Column], groups: &Groups| {
            task::quiet_if(quiet, || (self.function.kernel)(args, groups))
        };
        if matches!(self.function.strategy, Strategy::Groups) {
            return kernel(&batch.get_all(&self.args)?, groups);
        }
        let args = batch.relabel(&self.args, self.args.iter().copied())?;
        // Spreading the rows and bringing the results back costs about three passes.
        let pays = self.function.gathers || threads() > 4;
        groups.transform(&args, pays, &|batch, groups| kernel(&batch.get_all(&self.args)?, groups))
    }

    fn reads(&self) -> impl Iterator<Item = Id> {
        self.keys.iter().chain(&self.args).copied()
    }
}

/// One or more windows that have the same keys, none of which reads another.
pub struct Windows(Vec<Window>);

impl Windows {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let name = spec.get("fn").str()?.to_owned();
        Ok(Windows(vec![Window {
            id: spec.get("ids").id()?,
            keys: spec.get("keys").ids()?,
            args: spec.get("args").ids()?,
            function: functions::window(&name, spec.get("options"))?,
            spans_groups: name == "group_id" || spec.get("widens").flag(),
            filtered: false,
            name,
        }]))
    }

    pub fn reads(&self) -> Ids {
        self.0.iter().flat_map(Window::reads).collect()
    }

    pub fn keys(&self) -> &[Id] {
        &self.0[0].keys
    }

    /// Takes over the windows of `later`, which is then of no use.
    pub fn absorb(&mut self, later: &mut Windows) {
        self.0.append(&mut later.0);
    }

    /// For when the budget has no room for them all at once.
    fn one_by_one(mut self, mut rows: Stream, keep: &Ids, context: &Context) -> Result<Stream> {
        while !self.0.is_empty() {
            let first = Box::new(Windows(vec![self.0.remove(0)]));
            rows = first.run(rows, Arc::new(keep | &self.reads()), context)?;
        }
        Ok(rows)
    }
}

impl Node for Windows {
    fn describe(&self, names: &Names) -> String {
        let call = |window: &Window| names.call(&window.name, &window.args);
        let calls = Vec::from_iter(self.0.iter().map(call));
        format!("window {}{}", calls.join(", "), names.by(self.keys()))
    }

    fn name_columns(&self, names: &mut Names) {
        for window in &self.0 {
            names.derive(window.id, |names| names.call(&window.name, &window.args));
        }
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        self.0.retain(|window| needed.remove(&window.id));
        needed.extend(self.reads());
        !self.0.is_empty()
    }

    fn routes(&self) -> Vec<Route> {
        let apart = self.0.iter().all(|window| !window.spans_groups);
        Vec::from_iter(apart.then(|| Route::by_keys(self.keys())))
    }

    fn note_filtered(&mut self) {
        self.0.iter_mut().for_each(|window| window.filtered = true);
    }

    fn commutes_with_limit(&self) -> bool {
        self.0.iter().all(|window| window.function.causal)
    }

    fn run(
        mut self: Box<Self>,
        input: Stream,
        keep: Arc<Ids>,
        context: &Context,
    ) -> Result<Stream> {
        let (batch, mut reservation) = match materialize(input)? {
            Materialized::Whole(batch, reservation) => (batch, reservation),
            Materialized::Overflow(input) if self.0.len() > 1 => {
                return self.one_by_one(input, &keep, context);
            }
            Materialized::Overflow(input) => {
                return Ok(Arc::new(self.0.remove(0)).beyond_memory(input, &keep)?.retain(keep));
            }
        };
        if !reservation.grow((self.0.len() - 1) * WORK_BYTES * batch.rows()) {
            drop(reservation);
            return self.one_by_one(Stream::of_batch(context, batch), &keep, context);
        }
        let (cache, memo) = (context.groups.clone(), context.memo.clone());
        let batch = context.offload(batch.effort(), move || {
            let groups = self.0[0].groups(&batch, &cache, &memo)?;
            let columns =
                par_map(&self.0, |window| Ok((window.id, window.compute(&batch, &groups)?)))?;
            Ok(batch.with(columns))
        })?;
        Ok(Stream::of_batch(context, batch.retain(&keep)).keeping(reservation))
    }
}
