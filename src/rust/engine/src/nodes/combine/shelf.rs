//! Keeps the searchable form of a join's second table from one round of a loop to the next.

use std::cell::RefCell;
use std::sync::Arc;

use super::matcher::Matcher;
use crate::data::Id;
use crate::memory::{Budget, Reservation, footprint};

/// The columns that a table was built with, the table, and the memory that it takes.
type Kept = (Vec<Id>, Arc<Matcher>, Reservation);

#[derive(Default)]
pub struct Shelf(RefCell<Option<Kept>>);

impl Shelf {
    /// The table, if it was built with all these columns.
    pub(super) fn find(&self, columns: &[Id]) -> Option<Arc<Matcher>> {
        let kept = self.0.borrow();
        let (known, matcher, _) = kept.as_ref()?;
        columns.iter().all(|id| known.contains(id)).then(|| matcher.clone())
    }

    /// It counts as a stored result, and is not kept if those have no room.
    pub(super) fn put(&self, columns: Vec<Id>, matcher: &Arc<Matcher>, budget: &Budget) {
        let mut reservation = budget.for_storage();
        if reservation.grow(footprint(&matcher.y)) {
            self.0.replace(Some((columns, matcher.clone(), reservation)));
        }
    }
}
