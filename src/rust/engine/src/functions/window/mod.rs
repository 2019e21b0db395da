//! Functions whose value in a row depends on the other rows of its group.

mod cumulative;
mod fill;
mod rank;
mod shift;

use super::aggregate::GroupKernel;
use super::{Entry, Summary};
use crate::data::Column;
use crate::error::Result;
use crate::keys::Groups;

pub(super) const MODULES: &[&[Entry<Window>]] =
    &[cumulative::FUNCTIONS, fill::FUNCTIONS, rank::FUNCTIONS, shift::FUNCTIONS];

pub struct Window {
    pub kernel: GroupKernel,
    /// A row's value depends on no later row.
    pub causal: bool,
}

impl Window {
    fn new(
        causal: bool,
        kernel: impl Fn(&[Column], &Groups) -> Result<Column> + Send + Sync + 'static,
    ) -> Result<Self> {
        Ok(Window { kernel: Box::new(kernel), causal })
    }
}

impl From<Summary> for Window {
    fn from(summary: Summary) -> Self {
        let kernel = move |args: &[Column], groups: &Groups| {
            Ok(summary.of(args, groups)?.take(groups.ids()))
        };
        Window { kernel: Box::new(kernel), causal: false }
    }
}
