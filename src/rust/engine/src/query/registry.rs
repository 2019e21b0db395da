//! Every source and node that a plan may ask for: its `op`, its fields, and its parser.
//!
//! `ids` are the columns that a source or node makes, and `names` are what the user calls them.

use super::parse;
use crate::distribute::Shards;
use crate::error::Result;
use crate::nodes::{
    Aggregate, Cluster, Filter, GroupTopK, Join, Limit, Longer, NestJoin, Pick, Project, Sort,
    Take, Udf, Union, Unnest, WhileLoop, Wider, Windows,
};
use crate::plan::{Node, Source};
use crate::sources::{ArrowScan, Blocks, FileScan, Problems, Pulled, Queried, Sequence, TableScan};
use crate::spec::{Entry, Fields, Spec};

/// An entry for a type that has a `parse` function.
macro_rules! entry {
    ($op:literal, $fields:literal, $type:ty) => {
        ($op, $fields, |spec| Ok(Box::new(<$type>::parse(spec)?)))
    };
}

pub const SOURCES: &[Entry<Box<dyn Source>>] = &[
    entry!("arrow", "op ids names? dataset", ArrowScan),
    entry!("blocks", "op ids? names? callback likes rows? label", Blocks),
    entry!("cursor", "op ids names? cursor label?", Pulled),
    entry!("files", "op ids names? dataset share?", FileScan),
    ("host", "op ids names? callback label? request? at_once? types?", host),
    entry!("problems", "op ids names? dataset labels", Problems),
    entry!("seq", "op ids names? rows from? to?", Sequence),
    entry!("shards", "op ids names? number? pinned? order? sizes? find?", Shards),
    entry!("table", "op ids names? rows columns", TableScan),
];

pub const NODES: &[Entry<Box<dyn Node>>] = &[
    entry!("aggregate", "op ids names? keys sorted calls widens?", Aggregate),
    entry!("cluster", "op ids names? keys sorted shown? refuse?", Cluster),
    entry!("filter", "op expr label?", Filter),
    ("join", JOIN, |spec| Ok(Box::new(join(spec)?))),
    entry!("limit", "op rows", Limit),
    entry!("longer", "op ids names? times labels stacks", Longer),
    ("nest_join", "op ids names? join nest", nest_join),
    entry!("pick", "op ids names? args callback label pure?", Pick),
    entry!("project", "op ids names? expr label?", Project),
    entry!("top_k", "op keys n by descending ties firsts", GroupTopK),
    entry!("sort", "op keys descending", Sort),
    entry!("take", "op ids names? number wanted labels", Take),
    entry!("udf", "op ids names? args callback label pure sketch?", Udf),
    ("union", "op ids names? side from", union),
    entry!("unnest", "op ids names? list from recipe? missing? keep_empty", Unnest),
    entry!("while", "op ids names? start next test body times", WhileLoop),
    entry!("wider", "op ids names? group keys labels spreads", Wider),
    entry!("window", "op ids names? keys fn args options? widens?", Windows),
];

const JOIN: Fields = "op ids names? label side on keeps multiple na_matches brought \
    merged_x merged_y faults? report? build_cache?";

fn host(spec: &Spec) -> Result<Box<dyn Source>> {
    Ok(match spec.get("request").is_null() {
        true => Box::new(Pulled::parse(spec)?),
        false => Box::new(Queried::parse(spec)?),
    })
}

fn join(spec: &Spec) -> Result<Join> {
    Join::parse(spec, parse(spec.get("side"))?)
}

fn nest_join(spec: &Spec) -> Result<Box<dyn Node>> {
    spec.get("join").check("join", JOIN)?;
    Ok(Box::new(NestJoin::parse(spec, join(spec.get("join"))?)?))
}

fn union(spec: &Spec) -> Result<Box<dyn Node>> {
    Ok(Box::new(Union::parse(spec, parse(spec.get("side"))?)?))
}
