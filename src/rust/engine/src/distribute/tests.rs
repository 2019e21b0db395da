//! The stages of some plans, as `explain()` shows them.

use crate::query::plan_stage;
use crate::spec::Spec;
use crate::testing::*;

fn shards() -> Spec {
    let names = Spec::Vector(texts([Some("a"), Some("b")]));
    fields([("op", string("shards")), ("ids", numbers([1, 2])), ("names", names)])
}

fn over_shards(nodes: Vec<Spec>, output: Spec) -> [(&'static str, Spec); 3] {
    [("source", shards()), ("nodes", list(nodes)), ("output", output)]
}

/// The operators of each stage, if every stage leaves so many `bytes`. 100 are few.
fn stages(nodes: Vec<Spec>, output: Spec, bytes: i32) -> Vec<String> {
    let mut found = Vec::new();
    loop {
        let size = |_| fields([("rows", numbers([1, 1, 1])), ("bytes", numbers([bytes]))]);
        let stage = fields([
            ("goal", string("driver")),
            ("spreads", flag(false)),
            ("sizes", list(found.iter().map(size))),
            ("partitions", numbers([3])),
            ("partition", numbers([1])),
            ("small", numbers([100])),
            ("broadcast", numbers([100])),
        ]);
        let [source, nodes, output] = over_shards(nodes.clone(), output.clone());
        let mut stage = plan_stage(&fields([source, nodes, output, ("stage", stage)])).unwrap();
        let lines = stage.plan.explain().into_iter().map(|line| line.text);
        found.push(Vec::from_iter(lines.filter(|line| !line.starts_with("read"))).join("; "));
        if stage.is_last {
            return found;
        }
    }
}

fn summary(name: &str) -> Vec<Spec> {
    vec![fields([
        ("op", string("aggregate")),
        ("keys", numbers([2])),
        ("ids", numbers([3])),
        ("sorted", flag(false)),
        ("calls", list([fields([("fn", string(name)), ("args", numbers([1]))])])),
    ])]
}

#[test]
fn only_the_states_of_a_summary_move_and_few_are_merged_on_the_driver() {
    let first = "partial aggregate sum(a) by b; number the rows; partition by hash of b";
    let last = "final aggregate sum(a) by b";
    let few = stages(summary("sum"), numbers([3]), 10);
    assert_eq!(few, [first.to_owned(), format!("sort by order; {last}")]);
    assert_eq!(stages(summary("sum"), numbers([3]), 1000), [first, last, "sort by order"]);
}

#[test]
fn a_summary_without_a_state_gets_whole_groups() {
    let found = stages(summary("n_distinct"), numbers([3]), 1000);
    assert_eq!(
        found[..2],
        ["number the rows; partition by hash of b", "aggregate n_distinct(a) by b"]
    );
}

#[test]
fn a_sort_under_a_limit_needs_no_shuffle() {
    let sort =
        fields([("op", string("sort")), ("keys", numbers([2])), ("descending", numbers([0]))]);
    assert_eq!(stages(vec![sort, limit(2)], numbers([1]), 10), ["sort by b; limit 2"; 2]);
}

#[test]
fn a_small_side_is_broadcast_and_a_large_one_shuffled() {
    let Spec::List(mut join) = join_on_a(&["matched"]) else { panic!() };
    join.retain(|(name, _)| name != "side");
    join.push(("side".to_owned(), fields(over_shards(Vec::new(), numbers([1])))));
    let nodes = vec![Spec::List(join), filter(call(">", [col(3), lit(7)]))];
    let side = "filter b > 7; partition by hash of a";
    assert_eq!(stages(nodes.clone(), numbers([1]), 10), [side, "inner join", ""]);
    let large = stages(nodes, numbers([1]), 1000);
    assert_eq!(large[..3], [side, "number the rows; partition by hash of a", "inner join"]);
}
