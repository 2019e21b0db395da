//! The only crate that knows R: its entry points, and vectors to columns and back.
//!
//! The rules about threads and R's jumps are in [`session`].

mod allocator;
mod api;
mod blas;
mod export;
mod fast;
mod files;
mod groups;
mod import;
mod iterate;
mod kernel;
mod memory;
mod model;
mod pages;
mod places;
mod profile;
mod scalars;
mod session;
mod spec;
mod stable;
mod stages;
mod stream;
mod to_r;
mod wire;

use std::rc::Rc;

use extendr_api::prelude::*;
use millrace_engine::data::{Batch, Column};
use millrace_engine::error::Result;
use millrace_engine::memory::Stored;
use millrace_engine::query::prepare;
use millrace_engine::spec::Spec;

use crate::session::entry;
use crate::spec::parse;
use crate::to_r::{ToR, record};

/// Lets the engine borrow vectors. Each is converted when a query first reads it.
#[extendr]
fn rust_store(vectors: List) -> Robj {
    let store = |vector: Robj| {
        let picker = import::picker(&vector);
        Stored::lazy(Box::new(move || import::column(&vector)), picker)
    };
    entry(|| handles(vectors.values().map(store)))
}

/// A list of stored columns as bare vectors.
#[extendr]
fn rust_export(columns: Robj, settings: Robj) -> Robj {
    entry(|| {
        let columns: Vec<_> = parse(&columns)?.items().map(Spec::stored).collect::<Result<_>>()?;
        let mut vectors = Vec::new();
        // What is on disk comes into memory a column at a time.
        for together in columns.chunk_by(|a, b| a.size().disk + b.size().disk == 0) {
            let pieces: Vec<_> = together.iter().map(|x| x.pieces()).collect::<Result<_>>()?;
            let long = pieces.iter().flatten().map(Column::rows).sum::<usize>() > export::COPY_ROWS;
            let context = long.then(|| session::context(&parse(&settings)?)).transpose()?;
            vectors.extend(export::vectors(pieces, context.as_ref())?);
        }
        Ok(vectors)
    })
}

/// Starts a plan, and returns its cursor. `on_demand` says that the reader may stop early.
#[extendr]
fn rust_open(plan: Robj, settings: Robj, on_demand: bool) -> Robj {
    entry(|| {
        let context = session::context(&parse(&settings)?)?;
        let cursor = prepare(&parse(&plan)?)?.open(&context, on_demand)?;
        Ok(Spec::Cursor(Rc::new(cursor)))
    })
}

/// The next batch, or `NULL` at the end.
#[extendr]
fn rust_next(cursor: Robj) -> Robj {
    entry(|| parse(&cursor)?.cursor()?.next()?.as_ref().map(export::batch).transpose())
}

/// As [`rust_next`], with small batches joined into one of up to `rows` rows.
#[extendr]
fn rust_fill(cursor: Robj, rows: Robj) -> Robj {
    entry(|| match &parse(&cursor)?.cursor()?.fill(parse(&rows)?.count()?)?[..] {
        [] => ().to_r(),
        batches => export::batches(batches),
    })
}

/// Some columns, by position from 0, of one more batch, which stays in the cursor.
#[extendr]
fn rust_peek(cursor: Robj, positions: Robj) -> Robj {
    entry(|| match parse(&cursor)?.cursor()?.peek()? {
        Some(batch) => export::batch(&batch.relabel(&parse(&positions)?.ids()?, 0..)?),
        None => ().to_r(),
    })
}

/// Stores all that is left of a query. Returns `NULL` as soon as the columns `weighed`, by
/// position from 0, would take more than `most` bytes in R.
#[extendr]
fn rust_drain(cursor: Robj, weighed: Robj, most: f64) -> Robj {
    entry(|| {
        let drained = parse(&cursor)?.cursor()?.drain(&parse(&weighed)?.ids()?, most as usize)?;
        drained.map(|(rows, columns)| stored(rows, columns)).transpose()
    })
}

/// Stores the next batch, or returns `NULL` at the end.
#[extendr]
fn rust_hold(cursor: Robj) -> Robj {
    let hold = |batch: Batch| {
        let columns = batch.columns().iter().map(|(_, column)| Stored::of(vec![column.clone()]));
        stored(batch.rows(), columns.collect())
    };
    entry(|| parse(&cursor)?.cursor()?.next()?.map(hold).transpose())
}

fn handles(columns: impl IntoIterator<Item = Stored>) -> Result<Vec<Robj>> {
    columns.into_iter().map(|column| Spec::Stored(Rc::new(column)).to_r()).collect()
}

fn stored(rows: usize, columns: Vec<Stored>) -> Result<Robj> {
    record!(rows = rows as i32, columns = handles(columns)?)
}

#[extendr]
fn rust_close(cursor: Robj) -> Robj {
    entry(|| {
        parse(&cursor)?.cursor()?.close();
        Ok(())
    })
}

/// The nodes of the optimised plan.
#[extendr]
fn rust_explain(plan: Robj) -> Robj {
    entry(|| {
        let lines = prepare(&parse(&plan)?)?.explain();
        let depth: Vec<i32> = lines.iter().map(|line| line.depth as i32).collect();
        let in_r: Vec<bool> = lines.iter().map(|line| line.calls_host).collect();
        let text: Vec<String> = lines.into_iter().map(|line| line.text).collect();
        record!(depth = depth, in_r = in_r, text = text)
    })
}

/// The columns that the optimised plan reads from each source that has a label.
#[extendr]
fn rust_reads(plan: Robj) -> Robj {
    entry(|| {
        let reads = prepare(&parse(&plan)?)?.labelled_reads().into_iter();
        let (label, id): (Vec<String>, Vec<i32>) =
            reads.map(|(label, id)| (label, id as i32)).unzip();
        record!(label = label, id = id)
    })
}

/// The number of threads that this process may use, within any limit of its container.
#[extendr]
fn rust_cores() -> Robj {
    entry(|| Ok(millrace_engine::task::cores() as i32))
}

extendr_module! {
    mod millrace;
    use blas;
    use fast;
    use files;
    use places;
    use groups;
    use iterate;
    use kernel;
    use memory;
    use model;
    use profile;
    use scalars;
    use stages;
    use stream;
    use wire;
    fn rust_store;
    fn rust_export;
    fn rust_open;
    fn rust_next;
    fn rust_fill;
    fn rust_peek;
    fn rust_drain;
    fn rust_hold;
    fn rust_close;
    fn rust_explain;
    fn rust_reads;
    fn rust_cores;
}
