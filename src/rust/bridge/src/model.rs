//! What loops need: the passes that fit a model, and a place for work that rounds share.

use std::rc::Rc;

use extendr_api::prelude::*;
use millrace_engine::model::pass;
use millrace_engine::nodes::combine::shelf::Shelf;
use millrace_engine::plan::Plan;
use millrace_engine::spec::Spec;

use crate::session::{context, entry};
use crate::spec::{handle, parse};

/// Folds the rows of a plan into a `matrix`, and `totals` with their `names`.
#[extendr]
fn rust_model_pass(plan: Robj, settings: Robj, model: Robj) -> Robj {
    entry(|| {
        let plan = Plan::parse(&parse(&plan)?)?;
        let folded = pass(plan, &parse(&model)?, &context(&parse(&settings)?)?)?;
        let (names, totals): (Vec<_>, Vec<_>) = folded.totals.named().into_iter().unzip();
        Ok(list!(matrix = folded.matrix(), names = names, totals = totals).into())
    })
}

/// An empty shelf for a join's hash table.
#[extendr]
fn rust_shelf() -> Robj {
    entry(|| Ok(handle(Spec::Handle(Rc::new(Shelf::default())))))
}

extendr_module! {
    mod model;
    fn rust_model_pass;
    fn rust_shelf;
}
