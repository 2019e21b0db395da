//! Partition keys in the names of folders, as `key=value`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde_json::Value;

use super::cells::{Builder, Spelling};
use super::evidence::Evidence;
use super::file::Field;
use super::types::{RType, shown};
use crate::data::Column;
use crate::error::{Error, Result};

const MISSING: &str = "__HIVE_DEFAULT_PARTITION__";
/// DuckDB and Spark take this for a missing value too.
const NULL: &str = "NULL";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Adds `key=value/`. Whatever they hold, it names one folder, below those before it.
pub fn push_folder(path: &mut String, key: &str, value: Option<&[u8]>) {
    push_escaped(path, key.as_bytes(), |key| key.starts_with(['.', '_']));
    path.push('=');
    // Windows drops a final dot.
    match value {
        Some([start @ .., b'.']) => {
            path.extend(percent_encode(start, ESCAPED));
            path.push_str("%2E");
        }
        Some(value) => push_escaped(path, value, |x| x == MISSING || x.eq_ignore_ascii_case(NULL)),
        None => path.push_str(MISSING),
    }
    path.push('/');
}

/// Escapes the first byte too if the text would otherwise be `special`.
fn push_escaped(path: &mut String, text: &[u8], special: fn(&str) -> bool) {
    let special = str::from_utf8(text).is_ok_and(special);
    if special {
        path.push_str(percent_encoding::percent_encode_byte(text[0]));
    }
    path.extend(percent_encode(&text[usize::from(special)..], ESCAPED));
}

fn decoded(text: &str) -> String {
    percent_decode_str(text)
        .decode_utf8()
        .ok()
        .filter(|x| !x.contains('\0'))
        .unwrap_or(text.into())
        .into()
}

pub struct Key {
    pub field: Field,
    /// Where it stood among the columns, if the files say.
    pub position: usize,
    /// One for each file.
    pub values: Column,
}

/// The keys in the files' folders. They have the types in the table's `note`, or guessed ones.
pub fn keys(folders: &[String], note: &Value) -> Result<Vec<Key>> {
    let mut found: Vec<(String, Vec<Option<String>>)> = Vec::new();
    for (file, folder) in folders.iter().enumerate() {
        let pairs = folder.split('/').filter_map(|part| part.split_once('='));
        for (name, value) in pairs.filter(|(name, _)| !name.is_empty()) {
            let name = decoded(name);
            let at = found.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
                found.push((name, vec![None; folders.len()]));
                found.len() - 1
            });
            found[at].1[file] = (value != MISSING && value != NULL).then(|| decoded(value));
        }
    }
    found.into_iter().map(|(name, values)| key(name, &values, note)).collect()
}

fn key(name: String, values: &[Option<String>], note: &Value) -> Result<Key> {
    let mut noted = note["keys"].as_array().into_iter().flatten();
    let noted = noted.find(|key| key["name"] == *name).unwrap_or(&Value::Null);
    let position = noted["position"].as_u64().map_or(usize::MAX, |position| position as usize);
    let parse = |r_type: &RType| {
        let mut builder = Builder::new(r_type, true, values.len());
        for value in values.iter().map(|value| value.as_ref().map(String::as_bytes)) {
            if !builder.push(value) {
                let value = shown(value.unwrap_or_default());
                return Err(Error::user(
                    "file",
                    format!("Can't read {value} as the key `{name}`."),
                ));
            }
        }
        builder.finish()
    };
    // Another write may have added folders whose keys are not of the noted type.
    if let Some((Ok(values), r_type)) =
        RType::described(noted).map(|r_type| (parse(&r_type), r_type))
    {
        return Ok(Key {
            field: Field { name, r_type, layout: noted["layout"].clone() },
            position,
            values,
        });
    }
    let mut evidence = Evidence::standard();
    values.iter().flatten().for_each(|value| evidence.add(value.as_bytes()));
    // As numbers, the keys "1.10" and "1.1" would be one.
    let changes = |x: &String| {
        x.parse::<i64>().map_or_else(
            |_| x.parse::<f64>().is_ok_and(|y| y.to_string() != *x),
            |y| y.to_string() != *x,
        )
    };
    let text = evidence.spelling() == Spelling::Text || values.iter().flatten().any(changes);
    let r_type = if text { RType::Character } else { RType::Spelled(evidence) };
    Ok(Key { values: parse(&r_type)?, field: Field::new(name, r_type), position })
}
