//! Tells R about the memory budget.

use extendr_api::prelude::*;

extendr_module! {
    mod memory;
}
