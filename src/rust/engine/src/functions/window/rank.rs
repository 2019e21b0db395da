//! Positions and ranks within each group.

use super::{Entry, Window};
use crate::data::{Cell, Column, Values};
use crate::error::Result;
use crate::keys::{Groups, SortKey, order};
use crate::spec::Spec;

pub const FUNCTIONS: &[Entry<Window>] = &[
    ("position", |_| Window::new(true, position)),
    ("group_id", group_id),
    ("row_number", |options| ranking(options, Column::Integer, |place| place.at as i32 + 1)),
    ("min_rank", |options| ranking(options, Column::Integer, |place| place.ties.0 as i32 + 1)),
    ("dense_rank", |options| ranking(options, Column::Integer, |place| place.dense as i32 + 1)),
    ("percent_rank", |options| {
        ranking(options, Column::Double, |place| place.ties.0 as f64 / (place.of - 1) as f64)
    }),
    ("cume_dist", |options| {
        ranking(options, Column::Double, |place| place.ties.1 as f64 / place.of as f64)
    }),
    ("ntile", ntile),
];

fn position(_: &[Column], groups: &Groups) -> Result<Column> {
    let positions = groups.scan(groups.ids(), 0, |count, _| {
        *count += 1;
        *count
    });
    Ok(Column::Integer(positions.into()))
}

/// Numbers groups by first appearance or, if the keys are given as arguments, in their order.
fn group_id(_: &Spec) -> Result<Window> {
    Window::new(false, |keys, groups| {
        let number = |groups: &Groups| {
            Column::Integer(groups.ids().iter().map(|&id| id as i32 + 1).collect())
        };
        Ok(if keys.is_empty() { number(groups) } else { number(&groups.sorted(keys)?) })
    })
}

/// Where a row stands among the ranked rows of its group, from 0.
struct Place {
    at: usize,
    /// Where the rows that tie with it start and end.
    ties: (usize, usize),
    dense: usize,
    of: usize,
}

/// Ranks by the arguments, each `descending` or not. A row with a missing value has no rank,
/// unless `rank_missing` puts it last.
fn ranking<T: Cell>(
    options: &Spec,
    column: fn(Values<T>) -> Column,
    value: impl Fn(Place) -> T + Send + Sync + 'static,
) -> Result<Window> {
    let (descending, rank_missing) =
        (options.get("descending").flags()?, options.get("rank_missing").flag());
    Window::new(false, move |args, groups| {
        let keys: Vec<_> = args
            .iter()
            .zip(&descending)
            .map(|(arg, &down)| SortKey::new(arg.clone(), down))
            .collect();
        let words: Vec<_> = keys.iter().map(|key| Ok(key.words()?.0)).collect::<Result<_>>()?;
        let missing: Vec<_> = args.iter().filter(|_| !rank_missing).map(Column::missing).collect();
        let members = groups.arrange(order(&keys, groups.rows())?.into_iter());
        let (mut ranks, mut ranked) = (vec![T::MISSING; groups.rows()], Vec::new());
        for rows in members.iter() {
            ranked.clear();
            ranked.extend(
                rows.iter()
                    .map(|&row| row as usize)
                    .filter(|&row| !missing.iter().any(|flags| flags[row])),
            );
            let mut start = 0;
            for (dense, tied) in
                ranked.chunk_by(|&a, &b| words.iter().all(|words| words[a] == words[b])).enumerate()
            {
                let ties = (start, start + tied.len());
                (start..).zip(tied).for_each(|(at, &row)| {
                    ranks[row] = value(Place { at, ties, dense, of: ranked.len() })
                });
                start = ties.1;
            }
        }
        Ok(column(ranks.into()))
    })
}

/// Buckets differ in size by at most one, and the larger ones come first.
fn ntile(options: &Spec) -> Result<Window> {
    let buckets = options.get("n").count()?.max(1);
    ranking(options, Column::Integer, move |Place { at, of, .. }| {
        let (size, larger) = (of / buckets, of % buckets);
        let in_larger = larger * (size + 1);
        1 + if at < in_larger { at / (size + 1) } else { larger + (at - in_larger) / size } as i32
    })
}
