//! Runs streams of morsels on a thread pool, in order, in bounded memory, until told to stop.
//!
//! The rules about threads are in [`crate::host`].

mod context;
mod cursor;
mod jobs;
mod memo;
mod scheduler;
mod stream;
pub mod task;

pub use context::{Context, Settings};
pub use cursor::Cursor;
pub use jobs::{Job, Running};
pub use memo::Memo;
pub(crate) use stream::split;
pub use stream::{Batches, Emit, Morsel, Stream};
