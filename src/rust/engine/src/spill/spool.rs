//! The batches of a stream, waiting to be read again.

use std::sync::Arc;

use crate::data::{Batch, Ids};
use crate::error::Result;
use crate::exec::{Context, Morsel, Stream};
use crate::memory::SpooledBatch;
use crate::task::par_map;

/// Waiting batches in order, which may be read any number of times. There is at least one.
#[derive(Clone)]
pub struct Spool(pub(super) Vec<SpooledBatch>);

impl Spool {
    /// Runs a stream to its end. Like a stored result, it leaves half the budget for work.
    pub fn collect(input: Stream) -> Result<Self> {
        let budget = input.context().budget.clone();
        Spool::store(input, move |batch| SpooledBatch::new(batch, &budget))
    }

    /// As [`Spool::collect`], for rows that are known not to fit.
    pub fn on_disk(input: Stream) -> Result<Self> {
        let budget = input.context().budget.clone();
        Spool::store(input, move |batch| SpooledBatch::on_disk(&batch, &budget))
    }

    fn store(
        input: Stream,
        store: impl Fn(Batch) -> Result<SpooledBatch> + Send + Sync + 'static,
    ) -> Result<Self> {
        input.results(store).collect::<Result<_>>().map(Spool)
    }

    pub fn rows(&self) -> usize {
        self.0.iter().map(SpooledBatch::rows).sum()
    }

    /// The size of its rows in memory.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(SpooledBatch::bytes).sum()
    }

    /// Whether it is small enough to work on as a whole. The rows of one batch always are.
    pub fn fits(&self, context: &Context) -> bool {
        let bytes = self.bytes();
        context.batch_size().holds(self.rows(), bytes) || bytes <= context.budget.partition_bytes()
    }

    /// Only the batches at these positions.
    pub fn only(&self, positions: &[usize], context: &Context) -> Result<Spool> {
        let mut batches = Vec::from_iter(positions.iter().map(|&at| self.0[at].clone()));
        if batches.is_empty() {
            batches.push(SpooledBatch::new(self.head()?.take(&[]).compacted(), &context.budget)?);
        }
        Ok(Spool(batches))
    }

    pub fn stream(self, context: &Context) -> Stream {
        self.stream_only(None, context)
    }

    /// As [`Spool::stream`], with small batches joined, so that each is worth a task of the pool.
    pub fn in_full_batches(self, context: &Context) -> Stream {
        let (full, mut batches) = (context.batch_size(), self.0.into_iter().peekable());
        let next = move || {
            let first = batches.next()?;
            let (mut rows, mut bytes, mut run) = (first.rows(), first.bytes(), vec![first]);
            while let Some(more) =
                batches.next_if(|x| full.holds(rows + x.rows(), bytes + x.bytes()))
            {
                (rows, bytes) = (rows + more.rows(), bytes + more.bytes());
                run.push(more);
            }
            Some(Ok(Morsel::pending(run.iter().map(SpooledBatch::effort).sum(), move |emit| {
                let loaded = run.iter().map(SpooledBatch::load).collect::<Result<Vec<_>>>()?;
                let joined = Batch::concat(&loaded)?;
                drop(loaded);
                emit(joined)
            })))
        };
        Stream::new(context, std::iter::from_fn(next))
    }

    /// Reads only these columns, of those that it has.
    pub fn select(&self, ids: Ids, context: &Context) -> Stream {
        self.clone().stream_only(Some(Arc::new(ids)), context)
    }

    fn stream_only(self, ids: Option<Arc<Ids>>, context: &Context) -> Stream {
        let load = move |spooled: SpooledBatch| {
            let ids = ids.clone();
            Morsel::pending(spooled.effort(), move |emit| emit(spooled.load_only(ids.as_deref())?))
        };
        Stream::new(context, self.0.into_iter().map(load).map(Ok))
    }

    /// The first row, if there is one.
    pub fn head(&self) -> Result<Batch> {
        let first = self.0.iter().find(|spooled| spooled.rows() > 0).unwrap_or(&self.0[0]);
        Ok(first.load()?.slice(0..first.rows().min(1)))
    }

    /// The same batches in the opposite order.
    pub fn last_first(mut self) -> Self {
        self.0.reverse();
        self
    }

    /// All the rows as one batch.
    pub fn load(self, context: &Context) -> Result<Batch> {
        let effort = self.0.iter().map(SpooledBatch::effort).sum();
        context.offload(effort, move || Batch::concat(&par_map(&self.0, SpooledBatch::load)?))
    }
}
