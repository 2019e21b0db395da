//! Which row groups a filter rules out, given the least and greatest value in each.

use std::cmp::Ordering;

use crate::data::{Column, Id};
use crate::expr::Expr;

/// For each row group, whether `predicate` may be true in it; `None` if the bounds can't tell.
pub fn possible(predicate: &Expr, bounds: &dyn Fn(Id) -> Option<[Column; 2]>) -> Option<Vec<bool>> {
    let Expr::Call(call) = predicate else { return None };
    let (id, value, swapped) = match (call.name.as_str(), &call.args[..]) {
        (connective @ ("&" | "|"), [a, b]) => {
            let both = connective == "&";
            return match (possible(a, bounds), possible(b, bounds)) {
                (Some(a), Some(b)) => Some(
                    a.iter().zip(b).map(|(&a, b)| if both { a && b } else { a || b }).collect(),
                ),
                (a, b) => a.or(b).filter(|_| both),
            };
        }
        (_, [Expr::Column(id), Expr::Literal(value)]) => (id, value, false),
        (_, [Expr::Literal(value), Expr::Column(id)]) => (id, value, true),
        _ => return None,
    };
    let (below, equal, above) = match call.name.as_str() {
        "==" => (false, true, false),
        "<" | "<=" => (!swapped, call.name == "<=", swapped),
        ">" | ">=" => (swapped, call.name == ">=", !swapped),
        _ => return None,
    };
    let [least, most] = bounds(*id)?;
    let spans = compare(&least, value)?.into_iter().zip(compare(&most, value)?);
    let may_hold = |span: (Option<Ordering>, Option<Ordering>)| match span {
        (Some(least), Some(most)) => {
            (below && least.is_lt())
                || (above && most.is_gt())
                || (equal && least.is_le() && most.is_ge())
        }
        _ => true,
    };
    Some(spans.map(may_hold).collect())
}

fn compare(bounds: &Column, value: &Column) -> Option<Vec<Option<Ordering>>> {
    Some(match (bounds, value) {
        (Column::Text(text), Column::Text(value)) => {
            (0..bounds.rows()).map(|row| Some(text.bytes(row)?.cmp(value.bytes(0)?))).collect()
        }
        (Column::Long(longs), Column::Long(value)) => {
            longs.iter().map(|&x| (x != i64::MIN).then(|| x.cmp(&value[0]))).collect()
        }
        _ => {
            let value = value.doubles().ok()?[0];
            bounds.doubles().ok()?.iter().map(|x| x.partial_cmp(&value)).collect()
        }
    })
}
