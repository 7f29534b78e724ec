//! When a turn or round worked, and when it paused. The lists are bounded, since each change sends them again.

use std::{cmp::Reverse, time::Duration};

use schemars::JsonSchema;
use serde::Serialize;

use super::Timestamp;
use crate::model::{
    tree::{Tree, Work},
    units::Time,
};

const MOST_LISTED: usize = 100;
const SHORTEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Stretch {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl Stretch {
    /// Where there are too many, those with the shortest waits between them are joined.
    pub(super) fn worked(stretches: &[(Time, Time)]) -> Vec<Stretch> {
        let (Some(&(first, _)), Some(&(_, last))) = (stretches.first(), stretches.last()) else { return Vec::new() };
        let waits = longest(stretches.windows(2).map(|pair| Stretch::new(pair[0].1, pair[1].0)), MOST_LISTED - 1);
        let starts = [Timestamp(first)].into_iter().chain(waits.iter().map(|wait| wait.end));
        let ends = waits.iter().map(|wait| wait.start).chain([Timestamp(last)]);
        starts.zip(ends).map(|(start, end)| Stretch { start, end }).collect()
    }

    pub(super) fn pauses(tree: &Tree, work: &Work) -> Vec<Stretch> {
        let ends = [work.start].into_iter().chain(tree.calls_of(work).map(|call| call.end));
        let starts = tree.calls_of(work).map(|call| call.start).chain([work.end]);
        let waits = ends.zip(starts).map(|(end, next)| Stretch::new(end, next));
        longest(waits.filter(|wait| wait.length() >= SHORTEST_PAUSE), MOST_LISTED)
    }

    fn new(start: Time, end: Time) -> Stretch {
        Stretch { start: Timestamp(start), end: Timestamp(end) }
    }

    fn length(&self) -> Duration {
        self.end.0.since(self.start.0)
    }
}

/// Oldest first.
fn longest(all: impl Iterator<Item = Stretch>, count: usize) -> Vec<Stretch> {
    let mut all: Vec<Stretch> = all.collect();
    if all.len() > count {
        all.select_nth_unstable_by_key(count, |one| (Reverse(one.length()), one.start));
        all.truncate(count);
        all.sort_by_key(|one| one.start);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_stretches_are_joined_and_a_long_wait_stays() {
        let start = |number: i64| 10 * number + if number < 700 { 0 } else { 5000 };
        let many: Vec<_> = (0..1000).map(|number| (Time(start(number)), Time(start(number) + 5))).collect();
        let joined = Stretch::worked(&many);
        assert_eq!((joined.len(), joined.last()), (MOST_LISTED, Some(&Stretch::new(Time(12_000), Time(14_995)))));
        assert_eq!(Stretch::worked(&many[..2]), [Stretch::new(Time(0), Time(5)), Stretch::new(Time(10), Time(15))]);
    }
}
