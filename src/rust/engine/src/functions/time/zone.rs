//! Between instants and a zone's wall times.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::calendar::{DAY, ERA_DAYS};
use crate::data::{Column, Values};
use crate::error::{Error, Result};
use crate::functions::scalar::map1;
use crate::spec::Spec;

/// Beyond this many seconds a year is no longer an integer, and R gives no calendar fields.
const LIMIT: f64 = 6.7e16;

/// The whole seconds of a time, if it has calendar fields.
#[inline]
pub fn whole_seconds(time: f64) -> Option<i64> {
    // Cheaper than `floor()`, which is a call on a CPU without SSE4.
    let truncated = time as i64;
    (time.abs() < LIMIT).then(|| truncated - i64::from(truncated as f64 > time))
}

/// When a zone's clocks showed a wall time.
#[derive(Clone, Copy)]
pub enum Shown {
    Once(i64),
    /// They jumped over it, at this instant.
    Never(i64),
    Twice(i64, i64),
}

pub struct Zone {
    /// `None` for UTC.
    rules: Option<TimeZone>,
    /// The seconds in one unit of a column: a day for dates, which are in UTC.
    pub unit: f64,
}

/// An instant that jiff can hold and that has the same offset. Rules repeat with the calendar.
#[inline]
fn representable(instant: i64) -> Timestamp {
    const ERA: i64 = ERA_DAYS * DAY;
    let near = if instant < 20 * ERA { instant.max(-20 * ERA) } else { 19 * ERA + instant % ERA };
    Timestamp::from_second(near).unwrap_or_default()
}

impl Zone {
    /// From a zone's name. No name stands for dates.
    pub fn parse(name: &Spec) -> Result<Zone> {
        if name.is_null() {
            return Ok(Zone { rules: None, unit: DAY as f64 });
        }
        let rules = match name.str()? {
            "UTC" | "Etc/UTC" | "GMT" => None,
            name => Some(TimeZone::get(name).map_err(|_| {
                Error::user("zone", format!("The time zone \"{name}\" is not known."))
            })?),
        };
        Ok(Zone { rules, unit: 1.0 })
    }

    /// A column of dates or times as instants.
    pub fn instants(&self, column: &Column) -> Result<Values<f64>> {
        let values = column.doubles()?;
        Ok(if self.unit == 1.0 { values } else { map1(&values, |days| days * self.unit) })
    }

    #[inline]
    pub fn wall(&self, instant: i64) -> i64 {
        let offset = |rules: &TimeZone| rules.to_offset(representable(instant)).seconds();
        instant + i64::from(self.rules.as_ref().map_or(0, offset))
    }

    #[inline]
    pub fn shown(&self, wall: i64) -> Shown {
        let Some(rules) = &self.rules else { return Shown::Once(wall) };
        let near = representable(wall);
        let instant = |offset: Offset| wall - i64::from(offset.seconds());
        match rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(near)).offset() {
            AmbiguousOffset::Unambiguous { offset } => Shown::Once(instant(offset)),
            AmbiguousOffset::Fold { before, after } => {
                Shown::Twice(instant(before), instant(after))
            }
            AmbiguousOffset::Gap { after, .. } => {
                let earlier = representable(instant(after));
                let jump = rules.following(earlier).next().map_or(earlier, |next| next.timestamp());
                Shown::Never(instant(after) + jump.as_second() - earlier.as_second())
            }
        }
    }
}
