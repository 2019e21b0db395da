//! Compiled functions that users register.

use super::{Entry, Scalar};

pub const FUNCTIONS: &[Entry<Scalar>] = &[];
