//! Writes a stream to a file, or to a folder with a file for each partition.
//!
//! The pool encodes groups of rows, and the driver appends them in order.

mod csv;
mod factor;
mod ipc;
mod json;
mod lines;
mod parquet;
mod partition;
mod publish;
mod spell;
mod stream;

use std::collections::hash_map::Entry;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use lines::Lines;
pub use publish::{is_replaceable, publish};
use serde_json::Value;
pub use stream::arrow_stream;

use super::types::RType;
use crate::data::{Batch, Column, Id};
use crate::error::{Error, Result};
use crate::exec::{Context, Job, Stream};
use crate::plan::Plan;
use crate::spec::Spec;

/// A column to write.
struct Output {
    id: Id,
    name: String,
    r_type: RType,
    /// See [`super::note`].
    note: Value,
}

impl Output {
    fn parse(spec: &Spec) -> Result<Self> {
        let note = spec.get("note").json()?;
        let r_type =
            RType::described(&note).ok_or_else(|| Error::internal("A column has no type."))?;
        Ok(Output {
            id: spec.get("id").id()?,
            name: spec.get("name").str()?.to_owned(),
            r_type,
            note,
        })
    }

    /// Does something with its values, and names it in an error.
    fn with<'a, T>(
        &self,
        batch: &'a Batch,
        work: impl FnOnce(&'a Column) -> Result<T>,
    ) -> Result<T> {
        work(batch.get(self.id)?).map_err(|error| match error {
            Error::User { class, message } => Error::user(
                class,
                format!("Can't write column `{}`: {}.", self.name, message.trim_end_matches('.')),
            ),
            other => other,
        })
    }
}

/// A format turns rows into bytes, and never touches a file.
trait Format: Send + Sync + 'static {
    type Group: Send + 'static;
    /// What is kept of a file between its groups.
    type State;
    /// Batches in a group.
    const BATCHES: usize = 1;

    fn encode(&self, rows: &Batch) -> Result<Self::Group>;
    fn begin(&self) -> Result<Self::State>;
    fn append(&self, state: &mut Self::State, group: Self::Group) -> Result<Vec<u8>>;
    fn end(&self, state: Self::State) -> Result<Vec<u8>>;
}

struct Destination {
    /// A file or, with a `file_name`, a folder. It is new, and hidden until it is published.
    staging: PathBuf,
    file_name: Option<String>,
    /// The path that the user gave.
    shown: String,
}

fn unwritable(path: &str, cause: impl std::fmt::Display) -> Error {
    Error::user("file", format!("Can't write '{path}': {cause}."))
}

fn refused(cause: impl std::fmt::Display) -> Error {
    Error::user("file", format!("Can't write this table: {cause}."))
}

impl Destination {
    fn path(&self, folder: &str) -> PathBuf {
        self.file_name
            .as_ref()
            .map_or(self.staging.clone(), |name| self.staging.join(folder).join(name))
    }

    /// A file is open only while it is written to, so that there can be thousands.
    fn append(&self, path: &Path, bytes: &[u8], last: bool) -> Result<()> {
        let append = || {
            let mut file = OpenOptions::new().append(true).open(path)?;
            file.write_all(bytes)?;
            if last { file.sync_data() } else { Ok(()) }
        };
        append().map_err(|e| unwritable(&self.shown, e))
    }

    /// Fails if the file is there, as it is if a disk takes two keys for one.
    fn create(&self, folder: &str) -> Result<PathBuf> {
        let path = self.path(folder);
        if self.file_name.is_some() {
            let create = || {
                std::fs::create_dir_all(self.staging.join(folder))?;
                std::fs::File::create_new(&path)
            };
            create()
                .map_err(|e| unwritable(&self.shown, format!("in the folder '{folder}': {e}")))?;
        }
        Ok(path)
    }
}

fn run<F: Format>(
    format: F,
    input: Stream,
    keys: Vec<Output>,
    to: Destination,
    context: &Context,
) -> Result<()> {
    let (format, rows) = (Arc::new(format), (F::BATCHES * context.settings.batch_rows).max(1024));
    let jobs = partition::groups(input, keys, rows, context.budget.limit()).map(|group| {
        let ((folder, batches), format) = (group?, format.clone());
        Ok(Box::new(move || Ok((folder, format.encode(&Batch::concat(&batches)?)?))) as Job<_>)
    });
    let mut files = HashMap::<String, (PathBuf, F::State)>::default();
    for result in context.run_jobs(jobs, context.settings.threads + 1) {
        let (folder, group) = result?;
        let (path, state) = match files.entry(folder) {
            Entry::Occupied(file) => file.into_mut(),
            Entry::Vacant(file) => {
                let path = to.create(file.key())?;
                file.insert((path, format.begin()?))
            }
        };
        to.append(path, &format.append(state, group)?, false)?;
    }
    if files.is_empty() {
        files.insert(String::new(), (to.create("")?, format.begin()?));
    }
    let to = Arc::new(to);
    let endings = files.into_values().map(|(path, state)| {
        let (to, bytes) = (to.clone(), format.end(state)?);
        Ok(Box::new(move || to.append(&path, &bytes, true)) as Job<()>)
    });
    context.run_jobs(endings, 2 * context.settings.threads).collect()
}

/// Runs a plan, and writes its rows as `spec` says.
pub fn write(mut plan: Plan, spec: &Spec, context: &Context) -> Result<()> {
    let outputs = |name| spec.get(name).items().map(Output::parse).collect::<Result<Vec<_>>>();
    let (columns, keys, options) = (outputs("columns")?, outputs("keys")?, spec.get("options"));
    let to = Destination {
        staging: spec.get("staging").str()?.into(),
        file_name: spec.get("file_name").str().ok().map(str::to_owned),
        shown: spec.get("path").str()?.to_owned(),
    };
    if columns.len() > super::MOST_COLUMNS {
        return Err(Error::user(
            "limit",
            format!("A file can have at most {} columns.", super::MOST_COLUMNS),
        ));
    }
    crate::optimize::optimize(&mut plan);
    let (input, note) = (plan.watched(context)?, spec.get("note").json()?);
    match spec.get("format").str()? {
        "parquet" => run(parquet::Parquet::new(columns, note, options)?, input, keys, to, context),
        "ipc" => run(ipc::Ipc::new(columns, note), input, keys, to, context),
        "json" => run(Lines::new(json::Json(columns), options), input, keys, to, context),
        _ => run(Lines::new(csv::Csv::new(columns, options)?, options), input, keys, to, context),
    }
}
