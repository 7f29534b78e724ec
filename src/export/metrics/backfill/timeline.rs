//! At which times a backfilled series gets samples.

use std::collections::BTreeMap;

use crate::model::units::{Time, Window};

/// Events are gathered into steps of this many seconds.
const STEP: i64 = 240;
/// After this many seconds without a sample, a rise gets one with the old value before it. Otherwise a query that does
/// not look back as far as the sample before would take the new value for the series' starting point.
const LONG_GAP: i64 = 6 * 60 * 60;

/// What happened in each step, by the step's end in seconds.
pub type Timeline<T> = BTreeMap<i64, T>;

#[derive(Clone, Copy)]
pub struct Steps {
    since: Time,
    /// In seconds. Steps are counted back from it, so that the last sample is at the end itself.
    end: i64,
}

impl Steps {
    pub fn of(window: Window) -> Steps {
        Steps { since: window.since, end: window.until.0 / 1000 }
    }

    /// `None` past the end. All that lies before the window is part of its first step.
    pub fn at(self, time: Time) -> Option<i64> {
        let steps_back = (self.end * 1000 - time.max(self.since).0).div_euclid(STEP * 1000);
        (steps_back >= 0).then(|| self.end - steps_back * STEP)
    }

    /// The running total at each step that needs a sample.
    pub fn totals<Rise, Total: Clone + Default>(
        self,
        rises: &Timeline<Rise>,
        add: impl Fn(&mut Total, &Rise),
    ) -> Timeline<Total> {
        let (mut totals, mut total) = (Timeline::new(), Total::default());
        for (&step, rise) in rises {
            if totals.last_key_value().is_some_and(|(&last, _)| step - last > LONG_GAP) {
                totals.insert(step - STEP, total.clone());
            }
            add(&mut total, rise);
            totals.insert(step, total.clone());
        }
        if !totals.is_empty() {
            totals.insert(self.end, total);
        }
        totals
    }
}
