//! Functions of text.

use super::{Entry, Scalar};

pub(super) const MODULES: &[&[Entry<Scalar>]] = &[];
