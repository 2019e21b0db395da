//! Our own metadata in Parquet and IPC files: JSON, under one key, for what Arrow can't say.
//!
//! A column's note is its [`RType::describe`], with the `layout` from which R rebuilds the vector.
//! A table's note has its `attributes`, and a note for each of its partition `keys`.

use arrow_schema::Metadata;
use serde_json::Value;

use super::file::Field;
use super::from_arrow::{Span, type_of};
use super::types::RType;
use crate::exec::task::warn;

const KEY: &str = "millrace";
const VERSION: u64 = 1;

pub fn write(mut note: Value) -> Metadata {
    note["version"] = VERSION.into();
    Metadata::from([(KEY, note.to_string())])
}

/// Null if there is none that this release understands.
pub fn read(metadata: &Metadata) -> Value {
    let Some(text) = metadata.get(KEY) else { return Value::Null };
    let note = serde_json::from_str(text).ok().filter(|note: &Value| note["version"] == VERSION);
    note.unwrap_or_else(|| {
        warn("A file's R types are damaged or from a later millrace, so its Arrow types are used.");
        Value::Null
    })
}

/// Whether a note is true of the column. Another tool may have changed one and kept the other.
fn describes(noted: &RType, found: &RType) -> bool {
    match (noted, found) {
        (RType::Factor { .. }, RType::Character) => true,
        (RType::List(noted), RType::List(found)) => describes(noted, found),
        (RType::Struct(noted), RType::Struct(found)) => {
            noted.len() == found.len()
                && noted.iter().zip(found).all(|(a, b)| a.0 == b.0 && describes(&a.1, &b.1))
        }
        _ => noted.name() == found.name(),
    }
}

/// The column, and whether its type is the one that was noted.
pub fn field(field: &arrow_schema::Field, span: &mut dyn FnMut() -> Span) -> (Field, bool) {
    let (note, name) = (read(field.metadata()), field.name().clone());
    let mut r_type = type_of(field.data_type(), span);
    let stored = type_of(field.data_type(), &mut || None);
    if let Some(r_type) = RType::described(&note).filter(|noted| describes(noted, &stored)) {
        return (Field { name, r_type, layout: note["layout"].clone() }, true);
    }
    if let RType::Factor { ordered, .. } = &mut r_type {
        *ordered = field.dict_is_ordered() == Some(true);
    }
    (Field::new(name, r_type), false)
}
