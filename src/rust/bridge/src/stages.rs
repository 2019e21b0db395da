//! The stages of a plan on Spark: what each reads, and how its files are shared out.

use std::any::Any;

use extendr_api::prelude::*;
use millrace_engine::distribute::{DIRECTIONS, Origin, Route, Shards};
use millrace_engine::error::Result;
use millrace_engine::keys::Direction;
use millrace_engine::query::{plan_stage, prepare};
use millrace_engine::sources::{FileScan, Piece};

use crate::session::entry;
use crate::spec::parse;
use crate::to_r::record;

fn input(shards: Shards) -> Result<Robj> {
    let (origin, number) = match shards.origin {
        Origin::Source(number) => ("sources", number),
        Origin::Stage(number) => ("stages", number),
    };
    let (route, after) = match shards.route {
        Route::Own { after } => ("own", after),
        Route::Shuffle => ("shuffle", 0),
        Route::Gather => ("gather", 0),
        Route::Broadcast => ("broadcast", 0),
        Route::Sample => ("sample", 0),
    };
    let order = Vec::from_iter(shards.order.iter().map(|key| key.0 as i32));
    let (number, after) = (number as i32, after as i32);
    record!(origin = origin, number = number, route = route, after = after, order = order)
}

/// The first stage of a plan that has not run.
#[extendr]
fn rust_next_stage(plan: Robj) -> Robj {
    entry(|| {
        let mut stage = plan_stage(&parse(&plan)?)?;
        let code = |x: &Direction| DIRECTIONS.iter().take_while(|known| *known != x).count() as i32;
        record!(
            inputs = stage.inputs().into_iter().map(input).collect::<Result<Vec<_>>>()?,
            is_last = stage.is_last,
            is_partitioned = stage.is_partitioned(),
            order = Vec::from_iter(stage.order.iter().map(code)),
        )
    })
}

fn share(pieces: Vec<Piece>) -> Result<Robj> {
    let field = |get: fn(&Piece) -> usize| Vec::from_iter(pieces.iter().map(|x| get(x) as f64));
    record!(
        file = field(|piece| piece.file),
        file_bytes = field(|piece| piece.file_bytes as usize),
        from = field(|piece| piece.row_groups.start),
        to = field(|piece| piece.row_groups.end),
    )
}

/// About how many rows and columns a stage gives. If it scans files, also the bytes that it reads,
/// and the shares of at least so many `tasks`, of at most about `most` bytes each.
#[extendr]
fn rust_survey_stage(plan: Robj, tasks: f64, most: f64) -> Robj {
    entry(|| {
        let mut plan = prepare(&parse(&plan)?)?;
        let files = (plan.source.as_ref() as &dyn Any).downcast_ref().map(FileScan::shares);
        let shares =
            files.iter().flat_map(|x| x.cut(tasks.max((x.bytes() / most).ceil()) as usize));
        record!(
            shares = shares.map(share).collect::<Result<Vec<_>>>()?,
            bytes = files.as_ref().map(|files| files.bytes()),
            rows = plan.estimate().map(|estimate| estimate.rows),
            columns = plan.output.len() as f64,
        )
    })
}

extendr_module! {
    mod stages;
    fn rust_next_stage;
    fn rust_survey_stage;
}
