//! The one memory budget, and the things that are charged to it or go to disk when it is used up:
//! stored columns, spill files, and the results that a loop remembers.

mod budget;
mod file;
mod machine;
mod memo;
mod spilled;
mod spooled;
mod stored;

pub use budget::{Budget, Reservation};
pub use file::{bytes_on_disk, bytes_written};
pub use machine::default_limit;
pub use memo::Memo;
pub use spilled::{Encoded, Kept, Spilled};
pub use spooled::SpooledBatch;
pub use stored::{Picker, Piece, Size, Stored};
