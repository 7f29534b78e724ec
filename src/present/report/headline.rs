//! A report's first lines: what it covers, and what that cost.

use std::{collections::BTreeSet, time::Duration};

use jiff::{civil, tz::TimeZone};

use super::{
    Report, format,
    notes::SIDE_CALLS_MISSING,
    output::{Block, quoted},
};
use crate::{
    engine::history::{Spender, Summary},
    model::{
        text::counted,
        units::{Money, Str, Time, Window},
    },
    view::sum_by,
};

pub fn headline(report: &Report) -> Block {
    let count = |noun, of: fn(&Summary) -> u64| counted(report.sessions().iter().map(of).sum(), noun);
    let lacking = |words, of: fn(&Summary) -> u64| match report.sessions().iter().map(of).sum::<u64>() {
        0 => String::new(),
        count => format!(" ({count} with {words})"),
    };
    let counts = [
        count("session", |_| 1) + &lacking(SIDE_CALLS_MISSING, |session| session.lacks_side_calls.into()),
        count("turn", |session| session.turns),
        count("agent", Summary::agent_count) + &lacking("no transcript", |session| session.absent_agents),
        count("call", |session| session.spend.calls),
    ];
    Block::Paragraph(format!("{}\n{}\n{}", scope(report), costs(report), counts.join(", ")))
}

/// A variable or the config file can narrow a report unseen, so each says what it covers.
fn scope(report: &Report) -> String {
    let period = period(report.history.context.window).unwrap_or_else(|| {
        let first = report.sessions().iter().map(|session| session.start).min().unwrap_or_default();
        let last = report.sessions().iter().map(|session| session.end).max().unwrap_or_default();
        let days = if date(first) == date(last) {
            date(first).to_string()
        } else {
            format!("{} to {}", date(first), date(last))
        };
        if report.request.filter.session.is_some() { days } else { format!("all history, {days}") }
    });
    let subset = &report.selection.subset;
    let either = |names: &[Str]| names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(" or ");
    let only = match (&subset.agent, report.agent_types()) {
        (Some(id), _) => format!("\nOnly the agent {}, without those that it started", quoted(id)),
        (_, Some(names)) => format!("\nOnly agents of the type {}, without those that they started", either(names)),
        _ if subset.agent_types.is_some() => "\nOnly main conversations".into(),
        _ => String::new(),
    };
    let scope = match (&report.request.filter.session, &report.request.filter.project, report.sessions()) {
        (Some(_), _, [session]) => {
            let title = session.title.as_deref().map(|title| format!("{}, ", quoted(title))).unwrap_or_default();
            format!("Session {title}{} in {}, {period}", quoted(&session.id), quoted(&session.project))
        }
        (_, Some(_), [session, ..]) => format!("Project {}, {period}", quoted(&session.project)),
        _ => format!("Period: {period}"),
    };
    let work = [("on the branch", &subset.branches), ("towards", &subset.pull_requests)];
    let work = work
        .into_iter()
        .filter_map(|(words, names)| Some(format!("\nOnly the work {words} {}", either(names.as_ref()?))));
    let unlinked = report.request.filter.pr.iter().filter(|_| subset.pull_requests.is_none());
    let commits: Vec<Str> = report.request.filter.commit.iter().chain(unlinked).map(Str::from).collect();
    let commits = (!commits.is_empty()).then(|| format!("\nOnly the work that led to {}", either(&commits)));
    [scope, only].into_iter().chain(work).chain(commits).chain(missing_history(report)).collect()
}

/// Says so if the period reaches back to days whose transcripts may have been deleted before the store could read them.
fn missing_history(report: &Report) -> Option<String> {
    const KEPT_BY_CLAUDE_CODE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
    let (history, since) = (report.history, report.history.context.window.since);
    let is_after_since = |start: Time| date(since) < date(start);
    let may_be_missing = since > Time(0)
        && since + KEPT_BY_CLAUDE_CODE < history.context.clock.now
        && report.sessions().iter().all(|session| is_after_since(session.start));
    let all = may_be_missing.then(|| history.within(Window::ALL).summaries())?.ok()?;
    let first = date(all.first().map(|oldest| oldest.start).filter(|&start| is_after_since(start))?);
    Some(format!("\nNothing is known from before {first}. Claude Code deletes its transcripts after 30 days."))
}

fn costs(report: &Report) -> String {
    let parts = sum_by(report.sessions(), |_, share| share.spender()).into_iter();
    let parts = parts.map(|(spender, bill)| (spender, bill.apart_from_remainder()));
    let parts =
        parts.filter(|(_, bill)| report.selection.subset.is_whole() && (bill.total() > Money::ZERO || bill.incomplete));
    let name = |spender| match spender {
        Spender::Main => "main conversation",
        Spender::Agents => "agents",
        Spender::Remainder => "unattributed",
    };
    let parts: Vec<String> =
        parts.map(|(spender, bill)| format!("{} {}", name(spender), report.cost_of_bill(bill))).collect();
    let rate = report.presentation.currency.conversion().map(|rate| format!(" ({rate})")).unwrap_or_default();
    let colon = if parts.is_empty() { "" } else { ": " };
    let bases: BTreeSet<_> = report.sessions().iter().map(|session| session.price_basis).collect();
    let phrases: Vec<&str> = bases.into_iter().map(|basis| basis.phrase()).collect();
    let basis = phrases.join(" and partly ");
    format!("{} {basis}{rate}{colon}{}", report.cost_of_bill(report.bill), parts.join(", "))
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
