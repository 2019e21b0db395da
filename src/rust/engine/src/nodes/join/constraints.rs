//! Checks a join against the user's constraints, such as `relationship` and `unmatched`. The host
//! words the error or warning for a violation.
//!
//! The checks run on the driver, in row order, so the row that they blame is the first at fault.

use std::ops::ControlFlow;
use std::rc::Rc;

use arrow_buffer::bit_util::{get_bit, set_bit};

use super::build_side::{BuildSide, Matches};
use super::condition::choose;
use crate::data::{Batch, Cell, Column, NA_REAL, NO_ROW, Text};
use crate::error::Result;
use crate::host::Callback;
use crate::spec::Spec;
use crate::spill::ROW;

/// One more than a message lists.
const REPORTED_ROWS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Violation {
    XUnmatched,
    /// A row of `x` has several matches.
    XMultiple,
    YMultiple,
    /// Both of the last two.
    ManyToMany,
    YUnmatched,
    YMatched,
    YDuplicated,
}

const VIOLATIONS: [(&str, Violation); 7] = [
    ("x_unmatched", Violation::XUnmatched),
    ("x_multiple", Violation::XMultiple),
    ("y_multiple", Violation::YMultiple),
    ("many_to_many", Violation::ManyToMany),
    ("y_unmatched", Violation::YUnmatched),
    ("y_matched", Violation::YMatched),
    ("y_duplicated", Violation::YDuplicated),
];

#[derive(Clone, Default)]
pub struct Constraints {
    violations: Vec<Violation>,
    /// Filters have moved ahead of the join, so its rows are not numbered as the user's are.
    pub renumbered: bool,
    /// It joins one partition of several. Each half of a many-to-many relationship is then reported
    /// as it is found, with 0 for the other table's row, since that may be in another partition.
    pub is_partial: bool,
    /// Gets a violation's name, and the numbers of the rows at fault.
    report: Option<Rc<dyn Callback>>,
    /// How many rows of `x` have passed, and a bit for each row of `y` that they have matched.
    passed: usize,
    taken: Vec<u8>,
    /// The first row of each table that had several matches.
    x_multiple: Option<usize>,
    y_multiple: Option<usize>,
}

impl Constraints {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let violations = spec.get("faults").strings()?;
        let violations: Vec<_> =
            violations.iter().map(|name| choose(name, &VIOLATIONS)).collect::<Result<_>>()?;
        let report = (!violations.is_empty()).then(|| spec.get("report").callback()).transpose()?;
        Ok(Constraints { violations, report, ..Constraints::default() })
    }

    pub fn is_idle(&self) -> bool {
        self.violations.is_empty()
    }

    /// Whether rows that the query does not use may be kept from it. A promise to fail is checked
    /// on every row, but the warning of a many-to-many relationship is only advice.
    pub fn allows_filters(&self) -> bool {
        self.violations.iter().all(|&violation| violation == Violation::ManyToMany)
    }

    fn watches(&self, violations: &[Violation]) -> bool {
        violations.iter().any(|violation| self.violations.contains(violation))
    }

    /// Whether it must see all the matches of a row of `y` in order to raise an error.
    pub fn follows_y(&self) -> bool {
        self.reads_marks() || self.watches(&[Violation::YMultiple])
    }

    pub fn warns_of_repeats(&self) -> bool {
        self.watches(&[Violation::ManyToMany])
    }

    pub fn forbids_unmatched(&self) -> bool {
        self.watches(&[Violation::XUnmatched])
    }

    pub fn forbids_repeats(&self) -> bool {
        self.watches(&[Violation::YDuplicated])
    }

    /// Whether it must be shown every batch.
    pub fn reads_batches(&self) -> bool {
        self.watches(&[
            Violation::XUnmatched,
            Violation::XMultiple,
            Violation::YMultiple,
            Violation::ManyToMany,
        ])
    }

    /// Whether it must be told, at the end, which rows of `y` were matched.
    pub fn reads_marks(&self) -> bool {
        self.watches(&[Violation::YUnmatched, Violation::YMatched])
    }

    /// Does nothing if the violation is allowed, or has no rows. Rows count from 0.
    fn raise(&mut self, violation: Violation, rows: impl IntoIterator<Item = usize>) -> Result<()> {
        let rows = rows.into_iter().take(REPORTED_ROWS);
        let rows = rows.map(|row| if self.renumbered { NA_REAL } else { row as f64 + 1.0 });
        if self.watches(&[violation]) && self.tell(violation, rows.collect())? {
            self.violations.retain(|&other| other != violation);
        }
        Ok(())
    }

    /// Says whether there was anything to tell.
    fn tell(&self, violation: Violation, rows: Vec<f64>) -> Result<bool> {
        let count = rows.len();
        let Some(report) = self.report.as_ref().filter(|_| count > 0) else { return Ok(false) };
        let name = VIOLATIONS.iter().find(|known| known.1 == violation).map(|known| known.0);
        let name = Column::Text(Text::from_iter([name])).broadcast(count);
        report.call(Some(Batch::positional(count, vec![name, Column::Double(rows.into())])))?;
        Ok(true)
    }

    /// Looks at `y` alone. If it is `single`, no row of `x` can have several matches.
    pub fn start(&mut self, build_side: &BuildSide, single: bool) -> Result<()> {
        if single {
            self.violations.retain(|&violation| match violation {
                Violation::ManyToMany => self.is_partial,
                other => other != Violation::XMultiple,
            });
        }
        let (Some(groups), true) = (build_side.groups(), self.forbids_repeats()) else {
            return Ok(());
        };
        let (sizes, ids) = (groups.sizes(), groups.ids());
        // A part of `y` comes with the numbers that its rows have in the whole.
        let numbers = build_side.y.get(ROW).and_then(Column::cells::<i64>).ok();
        let rows = (0..ids.len()).filter(|&row| sizes[ids[row] as usize] > 1);
        self.raise(Violation::YDuplicated, rows.map(|row| numbers.map_or(row, |n| n[row] as usize)))
    }

    fn seeks_repeat(&self) -> bool {
        self.y_multiple.is_none() && self.watches(&[Violation::YMultiple, Violation::ManyToMany])
    }

    /// Notes that a row of `y` is matched, and says whether it was before.
    fn retake(&mut self, y: usize) -> bool {
        if y / 8 >= self.taken.len() {
            self.taken.resize(y / 8 + 1, 0);
        }
        let before = get_bit(&self.taken, y);
        set_bit(&mut self.taken, y);
        before
    }

    pub fn inspect(&mut self, build_side: &BuildSide, x: &Batch, matches: &Matches) -> Result<()> {
        let (start, mut repeat) = (self.passed, None);
        self.passed += x.rows();
        if self.seeks_repeat() {
            build_side.each(x, matches, 0..x.rows(), |row, found| {
                let mut found = found.iter().map(|&y| y as usize);
                repeat = found.find(|&y| self.retake(y)).map(|y| (start + row, y));
                if repeat.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        let unmatched =
            self.forbids_unmatched().then(|| matches.rows.iter().position(|&y| y == NO_ROW));
        let several = matches.counts.iter().position(|&count| count > 1);
        self.judge(
            unmatched.flatten().map(|row| start + row),
            several.map(|row| start + row),
            repeat,
        )
    }

    /// As [`Constraints::inspect`], given the row of each table for the next rows of the result.
    pub fn inspect_pairs(&mut self, x_rows: &[i64], y_rows: &[i64]) -> Result<()> {
        let (mut unmatched, mut several, mut repeat) = (None, None, None);
        let seeking = self.seeks_repeat();
        for (x, &y) in x_rows.iter().map(|&x| x as usize).zip(y_rows) {
            if x < std::mem::replace(&mut self.passed, x + 1) {
                several = several.or(Some(x));
            }
            if y.is_missing() {
                unmatched = unmatched.or(Some(x));
            } else if seeking && repeat.is_none() && self.retake(y as usize) {
                repeat = Some((x, y as usize));
            }
        }
        self.judge(unmatched, several, repeat)
    }

    /// Gets the first row of `x`, of those just seen, that has no match; that has several; and that
    /// matches a row of `y` which was matched before, with that row.
    fn judge(
        &mut self,
        unmatched: Option<usize>,
        several: Option<usize>,
        repeat: Option<(usize, usize)>,
    ) -> Result<()> {
        if self.is_partial && self.warns_of_repeats() {
            if several.is_some() && self.x_multiple.is_none() {
                self.tell(Violation::ManyToMany, vec![NA_REAL, 0.0])?;
            }
            if repeat.is_some() && self.y_multiple.is_none() {
                self.tell(Violation::ManyToMany, vec![0.0, NA_REAL])?;
            }
        }
        self.x_multiple = self.x_multiple.or(several);
        self.y_multiple = self.y_multiple.or(repeat.map(|(_, y)| y));
        let mut found = [
            unmatched.map(|x| (x, Violation::XUnmatched, x)),
            several.map(|x| (x, Violation::XMultiple, x)),
            repeat.map(|(x, y)| (x, Violation::YMultiple, y)),
        ];
        found.sort_by_key(|found| found.map(|(x, ..)| x));
        found
            .into_iter()
            .flatten()
            .try_for_each(|(_, violation, row)| self.raise(violation, [row]))?;
        match (self.x_multiple, self.y_multiple) {
            (Some(x), Some(y)) if !self.is_partial => self.raise(Violation::ManyToMany, [x, y]),
            _ => Ok(()),
        }
    }

    /// `matched` says of each of the `rows` of `y` whether any row of `x` matched it.
    pub fn finish(&mut self, rows: usize, matched: impl Fn(usize) -> bool) -> Result<()> {
        self.raise(Violation::YUnmatched, (0..rows).filter(|&row| !matched(row)))?;
        self.raise(Violation::YMatched, (0..rows).filter(|&row| matched(row)))
    }
}
