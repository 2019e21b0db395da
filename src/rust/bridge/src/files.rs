//! Opens and writes files, and carries their nested columns to and from R.

use std::rc::Rc;

use extendr_api::prelude::*;
use millrace_engine::data::Column;
use millrace_engine::error::{Error, Result};
use millrace_engine::io::dataset::Dataset;
use millrace_engine::io::nested::Nested;
use millrace_engine::io::write;
use millrace_engine::plan::Plan;
use millrace_engine::spec::Spec;
use serde_json::Value;

use crate::session::{context, entry};
use crate::spec::{handle, parse};
use crate::{export, import};

/// The class of a [`Nested`] on R's side: `list(sizes, items)`, or `list(rows, fields)`.
pub const NESTED: &str = "mill_nested";

/// The reverse of [`Spec::json`].
pub fn from_json(value: &Value) -> Result<Robj> {
    let text = |text: &str| text.replace('\0', "");
    Ok(match value {
        Value::Null => ().into(),
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.as_f64().into(),
        Value::String(string) => {
            export::pieces(&[Column::Text([Some(text(string))].into_iter().collect())])?
        }
        Value::Array(items) => {
            List::from_values(items.iter().map(from_json).collect::<Result<Vec<_>>>()?).into()
        }
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| Ok((text(name), from_json(value)?)));
            let (names, values): (Vec<_>, Vec<_>) = fields.collect::<Result<_>>()?;
            List::from_names_and_values(names, values)
                .map_err(|e| Error::internal(e.to_string()))?
                .into()
        }
    })
}

pub fn export_nested(nested: &Nested) -> Result<Robj> {
    Ok(match nested {
        Nested::Plain(column) => export::pieces(std::slice::from_ref(column))?,
        Nested::Bytes(bytes) => Raw::from_bytes(bytes).into(),
        Nested::List { sizes, items } => {
            let sizes = export::pieces(&[Column::Integer(sizes.clone().into())])?;
            list!(sizes = sizes, items = export_nested(items)?).into()
        }
        Nested::Struct { rows, fields } => {
            let fields = fields.iter().map(export_nested).collect::<Result<Vec<_>>>()?;
            list!(rows = *rows as f64, fields = List::from_values(fields)).into()
        }
    })
}

pub fn import_nested(vector: &Robj) -> Result<Nested> {
    if let Some(bytes) = vector.as_raw_slice() {
        return Ok(Nested::Bytes(bytes.to_vec()));
    }
    if !vector.inherits(NESTED) {
        return import::column(vector).map(Nested::Plain);
    }
    let (sizes, items) = import::pair(vector)?;
    Ok(match items.as_list().filter(|_| !items.inherits(NESTED)) {
        Some(fields) => {
            let fields =
                fields.values().map(|field| import_nested(&field)).collect::<Result<_>>()?;
            Nested::Struct { rows: parse(&sizes)?.count()?, fields }
        }
        None => {
            let sizes = import::column(&sizes)?.cells::<i32>()?.to_vec();
            Nested::List { sizes, items: Box::new(import_nested(&items)?) }
        }
    })
}

fn described(dataset: Dataset) -> Result<Robj> {
    Ok(list!(
        about = from_json(&dataset.describe())?,
        handle = handle(Spec::Handle(Rc::new(dataset)))
    )
    .into())
}

#[extendr]
fn rust_open_files(spec: Robj, settings: Robj) -> Robj {
    entry(|| described(Dataset::open(&parse(&spec)?, &context(&parse(&settings)?)?)?))
}

/// The same files, with the types that all their rows show.
#[extendr]
fn rust_survey(dataset: Robj, settings: Robj) -> Robj {
    entry(|| {
        described(parse(&dataset)?.handle::<Dataset>()?.survey(&context(&parse(&settings)?)?)?)
    })
}

#[extendr]
fn rust_was_read_whole(dataset: Robj) -> Robj {
    entry(|| Ok(parse(&dataset)?.handle::<Dataset>()?.was_read_whole().into()))
}

#[extendr]
fn rust_write(plan: Robj, spec: Robj, settings: Robj) -> Robj {
    entry(|| {
        write::write(Plan::parse(&parse(&plan)?)?, &parse(&spec)?, &context(&parse(&settings)?)?)?;
        Ok(().into())
    })
}

#[extendr]
fn rust_is_replaceable(path: Robj) -> Robj {
    entry(|| Ok(write::is_replaceable(parse(&path)?.str()?).into()))
}

#[extendr]
fn rust_publish(staging: Robj, target: Robj, overwrite: bool) -> Robj {
    entry(|| {
        write::publish(parse(&staging)?.str()?, parse(&target)?.str()?, overwrite).map(Robj::from)
    })
}

extendr_module! {
    mod files;
    fn rust_open_files;
    fn rust_survey;
    fn rust_was_read_whole;
    fn rust_write;
    fn rust_is_replaceable;
    fn rust_publish;
}
