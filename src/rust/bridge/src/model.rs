//! The passes over a table that fit a model.

use extendr_api::prelude::*;

extendr_module! {
    mod model;
}
