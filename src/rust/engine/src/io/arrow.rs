//! Which R type each Arrow type becomes, and the conversion of its arrays.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_schema::{DataType, TimeUnit};
use foldhash::HashMap;

use crate::data::{Cell, Column, Dictionary, NA_INT, Text, Values};

#[derive(Clone, Debug, PartialEq)]
pub enum RType {
    Logical,
    Integer,
    Double,
    Integer64,
    Character,
    Date,
    DateTime {
        zone: String,
    },
    Time,
    Duration,
    Factor {
        levels: Vec<String>,
        ordered: bool,
    },
    /// Reading the column is an error; the rest of the table is fine.
    Unsupported(String),
}

impl RType {
    /// A factor's levels are left for the caller to find.
    pub fn of(data_type: &DataType) -> RType {
        use DataType::*;
        match data_type {
            Null | Boolean => RType::Logical,
            Int8 | Int16 | Int32 | UInt8 | UInt16 => RType::Integer,
            Int64 => RType::Integer64,
            UInt32 | UInt64 | Float16 | Float32 | Float64 => RType::Double,
            Decimal32(..) | Decimal64(..) | Decimal128(..) => RType::Double,
            Utf8 | LargeUtf8 | Utf8View => RType::Character,
            Date32 | Date64 => RType::Date,
            Timestamp(_, zone) => {
                RType::DateTime { zone: zone.as_deref().unwrap_or("").to_owned() }
            }
            Time32(_) | Time64(_) => RType::Time,
            Duration(_) => RType::Duration,
            Dictionary(_, values) => match RType::of(values) {
                RType::Character => RType::Factor { levels: Vec::new(), ordered: false },
                other => other,
            },
            other => RType::Unsupported(other.to_string()),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            RType::Logical => "logical",
            RType::Integer => "integer",
            RType::Double => "double",
            RType::Integer64 => "integer64",
            RType::Character => "character",
            RType::Date => "Date",
            RType::DateTime { .. } => "POSIXct",
            RType::Time => "hms",
            RType::Duration => "difftime",
            RType::Factor { .. } => "factor",
            RType::Unsupported(name) => name,
        }
    }

    /// A type that holds the values of both, if there is one.
    pub fn common(&self, other: &RType) -> Option<RType> {
        use RType::*;
        match (self, other) {
            (DateTime { .. }, DateTime { .. }) | (Factor { .. }, Factor { .. }) => {
                Some(self.clone())
            }
            (Character, Factor { .. }) | (Factor { .. }, Character) => Some(Character),
            (Integer, Integer64) | (Integer64, Integer) => Some(Integer64),
            (Integer, Double) | (Double, Integer) => Some(Double),
            _ => (self == other).then(|| self.clone()),
        }
    }

    /// A column of this type with no values.
    pub fn missing(&self, rows: usize) -> Column {
        match self {
            RType::Logical | RType::Unsupported(_) => Column::Logical(vec![NA_INT; rows].into()),
            RType::Integer | RType::Factor { .. } => Column::Integer(vec![NA_INT; rows].into()),
            RType::Integer64 => Column::Long(vec![i64::MISSING; rows].into()),
            RType::Character => Column::Text(Text::new(vec![0; rows], Dictionary::default())),
            _ => Column::Double(vec![f64::MISSING; rows].into()),
        }
    }
}

/// Puts R's missing value where the array has a null.
fn masked<T: Cell>(values: Values<T>, array: &dyn Array) -> Values<T> {
    let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else { return values };
    let mut values = values.to_vec();
    (!nulls.inner()).set_indices().for_each(|row| values[row] = T::MISSING);
    values.into()
}

fn mapped<A: ArrowPrimitiveType, T: Cell>(
    array: &dyn Array,
    f: impl Fn(A::Native) -> T,
) -> Values<T> {
    masked(array.as_primitive::<A>().values().iter().map(|&x| f(x)).collect(), array)
}

fn shared<A: ArrowPrimitiveType<Native: Cell>>(array: &dyn Array) -> Values<A::Native> {
    masked(array.as_primitive::<A>().values().clone().into(), array)
}

fn strings<'a>(entries: impl Iterator<Item = Option<&'a str>>) -> Column {
    Column::Text(entries.collect())
}

/// An array that is no dictionary, as the column of its own [`RType`].
pub fn column_of(array: &dyn Array) -> Result<Column, String> {
    use DataType::*;
    use TimeUnit::*;
    macro_rules! divided {
        ($type:ty, $divisor:expr) => {
            Column::Double(mapped::<$type, _>(array, |x| x as f64 / $divisor))
        };
    }
    let ten_to = |scale: &i8| 10_f64.powi((*scale).into());
    Ok(match array.data_type() {
        Null => RType::Logical.missing(array.len()),
        Boolean => Column::Logical(masked(
            array.as_boolean().values().iter().map(i32::from).collect(),
            array,
        )),
        Int8 => Column::Integer(mapped::<Int8Type, _>(array, i32::from)),
        Int16 => Column::Integer(mapped::<Int16Type, _>(array, i32::from)),
        UInt8 => Column::Integer(mapped::<UInt8Type, _>(array, i32::from)),
        UInt16 => Column::Integer(mapped::<UInt16Type, _>(array, i32::from)),
        Int32 => Column::Integer(shared::<Int32Type>(array)),
        Int64 => Column::Long(shared::<Int64Type>(array)),
        Float64 => Column::Double(shared::<Float64Type>(array)),
        Float16 => Column::Double(mapped::<Float16Type, _>(array, f64::from)),
        Float32 => Column::Double(mapped::<Float32Type, _>(array, f64::from)),
        UInt32 => divided!(UInt32Type, 1.0),
        UInt64 => divided!(UInt64Type, 1.0),
        Decimal32(_, scale) => divided!(Decimal32Type, ten_to(scale)),
        Decimal64(_, scale) => divided!(Decimal64Type, ten_to(scale)),
        Decimal128(_, scale) => divided!(Decimal128Type, ten_to(scale)),
        Date32 => divided!(Date32Type, 1.0),
        Date64 => divided!(Date64Type, 864e5),
        Timestamp(Second, _) => divided!(TimestampSecondType, 1.0),
        Timestamp(Millisecond, _) => divided!(TimestampMillisecondType, 1e3),
        Timestamp(Microsecond, _) => divided!(TimestampMicrosecondType, 1e6),
        Timestamp(Nanosecond, _) => divided!(TimestampNanosecondType, 1e9),
        Time32(Second) => divided!(Time32SecondType, 1.0),
        Time32(Millisecond) => divided!(Time32MillisecondType, 1e3),
        Time64(Microsecond) => divided!(Time64MicrosecondType, 1e6),
        Time64(Nanosecond) => divided!(Time64NanosecondType, 1e9),
        Duration(Second) => divided!(DurationSecondType, 1.0),
        Duration(Millisecond) => divided!(DurationMillisecondType, 1e3),
        Duration(Microsecond) => divided!(DurationMicrosecondType, 1e6),
        Duration(Nanosecond) => divided!(DurationNanosecondType, 1e9),
        Utf8 => strings(array.as_string::<i32>().iter()),
        LargeUtf8 => strings(array.as_string::<i64>().iter()),
        Utf8View => strings(array.as_string_view().iter()),
        other => return Err(format!("its type, {other}, has no R equivalent here")),
    })
}

/// Converts the arrays of one column, and each of its dictionaries once.
pub struct Converter {
    target: Arc<RType>,
    dictionary: Option<(ArrayRef, Column)>,
}

impl Converter {
    pub fn new(target: Arc<RType>) -> Self {
        Converter { target, dictionary: None }
    }

    /// The error says what is wrong with the column.
    pub fn convert(&mut self, array: &ArrayRef) -> Result<Column, String> {
        let Some(encoded) = array.as_any_dictionary_opt() else { return self.plain(array) };
        let entries = match self.dictionary.take() {
            Some((known, entries)) if known.to_data().ptr_eq(&encoded.values().to_data()) => {
                entries
            }
            _ => self.plain(encoded.values())?,
        };
        self.dictionary = Some((encoded.values().clone(), entries.clone()));
        // A null key becomes a row past the end, which is missing.
        Ok(entries.take(&match column_of(encoded.keys())? {
            Column::Integer(keys) => keys.iter().map(|&key| key as u32).collect::<Vec<_>>(),
            Column::Long(keys) => {
                keys.iter().map(|&key| u32::try_from(key).unwrap_or(u32::MAX)).collect()
            }
            Column::Double(keys) => {
                keys.iter().map(|&key| if key.is_nan() { u32::MAX } else { key as u32 }).collect()
            }
            other => return Err(other.unexpected().to_string()),
        }))
    }

    fn plain(&self, array: &dyn Array) -> Result<Column, String> {
        if array.logical_null_count() == array.len()
            && !matches!(*self.target, RType::Unsupported(_))
        {
            return Ok(self.target.missing(array.len()));
        }
        fn recast<A: Cell, B: Cell>(values: &[A], f: impl Fn(A) -> B) -> Values<B> {
            values.iter().map(|&x| if x.is_missing() { B::MISSING } else { f(x) }).collect()
        }
        Ok(match (&*self.target, column_of(array)?) {
            (RType::Integer, Column::Long(x)) => Column::Integer(recast(&x, |x| x as i32)),
            (RType::Integer64, Column::Integer(x)) => Column::Long(recast(&x, i64::from)),
            (RType::Double, Column::Integer(x)) => Column::Double(recast(&x, f64::from)),
            (RType::Double, Column::Long(x)) => Column::Double(recast(&x, |x| x as f64)),
            (RType::Factor { levels, .. }, Column::Text(text)) => {
                let codes: HashMap<&[u8], i32> =
                    levels.iter().map(String::as_bytes).zip(1..).collect();
                let code =
                    |row| text.bytes(row).map_or(Some(NA_INT), |label| codes.get(label).copied());
                let codes: Option<_> = (0..array.len()).map(code).collect();
                Column::Integer(codes.ok_or("it has a value that is not among its levels")?)
            }
            (_, column) => column,
        })
    }
}
