//! Figures, times and ids as people read them.

use std::time::Duration;

use jiff::tz::TimeZone;

use crate::model::units::Time;

/// Three or four digits, and a unit.
pub fn tokens(count: u64) -> String {
    match count {
        0..1_000 => count.to_string(),
        1_000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1}M", count as f64 / 1e6),
        _ => format!("{:.1}B", count as f64 / 1e9),
    }
}

pub fn duration(span: Duration) -> String {
    match span.as_secs() {
        0..60 => format!("{:.1}s", span.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn local(time: Time) -> String {
    TimeZone::system().to_datetime(time.timestamp()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// Enough of an id to tell it from others, and to give to `--session` or `stop`.
pub fn short(id: &str) -> &str {
    let is_random = id.bytes().take(8).all(|byte| byte.is_ascii_hexdigit());
    id.get(..8).filter(|_| is_random).unwrap_or(id)
}
