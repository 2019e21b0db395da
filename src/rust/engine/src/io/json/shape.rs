//! Finds the type that holds some JSON values.

use std::borrow::Cow;

use foldhash::HashMap;

use super::value::Json;
use crate::io::evidence::Evidence;
use crate::io::types::RType;

/// The types of the values seen so far. An object's keys are found by hashing.
#[derive(Default)]
pub enum Shape<'a> {
    #[default]
    Null,
    Cells(Evidence),
    List(Box<Shape<'a>>),
    Struct(HashMap<Cow<'a, str>, (usize, Shape<'a>)>),
}

impl<'a> Shape<'a> {
    pub fn add(&mut self, value: Json<'a>) {
        if let Shape::Null = self {
            *self = match value {
                Json::Null => Shape::Null,
                Json::Array(_) => Shape::List(Box::default()),
                Json::Object(_) => Shape::Struct(HashMap::default()),
                _ => Shape::Cells(Evidence::standard()),
            };
        }
        match (&mut *self, value) {
            (_, Json::Null) => {}
            (Shape::Cells(evidence), Json::Logical(_)) => evidence.add_logical(),
            (Shape::Cells(evidence), Json::Whole(value)) => evidence.add_whole(value),
            (Shape::Cells(evidence), Json::Real(_)) => evidence.add_real(),
            (Shape::Cells(evidence), Json::String(text)) => evidence.add_string(text.as_bytes()),
            (Shape::List(shape), Json::Array(items)) => {
                items.into_iter().for_each(|item| shape.add(item))
            }
            (Shape::Struct(fields), Json::Object(entries)) => {
                for (key, value) in entries {
                    let position = fields.len();
                    fields.entry(key).or_insert((position, Shape::Null)).1.add(value);
                }
            }
            _ => *self = Shape::Cells(Evidence::of_text()),
        }
    }

    pub fn r_type(self) -> RType {
        match self {
            Shape::Null => RType::Null,
            Shape::Cells(evidence) => RType::Spelled(evidence),
            Shape::List(item) => RType::List(Box::new(item.r_type())),
            Shape::Struct(fields) => {
                let mut fields: Vec<_> = fields.into_iter().collect();
                fields.sort_by_key(|(_, (position, _))| *position);
                RType::Struct(
                    fields
                        .into_iter()
                        .map(|(key, (_, x))| (key.into_owned(), x.r_type()))
                        .collect(),
                )
            }
        }
    }
}
