use std::{
    ops,
    sync::Arc,
    time::{Duration, SystemTime},
};

use derive_more::Display;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Milliseconds since 1970, as precise as the transcripts are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
// RFC 3339 in UTC, with milliseconds.
#[display("{:.3}", self.timestamp())]
pub struct Time(pub i64);

impl Time {
    /// Later than anything: the end of work that is still running.
    pub const NEVER: Time = Time(i64::MAX);
    pub const MIN: Time = Time(i64::MIN);

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e3
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0) as u64)
    }

    /// Whether it lies less than `span` before `now`. A time that lies ahead was taken before the clock was set back.
    pub fn is_within(self, span: Duration, now: Time) -> bool {
        (self..self + span).contains(&now)
    }

    /// The start of the minute, hour or other `step` of UTC that it lies in.
    pub fn floor(self, step: Duration) -> Time {
        Time(self.0 - self.0.rem_euclid(step.as_millis() as i64))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Time {
        Time(timestamp.as_millisecond())
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Time {
        Time(0) + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> SystemTime {
        SystemTime::UNIX_EPOCH + time.since(Time(0))
    }
}

impl ops::Add<Duration> for Time {
    type Output = Time;
    fn add(self, span: Duration) -> Time {
        Time(self.0.saturating_add_unsigned(span.as_millis() as u64))
    }
}

impl ops::Sub<Duration> for Time {
    type Output = Time;
    fn sub(self, span: Duration) -> Time {
        Time(self.0.saturating_sub_unsigned(span.as_millis() as u64))
    }
}

/// The present, and the spans of time in which `serve` saw the machine sleep, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    pub now: Time,
    pub sleeps: Arc<[(Time, Time)]>,
}

impl Clock {
    /// The time between two moments, less the sleeps.
    pub fn awake(&self, from: Time, to: Time) -> Duration {
        let asleep = self.sleeps_after(from).iter().take_while(|sleep| sleep.0 < to);
        to.since(from).saturating_sub(asleep.map(|sleep| sleep.1.min(to).since(sleep.0.max(from))).sum())
    }

    /// The moment at which `span` of waking time has passed since `from`.
    pub fn after(&self, from: Time, span: Duration) -> Time {
        self.sleeps_after(from).iter().fold(from + span, |moment, &(start, end)| {
            if start < moment { moment + end.since(start.max(from)) } else { moment }
        })
    }

    fn sleeps_after(&self, time: Time) -> &[(Time, Time)] {
        &self.sleeps[self.sleeps.partition_point(|sleep| sleep.1 <= time)..]
    }
}

/// From `since` up to, but not including, `until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub since: Time,
    pub until: Time,
}

impl Window {
    pub const ALL: Window = Window { since: Time::MIN, until: Time::NEVER };

    pub fn contains(self, time: Time) -> bool {
        self.since <= time && time < self.until
    }

    pub fn overlaps(self, start: Time, end: Time) -> bool {
        start < self.until && self.since <= end
    }
}

impl Default for Window {
    fn default() -> Window {
        Window::ALL
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sleeps_are_left_out_of_ages_and_added_to_deadlines() {
        let clock = Clock { now: Time(0), sleeps: [(Time(10), Time(110)), (Time(120), Time(220))].into() };
        assert_eq!(clock.awake(Time(0), Time(230)), Duration::from_millis(30));
        assert_eq!(clock.awake(Time(50), Time(115)), Duration::from_millis(5));
        assert_eq!(clock.after(Time(0), Duration::from_millis(30)), Time(230));
        assert_eq!(clock.after(Time(0), Duration::from_millis(5)), Time(5));
    }
}
