//! Where the rows of a plan come from, one source a file.

pub mod arrow;
pub mod cache;
pub mod files;
pub mod pulled;
pub mod sequence;

use crate::plan::SourceEntry;

pub const SOURCES: &[SourceEntry] = &[
    ("arrow", |spec| Ok(Box::new(arrow::ArrowScan::parse(spec)?))),
    ("cursor", |spec| Ok(Box::new(pulled::Pulled::parse(spec)?))),
    ("host", |spec| Ok(Box::new(pulled::Pulled::parse(spec)?))),
    ("files", |spec| Ok(Box::new(files::FileScan::parse(spec)?))),
    ("seq", |spec| Ok(Box::new(sequence::Sequence::parse(spec)?))),
    ("table", |spec| Ok(Box::new(cache::CacheScan::parse(spec)?))),
];
