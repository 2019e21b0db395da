//! Shares out the files of a scan, and the row groups of large ones, among several tasks.

use std::ops::Range;

use crate::error::Result;
use crate::spec::Spec;

/// Some row groups of a file, or all of one that has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub file: usize,
    /// The size of the file, by which a task knows that it is still the same.
    pub file_bytes: u64,
    pub row_groups: Range<usize>,
}

impl Piece {
    /// From a record of the vectors `file`, `file_bytes`, `from` and `to`.
    pub fn parse_all(spec: &Spec) -> Result<Vec<Piece>> {
        let field = |name| spec.get(name).column()?.doubles();
        let (files, bytes) = (field("file")?, field("file_bytes")?);
        let (from, to) = (field("from")?, field("to")?);
        let piece = |at: usize| Piece {
            file: files[at] as usize,
            file_bytes: bytes[at] as u64,
            row_groups: from[at] as usize..to[at] as usize,
        };
        Ok((0..files.len()).map(piece).collect())
    }
}

/// Whole files, each with the bytes that a scan reads of it.
pub struct Shares(pub Vec<(Piece, f64)>);

impl Shares {
    pub fn bytes(&self) -> f64 {
        self.0.iter().map(|(_, bytes)| bytes).sum()
    }

    /// Up to `tasks` runs of pieces, in the order of their rows, of about equal size.
    pub fn cut(&self, tasks: usize) -> Vec<Vec<Piece>> {
        let size = (self.bytes() / tasks as f64).max(f64::MIN_POSITIVE);
        let (mut shares, mut passed) = (vec![Vec::<Piece>::new(); tasks], 0.0);
        for (file, bytes) in &self.0 {
            let each = bytes / file.row_groups.len() as f64;
            for group in file.row_groups.clone() {
                let share = &mut shares[(((passed + each / 2.0) / size) as usize).min(tasks - 1)];
                passed += each;
                match share.last_mut().filter(|last| last.file == file.file) {
                    Some(last) => last.row_groups.end = group + 1,
                    None => share.push(Piece { row_groups: group..group + 1, ..*file }),
                }
            }
        }
        shares.retain(|share| !share.is_empty());
        shares
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_is_split_and_small_ones_stay_together() {
        let piece = |file, row_groups| Piece { file, file_bytes: 0, row_groups };
        let files = [(piece(0, 0..1), 1.0), (piece(2, 0..1), 1.0), (piece(3, 0..4), 4.0)];
        let expected =
            [vec![piece(0, 0..1), piece(2, 0..1)], vec![piece(3, 0..2)], vec![piece(3, 2..4)]];
        assert_eq!(Shares(files.into()).cut(3), expected);
    }
}
