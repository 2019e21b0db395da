//! Files of one format, and the one table that they make together.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use super::declared::Declarations;
use super::file::{Field, Header, Location, Opened, Reader};
use super::places::{open_each, wanted};
use super::reopened::Reopened;
use super::retyped::retyped;
use super::types::RType;
use super::union::Union;
use super::{csv, hive, ipc, json, levels, parquet};
use crate::data::{Batch, Column};
use crate::error::{Error, Result, spread};
use crate::exec::{Context, Job};
use crate::memory::Reservation;
use crate::spec::Spec;
use crate::task::warn;

/// The types of text files are guessed from about this much of them in all.
const SAMPLE_BYTES: usize = 1 << 18;

#[derive(Clone)]
pub struct Member {
    pub location: Location,
    /// In a partitioned folder, a file that can't be read stops only the queries that need it.
    pub reader: Result<Arc<dyn Reader>>,
    pub rows: Option<usize>,
    /// Shared with the file before, if they are the same.
    pub(super) fields: Arc<[Field]>,
    guessed: bool,
    /// The keys in its folder that it has as columns too.
    stored_keys: Vec<String>,
}

#[derive(Clone)]
pub struct Dataset {
    pub format: String,
    pub files: Vec<Member>,
    /// By name: a file that lacks one has missing values there.
    pub columns: Vec<Arc<Field>>,
    /// The columns that come from the files' paths, by position, with a row for each file.
    pub keys: Batch,
    pub stored_keys: Vec<hive::StoredKey>,
    /// The keys that are text only to keep the spelling of their numbers.
    padded_keys: Vec<String>,
    pub guessed: Cell<bool>,
    /// For each scan since [`Dataset::was_read_whole`], how many parts it has not read.
    unread: RefCell<Vec<Arc<AtomicUsize>>>,
    paths: Paths,
    note: Value,
    levels: Arc<levels::Collector>,
    remarks: Vec<String>,
    _footers: Arc<Reservation>,
}

#[derive(Clone)]
struct Paths {
    /// Each file's folder, from the root of its data set.
    folders: Vec<String>,
    /// The name and the values of a column that says which file a row is from.
    id: Option<(String, Column)>,
}

impl Paths {
    fn are_partitioned(&self) -> bool {
        self.folders.iter().any(|folder| folder.contains('='))
    }
}

pub(super) type Opener = Arc<dyn Fn(Location) -> Result<Opened> + Send + Sync>;

fn opener(spec: &Spec, files: usize) -> Result<Opener> {
    let (options, sample) = (spec.get("options"), SAMPLE_BYTES / files.max(1));
    let declared = Declarations::parse(options.get("declared"))?;
    let open: Opener = match spec.get("format").str()? {
        "csv" => {
            let options = Arc::new(csv::Options::parse(options)?);
            Arc::new(move |location| csv::open(location, options.clone(), sample))
        }
        "json" => {
            let skips_bad_rows = options.get("skips_bad_rows").flag();
            let options = Arc::new(json::Options { declared, skips_bad_rows });
            Arc::new(move |location| json::open(location, options.clone(), sample))
        }
        format => {
            let open = if format == "ipc" { ipc::open } else { parquet::open };
            Arc::new(move |location: Location| match declared.is_empty() {
                true => open(location),
                false => retyped(location.clone(), open(location)?, &declared),
            })
        }
    };
    Ok(Arc::new(move |location| checked(&location, open(location.clone())?)))
}

/// The different headers of some CSV files, each with the place of the first file that has it. A
/// file that can't be read is left for [`Dataset::open`] to report.
pub fn csv_headers(spec: &Spec, context: &Context) -> Result<Vec<(usize, Vec<String>)>> {
    let options = csv::Options::parse(spec.get("options"))?;
    let names = Arc::new(move |location| csv::names(location, &options));
    let mut seen = HashSet::default();
    let mut headers = Vec::new();
    for (at, result) in open_each(spec, context, false, names)?.enumerate() {
        let names = result?.1.ok().filter(|names| !names.is_empty() && seen.insert(names.clone()));
        headers.extend(names.map(|names| (at, names)));
    }
    Ok(headers)
}

fn checked(location: &Location, opened: Opened) -> Result<Opened> {
    let mut names = HashSet::default();
    if let Some(field) = opened.1.fields.iter().find(|field| !names.insert(&field.name)) {
        return Err(location.error(format!("it has two columns named `{}`.", field.name)));
    }
    drop(names);
    Ok(opened)
}

impl Dataset {
    pub fn open(spec: &Spec, context: &Context) -> Result<Self> {
        let (paths, format) = (spec.get("paths").strings()?, spec.get("format").str()?.to_owned());
        let id = spec.get("id").str().ok().map(str::to_owned).zip(spec.get("labels").column().ok());
        let origins = Paths { folders: spec.get("folders").strings()?, id };
        let open = opener(spec, paths.len())?;
        let mut files = Vec::<Member>::new();
        let mut remarks = Vec::new();
        let mut note = None;
        let mut footers = context.budget.for_footers();
        let mut levels = levels::Collector::default();
        // With `n_max`, how much of a file is read depends on the files before it.
        let in_turn = !spec.get("options").get("n_max").is_null();
        let wanted = wanted(spec)?;
        for result in open_each(spec, context, in_turn, open.clone())? {
            let (location, opened): (Location, Result<Opened>) = result?;
            let (reader, mut header) = match opened {
                Ok((reader, header)) if footers.grow(reader.footer_bytes()) => (Ok(reader), header),
                Ok((reader, header)) => {
                    let (location, row_groups) = (location.clone(), reader.row_groups());
                    let reopened = Reopened { location, open: open.clone(), row_groups };
                    (Ok(Arc::new(reopened) as Arc<dyn Reader>), header)
                }
                Err(error) if !wanted(files.len()) || origins.are_partitioned() => {
                    (Err(error), Header::default())
                }
                Err(error) => return Err(error),
            };
            levels.take(&mut header);
            let folder = origins.folders.get(files.len()).map_or("", String::as_str);
            let stored_keys = hive::stored_keys(folder, &header.fields);
            let fields = match files.last() {
                Some(last) if *last.fields == header.fields => last.fields.clone(),
                _ => header.fields.into(),
            };
            if remarks.is_empty() {
                remarks.extend(header.remark);
            }
            match &mut note {
                Some(note) => hive::add_key_levels(note, &header.note),
                None => note = reader.is_ok().then_some(header.note),
            }
            files.push(Member {
                location,
                reader,
                rows: header.rows,
                fields,
                guessed: header.guessed,
                stored_keys,
            });
        }
        if let (None, Some(first)) = (&note, files.first()) {
            first.reader.clone()?;
        }
        let mut note = note.filter(Value::is_object).unwrap_or_else(|| json!({}));
        levels.restore_keys(&mut note);
        hive::declare_keys(&mut note, &spec.get("note").json()?);
        let union = Union::of_files(&files, &format, &levels, context)?;
        let dataset = Dataset {
            format,
            guessed: files.iter().any(|file| file.guessed).into(),
            files,
            columns: Vec::new(),
            keys: Batch::default(),
            stored_keys: Vec::new(),
            padded_keys: Vec::new(),
            unread: RefCell::default(),
            paths: origins,
            note,
            levels: Arc::new(levels),
            remarks,
            _footers: Arc::new(footers),
        };
        dataset.with_columns(union)
    }

    /// The same files, with the types that all their rows show.
    pub fn survey(&self, context: &Context) -> Result<Dataset> {
        let mut files = self.files.clone();
        let guessed = self.files.iter().enumerate().filter(|(_, file)| file.guessed);
        let jobs = guessed.flat_map(|(at, file)| {
            let survey = file.reader.clone().and_then(|reader| reader.survey(context.batch_size()));
            spread(survey).map(move |job| {
                let location = file.location.clone();
                Ok(Box::new(move || Ok((at, location.decoding(|| job??()))))
                    as Job<(usize, Result<Vec<Field>>)>)
            })
        });
        for result in context.run_jobs(jobs, 2 * context.settings.threads + 1) {
            match result? {
                (at, Ok(fields)) => {
                    let folder = self.paths.folders.get(at).map_or("", String::as_str);
                    files[at].stored_keys.extend(hive::stored_keys(folder, &fields));
                    let mut union = Union::default();
                    for fields in [&files[at].fields, &fields[..]] {
                        union.add(fields, &files[at].location, self.format == "json")?;
                    }
                    files[at].fields = union.fields.into();
                }
                (_, Err(error)) if !self.paths.are_partitioned() => return Err(error),
                (at, Err(error)) => files[at].reader = files[at].reader.clone().and(Err(error)),
            }
        }
        let union = Union::of_files(&files, &self.format, &self.levels, context)?;
        // Plans that were made with the guesses stand, if the guesses were right.
        self.guessed.set(false);
        Dataset { files, ..self.clone() }.with_columns(union)
    }

    /// Adds the columns that come from paths to those in the files.
    fn with_columns(self, union: Union) -> Result<Self> {
        let mut keys = hive::keys(&self.paths.folders, &self.note)?;
        keys.sort_by_key(|key| key.position);
        let mut columns: Vec<(Field, Option<Column>)> =
            union.fields.into_iter().map(|x| (x, None)).collect();
        let mut stored_keys = Vec::new();
        let mut padded_keys = Vec::new();
        for key in keys {
            let name = &key.field.name;
            let Some(at) = columns.iter().position(|(field, _)| field.name == *name) else {
                padded_keys.extend(key.has_padded_numbers().then(|| name.clone()));
                columns.insert(key.position.min(columns.len()), (key.field, Some(key.values)));
                continue;
            };
            let lacks = |file: &Member| file.reader.is_ok() && !file.stored_keys.contains(name);
            let lacking = self.files.iter().zip(key.is_present()).map(|(x, is)| is && lacks(x));
            let lacking: Vec<bool> = lacking.collect();
            if lacking.contains(&true) {
                let (mut field, _) = columns.remove(at);
                let at = if key.position <= columns.len() { key.position } else { at };
                stored_keys.push(key.fill(&mut field, lacking)?);
                columns.insert(at, (field, None));
            }
        }
        if let Some((id, paths)) = &self.paths.id {
            if columns.iter().any(|(field, _)| field.name == *id) {
                return Err(Error::user(
                    "argument",
                    format!("`id` can't be `{id}`, which is a column."),
                ));
            }
            columns.insert(0, (Field::new(id.clone(), RType::Character), Some(paths.clone())));
        }
        let keys = (0..).zip(&columns).filter_map(|(at, (_, values))| Some((at, values.clone()?)));
        let keys = Batch::new(self.files.len(), keys);
        let columns = columns.into_iter().map(|(field, _)| Arc::new(field)).collect();
        Ok(Dataset { columns, keys, stored_keys, padded_keys, ..self })
    }

    /// What R needs to know. It warns of values that can be read in two ways.
    pub fn describe(&self) -> Value {
        let (mut remarks, mut doubtful, mut spellings) =
            (self.remarks.clone(), false, HashMap::default());
        for field in &self.columns {
            let twin = spellings.insert(field.name.to_lowercase(), &field.name);
            if let (Some(twin), true) = (twin, self.files.len() > 1) {
                remarks.push(format!("`{twin}` and `{}` are read as two columns.", field.name));
            }
            let RType::Spelled(evidence) = &field.r_type else { continue };
            remarks.extend(evidence.remark(&field.name));
            match evidence.doubt(&field.name) {
                Some(_) if self.guessed.get() => doubtful = true,
                Some(doubt) => warn(&doubt),
                None => {}
            }
        }

        json!({
            "columns": self.columns.iter().map(|field| field.describe()).collect::<Vec<_>>(),
            "rows": self.files.iter().map(|file| file.rows).sum::<Option<usize>>(),
            "bytes": self.files.iter().map(|file| file.location.bytes).sum::<u64>(),
            "attributes": self.note["attributes"],
            "padded_keys": self.padded_keys,
            "guessed": self.guessed.get(),
            "doubtful": doubtful,
            "remarks": remarks,
        })
    }

    /// A count of the parts that a new scan has yet to read. It starts at one, for the rest.
    pub fn start_scan(&self) -> Arc<AtomicUsize> {
        let unread = Arc::new(AtomicUsize::new(1));
        if self.guessed.get() {
            self.unread.borrow_mut().push(unread.clone());
        }
        unread
    }

    /// Whether every scan since the last call read every row, and so bore out the types it used.
    pub fn was_read_whole(&self) -> bool {
        self.unread.take().iter().all(|unread| unread.load(Ordering::Acquire) == 0)
    }
}
