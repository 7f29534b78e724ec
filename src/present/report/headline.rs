//! A report's first lines: what it covers, and what that cost.

use jiff::{civil, tz::TimeZone};

use super::{
    Only, Report, format,
    output::{Block, quoted},
};
use crate::{
    engine::history::Summary,
    model::{
        text::counted,
        tree::{MAIN, UNATTRIBUTED},
        units::{Money, Spend, Time, Window},
    },
};

pub fn headline(report: &Report) -> Block {
    let count = |noun, of: fn(&Summary) -> u64| counted(report.sessions.iter().map(of).sum(), noun);
    let absent = match report.sessions.iter().map(|session| session.absent_agents).sum::<u64>() {
        0 => String::new(),
        agents => format!(" ({agents} with no transcript)"),
    };
    let counts = [
        count("session", Summary::session_count),
        count("turn", |session| session.turns),
        count("agent", Summary::agent_count) + &absent,
        count("call", |session| session.spend.calls),
    ];
    Block::Paragraph(format!("{}\n{}\n{}", scope(report), costs(report), counts.join(", ")))
}

/// A variable or the config file can narrow a report unseen, so each says what it covers.
fn scope(report: &Report) -> String {
    let period = period(report.history.context.window).unwrap_or_else(|| {
        let first = report.sessions.iter().map(|session| session.start).min().unwrap_or_default();
        let last = report.sessions.iter().map(|session| session.end).max().unwrap_or_default();
        let days = if date(first) == date(last) {
            date(first).to_string()
        } else {
            format!("{} to {}", date(first), date(last))
        };
        if report.request.session.is_some() { days } else { format!("all history, {days}") }
    });
    let only = match &report.selection.only {
        None => String::new(),
        Some(Only::Agent(id)) => format!("\nOnly the agent {}, without those that it started", quoted(id)),
        Some(Only::Types(_)) => match report.selection.agent_types().unwrap_or_default() {
            [] => "\nOnly main conversations".into(),
            [name, ..] => format!("\nOnly agents of the type {}, without those that they started", quoted(name)),
        },
    };
    let scope = match (&report.request.session, &report.request.project, &report.sessions[..]) {
        (Some(_), _, [session]) => {
            let title = session.title.as_deref().map(|title| format!("{}, ", quoted(title))).unwrap_or_default();
            format!("Session {title}{} in {}, {period}", quoted(&session.id), quoted(&session.project))
        }
        (_, Some(_), [session, ..]) => format!("Project {}, {period}", quoted(&session.project)),
        _ => format!("Period: {period}"),
    };
    scope + &only
}

fn costs(report: &Report) -> String {
    let spend_of = |is_wanted: fn(&str) -> bool| -> Spend {
        report.shares().filter(|share| is_wanted(&share.agent_type)).map(|share| share.spend).sum()
    };
    let parts = [
        ("main conversation", spend_of(|agent_type| agent_type == MAIN)),
        ("agents", spend_of(|agent_type| ![MAIN, UNATTRIBUTED].contains(&agent_type))),
        ("unattributed", spend_of(|agent_type| agent_type == UNATTRIBUTED)),
    ];
    let parts = parts.iter().filter(|(_, spend)| spend.cost > Money::ZERO || spend.is_incomplete());
    let parts = parts.filter(|_| report.selection.only.is_none());
    let parts: Vec<String> = parts.map(|(name, spend)| format!("{name} {}", report.cost_of(*spend))).collect();
    let rate = report.presentation.currency.conversion().map(|rate| format!(" ({rate})")).unwrap_or_default();
    let colon = if parts.is_empty() { "" } else { ": " };
    format!("{} at list price{rate}{colon}{}", report.cost(report.bill(), report.is_incomplete()), parts.join(", "))
}

/// `None` for all of history.
pub fn period(Window { since, until }: Window) -> Option<String> {
    let is_midnight = |time: Time| TimeZone::system().to_datetime(time.timestamp()).time() == civil::Time::midnight();
    let first =
        (since > Time(0)).then(|| if is_midnight(since) { date(since).to_string() } else { format::local(since) });
    let last = (until != Time::NEVER)
        .then(|| if is_midnight(until) { date(Time(until.0 - 1)).to_string() } else { format::local(until) });
    match (first, last) {
        (Some(first), Some(last)) if first == last => Some(format!("on {first}")),
        (Some(first), Some(last)) => Some(format!("from {first} to {last}")),
        (Some(first), None) => Some(format!("since {first}")),
        (None, last) => last.map(|last| format!("up to {last}")),
    }
}

/// In the local time zone.
pub fn date(time: Time) -> civil::Date {
    TimeZone::system().to_datetime(time.timestamp()).date()
}
