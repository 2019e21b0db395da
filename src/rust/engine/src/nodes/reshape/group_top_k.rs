//! Top-k by group: drops the rows that cannot be among the first `n` of their group, with a bounded
//! heap for each group.
//!
//! The candidates that are left keep their order, and are ranked exactly by the nodes that follow.
//! So a spare row does no harm, and when there are too many candidates they are passed on, and the
//! search starts again.

use std::sync::Arc;

use super::each_of;
use crate::data::{Batch, Column, Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream, split};
use crate::expr::Names;
use crate::keys::{Groups, SortKey, prefetch};
use crate::nodes::filter::true_rows;
use crate::nodes::partial_aggregation::{Part, PartialAggregation, Reducer};
use crate::nodes::threshold::Threshold;
use crate::plan::{Effect, Node, Route};
use crate::spec::Spec;
use crate::task::ranges;

const TILE_ROWS: usize = 1024;
/// How many batches' worth of rows may be held as candidates.
const CANDIDATE_BATCHES: usize = 32;

pub struct GroupTopK {
    keys: Vec<Id>,
    n: usize,
    /// The column that ranks the rows. Without one they all tie.
    by: Option<Id>,
    /// Large values and, without `by`, late rows come first.
    descending: bool,
    /// Rows that tie with the nth stay.
    ties: bool,
    /// The first row of each group stays, so that groups appear in the same order.
    firsts: bool,
    /// If all rows are one group.
    pub threshold: Option<Arc<Threshold>>,
}

/// The `n` least words of each group so far.
struct Heaps {
    n: usize,
    /// A max-heap for each group, padded with the greatest word.
    heaps: Vec<u64>,
    /// The top of each heap, kept apart because most rows need nothing else.
    thresholds: Vec<u64>,
    /// How many of each group were admitted with the greatest word, which the padding hides.
    greatest: Vec<u32>,
}

impl Heaps {
    fn new(groups: usize, n: usize) -> Self {
        let (heaps, thresholds) = (vec![u64::MAX; groups * n], vec![u64::MAX; groups]);
        Heaps { n, heaps, thresholds, greatest: vec![0; groups] }
    }

    /// The positions of the words that may be among the best of their groups. It has no branch to
    /// mispredict.
    fn candidates(&self, ids: &[u32], words: &[u64], ties: bool) -> Vec<u32> {
        let contends = |(&id, &word): (&u32, &u64)| {
            i32::from(word.saturating_add(u64::from(!ties)) <= self.thresholds[id as usize])
        };
        true_rows(&Vec::from_iter(ids.iter().zip(words).map(contends)))
    }

    /// Whether the word is among the best of its group so far.
    #[inline(always)]
    fn admit(&mut self, group: usize, word: u64, ties: bool) -> bool {
        if word.saturating_add(u64::from(!ties)) > self.thresholds[group] {
            return false;
        }
        if word == u64::MAX {
            self.greatest[group] += 1;
            return ties || self.greatest[group] as usize <= self.n;
        }
        let heap = &mut self.heaps[group * self.n..][..self.n];
        replace_top(heap, word);
        self.thresholds[group] = heap[0];
        true
    }
}

fn replace_top(heap: &mut [u64], word: u64) {
    let mut at = 0;
    while let Some(&left) = heap.get(2 * at + 1) {
        let child = 2 * at + 1 + usize::from(heap.get(2 * at + 2).is_some_and(|&r| r > left));
        if heap[child] <= word {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = word;
}

impl GroupTopK {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let mut node = GroupTopK {
            keys: spec.get("keys").ids()?,
            n: spec.get("n").count()?.max(1),
            by: spec.get("by").ids()?.first().copied(),
            descending: spec.get("descending").flag(),
            ties: spec.get("ties").flag(),
            firsts: spec.get("firsts").flag(),
            threshold: None,
        };
        let by = node.by.filter(|_| node.keys.is_empty() && !node.firsts);
        node.threshold = by.and_then(|id| Threshold::new(id, node.descending, node.n));
        Ok(node)
    }

    /// The rows that stay, in order.
    fn select(&self, groups: &Groups, by: Option<SortKey>) -> Result<Vec<u32>> {
        let (ids, mut best) = (groups.ids(), Heaps::new(groups.count(), self.n));
        let (mut admitted, backward) = (Vec::new(), self.descending && by.is_none());
        let mut tiles: Vec<_> = ranges(ids.len(), TILE_ROWS).collect();
        if backward {
            tiles.reverse();
        }
        for tile in tiles {
            let (start, ids) = (tile.start as u32, &ids[tile.clone()]);
            let words = match &by {
                Some(key) => key.slice(tile).words()?,
                None => vec![0; ids.len()],
            };
            let mut rows = best.candidates(ids, &words, self.ties);
            if backward {
                rows.reverse();
            }
            rows.iter().for_each(|&row| prefetch(&best.heaps[ids[row as usize] as usize * self.n]));
            for row in rows {
                let (id, word) = (ids[row as usize], words[row as usize]);
                if best.admit(id as usize, word, self.ties) {
                    admitted.push((start + row, id, word));
                }
            }
        }
        let leads =
            |&(_, id, word): &(u32, u32, u64)| i32::from(word <= best.thresholds[id as usize]);
        let kept = true_rows(&Vec::from_iter(admitted.iter().map(leads)));
        let mut stay: Vec<_> = kept.into_iter().map(|at| admitted[at as usize].0).collect();
        if self.firsts {
            stay.extend(groups.first());
        }
        stay.sort();
        stay.dedup();
        Ok(stay)
    }

    /// Reads on until the input ends or there are too many candidates.
    fn list(
        self: &Arc<Self>,
        input: &mut impl Iterator<Item = Result<Part>>,
        context: &Context,
    ) -> Result<Option<Batch>> {
        let thin = |parts: Vec<Part>| {
            let this = self.clone();
            context.offload(Part::effort(&parts), move || this.merge_parts(parts))
        };
        let (mut partial, mut empty) = (PartialAggregation::new(self, context), None);
        for part in input {
            let part = part?;
            if part.batch().rows() == 0 {
                empty = Some(part.batch().clone());
            } else if partial.push(part)? {
                let list = thin(partial.take()?)?;
                let is_large = list.bytes() > context.budget.partition_bytes().max(1 << 20);
                if is_large || list.rows() > CANDIDATE_BATCHES * context.settings.batch_rows {
                    return Ok(Some(list));
                }
                partial.keep(list);
            }
        }
        let (parts, _reservation) = partial.finish()?;
        if parts.is_empty() { Ok(empty) } else { thin(parts).map(Some) }
    }
}

impl Reducer for GroupTopK {
    fn keys(&self) -> &[Id] {
        &self.keys
    }

    /// The rows of consecutive batches that stay. Only keys are joined up to find them.
    fn reduce(&self, batches: &[Batch]) -> Result<Batch> {
        let rows: usize = batches.iter().map(Batch::rows).sum();
        let whole = |&id: &Id| {
            let parts = batches.iter().map(|batch| batch.get(id).cloned());
            Column::concat(&parts.collect::<Result<Vec<_>>>()?)
        };
        let groups = Groups::by(&self.keys.iter().map(whole).collect::<Result<Vec<_>>>()?, rows)?;
        if groups.count().saturating_mul(self.n) >= 4 * rows {
            return Batch::concat(batches);
        }
        let key = |id| SortKey::new(whole(id)?, self.descending).sliceable();
        let (stay, mut start) = (self.select(&groups, self.by.as_ref().map(key).transpose()?)?, 0);
        let kept = batches.iter().map(|batch| {
            let end = start + batch.rows() as u32;
            let [from, to] = [start, end].map(|edge| stay.partition_point(|&row| row < edge));
            let rows: Vec<_> = stay[from..to].iter().map(|row| row - start).collect();
            start = end;
            batch.take(&rows)
        });
        Batch::concat(&kept.collect::<Vec<_>>())
    }

    fn merge(&self, reduced: Vec<Batch>) -> Result<Batch> {
        self.reduce(&reduced)
    }
}

impl Node for GroupTopK {
    fn describe(&self, names: &Names) -> String {
        let end = match (self.by, self.descending) {
            (Some(id), false) => format!("least {} of {}", self.n, names.of(id)),
            (Some(id), true) => format!("greatest {} of {}", self.n, names.of(id)),
            (None, false) => format!("first {}", self.n),
            (None, true) => format!("last {}", self.n),
        };
        format!("top-k: the {end}{}", names.by(&self.keys))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        needed.extend(self.keys.iter().chain(&self.by));
        true
    }

    fn routes(&self) -> Vec<Route> {
        // A group may give no rows.
        vec![Route { effect: Effect::Exact, ..Route::by_keys(&self.keys) }]
    }

    /// Each run gives more candidates than it need, which does no harm.
    fn is_row_wise(&self) -> bool {
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let (this, driver) = (Arc::<GroupTopK>::from(self), context.clone());
        let alone = this.clone();
        let input = Threshold::admitted(this.threshold.clone(), input);
        let mut parts = input.results(move |batch| alone.start(batch));
        let lists = std::iter::from_fn(move || this.list(&mut parts, &driver).transpose());
        let size = context.batch_size();
        Ok(Stream::new(context, each_of(lists, move |list| split(list.retain(&keep), size))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn least_two(ties: bool, firsts: bool) -> Vec<i32> {
        let node = GroupTopK {
            keys: vec![0],
            n: 2,
            by: Some(1),
            descending: false,
            ties,
            firsts,
            threshold: None,
        };
        let columns = vec![ints([1, 1, 2, 1, 1, 1]), ints([9, 5, 7, 3, 5, 8]), ints(0..6)];
        let batch = Batch::positional(6, columns);
        integers(node.reduce(&[batch.slice(0..2), batch.slice(2..6)]).unwrap().get(2).unwrap())
    }

    #[test]
    fn the_best_rows_stay_in_their_order_with_ties_and_first_rows_on_request() {
        assert_eq!(least_two(false, false), [1, 2, 3]);
        assert_eq!(least_two(true, false), [1, 2, 3, 4]);
        assert_eq!(least_two(false, true), [0, 1, 2, 3]);
    }

    #[test]
    fn a_heap_keeps_the_least_words() {
        let mut best = Heaps::new(1, 5);
        for word in (0..100).map(|x| x * 37 % 100) {
            best.admit(0, word, false);
        }
        best.heaps.sort_unstable();
        assert_eq!(best.heaps, [0, 1, 2, 3, 4]);
    }
}
