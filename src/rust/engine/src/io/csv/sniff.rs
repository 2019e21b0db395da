//! Finds a file's delimiter and header from its first records.

use super::split::{Splitter, Syntax};
use crate::io::cells::Spelling;
use crate::io::evidence::Evidence;

/// Of those that split the records equally well, the first wins.
const DELIMITERS: [u8; 4] = [b'\t', b';', b',', b'|'];
/// How many records are looked at.
pub const RECORDS: usize = 64;

pub struct Record {
    pub cells: Vec<Vec<u8>>,
    pub start: usize,
    pub end: usize,
    pub all_quoted: bool,
    after_blank: bool,
    /// A space follows each delimiter, as it does a comma in a sentence.
    spaced: bool,
}

impl Record {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// How many cells are numbers, dates and the like.
    fn typed(&self) -> usize {
        let typed = |cell: &&Vec<u8>| {
            let mut evidence = Evidence::new(b';', None, "UTC".into());
            evidence.add(cell);
            evidence.spelling() != Spelling::Text || evidence.doubt("").is_some()
        };
        self.cells.iter().filter(typed).count()
    }

    /// A line of prose: a title or a comment.
    fn is_lone(&self) -> bool {
        (self.filled() == 1 && !self.cells[0].is_empty()) || self.cells[0].starts_with(b"#")
    }
}

/// The first records that are not blank, as far as they can be split.
pub fn records(bytes: &[u8], syntax: &Syntax) -> Vec<Record> {
    let (mut splitter, mut records, mut starts) =
        (Splitter::<true>::new(bytes, syntax), Vec::new(), Vec::new());
    let mut after_blank = false;
    while records.len() < RECORDS && !splitter.is_done() {
        starts.clear();
        let start = splitter.position;
        if splitter.record(&mut starts).is_err() {
            break;
        }
        if syntax.is_blank(&bytes[start..starts[starts.len() - 1] as usize - 1]) {
            after_blank = !records.is_empty();
            continue;
        }
        let fields = starts.windows(2).take(crate::io::MOST_COLUMNS + 1);
        let fields = fields.map(|x| &bytes[x[0] as usize..x[1] as usize - 1]);
        let cell =
            |field| syntax.unquote(field).map_or_else(|| syntax.trim(field).to_vec(), Into::into);
        records.push(Record {
            all_quoted: fields.clone().all(|field| syntax.unquote(field).is_some()),
            spaced: starts.len() > 2 && fields.clone().skip(1).all(|field| field.starts_with(b" ")),
            cells: fields.map(cell).collect(),
            start,
            end: splitter.position,
            after_blank: std::mem::take(&mut after_blank),
        });
    }
    records
}

/// The commonest number of cells but one, and how many records have it.
fn usual_width(records: &[Record]) -> Option<(usize, usize)> {
    let widths = records.iter().map(|record| record.cells.len()).filter(|&width| width > 1);
    let counted =
        widths.clone().map(|width| (width, widths.clone().filter(|&x| x == width).count()));
    counted.rev().max_by_key(|(_, count)| *count)
}

/// Which record is the header: the first, unless what is above another is plainly no table.
pub fn header(records: &[Record]) -> usize {
    let (width, count) = usual_width(records).unwrap_or((1, records.len()));
    let is_header = |&at: &usize| {
        let (above, record) = (&records[..at], &records[at]);
        if record.cells.len() != width || (record.is_lone() && width > 1) {
            return false;
        }
        let (typed, has_rows) = (record.typed(), count > 1 && count >= at);
        if width > 1 && above.iter().all(Record::is_lone) {
            return typed < record.filled() && (record.after_blank || has_rows);
        }
        // Rows of data must never be taken for a title, so the rest needs more signs.
        let is_prose = |x: &Record| x.is_lone() || (x.spaced && !record.spaced);
        let is_detail = |x: &Record| x.filled() < record.filled() && !x.cells[0].is_empty();
        let rows_differ = records.get(at + 1).is_some_and(|row| row.typed() > 0);
        typed == 0
            && match record.after_blank {
                true if width == 1 => at == 1 && rows_differ,
                true => above.iter().all(|x| is_prose(x) || (is_detail(x) && rows_differ)),
                false => rows_differ && above.iter().all(|x| is_prose(x) && x.cells.len() != width),
            }
    };
    (1..records.len()).rfind(is_header).unwrap_or(0)
}

/// The delimiter that gives the most records one width, and the header more than one cell.
pub fn delimiter(bytes: &[u8], syntax: &Syntax, titled: bool) -> Option<u8> {
    let present = DELIMITERS.into_iter().filter(|&delim| memchr::memchr(delim, bytes).is_some());
    if present.clone().all(|delim| delim == syntax.delim) {
        return None;
    }
    let score = |delim| {
        let records = records(bytes, &Syntax { delim, ..syntax.clone() });
        let header = records.get(if titled { header(&records) } else { 0 })?;
        Some((delim, usual_width(&records).filter(|_| header.cells.len() > 1)?.1))
    };
    present.filter_map(score).rev().max_by_key(|(_, count)| *count).map(|(delim, _)| delim)
}
