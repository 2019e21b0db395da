//! Columns as Arrow arrays, in the types that other tools expect.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, DictionaryArray, Float64Array, Int32Array,
    Int64Array, ListArray, StringArray, StructArray, make_array, new_null_array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, TimeUnit};

use super::types::RType;
use crate::data::{Cell, Cells, Column, NA_INT, Nested, Objects, Text, is_na_real};
use crate::error::{Error, Result};
use crate::fast::Path;
use crate::task::warn;

pub fn data_type(r_type: &RType) -> DataType {
    let micro = TimeUnit::Microsecond;
    match r_type {
        RType::Integer => DataType::Int32,
        RType::Double | RType::Whole => DataType::Float64,
        RType::Integer64 => DataType::Int64,
        RType::Character => DataType::Utf8,
        RType::Date => DataType::Date32,
        RType::DateTime { zone } => {
            DataType::Timestamp(micro, Some(if zone.is_empty() { "UTC" } else { zone }.into()))
        }
        RType::Time => DataType::Time64(micro),
        RType::Duration { .. } => DataType::Duration(micro),
        RType::Factor { .. } => {
            DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))
        }
        RType::Binary => DataType::Binary,
        RType::List(item) => DataType::List(item_field(item)),
        RType::Struct(fields) => DataType::Struct(struct_fields(fields)),
        RType::Logical
        | RType::Null
        | RType::Spelled(_)
        | RType::Mixed(_)
        | RType::Unsupported(_) => DataType::Boolean,
    }
}

fn item_field(item: &RType) -> FieldRef {
    Arc::new(Field::new("element", data_type(item), true))
}

fn struct_fields(fields: &[(String, RType)]) -> Fields {
    fields.iter().map(|(name, r_type)| Field::new(name, data_type(r_type), true)).collect()
}

fn invalid(cause: ArrowError) -> Error {
    Error::user("file", cause.to_string())
}

fn nulls<T: Copy>(values: &[T], missing: impl Fn(T) -> bool) -> Option<NullBuffer> {
    let valid = BooleanBuffer::collect_bool(values.len(), |row| !missing(values[row]));
    Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0)
}

/// haven keeps a letter in a spare byte of `NA`, as Stata and SAS have several missing values.
fn is_tagged_na(x: f64) -> bool {
    is_na_real(x) & (x.to_bits() >> 32 & 0xff != 0)
}

fn offsets(sizes: impl Iterator<Item = usize> + Clone) -> Result<OffsetBuffer<i32>> {
    if sizes.clone().sum::<usize>() > i32::MAX as usize {
        return Err(Error::user("limit", "a batch of it has more than 2 GB; lower `batch_rows`"));
    }
    Ok(OffsetBuffer::from_lengths(sizes))
}

fn strings(text: &Text) -> Result<ArrayRef> {
    let entries = text.codes.iter().map(|&code| text.dictionary.file_bytes(code));
    let offsets = offsets(entries.clone().map(<[u8]>::len))?;
    let mut bytes = Vec::with_capacity(offsets[offsets.len() - 1] as usize);
    entries.for_each(|entry| bytes.extend_from_slice(entry));
    match StringArray::try_new(offsets, bytes.into(), nulls(&text.codes, |code| code == 0)) {
        Ok(array) => Ok(Arc::new(array)),
        Err(cause) => {
            (0..text.codes.len()).try_for_each(|row| text.str(row).map(drop))?;
            Err(invalid(cause))
        }
    }
}

/// Short strings that repeat, as a dictionary, of which a writer need look at each entry only once.
pub fn repeated_strings(column: &Column) -> Option<ArrayRef> {
    let text = column.text().ok()?;
    let repeats = 2 * text.dictionary.codes() <= text.codes.len();
    if !Path::RepeatedStrings.taken(repeats && text.string_bytes() <= 256) {
        return None;
    }
    let first = |first: &[u32]| text.codes.iter().map(|&code| first[code as usize]).collect();
    let codes = text.dictionary.canonical().map_or_else(|| text.codes.clone(), first);
    let text = text.with_codes(codes).compact();
    let entries = strings(&text.with_codes((1..text.dictionary.codes() as u32).collect())).ok()?;
    let keys = text.codes.iter().map(|&code| code.max(1) as i32 - 1).collect();
    let keys = Int32Array::new(keys, nulls(&text.codes, |code| code == 0));
    Some(Arc::new(DictionaryArray::try_new(keys, entries).ok()?))
}

/// Days or microseconds. Infinity becomes the greatest count, as in DuckDB.
fn ticks(column: &Column, r_type: &RType) -> Result<ArrayRef> {
    let values = column.doubles()?;
    let (per_unit, most) = match r_type {
        RType::Date => (1.0, i32::MAX.into()),
        RType::Duration { unit } => (1e6 * unit, i64::MAX),
        _ => (1e6, i64::MAX),
    };
    if let Some(x) = values.iter().find(|x| x.is_finite() && (*x * per_unit).abs() >= most as f64) {
        return Err(Error::user("file", format!("{x:e} is too large for a {}", r_type.name())));
    }
    let nulls = nulls(&values, f64::is_nan);
    let data = if *r_type == RType::Date {
        let days = values.iter().map(|x| (x.floor() as i32).max(-i32::MAX));
        Int32Array::new(days.collect(), nulls).into_data()
    } else {
        let micros = values.iter().map(|x| ((x * per_unit).round() as i64).max(-most));
        Int64Array::new(micros.collect(), nulls).into_data()
    };
    Ok(make_array(data.into_builder().data_type(data_type(r_type)).build().map_err(invalid)?))
}

fn nested(cells: &Nested, r_type: &RType) -> Result<ArrayRef> {
    Ok(match (cells, r_type) {
        (Nested::Plain(column), _) => array_of(column, r_type)?,
        (Nested::List { sizes, items }, _) => {
            let offsets = offsets(sizes.iter().map(|&size| size.max(0) as usize))?;
            let nulls = nulls(sizes, |size| size == NA_INT);
            match (&**items, r_type) {
                (Nested::Bytes(bytes), _) => Arc::new(
                    BinaryArray::try_new(offsets, bytes[..].into(), nulls).map_err(invalid)?,
                ),
                (_, RType::List(item)) => {
                    let list =
                        ListArray::try_new(item_field(item), offsets, nested(items, item)?, nulls);
                    Arc::new(list.map_err(invalid)?)
                }
                _ => return Err(Error::internal("A list is not of its type.")),
            }
        }
        (Nested::Struct { fields, .. }, RType::Struct(types)) => {
            let arrays = fields.iter().zip(types).map(|(field, (_, r_type))| nested(field, r_type));
            let arrays = arrays.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new(struct_fields(types), arrays, None).map_err(invalid)?)
        }
        _ => return Err(Error::internal("A struct is not of its type.")),
    })
}

fn gathered(objects: &Objects, r_type: &RType) -> Result<ArrayRef> {
    let mut arrays = vec![new_null_array(&data_type(r_type), 1)];
    let objects = objects.compact()?;
    for part in objects.parts.list() {
        arrays.push(nested(&Cells::of(part)?.nested, r_type)?);
    }
    let place =
        |at: Option<(usize, u32)>| at.map_or((0, 0), |(part, row)| (part + 1, row as usize - 1));
    let places: Vec<_> = objects.locate().map(place).collect();
    let arrays: Vec<&dyn Array> = arrays.iter().map(AsRef::as_ref).collect();
    arrow_select::interleave::interleave(&arrays, &places).map_err(invalid)
}

/// An error says what is wrong with the column.
pub fn array_of(column: &Column, r_type: &RType) -> Result<ArrayRef> {
    Ok(match (column, r_type) {
        (Column::Object(objects), _) => gathered(objects, r_type)?,
        (Column::Text(text), _) => strings(text)?,
        (Column::Long(values), _) => {
            Arc::new(Int64Array::new(values.buffer(), nulls(values, i64::is_missing)))
        }
        (_, RType::Double) => {
            let values = column.doubles()?;
            let nulls = nulls(&values, is_na_real);
            if nulls.is_some() && values.iter().fold(false, |any, &x| any | is_tagged_na(x)) {
                warn(
                    "haven's tagged missing values are written as plain `NA`, without their tags.",
                );
            }
            Arc::new(Float64Array::new(values.buffer(), nulls))
        }
        (_, RType::Date | RType::DateTime { .. } | RType::Time | RType::Duration { .. }) => {
            ticks(column, r_type)?
        }
        _ => {
            let values = column.cells::<i32>()?;
            let nulls = nulls(values, i32::is_missing);
            match r_type {
                RType::Integer => Arc::new(Int32Array::new(values.buffer(), nulls)),
                RType::Factor { levels, .. } => {
                    let keys = Int32Array::new(
                        values.iter().map(|code| code.max(&1) - 1).collect(),
                        nulls,
                    );
                    let labels = Arc::new(StringArray::from_iter_values(levels));
                    Arc::new(DictionaryArray::<Int32Type>::try_new(keys, labels).map_err(invalid)?)
                }
                _ => Arc::new(BooleanArray::new(values.iter().map(|&x| x != 0).collect(), nulls)),
            }
        }
    })
}
