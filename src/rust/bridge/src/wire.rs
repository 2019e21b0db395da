//! The blocks of rows that travel between the tasks of a plan on Spark, and text for Spark's pipes.

use std::cell::RefCell;
use std::io::BufRead;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use extendr_api::prelude::*;
use millrace_engine::data::{Batch, Column, Part};
use millrace_engine::distribute::{Block, Stage};
use millrace_engine::error::{Error, Result};
use millrace_engine::memory::{Encoded, Kept};
use millrace_engine::query::{prepare, prepare_stage};

use crate::session::{Held, context, entry};
use crate::spec::{handle, parse};
use crate::to_r::{ToR, record};
use crate::{export, import};

type Blocks = RefCell<Box<dyn Iterator<Item = Result<Block>>>>;

/// A block that R only passes on. Taking it frees it at once.
pub type Decoded = RefCell<Option<Batch>>;

/// Some rows, from 1, of one of R's own vectors.
struct Cut(Arc<Part>, Vec<u32>);

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::user("spark", format!("Spark passed on a damaged line: {cause}"))
}

#[extendr]
fn rust_to_base64(bytes: Robj) -> Robj {
    entry(|| STANDARD.encode(import::bytes(&bytes)?).as_bytes().to_r())
}

/// Of the text after its first `skip` bytes.
#[extendr]
fn rust_from_base64(text: Robj, skip: i32) -> Robj {
    entry(|| {
        let text = import::bytes(&text)?;
        STANDARD.decode(text.get(skip as usize..).unwrap_or_default()).map_err(damaged)?[..].to_r()
    })
}

/// The next line of the standard input without its end, or `NULL`. R reads long lines slowly.
#[extendr]
fn rust_read_line() -> Robj {
    entry(|| {
        let mut line = Vec::new();
        std::io::stdin().lock().read_until(b'\n', &mut line).map_err(damaged)?;
        (!line.is_empty()).then(|| line.trim_ascii_end()).to_r()
    })
}

/// Starts a stage, or a whole plan, as the work of a `partition`.
#[extendr]
fn rust_open_blocks(plan: Robj, settings: Robj, partition: i32) -> Robj {
    entry(|| {
        let (plan, context) = (parse(&plan)?, context(&parse(&settings)?)?);
        let stage = match plan.get("stage").is_null() {
            true => Stage::of_plan(prepare(&plan)?, partition as usize),
            false => prepare_stage(&plan)?,
        };
        Ok(handle(Blocks::new(Box::new(stage.blocks(&context)?))))
    })
}

/// A recipe, `NULL`, or one of R's vectors with the rows of it that are meant.
fn export_kept(kept: &Kept) -> Result<Robj> {
    let cut = |part: &Part| match part {
        Part::Host { handle, .. } => {
            let Cut(whole, rows) = handle.downcast_ref()?;
            let Part::Host { handle, .. } = &**whole else { return None };
            let rows = Vec::from_iter(rows.iter().map(|&row| row as i32));
            Some((export::held(handle.as_ref()).ok()?.clone(), rows))
        }
        Part::Cells(_) => None,
    };
    match kept {
        Kept::Recipe(recipe) => recipe.as_deref().to_r(),
        Kept::Host(part) => {
            let (values, rows) = cut(part).ok_or_else(|| Error::internal("A part was not cut."))?;
            record!(values = values, rows = rows)
        }
    }
}

fn import_kept(kept: Robj) -> Result<Kept> {
    if kept.rtype() != Rtype::List {
        return Ok(Kept::Recipe(parse(&kept)?.optional(|recipe| recipe.str().map(Into::into))?));
    }
    let (values, rows) = import::pair(&kept)?;
    let (rows, handle) = (parse(&rows)?.count()? as u32, Box::new(Held::new(values)));
    Ok(Kept::Host(Arc::new(Part::Host { rows, handle })))
}

fn export_block(Block { partition, batch }: Block) -> Result<Robj> {
    let portable = |(id, column)| match column {
        Column::Object(objects) => {
            let cut = objects.with_cut_parts(|part, rows| Box::new(Cut(part.clone(), rows)))?;
            Ok((id, Column::Object(cut)))
        }
        column => Ok((id, column)),
    };
    let rows = batch.rows();
    let columns = batch.into_columns().map(portable).collect::<Result<Vec<_>>>()?;
    let encoded = Encoded::of(&Batch::new(rows, columns))?;
    record!(
        partition = partition,
        rows = rows as f64,
        columns = encoded.columns as f64,
        size = encoded.bytes.len() as f64,
        bytes = &lz4_flex::compress_prepend_size(&encoded.bytes)[..],
        kept = encoded.kept.iter().map(export_kept).collect::<Result<Vec<_>>>()?,
    )
}

/// The next block, or `NULL` at the end.
#[extendr]
fn rust_next_block(blocks: Robj) -> Robj {
    entry(|| {
        let block = parse(&blocks)?.handle::<Blocks>()?.borrow_mut().next();
        block.transpose()?.map(export_block).transpose()
    })
}

/// The rows of a block: as a batch for R if it is `exported`, or else for the engine to take.
#[extendr]
fn rust_decode_block(shape: Robj, bytes: Robj, kept: List, exported: bool) -> Robj {
    entry(|| {
        let shape = parse(&shape)?;
        let encoded = Encoded {
            rows: shape.get("rows").count()?,
            columns: shape.get("columns").count()?,
            bytes: lz4_flex::decompress_size_prepended(&import::bytes(&bytes)?).map_err(damaged)?,
            kept: kept.values().map(import_kept).collect::<Result<_>>()?,
        };
        let batch = encoded.batch();
        if !exported {
            return handle(Decoded::new(Some(batch))).to_r();
        }
        let is_long = batch.columns().iter().map(|(_, x)| matches!(x, Column::Long(_)));
        record!(batch = export::batch(&batch)?, is_long = Vec::from_iter(is_long))
    })
}

extendr_module! {
    mod wire;
    fn rust_to_base64;
    fn rust_from_base64;
    fn rust_read_line;
    fn rust_open_blocks;
    fn rust_next_block;
    fn rust_decode_block;
}
