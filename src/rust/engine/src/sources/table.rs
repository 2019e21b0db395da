//! Reads stored columns without a copy: a data frame of the host, or a cached result.

use std::rc::Rc;

use crate::data::{Batch, BatchSize, Id, Ids, effort, true_rows};
use crate::error::{Error, Result, spread};
use crate::exec::{Context, Emit, Morsel, Stream, split};
use crate::expr::{Expr, Names};
use crate::fast::Path;
use crate::memory::{Piece, Size, Stored};
use crate::meter::{Meter, Skipped};
use crate::plan::Source;
use crate::spec::Spec;
use crate::task::{self, TASK_ROWS, par_map, ranges};

const SAMPLE_ROWS: usize = 1024;

pub struct TableScan {
    rows: usize,
    columns: Vec<(Id, Rc<Stored>)>,
    /// Predicates that follow the scan, and that can neither fail nor warn.
    filters: Vec<Expr>,
}

impl TableScan {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let columns: Vec<_> =
            spec.get("columns").items().map(Spec::stored).collect::<Result<_>>()?;
        let columns = spec.get("ids").ids()?.into_iter().zip(columns).collect();
        Ok(TableScan { rows: spec.get("rows").count()?, columns, filters: Vec::new() })
    }

    fn sampled_rows(&self) -> Vec<u32> {
        (0..self.rows as u32).step_by((self.rows / SAMPLE_ROWS) | 1).collect()
    }

    /// The rows that pass the filters, if they are so few that it pays to encode only their text.
    fn few_rows(&self, context: &Context) -> Result<Option<Batch>> {
        let tested = Ids::from_iter(self.filters.iter().flat_map(Expr::reads));
        let picker = |(id, x): &(Id, Rc<Stored>)| x.picker().filter(|_| !tested.contains(id));
        let is_in_memory = self.columns.iter().all(|(_, stored)| stored.size() == Size::default());
        if tested.is_empty() || !is_in_memory || self.columns.iter().all(|x| picker(x).is_none()) {
            return Ok(None);
        }
        let loaded = self.columns.iter().filter(|column| picker(column).is_none());
        let loaded = loaded.map(|(id, stored)| Ok((*id, stored.column()?)));
        let loaded = Batch::new(self.rows, loaded.collect::<Result<Vec<_>>>()?);
        let (filters, keys) = (self.filters.clone(), loaded.clone().retain(&tested));
        let sample = self.sampled_rows();
        if !Path::LateText.taken(4 * passing(&filters, &keys.take(&sample))?.len() <= sample.len())
        {
            return Ok(None);
        }
        let parts = ranges(self.rows, context.settings.batch_rows);
        let (rows, kept) = context.offload(self.rows, move || {
            let rows = par_map(parts, |part| {
                let rows = passing(&filters, &keys.slice(part.clone()))?;
                Ok(Vec::from_iter(rows.iter().map(|row| row + part.start as u32)))
            })?;
            let rows = rows.concat();
            loaded.par_take(&rows).map(|kept| (rows, kept))
        })?;
        Meter::current().skip(Skipped { rows: self.rows - rows.len(), ..Skipped::default() });
        let picked = self.columns.iter().filter_map(|column| Some((column.0, picker(column)?)));
        let picked = picked.map(|(id, pick)| Ok((id, pick(&rows)?)));
        Ok(Some(kept.with(picked.collect::<Result<Vec<_>>>()?)))
    }

    /// Batches of at most `size` rows, which any thread can read without a query.
    pub fn batches(
        &self,
        size: usize,
    ) -> Result<impl Iterator<Item = Result<Batch>> + Send + use<>> {
        let cut = move |all: Batch| BatchSize::new(size, usize::MAX).cut(all);
        Ok(self.segments()?.into_iter().flat_map(move |segment| spread(segment.load().map(cut))))
    }

    /// Segments of rows that end wherever a piece of any column ends.
    fn segments(&self) -> Result<Vec<Segment>> {
        let mut columns = Vec::new();
        for (id, stored) in &self.columns {
            columns.push((*id, stored.unread_pieces()?.into_iter().peekable(), 0));
        }
        let (mut segments, mut left) = (Vec::new(), self.rows);
        while left > 0 || segments.is_empty() {
            let mut unread = columns.iter_mut().map(|(_, pieces, start)| {
                pieces.peek().map(|piece| piece.rows() - *start).ok_or_else(too_short)
            });
            let rows = unread.try_fold(left, |rows, unread| unread.map(|n| rows.min(n)))?;
            let heads = columns.iter_mut().filter_map(|(id, pieces, start)| {
                let head = (*id, pieces.peek()?.clone(), *start);
                let finished = pieces.next_if(|piece| piece.rows() == *start + rows);
                *start = if finished.is_some() { 0 } else { *start + rows };
                Some(head)
            });
            segments.push(Segment { rows, columns: heads.collect() });
            left -= rows;
        }
        Ok(segments)
    }
}

fn passing(filters: &[Expr], batch: &Batch) -> Result<Vec<u32>> {
    let mut all = vec![1; batch.rows()];
    for filter in filters {
        let flags = filter.evaluate(batch)?;
        all.iter_mut().zip(flags.cells::<i32>()?.iter()).for_each(|(all, flag)| *all &= flag);
    }
    Ok(true_rows(&all))
}

fn too_short() -> Error {
    Error::internal("A stored column is shorter than its table.")
}

struct Segment {
    rows: usize,
    /// The piece of each column, and where in it the segment starts.
    columns: Vec<(Id, Piece, usize)>,
}

impl Segment {
    fn load(&self) -> Result<Batch> {
        let columns = self
            .columns
            .iter()
            .map(|(id, piece, start)| Ok((*id, piece.load()?.slice(*start..start + self.rows))));
        Ok(Batch::new(self.rows, columns.collect::<Result<Vec<_>>>()?))
    }

    fn morsels(self, size: BatchSize) -> Box<dyn Iterator<Item = Morsel>> {
        let on_disk = self.columns.iter().map(|(_, piece, _)| match piece {
            Piece::Memory(_) => 0,
            Piece::Disk(spilled) => spilled.bytes(),
        });
        let bytes: usize = on_disk.sum();
        if bytes == 0
            && let Ok(batch) = self.load()
        {
            return Box::new(split(batch, size));
        }
        let effort = self.rows.max(effort(1, bytes));
        let read = move |emit: Emit| size.cut(self.load()?).try_for_each(emit);
        Box::new(std::iter::once(Morsel::pending(effort, read)))
    }
}

impl Source for TableScan {
    fn describe(&self, names: &Names) -> String {
        format!(
            "scan table of {} rows: {}",
            self.rows,
            names.list(self.columns.iter().map(|(id, _)| id))
        )
    }

    fn prune(&mut self, needed: &Ids) {
        self.columns.retain(|(id, _)| needed.contains(id));
    }

    fn rows(&self) -> Option<usize> {
        Some(self.rows)
    }

    fn share(&self, predicates: &[&Expr], _: f64) -> Option<f64> {
        let tests = predicates.iter().map(|&test| test.is_repeatable().then(|| test.clone()));
        let (tests, rows) = (tests.collect::<Option<Vec<_>>>()?, self.sampled_rows());
        let reads = Ids::from_iter(tests.iter().flat_map(Expr::reads));
        let columns = self.columns.iter().filter(|(id, _)| reads.contains(id));
        let columns = columns.map(|(id, stored)| Some((*id, stored.sample(&rows)?)));
        let sample = Batch::new(rows.len(), columns.collect::<Option<Vec<_>>>()?);
        // A warning or an error is left for the rows that really cause it.
        let passed = task::run(None, || passing(&tests, &sample)).result.ok()?.len();
        Some((passed as f64).max(0.5) / rows.len().max(1) as f64)
    }

    fn states_rows(&self) -> bool {
        true
    }

    fn takes_hints(&self) -> bool {
        let has_text = || self.columns.iter().any(|(_, stored)| stored.picker().is_some());
        Path::LateText.taken(self.rows >= TASK_ROWS) && has_text()
    }

    fn hint_filter(&mut self, predicate: &Expr) {
        self.filters.extend(predicate.is_total().then(|| predicate.clone()));
    }

    fn open(self: Box<Self>, context: &Context) -> Result<Stream> {
        if let Some(rows) = self.few_rows(context)? {
            return Ok(Stream::of_batch(context, rows));
        }
        let size = context.batch_size();
        let morsels = self.segments()?.into_iter().flat_map(move |segment| segment.morsels(size));
        Ok(Stream::new(context, morsels.map(Ok)))
    }
}
