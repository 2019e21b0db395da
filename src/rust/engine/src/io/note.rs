//! Our own metadata in Parquet and IPC files: JSON, under one key, for what Arrow can't say.
//!
//! A column's note is the description of its type, with the `layout` from which R rebuilds it.
//! A table's note has its `attributes`, and a note for each of its partition `keys`.

use arrow_schema::Metadata;
use serde_json::Value;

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
