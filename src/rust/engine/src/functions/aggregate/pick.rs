//! The first, last or nth value of each group, of any kind of column.

use std::sync::Arc;

use super::{Entry, GroupKernel, Mergeable, OutOfCore, Selection, Summary};
use crate::data::{Column, NO_ROW};
use crate::error::Result;
use crate::keys::{Groups, SortKey, order};
use crate::spec::Spec;

pub const FUNCTIONS: &[Entry<Summary>] = &[("nth", "n na_rm? ordered?", nth)];

/// `n` counts from 1, or back from -1. A second argument gives the order.
fn nth(options: &Spec) -> Result<Summary> {
    let (n, na_rm) = (options.get("n").number()?, options.get("na_rm").flag());
    if n.abs() == 1.0 && !options.get("ordered").flag() {
        return Summary::mergeable(End { last: n < 0.0, na_rm });
    }
    let skip = n.abs() as usize - 1;
    let kernel = move |args: &[Column], groups: &Groups| {
        let keys: Vec<_> = args[1..].iter().map(|key| SortKey::new(key.clone(), false)).collect();
        let members = groups.arrange(order(&keys, groups.rows())?.into_iter());
        let missing = args[0].missing();
        let rows = members.iter().map(|rows| {
            let mut rows = rows.iter().copied().filter(|&row| !(na_rm && missing[row as usize]));
            if n > 0.0 { rows.nth(skip) } else { rows.nth_back(skip) }.unwrap_or(NO_ROW)
        });
        Ok(args[0].take(&rows.collect::<Vec<_>>()))
    };
    let choose = move |rows: usize, _| {
        let at = if n > 0.0 { skip.min(rows) } else { rows.checked_sub(skip + 1).unwrap_or(rows) };
        let first: GroupKernel = Arc::new(|args, groups| Ok(args[0].take(groups.first())));
        (at..at + 1, first)
    };
    let selection = Selection { order_from: 1, na_rm, choose: Box::new(choose) };
    Ok(Summary::Holistic(Arc::new(kernel), OutOfCore::Selection(selection)))
}

/// The state is the value. With `na_rm` it is missing until a value is found, so states merge
/// just as rows do.
pub(super) struct End {
    pub last: bool,
    pub na_rm: bool,
}

impl Mergeable for End {
    fn partial(&self, args: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        if !self.last && !self.na_rm {
            return Ok(vec![args[0].take(groups.first())]);
        }
        let mut rows = vec![NO_ROW; groups.count()];
        for ((row, &id), missing) in (0..).zip(groups.ids()).zip(args[0].missing()) {
            let picked = &mut rows[id as usize];
            if !(self.na_rm && missing) && (self.last || *picked == NO_ROW) {
                *picked = row;
            }
        }
        Ok(vec![args[0].take(&rows)])
    }

    fn merge(&self, states: &[Column], groups: &Groups) -> Result<Vec<Column>> {
        self.partial(states, groups)
    }

    fn finish(&self, states: &[Column]) -> Result<Column> {
        Ok(states[0].clone())
    }

    fn follows_order(&self) -> bool {
        self.last || self.na_rm
    }
}
