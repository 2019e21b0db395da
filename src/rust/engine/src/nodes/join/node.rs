//! A join as a node of a plan: what the optimiser may do with it, and the order in which it runs.

use std::cell::LazyCell;
use std::rc::Rc;
use std::sync::Arc;

use super::build_cache::BuildCache;
use super::condition::{Condition, Multiple, separable};
use super::constraints::Constraints;
use super::hash_join::Rules;
use super::spill;
use super::swap::{X_ROW, materialize_if_small, unswapped};
use super::transfer::{Order, ReadAhead, Transfer};
use crate::data::{Id, Ids};
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::expr::{Expr, KeyFilter, Names};
use crate::nodes::Predicate;
use crate::plan::{Effect, Estimate, Node, Plan, Route};
use crate::spec::Spec;
use crate::spill::{Materialized, materialize};

pub struct Join {
    label: String,
    side: Plan,
    pub rules: Rules,
    pub constraints: Constraints,
    /// Given when the second table is the same in every query that has this cache.
    build_cache: Option<Rc<BuildCache>>,
    transfer: Option<Transfer>,
    read_ahead: Option<ReadAhead>,
    /// The first table is the build side, if it turns out to have no more rows than these.
    swap: Option<usize>,
}

impl Join {
    pub fn parse(spec: &Spec, side: Plan) -> Result<Self> {
        Ok(Join {
            label: spec.get("label").str()?.to_owned(),
            side,
            rules: Rules::parse(spec)?,
            constraints: Constraints::parse(spec)?,
            build_cache: spec.get("build_cache").optional(Spec::handle)?,
            transfer: None,
            read_ahead: None,
            swap: None,
        })
    }

    pub fn side_plan(&mut self) -> &mut Plan {
        &mut self.side
    }

    /// Drops the unmatched rows of a left join, if a later filter `rejects` every row in which the
    /// columns of `y` are missing. It is given a test for those columns.
    pub fn narrow(&mut self, rejects: impl FnOnce(&dyn Fn(Id) -> bool) -> bool) {
        let Rules { keeps, payload, .. } = &mut self.rules;
        let is_left = keeps.matched && keeps.x && !keeps.y && self.constraints.allows_filters();
        if is_left && rejects(&|id| payload.iter().any(|column| column.0 == id)) {
            keeps.x = false;
            self.label = self.label.replacen("left join", "inner join", 1);
        }
    }

    /// Whether rows of either table that have no match may be kept from the join.
    pub fn may_transfer(&self) -> bool {
        let has_keys = self.keys().next().is_some();
        has_keys && self.constraints.allows_filters() && self.build_cache.is_none()
    }

    pub fn drops_unmatched_x(&self) -> bool {
        !self.rules.keeps.x
    }

    pub fn drops_unmatched_y(&self) -> bool {
        !self.rules.keeps.y
    }

    /// Makes one side run first, and returns the predicates that its keys give the other. About a
    /// `share` of the other's rows will pass them.
    pub fn transfer(&mut self, order: Order, share: f64) -> Result<Vec<Predicate>> {
        let (mut filters, mut predicates) = (Vec::new(), Vec::new());
        let share = share.powf(1.0 / self.keys().count() as f64);
        for &Condition { x, y, .. } in self.keys() {
            let (from, to) = if matches!(order, Order::SideFirst) { (y, x) } else { (x, y) };
            let keys = Arc::new(KeyFilter::default());
            let expr = keys.predicate(Expr::Column(to))?;
            filters.push((from, keys.clone()));
            predicates.push(Predicate {
                expr,
                label: None,
                optional: true,
                keys: Some(keys),
                share: Some(share),
            });
        }
        self.transfer = Some(Transfer { order, filters });
        Ok(predicates)
    }

    /// Whether what it makes of a row of `x` depends on no other row of `x`, and nobody sees which
    /// rows it is given.
    pub fn is_lookup(&mut self) -> bool {
        !self.rules.keeps.y && self.constraints.allows_filters() && !self.side.calls_host()
    }

    /// Whether it is known that no row of `x` has several matches.
    pub fn is_to_one(&mut self) -> bool {
        let keys = Vec::from_iter(self.keys().map(|key| key.y));
        self.rules.multiple != Multiple::All || self.side.is_unique_by(&keys)
    }

    pub fn may_swap(&mut self) -> bool {
        let side_first = matches!(self.transfer, Some(Transfer { order: Order::SideFirst, .. }));
        let is_free = self.may_transfer() && !side_first && !self.constraints.is_partial;
        is_free && self.rules.is_symmetric() && self.is_lookup() && !self.is_to_one()
    }

    /// Builds on the first table if it has at most these rows. A later node must restore the order
    /// by [`X_ROW`], or be blind to it.
    pub fn swap(&mut self, most_rows: usize) {
        self.swap = Some(most_rows);
        self.constraints.renumbered = true;
    }

    /// The columns of `x` and of `y` by which both tables can be partitioned.
    pub fn key_pairs(&self) -> Vec<(Id, Id)> {
        self.keys().map(|key| (key.x, key.y)).collect()
    }

    fn keys(&self) -> impl Iterator<Item = &Condition> {
        separable(&self.rules.conditions)
    }

    fn read_side(
        side: Plan,
        rules: &Rules,
        constraints: &Constraints,
        context: &Context,
    ) -> Result<Materialized> {
        match materialize(side.stream(context)?)? {
            Materialized::Overflow(y) if spill::ignores_repeats(rules, constraints) => {
                materialize(spill::without_repeats(rules, y))
            }
            y => Ok(y),
        }
    }

    /// Whether it gives each row of `x` once, and adds nothing to it.
    fn is_unused(&mut self) -> bool {
        let Rules { keeps, payload, .. } = &self.rules;
        keeps.matched && keeps.x && payload.is_empty() && self.is_to_one() && self.is_lookup()
    }

    /// Whether each row of `x` is in the result, and leaving one out changes nothing else.
    fn is_rowwise(&self) -> bool {
        let keeps = self.rules.keeps;
        keeps.matched && keeps.x && !keeps.y && self.constraints.is_idle()
    }
}

impl Node for Join {
    fn describe(&self, _: &Names) -> String {
        let note = if self.swap.is_some() { ", building on the first table" } else { "" };
        format!("{}{note}", self.label)
    }

    fn name_columns(&self, names: &mut Names) {
        let side = LazyCell::new(|| self.side.names());
        for &(id, from) in &self.rules.payload {
            names.derive(id, |_| side.of(from));
        }
        names.derive(X_ROW, |_| "row of the first table".to_owned());
        for column in &self.rules.merged {
            names.derive(column.id, |names| names.of(column.x));
        }
    }

    fn prune(&mut self, needed: &mut Ids) -> bool {
        if self.swap.is_some() {
            needed.remove(&X_ROW);
        }
        let rules = &mut self.rules;
        rules.payload.retain(|column| needed.remove(&column.0));
        rules.merged.retain(|column| needed.remove(&column.id));
        if self.is_unused() {
            return false;
        }
        let rules = &self.rules;
        let keys = rules.conditions.iter().map(|key| (key.x, key.y));
        let (x, mut y): (Vec<_>, Vec<_>) =
            keys.chain(rules.merged.iter().map(|c| (c.x, c.y))).unzip();
        needed.extend(x);
        y.extend(rules.payload.iter().map(|column| column.1));
        self.side.output = y;
        true
    }

    fn routes(&self) -> Vec<Route> {
        let Rules { keeps, multiple, conditions, payload, .. } = &self.rules;
        let mut routes = Vec::new();
        if !self.constraints.allows_filters() {
            return routes;
        }
        if !keeps.y {
            let every_row = keeps.matched && keeps.x;
            routes.push(Route::unchanged(if every_row { Effect::Same } else { Effect::Exact }));
        }
        // A hash table that is kept serves other queries too.
        if self.build_cache.is_some() {
            return routes;
        }
        // Otherwise, dropping one row of `y` would make a match of another, or leave a gap.
        let pairs_are_apart = !keeps.x && conditions.iter().all(|condition| !condition.closest);
        if pairs_are_apart && *multiple == Multiple::All {
            routes.push(Route {
                identical: true,
                ..Route::equal(true, payload.clone(), Effect::Exact)
            });
        }
        if !keeps.y {
            let keys = self.key_pairs();
            let whole_groups =
                !pairs_are_apart || !matches!(multiple, Multiple::All | Multiple::Exists);
            routes.push(Route { whole_groups, ..Route::equal(true, keys, Effect::Partial) });
        }
        routes
    }

    fn observes_order(&self, output_is_observed: bool) -> bool {
        output_is_observed || !self.constraints.is_idle()
    }

    fn observes_side_order(&self) -> bool {
        let is_plain = self.keys().count() == self.rules.conditions.len();
        !(is_plain && self.rules.multiple == Multiple::Exists && self.constraints.is_idle())
            || self.rules.keeps.y
            || !self.rules.payload.is_empty()
    }

    fn note_filtered(&mut self) {
        self.constraints.renumbered = true;
    }

    /// Takes the larger table to refer to the smaller, as a foreign key does.
    fn estimate(&mut self, x: Estimate) -> Option<Estimate> {
        let (y, keeps) = (self.side.estimate()?, self.rules.keeps);
        let whole = |side: Estimate| side.rows / side.share.max(f64::MIN_POSITIVE);
        let rows = match self.rules.multiple {
            Multiple::All if self.rules.conditions.is_empty() => x.rows * y.rows,
            Multiple::All => whole(x).max(whole(y)) * x.share,
            _ => x.rows,
        };
        let (scanned, grouped) = (x.scanned.max(y.scanned), x.grouped.max(y.grouped));
        let joined = Estimate { rows, share: x.share, scanned, grouped };
        Some(if !keeps.matched {
            joined.filtered(0.5)
        } else if keeps.x || self.rules.conditions.is_empty() {
            joined
        } else {
            joined.filtered(y.share)
        })
    }

    fn commutes_with_limit(&self) -> bool {
        self.is_rowwise() && self.rules.multiple != Multiple::All
    }

    fn side(&mut self) -> Option<&mut Plan> {
        Some(&mut self.side)
    }

    fn run_ahead(&mut self, context: &Context) -> Result<()> {
        self.transfer = self.transfer.take().filter(Transfer::is_wanted);
        self.constraints.renumbered |= self.transfer.is_some();
        if let Some(transfer @ Transfer { order: Order::SideFirst, .. }) = &self.transfer {
            let side = self.side.take();
            let read =
                |context: &Context| Join::read_side(side, &self.rules, &self.constraints, context);
            self.read_ahead = Some(transfer.side_first(context, read)?);
        }
        Ok(())
    }

    fn run(self: Box<Self>, input: Stream, keep: Arc<Ids>, context: &Context) -> Result<Stream> {
        let Join { side, rules, constraints, build_cache, transfer, read_ahead, swap, .. } = *self;
        let columns = side.output.clone();
        if let Some(build_side) =
            build_cache.as_ref().and_then(|build_cache| build_cache.find(&columns))
        {
            return rules.probe(build_side, constraints, input, keep, context);
        }
        let mut input = match &transfer {
            Some(transfer @ Transfer { order: Order::InputFirst { most_rows }, .. }) => {
                transfer.input_first(input, *most_rows)?
            }
            _ => input,
        };
        if let Some(most_rows) = swap {
            match materialize_if_small(input, most_rows)? {
                Materialized::Whole(x, reservation) => {
                    let joined =
                        rules.swapped(x, side.stream(context)?, constraints, keep, context);
                    return Ok(joined?.keeping(reservation));
                }
                Materialized::Overflow(x) => input = unswapped(x),
            }
        }
        let y = match read_ahead {
            Some(read_ahead) => read_ahead.take(context),
            None => Join::read_side(side, &rules, &constraints, context)?,
        };
        match y {
            Materialized::Whole(y, reservation) => {
                let build_side = rules.build(y, context)?;
                if let Some(build_cache) = build_cache {
                    build_cache.put(columns, &build_side, &context.budget);
                }
                Ok(rules.probe(build_side, constraints, input, keep, context)?.keeping(reservation))
            }
            Materialized::Overflow(y) => spill::join(rules, constraints, input, y, keep),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::data::NA_INT;
    use crate::spec::Spec;
    use crate::testing::*;

    /// Joins `a` to `a` where the second table's `b` is 7, and brings its `a` as #3.
    fn join(op: &str, keeps: [Option<&str>; 2]) -> Spec {
        let on = fields([
            ("x", numbers([1])),
            ("y", numbers([1])),
            ("op", string(op)),
            ("closest", flag(false)),
        ]);
        fields([
            ("op", string("join")),
            ("label", string("join")),
            ("side", plan_over_ab(vec![filter(call("==", [col(2), lit(7)]))], [1])),
            ("on", list([on])),
            ("multiple", string("all")),
            ("keeps", Spec::Vector(texts(keeps))),
            ("ids", numbers([3])),
            ("brought", numbers([1])),
            ("merged_x", Spec::Null),
            ("merged_y", Spec::Null),
            ("na_matches", flag(false)),
        ])
    }

    #[test]
    fn matches_come_in_the_order_of_both_tables() {
        let result = run(&plan_over_ab(vec![join(">", [Some("matched"), Some("x")])], [1, 3]));
        assert_eq!(integers(result.get(1).unwrap()), [1, 2, 3, 3, 4, 4, 5, 5]);
        assert_eq!(integers(result.get(3).unwrap()), [NA_INT, 1, 1, 2, 1, 2, 1, 2]);
    }

    #[test]
    fn a_filter_passes_a_left_join_but_not_a_right_one() {
        for (kept, last) in [("x", "join"), ("y", "filter b > 7")] {
            let join = join("==", [Some("matched"), Some(kept)]);
            let plan = plan_over_ab(vec![join, filter(call(">", [col(2), lit(7)]))], [3]);
            assert_eq!(optimised(&plan).last().unwrap(), last);
        }
    }
}
