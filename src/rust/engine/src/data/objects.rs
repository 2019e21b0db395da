//! Columns that only the host understands. The engine moves row numbers and never the values.

use std::any::Any;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::Values;

/// A vector that stays with the host.
#[derive(Debug)]
pub struct HostVector {
    pub rows: u32,
    pub handle: Box<dyn Any + Send + Sync>,
}

/// Code 0 is a missing value; code `i` is row `i`, from 1, of all the parts end to end.
#[derive(Clone, Debug)]
pub struct Objects {
    pub codes: Values<u32>,
    pub parts: Arc<[Arc<HostVector>]>,
}

impl Objects {
    pub fn new(vector: HostVector) -> Self {
        Objects { codes: (1..=vector.rows).collect(), parts: Arc::new([Arc::new(vector)]) }
    }

    /// Other rows of the same parts.
    pub fn with_codes(&self, codes: Values<u32>) -> Self {
        Objects { codes, parts: self.parts.clone() }
    }

    /// For each row, the index of its part and its row there from 1; `None` if it is missing.
    pub fn locate(&self) -> impl Iterator<Item = Option<(usize, u32)>> {
        let mut starts = vec![0];
        for part in self.parts.iter() {
            starts.push(starts[starts.len() - 1] + part.rows);
        }
        self.codes.iter().map(move |&code| {
            let part = starts.partition_point(|&start| start < code).checked_sub(1)?;
            Some((part, code - starts[part]))
        })
    }

    /// The same columns over one list of parts.
    pub fn share_parts(columns: &[&Objects]) -> Vec<Objects> {
        if columns.iter().all(|column| Arc::ptr_eq(&column.parts, &columns[0].parts)) {
            return columns.iter().map(|&column| column.clone()).collect();
        }
        let (mut parts, mut starts, mut rows) = (Vec::new(), HashMap::new(), 0);
        let mut start_of = |part: &Arc<HostVector>| {
            *starts.entry(Arc::as_ptr(part)).or_insert_with(|| {
                parts.push(part.clone());
                rows += part.rows;
                rows - part.rows
            })
        };
        let recode = |column: &&Objects| {
            let starts: Vec<u32> = column.parts.iter().map(&mut start_of).collect();
            column.locate().map(|at| at.map_or(0, |(part, row)| starts[part] + row)).collect()
        };
        let codes: Vec<Values<u32>> = columns.iter().map(recode).collect();
        let parts: Arc<[_]> = parts.into();
        codes.into_iter().map(|codes| Objects { codes, parts: parts.clone() }).collect()
    }
}
