//! Scans a set of files, but for those whose partition keys the filters rule out.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Piece, Shares};
use crate::data::{Batch, BatchSize, Id, Ids};
use crate::error::{Error, Result, spread};
use crate::exec::{Context, Morsel, Stream};
use crate::expr::{Expr, Names};
use crate::io::dataset::{Dataset, Member};
use crate::io::file::{Field, Location, Scan};
use crate::io::remote::Downloads;
use crate::memory::Budget;
use crate::meter::{Meter, Skipped};
use crate::plan::Source;
use crate::spec::Spec;
use crate::task;

/// A data set this small is read on the calling thread.
const SMALL_BYTES: u64 = 1 << 15;
const MOST_PARTS_AHEAD: usize = 24;

pub struct FileScan {
    dataset: Rc<Dataset>,
    /// Of the columns in the files.
    scan: Scan,
    /// The columns that come from paths, with a row for each file.
    keys: Batch,
    /// For one task of several, what it reads.
    share: Option<Vec<Piece>>,
}

impl FileScan {
    pub fn parse(spec: &Spec) -> Result<Self> {
        let dataset = spec.get("dataset").handle::<Dataset>()?;
        let (mut columns, mut keys) = (Vec::<(Id, Arc<Field>)>::new(), Vec::new());
        for (at, (id, field)) in (0..).zip(spec.get("ids").ids()?.into_iter().zip(&dataset.columns))
        {
            match dataset.keys.find(at) {
                Some(values) => keys.push((id, values.clone())),
                None => columns.push((id, field.clone())),
            }
        }
        let scan = Scan {
            names: Arc::new(columns.iter().map(|(_, field)| field.name.clone()).collect()),
            columns,
            filters: Vec::new(),
            limit: usize::MAX,
            row_groups: 0..usize::MAX,
            size: BatchSize::new(1, 0),
            budget: Budget::default(),
            guessed: dataset.guessed.get(),
        };
        let share = spec.get("share").optional(Piece::parse_all)?;
        for piece in share.iter().flatten() {
            dataset.files[piece.file].location.check_size(piece.file_bytes)?;
        }
        Ok(FileScan { keys: Batch::new(dataset.files.len(), keys), dataset, scan, share })
    }

    /// The files that the filters leave, to be shared out among tasks.
    pub fn shares(&self) -> Shares {
        let columns =
            (self.scan.columns.len() + 1) as f64 / (self.dataset.columns.len() + 1) as f64;
        let whole = |at: usize| {
            let file = &self.dataset.files[at];
            let (file_bytes, groups) = (file.location.bytes, row_groups(file, &self.scan));
            let read = groups.map_or(1.0, |(read, all)| columns * read as f64 / all.max(1) as f64);
            let row_groups = 0..groups.map_or(1, |(_, all)| all);
            (read > 0.0)
                .then_some((Piece { file: at, file_bytes, row_groups }, read * file_bytes as f64))
        };
        Shares(self.wanted_files().into_iter().filter_map(whole).collect())
    }

    /// For each file, whether `predicate` may be true in it; `None` if its keys can't tell.
    fn possible(&self, predicate: &Expr) -> Option<Vec<bool>> {
        if predicate.reads().iter().all(|&id| self.keys.find(id).is_some()) {
            // A warning or an error is left for the rows that really cause it.
            let outcome = task::run(None, || predicate.evaluate(&self.keys));
            let flags = outcome.result.ok().filter(|_| outcome.warnings.is_empty())?;
            return Some(flags.cells::<i32>().ok()?.iter().map(|&flag| flag == 1).collect());
        }
        let Expr::Call(call) = predicate else { return None };
        let mut sides = call.args.iter().map(|arg| self.possible(arg));
        let join = |a: Vec<bool>, b: Vec<bool>, f: fn(bool, bool) -> bool| {
            a.into_iter().zip(b).map(|(a, b)| f(a, b)).collect()
        };
        match call.name.as_str() {
            "&" => sides.flatten().reduce(|a, b| join(a, b, |a, b| a && b)),
            "|" => Some(join(sides.next()??, sides.next()??, |a, b| a || b)),
            _ => None,
        }
    }

    fn wanted_files(&self) -> Vec<usize> {
        let possible: Vec<_> = self.scan.filters.iter().filter_map(|x| self.possible(x)).collect();
        let files = match &self.share {
            Some(share) => share.iter().map(|piece| piece.file).collect(),
            None => Vec::from_iter(0..self.keys.rows()),
        };
        files.into_iter().filter(|&file| possible.iter().all(|flags| flags[file])).collect()
    }

    fn count_skipped(&self, wanted: &[usize]) {
        for (at, file) in self.dataset.files.iter().enumerate() {
            if wanted.binary_search(&at).is_err() {
                let row_groups =
                    file.reader.as_ref().ok().and_then(|x| x.row_groups()).unwrap_or(0);
                let rows = file.rows.unwrap_or(0);
                Meter::current().skip(Skipped { files: 1, row_groups, rows });
            }
        }
    }

    fn empty(&self) -> Batch {
        let stored = self.scan.columns.iter().map(|(id, field)| (*id, field.r_type.missing(0)));
        Batch::new(0, stored.chain(self.keys.slice(0..0).into_columns()))
    }
}

/// How many row groups of a file the scan reads, and how many there are.
fn row_groups(file: &Member, scan: &Scan) -> Option<(usize, usize)> {
    let reader = file.reader.as_ref().ok()?;
    reader.wanted_row_groups(scan).zip(reader.row_groups())
}

fn read_share(file: &Member, scan: &Scan) -> f64 {
    row_groups(file, scan).map_or(1.0, |(read, all)| read as f64 / all.max(1) as f64)
}

/// The values that a file takes from its path: its `keys`, and those that only other files store.
fn path_values(dataset: &Dataset, scan: &Scan, keys: &Batch, file: usize) -> Batch {
    let lacking = dataset.stored_keys.iter().filter(|key| key.lacking[file]);
    keys.slice(file..file + 1).with(lacking.filter_map(|key| {
        let (id, _) = scan.columns.iter().find(|(_, field)| field.name == key.name)?;
        Some((*id, key.values.slice(file..file + 1)))
    }))
}

/// What the parts of one file share.
struct FileRead {
    location: Location,
    /// The values that its rows take from its path.
    keys: Batch,
    empty: Arc<Batch>,
    scan: Arc<Scan>,
    /// The parts of the scan that are yet to be read.
    unread: Arc<AtomicUsize>,
    least_effort: usize,
}

impl FileRead {
    /// A part whose batches have the keys, and are surely those of the file as it was opened. Its
    /// error waits its turn, so that the first fault in the files is the one reported.
    fn morsel(self: Arc<Self>, part: Result<Morsel>) -> Morsel {
        self.unread.fetch_add(1, Ordering::Release);
        let effort = part.as_ref().map_or(0, Morsel::effort).max(self.least_effort);
        Morsel::divisible(effort, move |emit| {
            let mut any = false;
            let later = part.and_then(|part| {
                part.run(&mut |mut batch: Batch| {
                    self.location.check_unchanged()?;
                    for (id, key) in self.keys.columns() {
                        batch.set(*id, key.clone().broadcast(batch.rows()));
                    }
                    any = true;
                    self.scan.size.cut(batch).try_for_each(&mut *emit)
                })
            });
            let later = match self.location.check_unchanged().and(later) {
                Err(Error::User { class: "misfit", message }) if !self.scan.guessed => {
                    return Err(Error::user("file", message));
                }
                later => later?,
            };
            if !any {
                emit(Batch::clone(&self.empty))?;
            }
            let later = later.into_iter().map(|part| self.clone().morsel(Ok(part))).collect();
            self.unread.fetch_sub(1, Ordering::Release);
            Ok(later)
        })
    }
}

/// Makes parts before they are wanted, since making one starts its downloads.
fn ahead(
    parts: impl Iterator<Item = Morsel>,
    downloads: Option<Arc<Downloads>>,
) -> impl Iterator<Item = Morsel> {
    let mut parts = parts.fuse();
    let mut made = VecDeque::new();
    // A reader that stops early has not asked for much.
    let mut most = 0;
    std::iter::from_fn(move || {
        while made.len() < most
            && downloads.as_ref().is_some_and(|downloads| downloads.have_room())
            && let Some(part) = parts.next()
        {
            made.push_back(part);
        }
        most = (2 * most + 2).min(MOST_PARTS_AHEAD);
        made.pop_front().or_else(|| parts.next())
    })
}

impl Source for FileScan {
    fn describe(&self, names: &Names) -> String {
        let (files, wanted) = (&self.dataset.files, self.wanted_files());
        let groups = |file: usize| row_groups(&files[file], &self.scan);
        let groups =
            wanted.iter().filter_map(|&file| groups(file)).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        let groups =
            groups.map_or(String::new(), |(read, all)| format!(", {read} of {all} row groups"));
        let stored = self.scan.columns.iter().map(|(id, _)| id);
        let columns = names.list(stored.chain(self.keys.columns().iter().map(|(id, _)| id)));
        format!(
            "scan {}, {} of {} files{groups}: {columns}",
            self.dataset.format,
            wanted.len(),
            files.len()
        )
    }

    fn prune(&mut self, needed: &Ids) {
        self.scan.columns.retain(|(id, _)| needed.contains(id));
        self.keys = std::mem::take(&mut self.keys).retain(needed);
    }

    fn hint_filter(&mut self, predicate: &Expr) {
        self.scan.filters.push(predicate.clone());
    }

    fn takes_hints(&self) -> bool {
        true
    }

    fn rows(&self) -> Option<usize> {
        // A file of text has about this many bytes for each value.
        let guess =
            |file: &Member| file.location.bytes as usize / (8 * self.dataset.columns.len().max(1));
        Some(self.dataset.files.iter().map(|file| file.rows.unwrap_or_else(|| guess(file))).sum())
    }

    /// No more than the share of its bytes that are in the files and row groups to be read.
    fn share(&self, _: &[&Expr], guess: f64) -> Option<f64> {
        let files = &self.dataset.files;
        let read = |at: usize| files[at].location.bytes as f64 * read_share(&files[at], &self.scan);
        let read: f64 = self.wanted_files().into_iter().map(read).sum();
        let all: f64 = files.iter().map(|file| file.location.bytes as f64).sum();
        Some(read.max(1.0) / all).filter(|&share| share < guess && self.share.is_none())
    }

    fn hint_limit(&mut self, rows: usize) {
        self.scan.limit = rows;
    }

    fn open(self: Box<Self>, context: &Context) -> Result<Stream> {
        let (wanted, empty) = (self.wanted_files(), Arc::new(self.empty()));
        self.count_skipped(&wanted);
        let FileScan { dataset, scan, keys, share } = *self;
        let scan =
            Arc::new(Scan { size: context.batch_size(), budget: context.budget.clone(), ..scan });
        let bytes: u64 = dataset.files.iter().map(|file| file.location.bytes).sum();
        let is_small =
            bytes < SMALL_BYTES && dataset.files.iter().all(|x| x.location.object.is_none());
        let least_effort = if is_small { bytes as usize / 8 } else { scan.size.rows };
        let (unread, all_files) =
            (dataset.start_scan(), wanted.len() == dataset.files.len() && scan.limit == usize::MAX);
        let (guessed, mut last) = (scan.guessed, Some(Morsel::Ready(Batch::clone(&empty))));
        // A row group that is skipped may hold the value that proves a guess wrong.
        let skips_rows = |file| row_groups(file, &scan).is_some_and(|(read, all)| read < all);
        let all_files = all_files && !(guessed && dataset.files.iter().any(skips_rows));
        let mut rest = all_files.then(|| unread.clone());
        let object = dataset.files.iter().find_map(|file| file.location.object.as_ref());
        let downloads = object.filter(|_| scan.limit == usize::MAX).map(|x| x.all.clone());
        let parts = wanted.into_iter().flat_map(move |at| {
            let file = &dataset.files[at];
            let read = Arc::new(FileRead {
                location: file.location.clone(),
                keys: path_values(&dataset, &scan, &keys, at),
                empty: empty.clone(),
                scan: scan.clone(),
                unread: unread.clone(),
                least_effort,
            });
            let own = share.iter().flatten().find(|piece| piece.file == at).map(|piece| {
                Arc::new(Scan { row_groups: piece.row_groups.clone(), ..Scan::clone(&scan) })
            });
            let own = own.unwrap_or_else(|| scan.clone());
            let parts = file.location.decoding(|| file.reader.clone()?.parts(own));
            spread(parts).map(move |part| read.clone().morsel(part.flatten()))
        });
        let mut parts = ahead(parts, downloads);
        let morsels = std::iter::from_fn(move || {
            let Some(part) = parts.next() else {
                rest.take().map(|unread| unread.fetch_sub(1, Ordering::Release));
                return last.take();
            };
            last = None;
            Some(part)
        });
        Ok(Stream::new(context, morsels.map(Ok)))
    }
}
