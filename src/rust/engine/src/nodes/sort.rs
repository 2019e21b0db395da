//! A stable sort. Under a limit it is a top-k, which holds few rows.

use std::sync::Arc;

use super::threshold::Threshold;
use crate::data::{Batch, Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::expr::Names;
use crate::fast::Path;
use crate::keys::{Direction, SortKey, order_by};
use crate::plan::Node;
use crate::spec::Spec;
use crate::spill::sorted_keeping;

#[derive(Clone)]
pub struct Sort {
    pub keys: Vec<(Id, Direction)>,
    limit: Option<usize>,
    pub threshold: Option<Arc<Threshold>>,
}

impl Sort {
    pub fn new(keys: Vec<(Id, Direction)>) -> Self {
        Sort { keys, limit: None, threshold: None }
    }

    pub fn parse(spec: &Spec) -> Result<Self> {
        let directions = spec.get("descending").flags()?.into_iter().map(Direction::of);
        Ok(Sort::new(spec.get("keys").ids()?.into_iter().zip(directions).collect()))
    }

    /// The key that alone can rule rows out of a top-k.
    fn first_key(&self) -> Option<(Id, Direction)> {
        self.keys.first().copied().filter(|key| key.1 != Direction::Groups)
    }

    /// The first `k` rows in order.
    fn top(&self, mut batch: Batch, k: usize) -> Result<Batch> {
        if let (true, Some((id, direction))) = (batch.rows() > 2 * k, self.first_key()) {
            // Only the rows up to the kth value of the first key need sorting.
            let words =
                SortKey::new(batch.get(id)?.clone(), direction == Direction::Down).words()?;
            let bar = *words.clone().select_nth_unstable(k.saturating_sub(1)).1;
            let rows = (0..).zip(words).filter_map(|(row, word)| (word <= bar).then_some(row));
            batch = batch.take(&rows.collect::<Vec<_>>());
        }
        Ok(batch.take(&order_by(&batch, &self.keys)?[..k.min(batch.rows())]))
    }

    /// The first `k` rows of a stream, or more of them if those are too large to hold.
    fn top_of_stream(self: Arc<Self>, input: Stream, k: usize, keep: Arc<Ids>) -> Result<Stream> {
        let context = &input.context().clone();
        let reduce = |held: Vec<Batch>| {
            let (this, effort) = (self.clone(), held.iter().map(Batch::effort).sum());
            context.offload(effort, move || Ok(this.top(Batch::concat(&held)?, k)?.trimmed()))
        };
        let room = context.budget.partition_bytes().max(context.batch_size().bytes);
        let this = self.clone();
        let input = Threshold::admitted(self.threshold.clone(), input);
        let mut tops = input.results(move |batch| Ok(this.top(batch, k)?.trimmed()));
        let (mut held, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while let Some(batch) = tops.next().transpose()? {
            rows += batch.rows();
            bytes += batch.bytes();
            held.push(batch);
            if rows.max(held.len()) > 2 * k + context.settings.batch_rows || bytes > 2 * room {
                held = vec![reduce(held)?];
                (rows, bytes) = (held[0].rows(), held[0].bytes());
                if bytes > room {
                    let rest = Stream::of_batches(context, held.into_iter().map(Ok).chain(tops));
                    return sorted_keeping(rest, self.keys.clone(), Some(keep));
                }
            }
        }
        Ok(Stream::of_batch(context, reduce(held)?.retain(&keep)))
    }
}

impl Node for Sort {
    fn describe(&self, names: &Names) -> String {
        let key = |&(id, direction): &(Id, Direction)| match direction {
            Direction::Down => format!("desc({})", names.of(id)),
            _ => names.of(id),
        };
        let keys = self.keys.iter().map(key).collect::<Vec<_>>().join(", ");
        self.limit.map_or_else(|| format!("sort by {keys}"), |k| format!("top {k} by {keys}"))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        needed.extend(self.keys.iter().map(|key| key.0));
        true
    }

    fn commutes_with_filter(&self) -> bool {
        true
    }

    fn can_restore_order(&self) -> bool {
        true
    }

    fn restore_order(&mut self, by: Id) {
        self.keys.push((by, Direction::Up));
    }

    fn hint_limit(&mut self, rows: usize) {
        self.limit = Some(rows).filter(|&rows| rows < 1 << 20 && Path::TopK.taken(true));
        let first = self.first_key().zip(self.limit);
        self.threshold = first
            .and_then(|((id, direction), k)| Threshold::new(id, direction == Direction::Down, k));
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, _: &Context) -> Result<Stream> {
        match self.limit {
            Some(k) => Arc::<Sort>::from(self).top_of_stream(input, k, keep),
            None => sorted_keeping(input, self.keys, Some(keep)),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_limit_makes_a_stable_top_k() {
        let sort =
            fields([("op", string("sort")), ("keys", numbers([2])), ("descending", numbers([1]))]);
        let plan = plan_over_ab(vec![sort, limit(3)], [1]);
        assert_eq!(optimised(&plan)[1], "top 3 by desc(b)");
        assert_eq!(integers(run(&plan).get(1).unwrap()), [3, 4, 1]);
    }
}
