//! Values that read the same from a flag, a variable and the config file.

use std::{str::FromStr, time::Duration};

use derive_more::From;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime, civil};
use schemars::JsonSchema;
use serde::Deserialize;

use super::clock;
use crate::model::{
    text::counted,
    units::{Period, Time, Window},
};

/// A moment, or a whole day, week or month: a date, a date and time, a word such as `week`, or how long ago.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "String")]
pub struct When {
    pub start: Time,
    pub end: Time,
    /// The number in `6m`, which is read as minutes although some mean months.
    bare_minutes: Option<u32>,
}

const DATE_FORMATS: [&str; 8] =
    ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"];
/// With ` 1` behind the text, so that it parses as the month's first day.
const MONTH_FORMATS: [&str; 5] = ["%Y-%m %d", "%Y/%m %d", "%Y.%m %d", "%b %Y %d", "%B %Y %d"];

impl When {
    pub fn parse(text: &str, now: &ZonedDateTime) -> Result<When, String> {
        let text = text.trim();
        if number_before(text, 'M').is_some() {
            return Err(minutes_or_months(text));
        }
        let when = When::period(text, now).or_else(|| {
            let time = moment(text, now)?.into();
            Some(When { start: time, end: time, bare_minutes: number_before(text, 'm') })
        });
        when.ok_or_else(|| {
            let ambiguous = text.split(['/', '.', '-']).map(str::len).take(2).all(|len| len <= 2) && text.len() >= 8;
            let why = if ambiguous { "could be day first or month first" } else { "is no date or duration" };
            format!("{text:?} {why}; write it like 2026-12-24, 2026-12, 2026-12-24T09:30, today, week, 36h or 7d")
        })
    }

    /// A day, a week or a month in local time.
    fn period(text: &str, now: &ZonedDateTime) -> Option<When> {
        let date = |formats: &[&str], text: &str| {
            let dates = formats.iter().filter_map(|format| civil::Date::strptime(format, text).ok());
            dates.into_iter().find(|date| date.year() >= 1970)
        };
        let today = now.date();
        let before = |period: Period| Some((period, period.first_day(today).yesterday().ok()?));
        let (period, date) = match &*text.to_lowercase().replace(['-', '_'], " ") {
            "today" => (Period::Day, today),
            "yesterday" => before(Period::Day)?,
            "week" | "this week" => (Period::Week, today),
            "last week" => before(Period::Week)?,
            "month" | "this month" => (Period::Month, today),
            "last month" => before(Period::Month)?,
            _ => match date(&DATE_FORMATS, text) {
                Some(date) => (Period::Day, date),
                None => (Period::Month, date(&MONTH_FORMATS, &format!("{text} 1"))?),
            },
        };
        let Window { since, until } = period.holding(date, now.time_zone());
        Some(When { start: since, end: until, bare_minutes: None })
    }

    /// From the start of `since` to the end of `until`.
    pub fn window(since: Option<When>, until: Option<When>) -> Result<Window, String> {
        let since = since.map_or(Window::ALL.since, |since| since.start);
        let until = until.map_or(Window::ALL.until, |until| until.end);
        let is_in_order = since < until;
        is_in_order
            .then_some(Window { since, until })
            .ok_or_else(|| format!("since ({since}) is not before until ({until})"))
    }

    /// Says how `6m`, given to `flag`, was read.
    pub fn minutes_warning(self, flag: &str) -> Option<String> {
        let count = self.bare_minutes?;
        let minutes = counted(count.into(), "minute");
        Some(format!("{flag} {count}m means {minutes} ago; write {count}mo for months, or {count}min for minutes"))
    }

    /// For deleting, where a slip cannot be undone: `6m` is not taken for minutes, and the future is refused.
    pub fn cut_off(text: &str) -> Result<When, String> {
        if number_before(text.trim(), 'm').is_some() {
            return Err(minutes_or_months(text));
        }
        let when: When = text.parse()?;
        let future = || format!("{text:?} lies in the future; to forget all that has ended, write now");
        (when.start <= clock::now()).then_some(when).ok_or_else(future)
    }
}

fn moment(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let local = || now.time_zone().to_timestamp(text.parse().ok()?).ok();
    match &*text.to_lowercase() {
        "all" => Some(Timestamp::UNIX_EPOCH),
        "now" => Some(now.timestamp()),
        lower => {
            let ago = || Some(now.checked_sub(lower.parse::<Span>().ok()?.abs()).ok()?.timestamp());
            text.parse().ok().or_else(local).or_else(ago)
        }
    }
}

fn number_before(text: &str, unit: char) -> Option<u32> {
    text.strip_suffix(unit)?.trim().parse().ok()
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

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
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
#[derive(Clone, derive_more::Debug, PartialEq, Deserialize, JsonSchema, From)]
#[schemars(with = "String")]
#[debug("(secret)")]
pub struct Secret(pub String);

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
    fn weeks_and_months_are_whole_and_local() {
        let period = |first: &str, last: &str| Ok((format!("{first}T23:00:00.000Z"), format!("{last}T23:00:00.000Z")));
        assert_eq!(when("week"), period("2026-12-20", "2026-12-27"));
        assert_eq!(when("last-week"), period("2026-12-13", "2026-12-20"));
        assert_eq!(when("Month"), period("2026-11-30", "2026-12-31"));
        assert_eq!(when("last month"), period("2026-10-31", "2026-11-30"));
        for text in ["2026-02", "2026/2", "Feb 2026", "February 2026"] {
            assert_eq!(when(text), period("2026-01-31", "2026-02-28"), "{text}");
        }
        assert!(when("2026-13").is_err());
    }

    #[test]
    fn a_bare_m_is_minutes_and_says_so() {
        let warning = |text: &str| text.parse::<When>().unwrap().minutes_warning("--since");
        assert_eq!(when("1m").unwrap().0, "2026-12-25T10:59:00.000Z");
        assert!(warning("1m").unwrap().starts_with("--since 1m means 1 minute ago"));
        assert_eq!((warning("1min"), warning("1mo")), (None, None));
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
