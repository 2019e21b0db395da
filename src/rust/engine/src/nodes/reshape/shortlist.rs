//! Top-k by group: drops the rows that cannot be among the first `n` of their group.
//!
//! What is left keeps its order, and is ranked exactly by the nodes that follow. So a spare row
//! does no harm, and a list that grows too long is passed on and started again.

use std::sync::Arc;

use super::each_of;
use crate::data::{Batch, Column, Id, Ids};
use crate::error::Result;
use crate::exec::task::{par_map, ranges};
use crate::exec::{Batches, Context, Stream, split};
use crate::keys::{Groups, SortKey, Span};
use crate::memory::footprint;
use crate::nodes::filter::true_rows;
use crate::plan::{Names, Node};
use crate::spec::Spec;

const STRIP_ROWS: usize = 1024;
/// How many batches' worth of rows may wait to be thinned, and may be on the list.
const WAITING_BATCHES: usize = 16;
const LISTED_BATCHES: usize = 32;

pub struct Shortlist {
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
}

/// The `n` least words of each group so far.
struct Leaders {
    n: usize,
    /// A max-heap for each group, padded with the greatest word.
    heaps: Vec<u64>,
    /// The top of each heap, kept apart because most rows need nothing else.
    bars: Vec<u64>,
    /// How many of each group were admitted with the greatest word, which the padding hides.
    greatest: Vec<u32>,
}

impl Leaders {
    fn new(groups: usize, n: usize) -> Self {
        let (heaps, bars) = (vec![u64::MAX; groups * n], vec![u64::MAX; groups]);
        Leaders { n, heaps, bars, greatest: vec![0; groups] }
    }

    /// The positions of the words that may lead their groups. It has no branch to mispredict.
    fn contenders(&self, ids: &[u32], words: &[u64], ties: bool) -> Vec<u32> {
        let contends = |(&id, &word): (&u32, &u64)| {
            i32::from(word.saturating_add(u64::from(!ties)) <= self.bars[id as usize])
        };
        true_rows(&Vec::from_iter(ids.iter().zip(words).map(contends)))
    }

    /// Whether the word leads its group so far.
    #[inline(always)]
    fn admit(&mut self, group: usize, word: u64, ties: bool) -> bool {
        if word.saturating_add(u64::from(!ties)) > self.bars[group] {
            return false;
        }
        if word == u64::MAX {
            self.greatest[group] += 1;
            return ties || self.greatest[group] as usize <= self.n;
        }
        let heap = &mut self.heaps[group * self.n..][..self.n];
        replace_top(heap, word);
        self.bars[group] = heap[0];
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

impl Shortlist {
    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(Shortlist {
            keys: spec.get("keys").ids()?,
            n: spec.get("n").count()?.max(1),
            by: spec.get("by").ids()?.first().copied(),
            descending: spec.get("descending").flag(),
            ties: spec.get("ties").flag(),
            firsts: spec.get("firsts").flag(),
        })
    }

    /// The rows that stay, in order.
    fn select(&self, groups: &Groups, words: &[u64]) -> Vec<u32> {
        let (ids, mut leaders) = (groups.ids(), Leaders::new(groups.count(), self.n));
        let (mut stay, backward) = (Vec::new(), self.descending && self.by.is_none());
        let mut strips: Vec<_> = ranges(ids.len(), STRIP_ROWS).collect();
        if backward {
            strips.reverse();
        }
        for strip in strips {
            let mut rows =
                leaders.contenders(&ids[strip.clone()], &words[strip.clone()], self.ties);
            if backward {
                rows.reverse();
            }
            for row in rows.into_iter().map(|row| strip.start + row as usize) {
                if leaders.admit(ids[row] as usize, words[row], self.ties) {
                    stay.push(row as u32);
                }
            }
        }
        let leads = |&row: &u32| words[row as usize] <= leaders.bars[ids[row as usize] as usize];
        let kept = true_rows(&Vec::from_iter(stay.iter().map(leads).map(i32::from)));
        let mut stay: Vec<_> = kept.into_iter().map(|at| stay[at as usize]).collect();
        if self.firsts {
            stay.extend(groups.first());
        }
        stay.sort();
        stay.dedup();
        stay
    }

    /// The rows of consecutive batches that stay. Only keys are joined up to find them.
    fn thin(&self, batches: &[Batch]) -> Result<Batch> {
        let rows: usize = batches.iter().map(Batch::rows).sum();
        let whole = |&id: &Id| {
            let parts = batches.iter().map(|batch| batch.get(id).cloned());
            Column::concat(&parts.collect::<Result<Vec<_>>>()?)
        };
        let groups = Groups::by(&self.keys.iter().map(whole).collect::<Result<Vec<_>>>()?, rows)?;
        if groups.count().saturating_mul(self.n) >= 4 * rows {
            return Batch::concat(batches);
        }
        let words = match &self.by {
            Some(id) => SortKey::new(whole(id)?, self.descending).words()?,
            None => vec![0; rows],
        };
        let (stay, mut start) = (self.select(&groups, &words), 0);
        let kept = batches.iter().map(|batch| {
            let end = start + batch.rows() as u32;
            let [from, to] = [start, end].map(|edge| stay.partition_point(|&row| row < edge));
            let rows: Vec<_> = stay[from..to].iter().map(|row| row - start).collect();
            start = end;
            batch.take(&rows)
        });
        Batch::concat(&kept.collect::<Vec<_>>())
    }

    fn thin_in_spans(&self, batches: &[Batch], rows: usize) -> Result<Batch> {
        let spans = Span::of(batches, &self.keys)?.cut(batches, rows);
        let mut thinned = par_map(spans, |span| self.thin(span))?;
        if thinned.len() == 1 { Ok(thinned.swap_remove(0)) } else { self.thin(&thinned) }
    }

    fn thin_alone(&self, batch: Batch) -> Result<Batch> {
        let groups = Groups::estimate(std::slice::from_ref(&batch), &self.keys)?;
        if batch.rows() == 0 || (batch.rows() > 1 << 12 && 16 * groups > batch.rows()) {
            return Ok(batch);
        }
        let thinned = self.thin(std::slice::from_ref(&batch))?;
        drop(batch);
        Ok(thinned.trimmed())
    }

    /// Reads on until the input ends or the list is too long.
    fn list(self: &Arc<Self>, input: &mut Batches, context: &Context) -> Result<Option<Batch>> {
        let batch_rows = context.settings.batch_rows;
        let thin = |held: Vec<Batch>| {
            let (this, rows) = (self.clone(), held.iter().map(Batch::rows).sum());
            context.offload(rows, move || {
                let thinned =
                    if rows == 0 { held[0].clone() } else { this.thin_in_spans(&held, rows)? };
                drop(held);
                Ok(thinned.trimmed())
            })
        };
        let least = WAITING_BATCHES * batch_rows;
        let (mut held, mut waiting, mut due) = (Vec::new(), 0, least);
        let mut reservation = context.budget.for_work();
        for batch in input {
            let batch = batch?;
            waiting += batch.rows().max(batch_rows / 16);
            let pressed = !reservation.grow(footprint(&batch)) && waiting > least;
            held.push(batch);
            if waiting > due {
                let patience = Span::of(&held, &self.keys)?.patience(batch_rows);
                due = due.max(patience.min(2 * waiting));
            }
            if pressed || waiting > due {
                let list = thin(held)?;
                if list.rows() > LISTED_BATCHES * batch_rows {
                    return Ok(Some(list));
                }
                (waiting, due) = (0, least.max(2 * list.rows()));
                reservation.clear();
                held = vec![list];
            }
        }
        (!held.is_empty()).then(|| thin(held)).transpose()
    }
}

impl Node for Shortlist {
    fn describe(&self, names: &Names) -> String {
        let end = match (self.by, self.descending) {
            (Some(id), false) => format!("least {} of {}", self.n, names.of(id)),
            (Some(id), true) => format!("greatest {} of {}", self.n, names.of(id)),
            (None, false) => format!("first {}", self.n),
            (None, true) => format!("last {}", self.n),
        };
        format!("shortlist the {end}{}", names.by(&self.keys))
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        needed.extend(self.keys.iter().chain(&self.by));
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let (this, driver) = (Arc::<Shortlist>::from(self), context.clone());
        let alone = this.clone();
        let mut batches = input.map(move |batch| alone.thin_alone(batch)).batches();
        let lists = std::iter::from_fn(move || this.list(&mut batches, &driver).transpose());
        let size = context.settings.batch_rows;
        Ok(Stream::new(context, each_of(lists, move |list| split(list.retain(&keep), size))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn least_two(ties: bool, firsts: bool) -> Vec<i32> {
        let node = Shortlist { keys: vec![0], n: 2, by: Some(1), descending: false, ties, firsts };
        let columns = vec![ints([1, 1, 2, 1, 1, 1]), ints([9, 5, 7, 3, 5, 8]), ints(0..6)];
        let batch = Batch::positional(6, columns);
        integers(node.thin(&[batch.slice(0..2), batch.slice(2..6)]).unwrap().get(2).unwrap())
    }

    #[test]
    fn leaders_stay_in_their_order_with_ties_and_first_rows_on_request() {
        assert_eq!(least_two(false, false), [1, 2, 3]);
        assert_eq!(least_two(true, false), [1, 2, 3, 4]);
        assert_eq!(least_two(false, true), [0, 1, 2, 3]);
    }

    #[test]
    fn a_heap_keeps_the_least_words() {
        let mut leaders = Leaders::new(1, 5);
        for word in (0..100).map(|x| x * 37 % 100) {
            leaders.admit(0, word, false);
        }
        leaders.heaps.sort_unstable();
        assert_eq!(leaders.heaps, [0, 1, 2, 3, 4]);
    }
}
