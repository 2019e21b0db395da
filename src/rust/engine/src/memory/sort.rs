//! A stable sort of any number of rows.

use std::sync::Arc;

use super::{Holding, Merger, chunks, hold};
use crate::data::{Batch, Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::keys::{Direction, order_by};

pub fn sorted(input: Stream, order: Vec<(Id, Direction)>) -> Result<Stream> {
    sorted_keeping(input, order, None)
}

/// As [`sorted`], where only the columns `keep` are sure to be in the result.
pub fn sorted_keeping(
    input: Stream,
    order: Vec<(Id, Direction)>,
    keep: Option<Arc<Ids>>,
) -> Result<Stream> {
    if order.is_empty() {
        return Ok(input);
    }
    let context = input.context().clone();
    match hold(input)? {
        Holding::Whole(batch, reservation) => {
            Ok(in_memory(batch, &order, keep.as_deref(), &context)?.keeping(reservation))
        }
        Holding::Overflow(input) => {
            let mut merger = Merger::new(&context, order.clone());
            for chunk in chunks(input, context.budget.part_bytes()) {
                merger.add(in_memory(chunk?, &order, None, &context)?)?;
            }
            merger.finish()
        }
    }
}

fn in_memory(
    batch: Batch,
    order: &[(Id, Direction)],
    keep: Option<&Ids>,
    context: &Context,
) -> Result<Stream> {
    let kept = keep.map_or_else(|| batch.clone(), |keep| batch.clone().retain(keep));
    let order = order.to_vec();
    let rows = context.offload(batch.rows(), move || order_by(&batch, &order))?;
    Ok(Stream::gather(context, kept, rows))
}
