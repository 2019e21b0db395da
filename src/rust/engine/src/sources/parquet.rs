//! Scans Parquet files: a task for each row group that the filters do not rule out.

use std::cmp::Ordering;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use crate::data::{Batch, Column, Id, Ids};
use crate::error::Result;
use crate::exec::task::ranges;
use crate::exec::{Context, Emit, Morsel, Stream};
use crate::expr::Expr;
use crate::io::arrow::{Converter, RType};
use crate::io::parquet::{Dataset, ParquetFile};
use crate::plan::{Names, Source};
use crate::spec::Spec;

/// A longer row group is read in parts, so that the tasks in flight hold little.
const TASK_ROWS: usize = 1 << 19;

#[derive(Clone)]
struct Wanted {
    id: Id,
    name: String,
    r_type: Arc<RType>,
}

pub struct ParquetScan {
    dataset: Rc<Dataset>,
    columns: Vec<Wanted>,
    filters: Vec<Expr>,
    limit: usize,
}

impl ParquetScan {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let dataset = spec.get("dataset").handle::<Dataset>()?;
        let columns = spec.get("ids").ids()?.into_iter().zip(dataset.columns.iter().cloned());
        let columns = columns.map(|(id, (name, r_type))| Wanted { id, name, r_type }).collect();
        Ok(ParquetScan { dataset, columns, filters: Vec::new(), limit: usize::MAX })
    }

    /// For each row group, whether `predicate` may be true in it; `None` if statistics can't tell.
    fn possible(&self, predicate: &Expr, file: &ParquetFile) -> Option<Vec<bool>> {
        let Expr::Call(call) = predicate else { return None };
        let (id, value, swapped) = match (call.name.as_str(), &call.args[..]) {
            (connective @ ("&" | "|"), [a, b]) => {
                let both = connective == "&";
                return match (self.possible(a, file), self.possible(b, file)) {
                    (Some(a), Some(b)) => Some(
                        a.iter().zip(b).map(|(&a, b)| if both { a && b } else { a || b }).collect(),
                    ),
                    (a, b) => a.or(b).filter(|_| both),
                };
            }
            (_, [Expr::Column(id), Expr::Literal(value)]) => (id, value, false),
            (_, [Expr::Literal(value), Expr::Column(id)]) => (id, value, true),
            _ => return None,
        };
        let (below, equal, above) = match call.name.as_str() {
            "==" => (false, true, false),
            "<" | "<=" => (!swapped, call.name == "<=", swapped),
            ">" | ">=" => (swapped, call.name == ">=", !swapped),
            _ => return None,
        };
        let column = self.columns.iter().find(|column| column.id == *id)?;
        let [least, most] = file.bounds(&column.name)?;
        let spans = compare(&least, value)?.into_iter().zip(compare(&most, value)?);
        let may_hold = |span: (Option<Ordering>, Option<Ordering>)| match span {
            (Some(least), Some(most)) => {
                (below && least.is_lt())
                    || (above && most.is_gt())
                    || (equal && least.is_le() && most.is_ge())
            }
            _ => true,
        };
        Some(spans.map(may_hold).collect())
    }

    /// Each row group to read: its file, its index there, and how many of its rows.
    fn row_groups(&self) -> Vec<(Arc<ParquetFile>, usize, usize)> {
        let (mut groups, mut left) = (Vec::new(), self.limit);
        for file in &self.dataset.files {
            let possible: Vec<_> =
                self.filters.iter().filter_map(|filter| self.possible(filter, file)).collect();
            for (group, rows) in file.row_groups().enumerate() {
                let rows = rows.min(left);
                if rows > 0 && possible.iter().all(|flags| flags[group]) {
                    groups.push((file.clone(), group, rows));
                    left -= rows;
                }
            }
        }
        groups
    }
}

fn compare(bounds: &Column, value: &Column) -> Option<Vec<Option<Ordering>>> {
    Some(match (bounds, value) {
        (Column::Text(text), Column::Text(value)) => {
            (0..bounds.rows()).map(|row| Some(text.bytes(row)?.cmp(value.bytes(0)?))).collect()
        }
        (Column::Long(longs), _) => {
            let value = value.doubles().ok()?[0];
            longs
                .iter()
                .map(|&x| (x as f64).partial_cmp(&value).filter(|_| x != i64::MIN))
                .collect()
        }
        _ => {
            let value = value.doubles().ok()?[0];
            bounds.doubles().ok()?.iter().map(|x| x.partial_cmp(&value)).collect()
        }
    })
}

fn decode(
    file: &ParquetFile,
    group: usize,
    rows: Range<usize>,
    columns: &[Wanted],
    size: usize,
    emit: Emit,
) -> Result<()> {
    let positions: Vec<_> =
        columns.iter().filter_map(|column| file.position(&column.name)).collect();
    let mut converters: Vec<_> =
        columns.iter().map(|column| Converter::new(column.r_type.clone())).collect();
    for batch in file.read(group, rows, &positions, size)? {
        let batch = batch.map_err(|e| file.error(e))?;
        let converted =
            columns.iter().zip(&mut converters).map(|(Wanted { id, name, r_type }, converter)| {
                let column = match batch.column_by_name(name) {
                    Some(array) => converter.convert(array),
                    None => Ok(r_type.missing(batch.num_rows())),
                };
                Ok((*id, column.map_err(|cause| file.error(format!("column `{name}`: {cause}.")))?))
            });
        emit(Batch::new(batch.num_rows(), converted.collect::<Result<Vec<_>>>()?))?;
    }
    Ok(())
}

impl Source for ParquetScan {
    fn describe(&self, names: &Names) -> String {
        let all: usize = self.dataset.files.iter().map(|file| file.row_groups().count()).sum();
        let columns = names.list(self.columns.iter().map(|column| &column.id));
        format!("scan parquet, {} of {all} row groups: {columns}", self.row_groups().len())
    }

    fn prune(&mut self, needed: &Ids) {
        self.columns.retain(|column| needed.contains(&column.id));
    }

    fn hint_filter(&mut self, predicate: &Expr) {
        self.filters.push(predicate.clone());
    }

    fn hint_limit(&mut self, rows: usize) {
        self.limit = rows;
    }

    fn open(self: Box<Self>, context: &Context) -> Result<Stream> {
        let groups = self.row_groups();
        if groups.is_empty() {
            let columns = self.columns.iter().map(|column| (column.id, column.r_type.missing(0)));
            return Ok(Stream::of_batch(context, Batch::new(0, columns)));
        }
        let (columns, size) = (Arc::new(self.columns), context.settings.batch_rows);
        let morsels = groups.into_iter().flat_map(move |(file, group, rows)| {
            let columns = columns.clone();
            ranges(rows, rows.div_ceil(rows.div_ceil(TASK_ROWS))).map(move |rows| {
                let (file, columns) = (file.clone(), columns.clone());
                Ok(Morsel::pending(rows.len(), move |emit| {
                    decode(&file, group, rows, &columns, size, emit)
                }))
            })
        });
        Ok(Stream::new(context, morsels))
    }
}
