//! A Grace hash join, for a build side that exceeds the memory budget.
//!
//! The rows of both sides are numbered, and hash partitioned on disk by their equality keys. Each
//! partition of `x` is joined to its partition of `y`, and the results are merged back into the
//! order of `x`. Constraints are checked on the row numbers of that stream, and a last pass over
//! `y` adds the rows that had no match.

mod nested_loop;
mod sort_merge;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use arrow_buffer::BooleanBufferBuilder;

use super::condition::{Multiple, Op, is_ordered, separable};
use super::constraints::Constraints;
use super::hash_join::{Keeps, Rules, followed_by};
use crate::data::{Batch, Id, Ids};
use crate::error::{Result, spread};
use crate::exec::{Context, Morsel, Stream};
use crate::keys::{Direction, Groups};
use crate::spill::{Merger, ROW, Spool, chunks, numbered, partition};

/// Beside [`ROW`], which is that of `x`, the number of the row of `y`.
const Y_ROW: Id = Id::MAX - 2;

/// What the joins of all parts share.
struct Parts {
    /// They leave out the unmatched rows of `y`.
    rules: Rules,
    keep: Arc<Ids>,
    /// Whether each row of `y` has been matched, if anybody will ask.
    matched: Option<RefCell<BooleanBufferBuilder>>,
    context: Context,
}

/// The batches of some streams, one after another.
fn flatten(context: &Context, streams: impl Iterator<Item = Result<Stream>> + 'static) -> Stream {
    let batches = streams.flat_map(|stream| spread(stream.map(Stream::batches)));
    Stream::new(context, batches.map(|batch| batch?.map(Morsel::Ready)))
}

/// Whether only the first row of `y` with each key can show in the result.
pub fn ignores_repeats(rules: &Rules, constraints: &Constraints) -> bool {
    let first = matches!(rules.multiple, Multiple::First | Multiple::Any | Multiple::Exists);
    let equality = rules.conditions.iter().all(|condition| condition.op == Op::Equal);
    first && equality && !rules.keeps.y && constraints.is_idle()
}

/// Drops each row whose key is on an earlier row nearby. What is left may well fit.
pub fn without_repeats(rules: &Rules, y: Stream) -> Stream {
    let context = y.context().clone();
    let (keys, pool): (Vec<Id>, _) =
        (rules.conditions.iter().map(|c| c.y).collect(), context.clone());
    let thin = move |chunk: Result<Batch>| {
        let chunk = chunk?;
        let keys = chunk.get_all(&keys)?;
        pool.offload(chunk.effort(), move || {
            let groups = Groups::by(&keys, chunk.rows())?;
            Ok(chunk.take(&groups.first()[..groups.count().min(chunk.rows())]).compacted())
        })
    };
    Stream::of_batches(&context, chunks(y, context.budget.partition_bytes()).map(thin))
}

pub fn join(
    rules: Rules,
    constraints: Constraints,
    x: Stream,
    y: Stream,
    keep: Arc<Ids>,
) -> Result<Stream> {
    let context = x.context().clone();
    let y = Spool::on_disk(numbered(y))?;
    let parts = Rc::new(Parts::new(&rules, &constraints, &keep, y.rows(), &context));
    let mut inspector = constraints.clone();
    let joined = parts.join(numbered(x), y.clone(), &mut inspector)?;
    let inspect = move |batch: Result<Batch>| {
        let batch = batch?;
        if inspector.reads_batches() {
            inspector.inspect_pairs(batch.get(ROW)?.cells()?, batch.get(Y_ROW)?.cells()?)?;
        }
        Ok(Morsel::Ready(batch.retain(&keep)))
    };
    let joined = joined.in_order(|batches| batches.map(inspect));
    if parts.matched.is_none() {
        return Ok(joined);
    }
    Ok(followed_by(joined, move |like| parts.conclude(rules, constraints, y, like)))
}

impl Parts {
    fn new(
        rules: &Rules,
        constraints: &Constraints,
        keep: &Ids,
        y_rows: usize,
        context: &Context,
    ) -> Self {
        let mut matched = BooleanBufferBuilder::new(0);
        let matched = (rules.keeps.y || constraints.reads_marks()).then(|| {
            matched.append_n(y_rows, false);
            RefCell::new(matched)
        });
        let mut rules = rules.clone();
        // An unmatched row that is kept only for the constraints ends the query when it gets there.
        rules.keeps =
            Keeps { x: rules.keeps.x || constraints.forbids_unmatched(), y: false, ..rules.keeps };
        rules.payload.extend(constraints.reads_batches().then_some((Y_ROW, ROW)));
        let keep = Arc::new(keep.iter().copied().chain([ROW]).collect());
        Parts { rules, keep, matched, context: context.clone() }
    }

    fn join(self: &Rc<Self>, x: Stream, y: Spool, constraints: &mut Constraints) -> Result<Stream> {
        let context = &self.context;
        let keys = separable(&self.rules.conditions).map(|key| (key.x, key.y));
        let (x_keys, y_keys): (Vec<_>, Vec<_>) = keys.unzip();
        let mut x = chunks(x, context.budget.partition_bytes()).peekable();
        let first = x.next().transpose()?;
        if let Some(small) = first.as_ref().filter(|_| x.peek().is_none())
            && !constraints.forbids_repeats()
            && let Some(joined) = self.in_one_pass(small, &y)?
        {
            return Ok(joined);
        }
        let x = Stream::of_batches(context, first.map(Ok).into_iter().chain(x));
        if x_keys.is_empty() {
            return self.join_part(x, y);
        }
        let mut merger = Merger::new(context, vec![(ROW, Direction::Up)]);
        for [y, x] in partition([(y.stream(context), &y_keys), (x, &x_keys)])? {
            if constraints.forbids_repeats() {
                // A part that does not fit has one key, so any two of its rows show the fault.
                let enough = if y.fits(context) { usize::MAX } else { 2 };
                let rows =
                    Stream::of_batches(context, y.clone().stream(context).batches().take(enough));
                constraints.start(&*self.rules.build(rows.concat()?, context)?, false)?;
            }
            let small = (x.fits(context) && !y.fits(context)).then(|| x.clone().load(context));
            let joined = small.map(|x| self.in_one_pass(&x?, &y)).transpose()?.flatten();
            merger
                .add(joined.map_or_else(|| self.join_part(x.in_full_batches(context), y), Ok)?)?;
        }
        merger.finish()
    }

    /// One pass over `y` serves a small `x`, unless the rows that it matches do not fit.
    fn in_one_pass(self: &Rc<Self>, x: &Batch, y: &Spool) -> Result<Option<Stream>> {
        if is_ordered(&self.rules.conditions) {
            return Ok(None);
        }
        nested_loop::block(self, x, y)
    }

    /// Unless `y` fits, all its rows have the same equality keys.
    fn join_part(self: &Rc<Self>, x: Stream, y: Spool) -> Result<Stream> {
        if y.fits(&self.context) || is_ordered(&self.rules.conditions) {
            let what = || "The second table of a join whose `closest()` does not come last".into();
            self.context.budget.check_fits(y.bytes(), what)?;
            return self.in_memory(x, y.load(&self.context)?, self.rules.clone());
        }
        // Such a join counts even the rows that it passes over as matched.
        let sees_all = self.rules.multiple == Multiple::Exists && self.matched.is_some();
        if sees_all || self.rules.conditions.iter().all(|key| key.op == Op::Equal) {
            return Ok(nested_loop::join(self.clone(), x, y));
        }
        sort_merge::join(self.clone(), x, y)
    }

    fn in_memory(self: &Rc<Self>, x: Stream, y: Batch, rules: Rules) -> Result<Stream> {
        let build_side = rules.build(y, &self.context)?;
        let marking = self.matched.is_some();
        let assembler = rules.assembler(build_side, self.keep.clone(), marking, &self.context)?;
        let (joined, this) = (assembler.clone().stream(x, Constraints::default()), self.clone());
        if !marking {
            return Ok(joined);
        }
        Ok(followed_by(joined, move |_| {
            this.mark(&assembler.build_side.y, &assembler.matched()).map(|()| std::iter::empty())
        }))
    }

    /// Notes which of some rows of `y` have been matched.
    fn mark(&self, y: &Batch, flags: &[bool]) -> Result<()> {
        let Some(matched) = &self.matched else { return Ok(()) };
        let (mut matched, rows) = (matched.borrow_mut(), y.get(ROW)?.cells::<i64>()?.iter());
        rows.zip(flags)
            .filter(|row| *row.1)
            .for_each(|(&row, _)| matched.set_bit(row as usize, true));
        Ok(())
    }

    fn conclude(
        &self,
        rules: Rules,
        mut constraints: Constraints,
        y: Spool,
        like: Batch,
    ) -> Result<impl Iterator<Item = Result<Morsel>> + use<>> {
        let matched = self.matched.as_ref().map(|matched| matched.borrow_mut().finish());
        let matched = matched.unwrap_or_else(|| BooleanBufferBuilder::new(0).finish());
        constraints.finish(matched.len(), |row| matched.value(row))?;
        let wanted = rules.keeps.y && matched.count_set_bits() < matched.len();
        let unmatched = move |y: Batch| {
            let rows = (0..).zip(y.get(ROW)?.cells::<i64>()?.iter());
            let rows = rows.filter_map(|(at, &row)| (!matched.value(row as usize)).then_some(at));
            rules.alone(&like, &y.take(&rows.collect::<Vec<_>>()))
        };
        let rest = wanted.then(|| y.stream(&self.context).map(unmatched).batches());
        Ok(rest.into_iter().flatten().map(|batch| batch.map(Morsel::Ready)))
    }
}
