//! Puts spend that a wrong clock has dated on the day on which it counts.
//!
//! Spend that is dated in the future shows that the clock has gone back. Only later does it show which reading was
//! wrong: a clock that was set back jumps forward again, and one that had run ahead gets there day by day.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::model::units::{Money, Str};

pub type Days = BTreeMap<Date, Money>;

/// No budget's period reaches further back.
const LONGEST_PERIOD_DAYS: i32 = 31;

/// All processes share it, as a note.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Misdating {
    future: BTreeMap<Str, Future>,
    /// The sessions that began on a day on which the clock had gone back.
    begun: BTreeMap<Str, Gap>,
}

/// A session's spend that was found to be dated in the future.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Future {
    noticed: Date,
    days: Days,
    /// It was this spend that the clock dated wrongly, so it does not count again when its date comes.
    has_wrong_date: bool,
}

/// The clock has gone back to `from`, from `to` or later.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Gap {
    from: Date,
    to: Date,
}

impl Gap {
    fn is_half_gone(self, today: Date) -> bool {
        today < self.to && days_between(self.from, today) >= days_between(today, self.to)
    }
}

impl Misdating {
    /// Whether each new call of the session counts on its own date.
    pub fn leaves_alone(&self, session: &Str, today: Date) -> bool {
        !self.future.contains_key(session) && !self.begun.contains_key(session) && self.noticed(today).is_none()
    }

    pub fn has_begun_in_gap(&self, session: &Str) -> bool {
        self.begun.contains_key(session)
    }

    /// Call it before the other methods, each day.
    pub fn pass_to(&mut self, today: Date) {
        let is_long_past = |date: Date| days_between(date, today) > LONGEST_PERIOD_DAYS;
        self.begun.retain(|_, gap| !gap.is_half_gone(today) && !is_long_past(gap.to));
        self.future.retain(|_, future| {
            let Some((&first, &last)) = future.days.keys().next().zip(future.days.keys().last()) else { return false };
            future.has_wrong_date |= Gap { from: future.noticed, to: first }.is_half_gone(today);
            if future.has_wrong_date { !is_long_past(last) } else { today < last }
        });
    }

    /// For a session whose first turn is dated today. If the clock is later put right, its spend counts there.
    pub fn note_beginning(&mut self, session: &Str, today: Date) {
        if let Some(to) = self.noticed(today) {
            self.begun.entry(session.clone()).or_insert(Gap { from: today, to });
        }
    }

    /// Given all of a session's spend by its dates. What is dated in the future counts on the day when that is noticed.
    pub fn correct(&mut self, session: &Str, days: &mut Days, today: Date) {
        if let Some(gap) = self.begun.get(session).filter(|gap| gap.to <= today)
            && let Some(cost) = days.remove(&gap.from)
        {
            *days.entry(gap.to).or_default() += cost;
        }
        let later = today.tomorrow().map(|tomorrow| days.split_off(&tomorrow)).unwrap_or_default();
        if !later.is_empty() {
            let new = Future { noticed: today, days: Days::new(), has_wrong_date: false };
            self.future.entry(session.clone()).or_insert(new).days.extend(&later);
        }
        let Some(future) = self.future.get(session) else { return };
        let mut moved: Money = later.into_values().sum();
        for (date, &cost) in future.days.range(..=today).filter(|_| future.has_wrong_date) {
            // The session may have been resumed on that day.
            if let Some(spent) = days.get_mut(date) {
                (moved, *spent) = (moved + cost.min(*spent), *spent - cost.min(*spent));
            }
        }
        *days.entry(future.noticed.min(today)).or_default() += moved;
    }

    /// The latest date of the spend that was found today to lie in the future.
    fn noticed(&self, today: Date) -> Option<Date> {
        let found = self.future.values().filter(|future| future.noticed >= today);
        found.filter_map(|future| future.days.keys().last().copied()).max()
    }
}

fn days_between(earlier: Date, later: Date) -> i32 {
    (later - earlier).get_days()
}
