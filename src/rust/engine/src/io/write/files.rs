//! The files of one write: creates them, appends encoded groups of rows, and closes them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Format;
use crate::error::{Error, Result};
use crate::exec::{Context, Running};
use crate::io::levels::{Positions, SplitFactor};
use crate::io::note;

/// A file's folder, and its number there.
pub(super) type FileName = (String, usize);

pub(super) struct Destination {
    /// A file or, with an `ending` for its files, a folder. It is hidden until it is published.
    pub staging: PathBuf,
    pub ending: Option<String>,
    /// Of a file's number. Files are read in the order of their names.
    pub digits: usize,
    /// The path that the user gave.
    pub shown: String,
}

pub fn unwritable(path: &str, cause: impl std::fmt::Display) -> Error {
    Error::user("file", format!("Can't write '{path}': {cause}."))
}

/// Lets the disk work while the query does, so that there is little to wait for at the end.
#[cfg(target_os = "linux")]
fn start_syncing(file: &std::fs::File) {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open, and the call touches no memory of this process.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

impl Destination {
    /// A file is open only while it is written to, so that there can be thousands.
    fn append(&self, path: &Path, bytes: &[u8], last: bool) -> Result<()> {
        let append = || {
            let mut file = OpenOptions::new().append(true).open(path)?;
            file.write_all(bytes)?;
            if last {
                return file.sync_data();
            }
            #[cfg(target_os = "linux")]
            if bytes.len() >= 1 << 20 {
                start_syncing(&file);
            }
            Ok(())
        };
        append().map_err(|e| unwritable(&self.shown, e))
    }

    /// Fails if the file is there, as it is if a disk takes two keys for one.
    fn create(&self, (folder, number): &FileName) -> Result<PathBuf> {
        let Some(ending) = &self.ending else { return Ok(self.staging.clone()) };
        let digits = self.digits;
        let path = self.staging.join(folder).join(format!("part-{number:0digits$}{ending}"));
        let create = || {
            // If the staging folder has gone, so have the files that were finished.
            std::fs::metadata(&self.staging)?;
            std::fs::create_dir_all(self.staging.join(folder))?;
            std::fs::File::create_new(&path)
        };
        create().map_err(|e| unwritable(&self.shown, format!("in the folder '{folder}': {e}")))?;
        Ok(path)
    }
}

/// A file that is being written.
struct OpenFile<F: Format> {
    path: PathBuf,
    state: F::State,
    /// For each factor whose levels are split, those that this file lists.
    levels: Vec<Positions>,
}

/// The files of one write.
pub(super) struct Files<'a, F: Format> {
    format: &'a F,
    factors: &'a [SplitFactor],
    to: Arc<Destination>,
    open: BTreeMap<FileName, OpenFile<F>>,
    /// The first file stays open, to list the levels which no file uses.
    first: Option<FileName>,
    /// For each factor, the levels that any file lists.
    used: Vec<Positions>,
    closing: VecDeque<Running<()>>,
    context: &'a Context,
}

impl<'a, F: Format> Files<'a, F> {
    pub fn new(
        format: &'a F,
        factors: &'a [SplitFactor],
        to: Destination,
        context: &'a Context,
    ) -> Self {
        let (open, first, closing) = Default::default();
        let used = vec![Positions::new(); factors.len()];
        Files { format, factors, to: Arc::new(to), open, first, used, closing, context }
    }

    fn file(&mut self, name: &FileName) -> Result<&mut OpenFile<F>> {
        self.first.get_or_insert_with(|| name.clone());
        Ok(match self.open.entry(name.clone()) {
            Entry::Occupied(file) => file.into_mut(),
            Entry::Vacant(entry) => entry.insert(OpenFile {
                path: self.to.create(name)?,
                state: self.format.begin()?,
                levels: vec![Positions::new(); self.factors.len()],
            }),
        })
    }

    pub fn append(&mut self, name: &FileName, group: F::Group, used: Vec<Positions>) -> Result<()> {
        self.used.iter_mut().zip(&used).for_each(|(all, used)| all.extend(used));
        let (format, to) = (self.format, self.to.clone());
        let file = self.file(name)?;
        file.levels.iter_mut().zip(used).for_each(|(levels, used)| levels.extend(used));
        to.append(&file.path, &format.append(&mut file.state, group)?, false)
    }

    /// Says that a file will get no more rows.
    pub fn end(&mut self, name: &FileName) -> Result<()> {
        if self.first.as_ref() == Some(name) { Ok(()) } else { self.close(name) }
    }

    /// The pool waits for the disk, for several files at once.
    fn close(&mut self, name: &FileName) -> Result<()> {
        let Some(OpenFile { path, mut state, levels }) = self.open.remove(name) else {
            return Ok(());
        };
        if !self.factors.is_empty() {
            let notes = self.factors.iter().zip(&levels).map(|(factor, used)| factor.note(used));
            self.format.add_footer(&mut state, note::footer(notes.collect()));
        }
        let (bytes, to) = (self.format.end(state)?, self.to.clone());
        self.closing.push_back(self.context.launch(move || to.append(&path, &bytes, true))?);
        self.await_closing(2 * self.context.settings.threads)
    }

    fn await_closing(&mut self, most: usize) -> Result<()> {
        let done = self.closing.len().saturating_sub(most);
        self.closing.drain(..done).try_for_each(|running| self.context.join(running))
    }

    pub fn finish(mut self) -> Result<()> {
        let unused = self.factors.iter().zip(&self.used).map(|(factor, used)| factor.unused(used));
        let unused = Vec::from_iter(unused);
        let first = self.file(&self.first.clone().unwrap_or_default())?;
        first.levels.iter_mut().zip(unused).for_each(|(levels, unused)| levels.extend(unused));
        Vec::from_iter(self.open.keys().cloned()).iter().try_for_each(|x| self.close(x))?;
        self.await_closing(0)
    }
}
