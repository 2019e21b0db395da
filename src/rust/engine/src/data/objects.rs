//! Columns whose values the engine only moves: nested data, and vectors that stay with the host.

use std::any::Any;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::{Cells, Column, Nested, Recipe, Values};
use crate::error::{Error, Result};

/// Some values of a column.
#[derive(Debug)]
pub enum Part {
    /// A vector that only the host can read. It can't be weighed or spilled.
    Host {
        rows: u32,
        handle: Box<dyn Any + Send + Sync>,
    },
    Cells(Cells),
}

impl Part {
    pub fn rows(&self) -> u32 {
        match self {
            Part::Host { rows, .. } => *rows,
            Part::Cells(cells) => cells.nested.rows() as u32,
        }
    }
}

/// Parts end to end.
#[derive(Debug)]
pub struct Parts {
    list: Vec<Arc<Part>>,
    /// Where each part starts, and the last one ends.
    starts: Vec<u32>,
    bytes: usize,
}

impl Parts {
    pub fn new(list: Vec<Arc<Part>>) -> Arc<Self> {
        let (mut starts, mut bytes) = (vec![0], 0);
        for part in &list {
            starts.push(starts[starts.len() - 1] + part.rows());
            bytes += Cells::of(part).map_or(0, |cells| cells.nested.bytes());
        }
        Arc::new(Parts { list, starts, bytes })
    }

    pub fn list(&self) -> &[Arc<Part>] {
        &self.list
    }

    fn rows(&self) -> usize {
        self.starts[self.list.len()] as usize
    }
}

/// Code 0 is a missing value; code `i` is row `i`, from 1, of all the parts end to end.
#[derive(Clone, Debug)]
pub struct Objects {
    pub codes: Values<u32>,
    pub parts: Arc<Parts>,
}

impl Objects {
    pub fn new(part: Part) -> Self {
        Objects { codes: (1..=part.rows()).collect(), parts: Parts::new(vec![Arc::new(part)]) }
    }

    /// Other rows of the same parts.
    pub fn with_codes(&self, codes: Values<u32>) -> Self {
        Objects { codes, parts: self.parts.clone() }
    }

    /// The same values, whose nested parts have this `recipe`.
    pub fn with_recipe(&self, recipe: &Recipe) -> Result<Self> {
        let part = |part: &Arc<Part>| {
            let nested = Cells::of(part)?.nested.clone();
            Ok(Arc::new(Part::Cells(Cells::new(nested, Some(recipe.clone())))))
        };
        let parts = self.parts.list.iter().map(part).collect::<Result<_>>()?;
        Ok(Objects { codes: self.codes.clone(), parts: Parts::new(parts) })
    }

    /// A column of one missing value.
    pub fn missing() -> Column {
        Column::Object(Objects { codes: vec![0].into(), parts: Parts::new(Vec::new()) })
    }

    /// The same values, which must have this `recipe`, in one part or none.
    pub fn in_one_part(&self, recipe: &Recipe) -> Result<Objects> {
        let is_fit = |objects: &Objects| match objects.parts.list() {
            [] => true,
            [_] => objects.cells().is_some_and(|cells| cells.recipe.as_ref() == Some(recipe)),
            _ => false,
        };
        let objects =
            if is_fit(self) && !self.is_sparse() { self.clone() } else { self.compact()? };
        if is_fit(&objects) || objects.codes.iter().all(|&code| code == 0) {
            return Ok(objects);
        }
        Err(Error::internal("A nested column is not laid out as its plan says."))
    }

    /// The cells of its first part.
    pub fn cells(&self) -> Option<&Cells> {
        Cells::of(self.parts.list.first()?).ok()
    }

    /// Each value's row in the parts, from 0, or [`NO_ROW`](super::NO_ROW).
    pub fn rows(&self) -> Vec<u32> {
        self.codes.iter().map(|code| code.wrapping_sub(1)).collect()
    }

    /// The mean size of a value, of those that the engine holds.
    pub fn value_bytes(&self) -> usize {
        self.parts.bytes.div_ceil(self.parts.rows().max(1))
    }

    /// The bytes of its values: their share of the parts.
    pub fn bytes(&self) -> usize {
        self.parts.bytes.min(self.value_bytes() * self.codes.len())
    }

    /// Whether most of the nested data in its parts belongs to other rows.
    pub fn is_sparse(&self) -> bool {
        self.parts.bytes > 0 && self.parts.rows() > 2 * self.codes.len()
    }

    /// For each row, the index of its part and its row there from 1; `None` if it is missing.
    pub fn locate(&self) -> impl Iterator<Item = Option<(usize, u32)>> {
        let starts = &self.parts.starts;
        self.codes.iter().map(move |&code| {
            let part = starts.partition_point(|&start| start < code).checked_sub(1)?;
            Some((part, code - starts[part]))
        })
    }

    /// The same rows, with only the parts that they use and only their own nested data.
    /// Neighbouring parts that have one recipe become one.
    pub fn compact(&self) -> Result<Objects> {
        let Parts { list, starts, .. } = &*self.parts;
        let mut used = Vec::from_iter(self.codes.iter().copied().filter(|&code| code > 0));
        used.sort_unstable();
        used.dedup();
        if list.len() == 1 && used.len() == self.parts.rows() {
            return Ok(self.clone());
        }
        let (mut parts, mut recoded, mut rows) = (Vec::new(), Vec::new(), 0);
        let mut joined = None::<(Option<Recipe>, Vec<Nested>)>;
        let part_of = |joined: (Option<Recipe>, Vec<Nested>)| {
            Ok(Arc::new(Part::Cells(Cells::new(Nested::concat(joined.1)?, joined.0))))
        };
        let mut rest = &used[..];
        while let Some(&first) = rest.first() {
            let at = starts.partition_point(|&start| start < first) - 1;
            let here = rest.partition_point(|&code| code <= starts[at + 1]);
            let own = Vec::from_iter(rest[..here].iter().map(|code| code - starts[at] - 1));
            rest = &rest[here..];
            let recipe = Cells::of(&list[at]).ok().and_then(|cells| cells.recipe.clone());
            if let Some(done) = joined.take_if(|joined| recipe.is_none() || joined.0 != recipe) {
                parts.push(part_of(done)?);
            }
            if let Part::Cells(cells) = &*list[at] {
                joined.get_or_insert((recipe, Vec::new())).1.push(cells.take(&own));
                recoded.extend(rows + 1..=rows + here as u32);
                rows += here as u32;
            } else {
                parts.push(list[at].clone());
                recoded.extend(own.iter().map(|row| rows + row + 1));
                rows += list[at].rows();
            }
        }
        parts.extend(joined.map(part_of).transpose()?);
        let recode = |code: &u32| used.binary_search(code).map_or(0, |at| recoded[at]);
        Ok(Objects { codes: self.codes.iter().map(recode).collect(), parts: Parts::new(parts) })
    }

    /// The same values. Each of the host's parts is replaced by the handle that `cut` makes of it,
    /// for just the rows, from 1, that are used.
    pub fn with_cut_parts(
        &self,
        cut: impl Fn(&Arc<Part>, Vec<u32>) -> Box<dyn Any + Send + Sync>,
    ) -> Result<Objects> {
        let lean = self.compact()?;
        let mut used = vec![Vec::new(); lean.parts.list.len()];
        lean.locate().flatten().for_each(|(part, row)| used[part].push(row));
        let mut starts = vec![0];
        for rows in &mut used {
            rows.sort_unstable();
            rows.dedup();
            starts.push(starts[starts.len() - 1] + rows.len() as u32);
        }
        let code = |(part, row): (usize, u32)| {
            starts[part] + used[part].partition_point(|&other| other <= row) as u32
        };
        let codes = lean.locate().map(|at| at.map_or(0, code)).collect();
        let parts = lean.parts.list.iter().zip(used).map(|(part, rows)| match **part {
            Part::Cells(_) => part.clone(),
            Part::Host { .. } => {
                Arc::new(Part::Host { rows: rows.len() as u32, handle: cut(part, rows) })
            }
        });
        Ok(Objects { codes, parts: Parts::new(parts.collect()) })
    }

    /// The same columns over one list of parts.
    pub fn share_parts(columns: &[&Objects]) -> Result<Vec<Objects>> {
        let same = |a: &&Objects, b: &&Objects| Arc::ptr_eq(&a.parts, &b.parts);
        if columns.iter().all(|column| same(column, &columns[0])) {
            return Ok(columns.iter().map(|&column| column.clone()).collect());
        }
        let mut lean = Vec::with_capacity(columns.len());
        for run in columns.chunk_by(same) {
            let rows: usize = run.iter().map(|column| column.codes.len()).sum();
            let is_sparse = run[0].parts.rows() > 2 * rows;
            for &column in run {
                lean.push(if is_sparse { column.compact()? } else { column.clone() });
            }
        }
        let (mut parts, mut starts, mut rows) = (Vec::new(), HashMap::new(), 0);
        let mut start_of = |part: &Arc<Part>| {
            *starts.entry(Arc::as_ptr(part)).or_insert_with(|| {
                parts.push(part.clone());
                rows += part.rows();
                rows - part.rows()
            })
        };
        let recode = |column: &Objects| {
            let starts: Vec<u32> = column.parts.list.iter().map(&mut start_of).collect();
            column.locate().map(|at| at.map_or(0, |(part, row)| starts[part] + row)).collect()
        };
        let codes: Vec<Values<u32>> = lean.iter().map(recode).collect();
        let parts = Parts::new(parts);
        Ok(codes.into_iter().map(|codes| Objects { codes, parts: parts.clone() }).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{NA_INT, NO_ROW};
    use crate::testing::*;

    fn lists(sizes: Vec<i32>, items: Vec<i32>) -> Column {
        let nested = Nested::List { sizes, items: Box::new(Nested::Plain(ints(items))) };
        Column::Object(Objects::new(Part::Cells(Cells::new(nested, Some("list".into())))))
    }

    #[test]
    fn compacting_keeps_each_used_cell_once_in_one_part() {
        let both = [lists(vec![2, NA_INT, 1], vec![1, 2, 3]), lists(vec![1, 2], vec![4, 5, 6])];
        let taken = Column::concat(&both).unwrap().take(&[4, 0, NO_ROW, 4, 1]);
        let compact = taken.objects().unwrap().compact().unwrap();
        assert_eq!(compact.codes[..], [3, 1, 0, 3, 2]);
        let [only] = compact.parts.list() else { panic!() };
        let Nested::List { sizes, items } = &*Cells::of(only).unwrap().nested else { panic!() };
        assert_eq!(sizes[..], [2, NA_INT, 2]);
        assert_eq!(integers(&items.clone().into_column()), [1, 2, 5, 6]);
    }
}
