//! The Gregorian calendar, by arithmetic on days since 1970. R's years go far beyond jiff's.

pub const DAY: i64 = 86_400;
/// The calendar repeats every 400 years, weekdays included.
pub const ERA_DAYS: i64 = 146_097;
/// Years are counted from March, so that the leap day is the last. This is 1 March of year 0.
const FIRST_MARCH: i64 = -719_468;

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Date {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Date {
    #[inline]
    pub fn of(days: i64) -> Date {
        let days = days - FIRST_MARCH;
        // Counted in quarter days, centuries and years are each of one length.
        let quarters = 4 * days.rem_euclid(ERA_DAYS) as u32 + 3;
        let (century, quarters) = (quarters / ERA_DAYS as u32, (quarters % ERA_DAYS as u32) | 3);
        let (year, day) = (100 * century + quarters / 1461, quarters % 1461 / 4);
        let month = (5 * day + 2) / 153;
        Date {
            year: 400 * days.div_euclid(ERA_DAYS) + i64::from(year + u32::from(month >= 10)),
            month: i64::from((month + 2) % 12 + 1),
            day: i64::from(day - (153 * month + 2) / 5 + 1),
        }
    }

    /// A month or a day that is out of range carries over.
    #[inline]
    pub fn days(self) -> i64 {
        let months = 12 * self.year + self.month - 3;
        let (year, month) = (months.div_euclid(12), months.rem_euclid(12));
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        FIRST_MARCH + 365 * year + leap_days + (153 * month + 2) / 5 + self.day - 1
    }

    /// `None` if there is no such date.
    pub fn checked_days(self) -> Option<i64> {
        Some(self.days()).filter(|&days| Date::of(days) == self)
    }
}

/// From 1.
#[inline]
pub fn day_of_year(days: i64) -> i64 {
    days - Date { year: Date::of(days).year, month: 1, day: 1 }.days() + 1
}

/// Days since the week began on `start`, which is 1 for Monday and 7 for Sunday.
#[inline]
pub fn day_of_week(days: i64, start: i64) -> i64 {
    (days + 4 - start).rem_euclid(7)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_of_an_era_agrees_with_jiff() {
        let first = jiff::civil::date(-100, 1, 1);
        let start = Date { year: -100, month: 1, day: 1 }.days();
        let dates = std::iter::successors(Some(first), |date| date.tomorrow().ok());
        for (days, date) in (start..=start + ERA_DAYS).zip(dates) {
            let (year, month, day) = (date.year().into(), date.month().into(), date.day().into());
            assert_eq!(Date::of(days), Date { year, month, day });
            assert_eq!(Date::of(days).days(), days);
            assert_eq!(day_of_week(days, 1), i64::from(date.weekday().to_monday_zero_offset()));
        }
        assert_eq!(Date::of(0), Date { year: 1970, month: 1, day: 1 });
    }
}
