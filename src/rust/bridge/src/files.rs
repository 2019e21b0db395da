//! Opens files, and tells R what is in them.

use std::rc::Rc;

use extendr_api::prelude::*;
use millrace_engine::io::arrow::RType;
use millrace_engine::io::parquet::Dataset;
use millrace_engine::spec::Spec;

use crate::session::entry;
use crate::spec::{handle, parse};

fn describe(name: &str, r_type: &RType) -> List {
    let kind = r_type.name();
    match r_type {
        RType::DateTime { zone } => list!(name = name, kind = kind, zone = zone),
        RType::Factor { levels, ordered } => {
            list!(name = name, kind = kind, levels = levels.clone(), ordered = *ordered)
        }
        _ => list!(name = name, kind = kind),
    }
}

#[extendr]
fn rust_parquet(paths: Robj) -> Robj {
    entry(|| {
        let dataset = Dataset::open(parse(&paths)?.strings()?)?;
        let columns =
            List::from_values(dataset.columns.iter().map(|(name, r_type)| describe(name, r_type)));
        Ok(list!(
            rows = dataset.rows() as f64,
            columns = columns,
            dataset = handle(Spec::Handle(Rc::new(dataset)))
        )
        .into())
    })
}

extendr_module! {
    mod files;
    fn rust_parquet;
}
