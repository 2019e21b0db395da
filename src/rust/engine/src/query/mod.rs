//! The entry point: parses the plan that the host sends, and optimises it.

mod registry;
#[cfg(test)]
mod tests;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;

use crate::distribute::{Stage, next_stage};
use crate::error::Result;
use crate::io::write;
use crate::optimize::optimize;
use crate::plan::{Plan, Source};
use crate::sources::TableScan;
use crate::spec::{Spec, make};

/// An optimised plan, which is ready to run or to explain. Of a plan with a `stage`, that stage.
pub fn prepare(spec: &Spec) -> Result<Plan> {
    if !spec.get("stage").is_null() {
        return Ok(prepare_stage(spec)?.plan);
    }
    let mut plan = parse(spec)?;
    optimize(&mut plan);
    Ok(plan)
}

/// The first stage of a distributed plan that has not run, which still lacks its sources.
pub fn plan_stage(spec: &Spec) -> Result<Stage> {
    next_stage(parse(spec)?, spec.get("stage"))
}

/// That stage, ready to run.
pub fn prepare_stage(spec: &Spec) -> Result<Stage> {
    let sources = spec.get("stage").get("sources").items().map(source);
    Ok(plan_stage(spec)?.with_sources(sources.collect::<Result<_>>()?))
}

fn source(record: &Spec) -> Result<Box<dyn Source>> {
    make(&[registry::SOURCES], record.get("op").str()?, record)
}

/// A stored table as Arrow batches. `spec` has the table's `source`, the most `rows` in a batch,
/// and columns as for a file.
pub fn arrow_stream(spec: &Spec) -> Result<FFI_ArrowArrayStream> {
    let table = TableScan::parse(spec.get("source"))?;
    write::arrow_stream(table.batches(spec.get("rows").count()?)?, spec)
}

fn parse(spec: &Spec) -> Result<Plan> {
    spec.check("plan", "source nodes output stage?")?;
    let record = spec.get("source");
    let mut plan = Plan::new(source(record)?, spec.get("output").ids()?);
    plan.name(record.get("ids").ids()?, record.get("names"));
    for record in spec.get("nodes").items() {
        let node = make(&[registry::NODES], record.get("op").str()?, record)?;
        let ids = record.get("ids").ids()?;
        plan.name(ids.clone(), record.get("names"));
        plan.push(node, ids);
    }
    Ok(plan)
}
