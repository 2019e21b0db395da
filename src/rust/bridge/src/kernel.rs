//! Hands compiled functions to the engine.

use extendr_api::prelude::*;

extendr_module! {
    mod kernel;
}
