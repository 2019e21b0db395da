//! Whole columns held by the engine: lent by the host, cached, or the result of a query.
//!
//! A table is just a list of these, so caches share the columns that they have in common.

use std::cell::RefCell;

use super::Column;
use crate::error::Result;

type Loader = Box<dyn Fn() -> Result<Column>>;

/// It is loaded, and its pieces are joined, only when a query first needs that.
pub struct Stored {
    /// No pieces means not loaded yet.
    pieces: RefCell<Vec<Column>>,
    loader: Option<Loader>,
}

impl Stored {
    pub fn lazy(loader: Loader) -> Self {
        Stored { pieces: RefCell::default(), loader: Some(loader) }
    }

    pub fn of(pieces: Vec<Column>) -> Self {
        Stored { pieces: RefCell::new(pieces), loader: None }
    }

    /// The column as one or more pieces, end to end.
    pub fn pieces(&self) -> Result<Vec<Column>> {
        let unloaded = self.pieces.borrow().is_empty();
        if let (true, Some(load)) = (unloaded, &self.loader) {
            self.pieces.replace(vec![load()?]);
        }
        Ok(self.pieces.borrow().clone())
    }

    pub fn column(&self) -> Result<Column> {
        let column = Column::concat(&self.pieces()?)?;
        self.pieces.replace(vec![column.clone()]);
        Ok(column)
    }
}
