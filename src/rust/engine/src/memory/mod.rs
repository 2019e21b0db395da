//! One memory budget, and what an operator does when its rows exceed it.
//!
//! An operator that needs all its rows tries to [`hold`] them. If they overflow, it cuts them into
//! parts that fit: by key with [`partition`], or as they come with [`chunks`]. It works on each
//! part as it would have on the whole, and a [`Merger`] puts the results back in order, often by
//! the [`ROW`] numbers of the input. Rows wait in a [`Spool`] meanwhile.

mod budget;
mod file;
mod hold;
mod machine;
mod merge;
mod partition;
mod sort;
mod spilled;
mod spool;

pub use budget::{Budget, Reservation};
pub use file::{bytes_on_disk, bytes_written};
pub use hold::{Holding, chunks, footprint, hold};
pub use machine::default_limit;
pub use merge::Merger;
pub use partition::{ROW, by_key, numbered, partition};
pub use sort::{sorted, sorted_keeping};
pub use spilled::Spilled;
pub use spool::{Parked, Spool};
