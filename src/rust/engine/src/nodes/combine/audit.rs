//! Watches a join for what the user has ruled out, and has the host word the error or warning.
//!
//! It runs on the driver, in row order, so the row that it blames is the first at fault.

use std::ops::ControlFlow;
use std::rc::Rc;

use super::condition::choose;
use super::matcher::{Matcher, Matches};
use crate::data::{Batch, Column, NO_ROW, Text};
use crate::error::Result;
use crate::host::Callback;
use crate::spec::Spec;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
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

const FAULTS: [(&str, Fault); 7] = [
    ("x_unmatched", Fault::XUnmatched),
    ("x_multiple", Fault::XMultiple),
    ("y_multiple", Fault::YMultiple),
    ("many_to_many", Fault::ManyToMany),
    ("y_unmatched", Fault::YUnmatched),
    ("y_matched", Fault::YMatched),
    ("y_duplicated", Fault::YDuplicated),
];

#[derive(Clone)]
pub struct Audit {
    faults: Vec<Fault>,
    /// Gets a fault's name, and the numbers of the rows at fault.
    report: Option<Rc<dyn Callback>>,
    /// How many rows of `x` have passed, and which rows of `y` they have matched.
    passed: usize,
    taken: Vec<bool>,
    /// The first row of each table that had several matches.
    x_multiple: Option<usize>,
    y_multiple: Option<usize>,
}

impl Audit {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let faults = spec.get("faults").strings()?;
        let faults: Vec<_> =
            faults.iter().map(|name| choose(name, &FAULTS)).collect::<Result<_>>()?;
        let report = (!faults.is_empty()).then(|| spec.get("report").callback()).transpose()?;
        let taken = Vec::new();
        Ok(Audit { faults, report, passed: 0, taken, x_multiple: None, y_multiple: None })
    }

    pub fn is_idle(&self) -> bool {
        self.faults.is_empty()
    }

    fn watches(&self, faults: &[Fault]) -> bool {
        faults.iter().any(|fault| self.faults.contains(fault))
    }

    /// Whether it must be shown every batch.
    pub fn reads_batches(&self) -> bool {
        self.watches(&[Fault::XUnmatched, Fault::XMultiple, Fault::YMultiple, Fault::ManyToMany])
    }

    /// Whether it must be told, at the end, which rows of `y` were matched.
    pub fn reads_marks(&self) -> bool {
        self.watches(&[Fault::YUnmatched, Fault::YMatched])
    }

    /// Does nothing if the fault is allowed, or has no rows. Rows count from 0.
    fn raise(&mut self, fault: Fault, rows: impl IntoIterator<Item = usize>) -> Result<()> {
        let (Some(report), true) = (&self.report, self.watches(&[fault])) else { return Ok(()) };
        let rows = Column::Double(rows.into_iter().map(|row| row as f64 + 1.0).collect());
        let count = rows.rows();
        if count > 0 {
            let name = FAULTS.iter().find(|known| known.1 == fault).map(|known| known.0);
            let name = Column::Text(Text::from_iter([name])).broadcast(count);
            report.call(Some(Batch::positional(count, vec![name, rows])))?;
            self.faults.retain(|&other| other != fault);
        }
        Ok(())
    }

    /// Looks at `y` alone. If it is `single`, no row of `x` can have several matches.
    pub fn start(&mut self, matcher: &Matcher, single: bool) -> Result<()> {
        if single {
            self.faults.retain(|fault| !matches!(fault, Fault::XMultiple | Fault::ManyToMany));
        }
        let (Some(groups), true) = (matcher.groups(), self.watches(&[Fault::YDuplicated])) else {
            return Ok(());
        };
        let (sizes, ids) = (groups.sizes(), groups.ids());
        self.raise(Fault::YDuplicated, (0..ids.len()).filter(|&row| sizes[ids[row] as usize] > 1))
    }

    /// The first row of the batch that matches a row of `y` that was matched before, and that row.
    fn first_repeat(
        &mut self,
        matcher: &Matcher,
        x: &Batch,
        matches: &Matches,
    ) -> Result<Option<(usize, usize)>> {
        self.taken.resize(matcher.y.rows(), false);
        let mut repeat = None;
        matcher.each(x, matches, 0..x.rows(), |row, found| {
            let mut found = found.iter().map(|&y| y as usize);
            repeat = found.find(|&y| std::mem::replace(&mut self.taken[y], true)).map(|y| (row, y));
            if repeat.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(repeat)
    }

    pub fn inspect(&mut self, matcher: &Matcher, x: &Batch, matches: &Matches) -> Result<()> {
        // Each is the row of the batch at which it shows, the fault, and the row to blame.
        let mut found = Vec::new();
        if self.watches(&[Fault::XUnmatched])
            && let Some(row) = matches.rows.iter().position(|&y| y == NO_ROW)
        {
            found.push((row, Fault::XUnmatched, self.passed + row));
        }
        if self.x_multiple.is_none()
            && let Some(row) = matches.counts.iter().position(|&count| count > 1)
        {
            self.x_multiple = Some(self.passed + row);
            found.push((row, Fault::XMultiple, self.passed + row));
        }
        if self.y_multiple.is_none()
            && self.watches(&[Fault::YMultiple, Fault::ManyToMany])
            && let Some((row, y)) = self.first_repeat(matcher, x, matches)?
        {
            self.y_multiple = Some(y);
            found.push((row, Fault::YMultiple, y));
        }
        self.passed += x.rows();
        found.sort_by_key(|&(row, ..)| row);
        found.into_iter().try_for_each(|(_, fault, row)| self.raise(fault, [row]))?;
        match (self.x_multiple, self.y_multiple) {
            (Some(x), Some(y)) => self.raise(Fault::ManyToMany, [x, y]),
            _ => Ok(()),
        }
    }

    /// `matched` says of each row of `y` whether any row of `x` matched it.
    pub fn finish(&mut self, matched: &[bool]) -> Result<()> {
        self.raise(Fault::YUnmatched, (0..matched.len()).filter(|&row| !matched[row]))?;
        self.raise(Fault::YMatched, (0..matched.len()).filter(|&row| matched[row]))
    }
}
