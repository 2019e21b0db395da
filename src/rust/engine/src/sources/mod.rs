//! Where the rows of a plan come from, one source a file.

mod arrow;
mod blocks;
mod files;
mod problems;
mod pulled;
mod queried;
mod sequence;
mod shares;
mod table;

pub use arrow::ArrowScan;
pub use blocks::Blocks;
pub use files::FileScan;
pub use problems::Problems;
pub use pulled::Pulled;
pub use queried::Queried;
pub use sequence::Sequence;
pub use shares::{Piece, Shares};
pub use table::TableScan;
