//! Whole columns held by the engine: borrowed from the host, cached, or the result of a query.
//!
//! A table is just a list of these, so caches share the columns that they have in common.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use super::{Budget, Reservation, Spilled};
use crate::data::{Batch, Column};
use crate::error::{Error, Result};

type Loader = Box<dyn Fn() -> Result<Column>>;
/// Loads only some rows.
pub type Picker = Rc<dyn Fn(&[u32]) -> Result<Column>>;

/// Some consecutive rows of a stored column.
#[derive(Clone)]
pub enum Piece {
    Memory(Column),
    Disk(Spilled),
}

impl Piece {
    pub fn rows(&self) -> usize {
        match self {
            Piece::Memory(column) => column.rows(),
            Piece::Disk(spilled) => spilled.rows(),
        }
    }

    pub fn load(&self) -> Result<Column> {
        match self {
            Piece::Memory(column) => Ok(column.clone()),
            Piece::Disk(spilled) => spilled.read(None)?.get(0).cloned(),
        }
    }
}

/// Bytes in each place.
#[derive(Clone, Copy, Default, Debug, PartialEq)]
pub struct Size {
    pub memory: usize,
    pub disk: usize,
}

#[derive(Default)]
struct Contents {
    /// None means not loaded yet or, without a loader, freed.
    pieces: Vec<Piece>,
    loader: Option<Loader>,
    picker: Option<Picker>,
    size: Size,
    reservation: Option<Reservation>,
}

/// It is loaded, and its pieces are joined, only when a query first needs that.
#[derive(Default)]
pub struct Stored(RefCell<Contents>);

impl Stored {
    /// A column that is costly to load has a `picker` too.
    pub fn lazy(loader: Loader, picker: Option<Picker>) -> Self {
        Stored(RefCell::new(Contents { loader: Some(loader), picker, ..Contents::default() }))
    }

    /// Its picker, until it has been loaded.
    pub fn picker(&self) -> Option<Picker> {
        let contents = self.0.borrow();
        contents.picker.clone().filter(|_| contents.pieces.is_empty())
    }

    /// Pieces that no budget is asked about.
    pub fn of(pieces: Vec<Column>) -> Self {
        let size = Size { memory: pieces.iter().map(Column::bytes).sum(), disk: 0 };
        let pieces = pieces.into_iter().map(Piece::Memory).collect();
        Stored(RefCell::new(Contents { pieces, size, ..Contents::default() }))
    }

    /// Adds rows, on disk if the budget has no room for them.
    pub fn push(&mut self, column: Column, budget: &Budget) -> Result<()> {
        let (contents, bytes) = (self.0.get_mut(), column.bytes());
        if contents.reservation.get_or_insert_with(|| budget.for_storage()).grow(bytes) {
            contents.size.memory += bytes;
            contents.pieces.push(Piece::Memory(column));
        } else {
            contents.size.disk += bytes;
            let batch = Batch::positional(column.rows(), vec![column]);
            contents.pieces.push(Piece::Disk(Spilled::write(&batch, budget)?));
        }
        Ok(())
    }

    /// A vector that is borrowed from the host counts for nothing.
    pub fn size(&self) -> Size {
        self.0.borrow().size
    }

    /// Where its cells are, if they are in memory and end to end.
    pub fn addresses(&self) -> Option<Range<usize>> {
        let of = |piece: &Piece| match piece {
            Piece::Memory(column) => Some(column.addresses()),
            Piece::Disk(_) => None,
        };
        let join = |a: Option<Range<usize>>, b: Option<Range<usize>>| {
            a.zip(b).filter(|(a, b)| a.end == b.start).map(|(a, b)| a.start..b.end)
        };
        self.0.borrow().pieces.iter().map(of).reduce(join)?
    }

    /// Lets go of the rows now. Queries that have started keep those that they need.
    pub fn free(&self) {
        self.0.take();
    }

    /// The column as one or more pieces, end to end, none of which is read from disk yet.
    pub fn unread_pieces(&self) -> Result<Vec<Piece>> {
        if self.0.borrow().pieces.is_empty() {
            // Loading may run the host's code, so nothing stays borrowed meanwhile.
            let loader = self.0.borrow_mut().loader.take();
            let load = loader.ok_or_else(|| {
                Error::user("state", "The rows of this table have been released.")
            })?;
            let column = load();
            let mut contents = self.0.borrow_mut();
            contents.loader = Some(load);
            contents.pieces = vec![Piece::Memory(column?)];
        }
        Ok(self.0.borrow().pieces.clone())
    }

    /// These rows, which are in order, unless that would mean reading from disk.
    pub fn sample(&self, mut rows: &[u32]) -> Option<Column> {
        if let Some(pick) = self.picker() {
            return pick(rows).ok();
        }
        let (mut start, mut parts) = (0, Vec::new());
        for piece in self.unread_pieces().ok()? {
            let Piece::Memory(column) = piece else { return None };
            let end = start + column.rows() as u32;
            let own = rows.split_off(..rows.partition_point(|&row| row < end))?;
            parts.push(column.take(&Vec::from_iter(own.iter().map(|row| row - start))));
            start = end;
        }
        Column::concat(&parts).ok()
    }

    /// All the pieces, in memory.
    pub fn pieces(&self) -> Result<Vec<Column>> {
        self.unread_pieces()?.iter().map(Piece::load).collect()
    }

    pub fn column(&self) -> Result<Column> {
        let column = Column::concat(&self.pieces()?)?;
        if self.size().disk == 0 {
            self.0.borrow_mut().pieces = vec![Piece::Memory(column.clone())];
        }
        Ok(column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn what_exceeds_the_budget_goes_to_disk_and_freeing_gives_it_back() {
        let (budget, mut stored) = (Budget::new(16, std::env::temp_dir()), Stored::default());
        stored.push(ints([1, 2]), &budget).unwrap();
        stored.push(ints([3]), &budget).unwrap();
        assert_eq!(stored.size(), Size { memory: 8, disk: 4 });
        assert_eq!(integers(&stored.column().unwrap()), [1, 2, 3]);
        stored.free();
        assert_eq!(budget.used(), 0);
        assert!(matches!(stored.column(), Err(Error::User { class: "state", .. })));
    }
}
