//! A streaming query engine with R's semantics. It knows nothing of R's API: see [`host`].
//!
//! [`query`] parses a [`plan::Plan`] and has [`optimize`] rewrite it. Its [`nodes`] are then strung
//! into a stream of batches that [`exec`] schedules. Nodes compute with [`expr`], [`functions`] and
//! [`keys`]. The modules are layers, whose order is declared and checked in `layers.rs`.

pub mod data;
pub mod distribute;
pub mod error;
pub mod exec;
pub mod expr;
pub mod fast;
pub mod functions;
pub mod host;
pub mod io;
pub mod keys;
#[cfg(test)]
mod layers;
pub mod memory;
pub mod meter;
pub mod model;
pub mod nodes;
pub mod optimize;
pub mod plan;
pub mod query;
pub mod simd;
pub mod sources;
pub mod spec;
pub mod spill;
pub mod task;
#[cfg(test)]
mod testing;
