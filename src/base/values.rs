//! Values that read the same from a flag, a variable and the config file.

use std::{fmt, str::FromStr, time::Duration};

use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime, civil};
use serde::Deserialize;

use crate::model::units::Time;

/// A point in time, or a whole day: a date, a date and time, or how long ago.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct When {
    pub start: Time,
    pub end: Time,
}

impl When {
    pub fn parse(text: &str, now: &ZonedDateTime) -> Result<When, String> {
        let at = |time: Timestamp| When { start: time.into(), end: time.into() };
        let local = |time: civil::DateTime| Some(Time::from(now.time_zone().to_timestamp(time).ok()?));
        let day =
            |date: civil::Date| Some(When { start: local(date.into())?, end: local(date.tomorrow().ok()?.into())? });
        let text = text.trim();
        let lower = text.to_lowercase();
        if text.strip_suffix('M').is_some_and(|number| number.trim().parse::<u32>().is_ok()) {
            return Err(minutes_or_months(text));
        }
        let formats = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"];
        let date = formats
            .iter()
            .filter_map(|format| civil::Date::strptime(format, text).ok())
            .find(|date| date.year() >= 1970);
        let when = match (&*lower, date) {
            ("all", _) => Some(at(Timestamp::UNIX_EPOCH)),
            ("now", _) => Some(at(now.timestamp())),
            ("today", _) => day(now.date()),
            ("yesterday", _) => now.date().yesterday().ok().and_then(day),
            (_, Some(date)) => day(date),
            _ => text
                .parse()
                .ok()
                .map(at)
                .or_else(|| local(text.parse().ok()?).map(|time| When { start: time, end: time })),
        };
        let ago = || Some(at(now.checked_sub(lower.parse::<Span>().ok()?.abs()).ok()?.timestamp()));
        when.or_else(ago).ok_or_else(|| {
            let ambiguous = text.split(['/', '.', '-']).map(str::len).take(2).all(|len| len <= 2) && text.len() >= 8;
            let why = if ambiguous { "could be day first or month first" } else { "is no date or duration" };
            format!("{text:?} {why}; write it like 2026-12-24, 2026-12-24T09:30, today, 36h or 7d")
        })
    }
}

impl When {
    /// For deleting, where a slip cannot be undone: `6m` is not taken for minutes, and the future is refused.
    pub fn cut_off(text: &str) -> Result<When, String> {
        if text.trim().strip_suffix('m').is_some_and(|number| number.trim().parse::<u32>().is_ok()) {
            return Err(minutes_or_months(text));
        }
        let when: When = text.parse()?;
        let future = || format!("{text:?} lies in the future; to forget all that has ended, write now");
        (when.start <= Time::now()).then_some(when).ok_or_else(future)
    }
}

fn minutes_or_months(text: &str) -> String {
    format!("{text:?} could be minutes or months; write it like 6min or 6mo")
}

impl FromStr for When {
    type Err = String;
    fn from_str(text: &str) -> Result<When, String> {
        When::parse(text, &ZonedDateTime::now())
    }
}

impl TryFrom<toml::Value> for When {
    type Error = String;
    fn try_from(value: toml::Value) -> Result<When, String> {
        match value {
            toml::Value::Datetime(time) => time.to_string().parse(),
            toml::Value::String(text) => text.parse(),
            _ => Err("expected a date, or a duration in quotes such as \"7d\"".into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Interval(pub Duration);

impl TryFrom<String> for Interval {
    type Error = String;
    fn try_from(text: String) -> Result<Interval, String> {
        let span = text.trim().parse::<SignedDuration>().ok().and_then(|span| Duration::try_from(span).ok());
        let span = span.filter(|span| (Duration::from_millis(100)..=Duration::from_secs(86_400)).contains(span));
        span.map(Interval).ok_or(format!("{text:?} is no duration from 100ms to 24h; write it like 30s or 5m"))
    }
}

impl FromStr for Interval {
    type Err = String;
    fn from_str(text: &str) -> Result<Interval, String> {
        text.to_owned().try_into()
    }
}

/// A text that may hold a password or a token, and so cannot be printed by accident.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("(secret)")
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Secret {
        Secret(text)
    }
}

/// Lets the config file give one value where it could give a list.
pub fn one_or_more<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string, or a list of strings")]
    enum Given<T> {
        One(T),
        More(Vec<T>),
    }
    Given::deserialize(input).map(|given| match given {
        Given::One(one) => vec![one],
        Given::More(more) => more,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn when(text: &str) -> Result<(String, String), String> {
        let now = "2026-12-25T12:00:00+01:00[+01:00]".parse().unwrap();
        When::parse(text, &now).map(|when| (when.start.to_string(), when.end.to_string()))
    }

    #[test]
    fn a_date_is_its_whole_local_day_however_it_is_spelt() {
        let day = ("2026-12-23T23:00:00.000Z".to_owned(), "2026-12-24T23:00:00.000Z".to_owned());
        for text in ["2026-12-24", " 2026/12/24 ", "20261224", "24 Dec 2026", "December 24, 2026", "Yesterday"] {
            assert_eq!(when(text), Ok(day.clone()), "{text}");
        }
    }

    #[test]
    fn times_and_durations_are_moments() {
        for text in ["2026-12-24T12:00", "2026-12-24 12:00:00", "2026-12-24T11:00:00Z", "24h", "1d", "1 day ago"] {
            assert_eq!(when(text).unwrap().0, "2026-12-24T11:00:00.000Z", "{text}");
        }
    }

    #[test]
    fn an_ambiguous_date_is_refused_with_the_reason() {
        assert!(when("01/02/2026").unwrap_err().contains("day first or month first"));
        assert!(when("6M").unwrap_err().contains("minutes or months"));
        assert!(When::cut_off("6m").unwrap_err().contains("minutes or months"));
        assert!(When::cut_off("2999-01-01").unwrap_err().contains("in the future"));
        assert_eq!(when("6mo").unwrap().0, "2026-06-25T11:00:00.000Z");
        assert_eq!(when("6min").unwrap().0, "2026-12-25T10:54:00.000Z");
        assert!(when("soon").unwrap_err().contains("no date or duration"));
    }
}
