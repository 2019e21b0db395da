//! Reads a file of delimited text.

mod intern;
mod options;
mod parse;
mod quick;
mod sniff;
mod split;

use std::sync::Arc;

use foldhash::HashMap;
pub use options::Options;
use sniff::Record;
use split::Syntax;

use super::MOST_COLUMNS;
use super::cells::is_text;
use super::file::{Header, Location, Opened, Parts, Reader, Scan, Survey};
use super::numbers::{marked, real};
use super::text::{Chunk, TextFile};
use super::times::iso_date;
use super::types::shown;
use crate::error::{Error, Result};
use crate::exec::task::warn;

const NOT_TEXT: &str =
    "it has a NUL byte, or text that is not UTF-8. If it is text, give its `encoding`.";

struct CsvFile {
    text: TextFile,
    options: Arc<Options>,
    syntax: Syntax,
    names: Vec<String>,
    /// See [`Options::assign`].
    declared: Vec<Option<usize>>,
    /// Records may end in spare delimiters.
    padded: bool,
    /// Quotes don't make a missing value text, because every field has them.
    quoted_na: bool,
    /// A missing value such as `-999` could be taken for a real one.
    typed_na: bool,
    /// For numbers whose type was declared.
    decimal_mark: u8,
}

/// Enough of the file to see some records, with its syntax. Excel's `sep=` line is passed over.
fn first_chunk(text: &mut TextFile, options: &Options) -> Result<(Chunk, Syntax, Vec<Record>)> {
    let (mut syntax, mut known, mut size) = (options.syntax.clone(), options.delim_known, 4096);
    if !known
        && text
            .location
            .path
            .to_string_lossy()
            .to_lowercase()
            .trim_end_matches(".gz")
            .ends_with(".tsv")
    {
        syntax.delim = b'\t';
    }
    loop {
        let chunk = text.sample(size)?;
        if let [b's', b'e', b'p', b'=', delim @ 1..0x80, b'\n' | b'\r', ..] = chunk.bytes[..] {
            syntax.delim = if known { syntax.delim } else { delim };
            (known, text.start) = (true, chunk.offset + 6);
            continue;
        }
        let titled = options.skip.is_none() && options.has_header;
        let sniffed = if known { None } else { sniff::delimiter(&chunk.bytes, &syntax, titled) };
        let syntax = Syntax { delim: sniffed.unwrap_or(syntax.delim), ..syntax.clone() };
        let records = sniff::records(&chunk.bytes, &syntax);
        let enough = records.len() >= if size < 1 << 20 { sniff::RECORDS / 4 } else { 1 };
        if chunk.is_last || enough || size >= super::MOST_ROW_BYTES {
            return Ok((chunk, syntax, records));
        }
        size *= 4;
    }
}

/// Names that are empty or repeated get their position, as in a tibble.
fn repaired(names: Vec<String>) -> Vec<String> {
    let mut counts = HashMap::<&str, usize>::default();
    names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
    let repair = |(name, position): (&String, usize)| match counts[name.as_str()] {
        1 if !name.is_empty() => name.clone(),
        _ => format!("{name}...{position}"),
    };
    names.iter().zip(1..).map(repair).collect()
}

pub fn open(location: Location, options: Arc<Options>, sample_bytes: usize) -> Result<Opened> {
    let mut text = TextFile::open(location, options.encoding)?;
    text.skip_lines(options.skip.unwrap_or(0))?;
    let (chunk, syntax, records) = first_chunk(&mut text, &options)?;
    let at = if options.skip.is_none() && options.has_header { sniff::header(&records) } else { 0 };
    let (mut names, mut padded, mut remark) = (options.names.clone(), false, None);
    if let Some(first) = records.get(at) {
        if first.cells.len() > MOST_COLUMNS {
            return Err(text.location.too_wide());
        }
        if !first.cells.iter().all(|cell| is_text(cell)) {
            return Err(text.blame(
                Error::user("file", NOT_TEXT),
                chunk.offset + first.start,
                false,
            ));
        }
        let rows = &records[at + usize::from(options.has_header)..];
        if options.has_header {
            names = first
                .cells
                .iter()
                .map(|cell| String::from_utf8_lossy(cell).trim().to_owned())
                .collect();
            text.start = chunk.offset + first.end;
        } else if names.is_empty() {
            names = (1..=first.cells.len()).map(|position| format!("X{position}")).collect();
        }
        let unused = |at: usize| rows.iter().all(|row| row.cells.get(at).is_none_or(Vec::is_empty));
        while names.last().is_some_and(String::is_empty) && unused(names.len() - 1) {
            names.pop();
        }
        padded = first.cells.len() > names.len()
            || (!rows.is_empty() && rows.iter().all(|row| row.cells.len() > names.len()));
        if at > 0 {
            let (line, title) =
                (text.line_at(chunk.offset + first.start), shown(&records[0].cells[0]));
            let path = text.location.path.display();
            remark = Some(format!(
                "The header of '{path}' is on line {line}, below {title}. `skip` can say otherwise."
            ));
        }
    }
    let boundary = syntax.clone();
    text.boundary = Arc::new(move |bytes| boundary.boundary(bytes));
    let names = repaired(names);
    let quoted_na =
        options.quoted_na.unwrap_or(records.iter().skip(at).all(|record| record.all_quoted));
    let typed_na =
        options.na.iter().map(String::as_bytes).any(|na| real(na, true).or(iso_date(na)).is_some());
    let has_comma =
        |cell: &Vec<u8>| cell.contains(&b',') && marked(cell, b',', true, true).is_some();
    let commas =
        syntax.delim == b';' && records.iter().flat_map(|record| &record.cells).any(has_comma);
    let decimal_mark = options.decimal_mark.unwrap_or(if commas { b',' } else { b'.' });
    let declared = options.assign(&names);
    let file = CsvFile {
        text,
        options,
        syntax,
        names,
        declared,
        padded,
        quoted_na,
        typed_na,
        decimal_mark,
    };
    let sample = file.text.sample(sample_bytes.max(1024))?;
    let fields = file.fields(&sample)?;
    if fields.is_empty() {
        warn(&format!("'{}' is empty.", file.text.location.path.display()));
    }
    let guessed = !sample.is_last && file.declared.contains(&None);
    Ok((Arc::new(file), Header { fields, guessed, remark, ..Header::default() }))
}

impl Reader for CsvFile {
    fn parts(self: Arc<Self>, scan: Arc<Scan>) -> Result<Parts> {
        let known: HashMap<_, _> = self.names.iter().zip(0..).collect();
        let positions: Vec<_> =
            scan.columns.iter().map(|(_, field)| known.get(&field.name).copied()).collect();
        let file = self.clone();
        self.text.parts(
            scan.batch_rows,
            Arc::new(move |chunk, emit| file.parse(chunk, &scan, &positions, emit)),
        )
    }

    fn survey(self: Arc<Self>, batch_rows: usize) -> Result<Survey> {
        let file = self.clone();
        self.text.survey(batch_rows, Arc::new(move |chunk| file.fields(chunk)))
    }
}
