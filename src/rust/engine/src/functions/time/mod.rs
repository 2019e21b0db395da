//! Functions of dates and times.

use super::{Entry, Scalar};

pub(super) const MODULES: &[&[Entry<Scalar>]] = &[];
