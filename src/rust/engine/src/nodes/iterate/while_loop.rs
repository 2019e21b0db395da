//! Repeats assignments on each row while its test is true.
//!
//! A tile of rows goes through all its rounds while it is in the CPU's cache. Rows leave the tile
//! as they finish, so nothing is computed, and no warning raised, for a row that has stopped.

use std::sync::Arc;

use super::lanes::Lanes;
use crate::data::{Batch, Column, Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Morsel, Stream};
use crate::expr::{Expr, Names};
use crate::fast::Path;
use crate::plan::Node;
use crate::simd::vectorised;
use crate::spec::Spec;
use crate::task::{check, par_map, ranges, warn};

const TILE_ROWS: usize = 2048;

pub struct WhileLoop {
    /// The loop's variables, which are also its results.
    pub(super) ids: Vec<Id>,
    /// The columns that give the variables their values before the first round.
    start: Vec<Id>,
    /// The columns that give them their values after each round.
    pub(super) next: Vec<Id>,
    pub(super) test: Expr,
    pub(super) body: Vec<(Id, Expr)>,
    pub(super) times: usize,
}

/// The rows of a tile that have left the loop.
struct Finished {
    /// For each variable, its last values in the order that their rows left.
    pieces: Vec<Vec<Column>>,
    /// For each row of the tile, its place in that order.
    places: Vec<u32>,
    count: u32,
}

impl Finished {
    fn add(&mut self, values: Vec<Column>, rows: impl Iterator<Item = u32>) {
        self.pieces.iter_mut().zip(values).for_each(|(pieces, value)| pieces.push(value));
        for row in rows {
            self.places[row as usize] = self.count;
            self.count += 1;
        }
    }

    fn in_row_order(self) -> Result<Vec<Column>> {
        self.pieces.iter().map(|pieces| Ok(Column::concat(pieces)?.take(&self.places))).collect()
    }
}

/// The rows whose flag is true, and the others. It has no branch to mispredict.
fn partition(flags: &[i32]) -> (Vec<u32>, Vec<u32>) {
    let (mut going, mut stopped, mut kept) = (vec![0; flags.len()], vec![0; flags.len()], 0);
    for (row, &flag) in flags.iter().enumerate() {
        going[kept] = row as u32;
        stopped[row - kept] = row as u32;
        kept += usize::from(flag == 1);
    }
    going.truncate(kept);
    stopped.truncate(flags.len() - kept);
    (going, stopped)
}

impl WhileLoop {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let assignment = |item: &Spec| {
            item.check("assignment", "ids expr")?;
            Ok((item.get("ids").id()?, Expr::parse(item.get("expr"))?))
        };
        Ok(WhileLoop {
            ids: spec.get("ids").ids()?,
            start: spec.get("start").ids()?,
            next: spec.get("next").ids()?,
            test: Expr::parse(spec.get("test"))?,
            body: spec.get("body").items().map(assignment).collect::<Result<_>>()?,
            times: spec.get("times").count()?,
        })
    }

    /// The columns that a round starts with: the variables, and others that it reads.
    fn carried(&self) -> Ids {
        let mut ids = self.test.reads();
        ids.extend(self.ids.iter().chain(&self.next));
        ids.extend(self.body.iter().flat_map(|(_, expr)| expr.reads()));
        ids.retain(|id| self.body.iter().all(|(made, _)| made != id));
        ids
    }

    fn assign(&self, batch: &mut Batch, from: &[Id]) -> Result<()> {
        let values = batch.get_all(from)?;
        self.ids.iter().zip(values).for_each(|(&id, value)| batch.set(id, value));
        Ok(())
    }

    /// The last values of the variables.
    fn finish_tile(&self, mut live: Batch, carried: &Ids) -> Result<Vec<Column>> {
        let mut rows: Vec<u32> = (0..live.rows() as u32).collect();
        let pieces = vec![Vec::new(); self.ids.len()];
        let mut finished = Finished { pieces, places: rows.clone(), count: 0 };
        for round in 0.. {
            check()?;
            let test = self.test.evaluate(&live)?;
            let flags: &[i32] = test.cells()?;
            let going = vectorised(
                #[inline(always)]
                || flags.iter().fold(0, |count, &flag| count + u32::from(flag == 1)),
            );
            if going == 0 {
                break;
            }
            if round == self.times {
                warn(&format!("`.cond` was still true for some rows after `.times` = {round}."));
                break;
            }
            if (going as usize) < rows.len() {
                let (going, stopped) = partition(flags);
                let values = live.get_all(&self.ids)?.into_iter().map(|x| x.take(&stopped));
                finished.add(values.collect(), stopped.iter().map(|&at| rows[at as usize]));
                rows = going.iter().map(|&at| rows[at as usize]).collect();
                live = live.take(&going);
            }
            for (id, expr) in &self.body {
                live.set(*id, expr.evaluate(&live)?);
            }
            self.assign(&mut live, &self.next)?;
            live = live.retain(carried);
        }
        finished.add(live.get_all(&self.ids)?, rows.into_iter());
        finished.in_row_order()
    }

    fn finish_tiles(&self, live: &Batch, carried: &Ids) -> Result<Vec<Column>> {
        let tiles = par_map(ranges(live.rows(), TILE_ROWS), |rows| {
            self.finish_tile(live.slice(rows), carried)
        })?;
        concat_each(&tiles)
    }

    /// As [`WhileLoop::finish_tiles`], which gets only the rows that [`Lanes`] is unsure of.
    fn finish_quickly(&self, live: &Batch, carried: &Ids) -> Result<Vec<Column>> {
        let lanes = Path::LoopLanes.taken(true).then(|| Lanes::compile(self, live)).flatten();
        let Some(lanes) = lanes else { return self.finish_tiles(live, carried) };
        let (values, unsure) = lanes.run(live.rows())?;
        if unsure.is_empty() {
            return Ok(values);
        }
        let mut places: Vec<u32> = (0..live.rows() as u32).collect();
        unsure.iter().zip(live.rows() as u32..).for_each(|(&row, at)| places[row as usize] = at);
        let both = concat_each(&[values, self.finish_tiles(&live.take(&unsure), carried)?])?;
        Ok(both.iter().map(|column| column.take(&places)).collect())
    }

    /// A batch that may be `alone` is cut up, to keep every thread busy.
    fn apply(&self, mut batch: Batch, alone: bool) -> Result<Batch> {
        self.assign(&mut batch, &self.start)?;
        let carried = self.carried();
        let live = batch.clone().retain(&carried);
        let size = if alone { TILE_ROWS } else { usize::MAX };
        let parts = par_map(ranges(live.rows(), size), |rows| {
            self.finish_quickly(&live.slice(rows), &carried)
        })?;
        self.ids.iter().zip(concat_each(&parts)?).for_each(|(&id, value)| batch.set(id, value));
        Ok(batch)
    }
}

/// Joins one or more parts, each of which has a column for every variable.
fn concat_each(parts: &[Vec<Column>]) -> Result<Vec<Column>> {
    let whole =
        |at: usize| Column::concat(&Vec::from_iter(parts.iter().map(|part| part[at].clone())));
    (0..parts[0].len()).map(whole).collect()
}

impl Node for WhileLoop {
    fn describe(&self, names: &Names) -> String {
        let body: Vec<_> = self.body.iter().map(|(_, expr)| expr.describe(names)).collect();
        let (test, variables) = (self.test.describe(names), names.list(&self.ids));
        format!("while {test}, update {variables}: {}", body.join("; "))
    }

    fn name_columns(&self, names: &mut Names) {
        for (id, expr) in &self.body {
            names.derive(*id, |names| expr.describe(names));
        }
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        let used = self.ids.iter().any(|id| needed.contains(id));
        if used {
            needed.extend(self.carried().iter().chain(&self.start));
            self.ids.iter().for_each(|id| _ = needed.remove(id));
        }
        used
    }

    fn commutes_with_filter(&self) -> bool {
        true
    }

    fn commutes_with_limit(&self) -> bool {
        true
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        // Even one row may loop for ever. Each morsel counts as a full one, so that the pool runs
        // it and the driver stays free to be interrupted.
        let full = context.settings.batch_rows;
        let morsel = move |batch: Batch| Morsel::pending(full, move |emit| emit(batch));
        let input = input.in_order(|batches| batches.map(move |batch| batch.map(morsel)));
        Ok(input.map(move |batch| {
            let alone = batch.rows() < full;
            Ok(self.apply(batch, alone)?.retain(&keep))
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;
    use crate::task;
    use crate::testing::*;

    /// Doubles `a` while it is below `b`.
    fn doubling(factor: i32, times: i32) -> Spec {
        fields([
            ("op", string("while")),
            ("ids", numbers([3])),
            ("start", numbers([1])),
            ("next", numbers([4])),
            ("test", call("<", [col(3), col(2)])),
            (
                "body",
                list([fields([("ids", numbers([4])), ("expr", call("*", [col(3), lit(factor)]))])]),
            ),
            ("times", numbers([times])),
        ])
    }

    #[test]
    fn each_row_stops_by_itself() {
        let result = run(&plan_over_ab(vec![doubling(2, 100)], [3]));
        assert_eq!(integers(result.get(3).unwrap()), [8, 8, 12, 8, 10]);
    }

    #[test]
    fn only_a_row_that_is_cut_short_warns() {
        let warnings = |times| {
            task::run(None, || Ok(run(&plan_over_ab(vec![doubling(2, times)], [3])))).warnings
        };
        assert_eq!([warnings(2).len(), warnings(3).len()], [1, 0]);
    }

    #[test]
    fn the_host_stops_an_endless_loop_on_one_row() {
        let context = context_stopping();
        let node = WhileLoop { times: usize::MAX, ..WhileLoop::parse(&doubling(1, 0)).unwrap() };
        let input = Stream::of_batch(&context, Batch::new(1, [(1, ints([1])), (2, ints([2]))]));
        let output = Box::new(node).run(input, Arc::default(), &context).unwrap();
        assert_eq!(output.concat().unwrap_err(), Error::Stopped);
    }
}
