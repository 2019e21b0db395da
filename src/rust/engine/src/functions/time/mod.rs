//! Functions of dates and times, in any zone.
//!
//! An *instant* is seconds since 1970 began in UTC. A *wall* time is the same count on a zone's
//! own clocks, so that its calendar fields follow from arithmetic alone.

pub(crate) mod calendar;
mod format;
mod make;
mod parts;
mod read;
mod round;
mod zone;

use super::{Entry, Scalar};

pub(super) const MODULES: &[&[Entry<Scalar>]] =
    &[format::FUNCTIONS, make::FUNCTIONS, parts::FUNCTIONS, read::FUNCTIONS, round::FUNCTIONS];
