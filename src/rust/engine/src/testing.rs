//! Short ways for tests to make contexts, columns and plans.

use std::rc::Rc;

use crate::data::{Batch, Column, Text};
use crate::error::{Error, Result};
use crate::exec::{Context, Settings};
use crate::host::Host;
use crate::memory::Stored;
use crate::query::prepare;
use crate::spec::Spec;

struct TestHost(Result<()>);

impl Host for TestHost {
    fn poll(&self) -> Result<()> {
        self.0.clone()
    }
}

pub fn context(threads: usize, batch_rows: usize) -> Context {
    Context::new(Settings { threads, batch_rows }, Rc::new(TestHost(Ok(()))))
}

/// A context whose host interrupts at the first chance.
pub fn context_stopping() -> Context {
    Context::new(Settings { threads: 2, batch_rows: 2 }, Rc::new(TestHost(Err(Error::Stopped))))
}

pub fn ints(values: impl IntoIterator<Item = i32>) -> Column {
    Column::Integer(values.into_iter().collect())
}

pub fn reals(values: impl IntoIterator<Item = f64>) -> Column {
    Column::Double(values.into_iter().collect())
}

pub fn texts<const N: usize>(values: [Option<&str>; N]) -> Column {
    Column::Text(Text::from_iter(values))
}

pub fn integers(column: &Column) -> Vec<i32> {
    column.cells::<i32>().unwrap().to_vec()
}

pub fn fields<const N: usize>(fields: [(&str, Spec); N]) -> Spec {
    Spec::List(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

pub fn list(items: impl IntoIterator<Item = Spec>) -> Spec {
    Spec::List(items.into_iter().map(|item| (String::new(), item)).collect())
}

pub fn string(text: &str) -> Spec {
    Spec::String(text.to_owned())
}

pub fn flag(value: bool) -> Spec {
    Spec::Vector(Column::Logical([i32::from(value)].into_iter().collect()))
}

pub fn numbers<const N: usize>(values: [i32; N]) -> Spec {
    Spec::Vector(ints(values))
}

pub fn col(id: i32) -> Spec {
    fields([("col", numbers([id]))])
}

pub fn lit(value: i32) -> Spec {
    fields([("lit", numbers([value]))])
}

pub fn call<const N: usize>(name: &str, args: [Spec; N]) -> Spec {
    fields([("fn", string(name)), ("args", list(args))])
}

/// A plan over a table of the integer columns `a` (#1) and `b` (#2).
pub fn plan_over_ab<const N: usize>(nodes: Vec<Spec>, output: [i32; N]) -> Spec {
    plan_over([vec![1, 2, 3, 4, 5], vec![7, 7, 8, 8, 7]], nodes, output)
}

/// As [`plan_over_ab`], with these values of `a` and `b`.
pub fn plan_over<const N: usize>(
    columns: [Vec<i32>; 2],
    nodes: Vec<Spec>,
    output: [i32; N],
) -> Spec {
    let stored = |values| Spec::Stored(Rc::new(Stored::of(vec![ints(values)])));
    let source = fields([
        ("op", string("table")),
        ("rows", numbers([columns[0].len() as i32])),
        ("columns", list(columns.map(stored))),
        ("ids", numbers([1, 2])),
        ("names", Spec::Vector(texts([Some("a"), Some("b")]))),
    ]);
    fields([("source", source), ("nodes", list(nodes)), ("output", numbers(output))])
}

pub fn filter(predicate: Spec) -> Spec {
    fields([("op", string("filter")), ("expr", predicate)])
}

pub fn project(id: i32, name: &str, expr: Spec) -> Spec {
    fields([
        ("op", string("project")),
        ("ids", numbers([id])),
        ("names", string(name)),
        ("expr", expr),
    ])
}

/// A window function of the column `arg`, by `b`.
pub fn window(id: i32, name: &str, function: &str, arg: i32) -> Spec {
    fields([
        ("op", string("window")),
        ("ids", numbers([id])),
        ("names", string(name)),
        ("fn", string(function)),
        ("args", numbers([arg])),
        ("keys", numbers([2])),
    ])
}

/// Joins the table to itself by `a`, and brings its `b` as #3.
pub fn join_on_a(keeps: &[&str]) -> Spec {
    join_to(plan_over_ab(Vec::new(), [1]), 1, 3, keeps, "all")
}

/// Joins the column `key` to the `a` of `side`, and brings its `b` as `id`.
pub fn join_to(side: Spec, key: i32, id: i32, keeps: &[&str], multiple: &str) -> Spec {
    let (x, y, op) = (numbers([key]), numbers([1]), string("=="));
    let on = fields([("x", x), ("y", y), ("op", op), ("closest", flag(false))]);
    fields([
        ("op", string("join")),
        ("label", string(if keeps.contains(&"x") { "left join" } else { "inner join" })),
        ("side", side),
        ("on", list([on])),
        ("multiple", string(multiple)),
        ("keeps", Spec::Vector(Column::Text(keeps.iter().map(|&rows| Some(rows)).collect()))),
        ("ids", numbers([id])),
        ("brought", numbers([2])),
        ("merged_x", Spec::Null),
        ("merged_y", Spec::Null),
        ("na_matches", flag(false)),
    ])
}

pub fn limit(rows: i32) -> Spec {
    fields([("op", string("limit")), ("rows", numbers([rows]))])
}

/// The optimised plan, a node a line.
pub fn optimised(spec: &Spec) -> Vec<String> {
    prepare(spec).unwrap().explain().into_iter().map(|line| line.text).collect()
}

/// The result of a plan, run in batches of two rows.
pub fn run(spec: &Spec) -> Batch {
    run_in(spec, 2)
}

pub fn run_in(spec: &Spec, batch_rows: usize) -> Batch {
    prepare(spec).unwrap().stream(&context(2, batch_rows)).unwrap().concat().unwrap()
}

/// Seeded numbers, for tests on random input.
pub struct Random(u64);

pub fn random() -> Random {
    Random(1)
}

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }
}
