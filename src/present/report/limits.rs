//! `report --limits`: a subscription's current windows and who spent in them, or else five-hour blocks as an estimate.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::Result;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Report, format,
    output::{Block, Table},
};
use crate::{
    engine::history::{Share, Summary},
    model::{
        fact::CodingAgent,
        limits::{LimitWindow, UsageLimit},
        tree::Tree,
        units::{Set, Spend, Str, Time, Window},
    },
    store::FamilyId,
    view::{Bill, Limit, Timestamp, Usd, of_whom, sum_by},
};

const ROWS: usize = 10;
const HOUR: Duration = Duration::from_secs(60 * 60);
/// Without `--since`, blocks are looked for this far back from the latest work.
const BLOCKS_SPAN: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Where a block begins depends on the one before it, back to a break of five hours. One is looked for this far back.
const BLOCKS_LEAD_IN: Duration = Duration::from_secs(2 * 24 * 60 * 60);

/// Five hours from the full hour in which work began after the last block.
#[derive(Default, Serialize, JsonSchema)]
pub struct BlockRow {
    start: Timestamp,
    end: Timestamp,
    /// Always true: the real windows also count use elsewhere, and can begin at another time.
    estimate: bool,
    #[serde(flatten)]
    spent: Spent,
}

/// A session, or an agent type.
#[derive(Default, Serialize, JsonSchema)]
pub struct SpenderRow {
    /// Whose limit it is.
    coding_agent: CodingAgent,
    /// `five_hour`, `seven_day`, or `block` for the latest five-hour block.
    window: &'static str,
    /// The session's id, or the agent type.
    key: String,
    /// Only a session has one.
    project: Option<String>,
    #[serde(flatten)]
    spent: Spent,
    /// Of the cost in this window on this machine, from 0 to 1.
    share: f64,
}

#[derive(Default, Serialize, JsonSchema)]
struct Spent {
    calls: u64,
    tokens: u64,
    cost_usd: Usd,
    /// The cost is known to be too low.
    incomplete: bool,
}

#[derive(Clone, Copy)]
struct Period {
    coding_agent: CodingAgent,
    name: &'static str,
    span: Window,
}

pub fn tables(report: &Report) -> Result<Vec<Block>> {
    let period = |limit: &UsageLimit| Period {
        coding_agent: limit.coding_agent,
        name: limit.window.name(),
        span: Window { since: limit.start(), until: limit.resets },
    };
    let mut periods: Vec<Period> = report.limits.iter().map(period).collect();
    let mut tables = Vec::new();
    if !report.limits.is_empty() || report.request.format() == super::Format::Json {
        tables.push(windows(report));
    }
    let has_reading =
        |whose| report.limits.iter().any(|one| (one.coding_agent, one.window) == (whose, LimitWindow::FiveHour));
    let unread =
        report.sessions().iter().map(|session| session.coding_agent).filter(|&whose| !has_reading(whose)).min();
    if let Some(coding_agent) = unread.or(report.limits.is_empty().then(CodingAgent::default)) {
        let blocks = blocks(report, coding_agent)?;
        let latest = blocks.first().map(|block| Window { since: block.start.0, until: block.end.0 });
        periods.splice(..0, latest.map(|span| Period { coding_agent, name: "block", span }));
        tables.push(Block::Paragraph(no_reading(coding_agent)));
        tables.push(block_table(report, &blocks));
    }
    let (window, mut sessions, mut types) = (report.history.context.window, Vec::new(), Vec::new());
    let ids: Set<&Str> = report.sessions().iter().map(|session| &session.id).collect();
    for period @ Period { coding_agent, span, .. } in periods {
        let span = Window { since: span.since.max(window.since), until: span.until.min(window.until) };
        let mut within = report.history.within(span).summaries()?;
        within.retain(|session| session.coding_agent == coding_agent && ids.contains(&session.id));
        sessions.extend(spenders(report, period, sum_by(&within, |session, _| (&session.id, Some(&session.project)))));
        types.extend(spenders(report, period, sum_by(&within, |_, share| (&share.agent_type, None))));
    }
    tables.push(spender_table(report, "limit_sessions", "session", &sessions, format::short));
    tables.push(spender_table(report, "limit_agent_types", "agent type", &types, |name| name));
    Ok(tables)
}

fn no_reading(coding_agent: CodingAgent) -> String {
    let remedy = match coding_agent {
        CodingAgent::ClaudeCode => "the plugin or `statusline` records",
        _ => "each response brings",
    };
    let limit = of_whom(coding_agent, "five-hour");
    format!(
        "There is no reading of the {limit} limit, so these blocks are an estimate from the transcripts. On a \
         subscription, {remedy} the real figures."
    )
}

fn windows(report: &Report) -> Block {
    let now = report.history.context.clock.now;
    let when = |time: Timestamp| format!("{} (in {})", format::local(time.0), format::duration(time.0.since(now)));
    let rows: Vec<Limit> = report.limits.iter().copied().map(Limit::from).collect();
    let blank = UsageLimit {
        coding_agent: CodingAgent::default(),
        window: LimitWindow::FiveHour,
        used: 0.0,
        resets: now,
        read: now,
        runs_out: None,
    };
    Table::like("limits", &rows, &Limit::from(blank))
        .word("limit", |row| of_whom(row.coding_agent, row.window.adjective()))
        .figure("used", |row| format::percent(row.used_ratio))
        .word("resets", |row| when(row.resets))
        .word("at this pace", |row| match row.runs_out {
            Some(_) if row.used_ratio >= 1.0 => "has run out".into(),
            Some(time) => format!("runs out {}", when(time)),
            None => "lasts".into(),
        })
        .word("read", |row| format::local(row.read.0))
        .optional()
        .finish()
}

/// The latest first.
fn blocks(report: &Report, coding_agent: CodingAgent) -> Result<Vec<BlockRow>> {
    let latest = report.sessions().iter().map(|session| session.end).max().unwrap_or_default();
    let since = Some(report.history.context.window.since).filter(|&since| since > Time(0));
    let counted = Window { since: since.unwrap_or(latest - BLOCKS_SPAN), ..report.history.context.window };
    let mut hours = hours(report, coding_agent, counted)?;
    hours.retain(|&(hour, _)| hour >= counted.since - BLOCKS_LEAD_IN);
    hours.sort_by_key(|&(hour, _)| hour);
    let (mut blocks, length) = (BTreeMap::<Time, Spend>::new(), LimitWindow::FiveHour.length());
    for (hour, spend) in hours {
        let open = blocks.keys().next_back().copied().filter(|&start| hour < start + length);
        *blocks.entry(open.unwrap_or(hour)).or_default() += spend;
    }
    blocks.retain(|_, spend| spend.calls > 0);
    let row = |(start, spend): (Time, Spend)| BlockRow {
        start: Timestamp(start),
        end: Timestamp(start + length),
        estimate: true,
        spent: spend.into(),
    };
    Ok(blocks.into_iter().rev().take(report.request.rows(ROWS)).map(row).collect())
}

/// The hours in which the account made calls, in any order, with the spend that counts. An hour can come several times.
///
/// Any of the account's work opens a block. Filters choose only whose calls are counted in it.
fn hours(report: &Report, coding_agent: CodingAgent, counted: Window) -> Result<Vec<(Time, Spend)>> {
    let (members, history) = (report.selection.members(), report.history.within(Window::ALL));
    let (zone, mut sessions) = (TimeZone::system(), history.summaries()?);
    let recent = sessions.iter().filter(|session| session.end >= counted.since - BLOCKS_LEAD_IN);
    let recent: Set<FamilyId> = recent.map(|session| session.family).collect();
    sessions.retain(|session| session.coding_agent == coding_agent && recent.contains(&session.family));

    // A share will do where its local hour is a full hour in UTC too, and counts whole or not at all.
    let of_share = |session: &Summary, share: &Share| {
        let hour = share.start(&zone).filter(|&start| start == start.floor(HOUR))?;
        let is_cut = [counted.since, counted.until].into_iter().any(|edge| hour < edge && edge < hour + HOUR);
        let counts = members.has_session(&session.id) && counted.contains(hour);
        let spend = Spend { missing_calls: 0, absent_rounds: 0, ..share.spend };
        (!is_cut).then(|| (hour, if counts { spend } else { Spend::default() }))
    };
    let (mut hours, mut undecided) = (Vec::new(), BTreeSet::new());
    for session in &sessions {
        for share in session.shares.iter().filter(|share| share.has_calls()) {
            match of_share(session, share) {
                Some(hour) => hours.push((session.family, hour)),
                None => _ = undecided.insert(session.family),
            }
        }
    }
    let decided = hours.into_iter().filter(|(family, _)| !undecided.contains(family));
    let mut hours: Vec<(Time, Spend)> = decided.map(|(_, hour)| hour).collect();

    let of_calls = |tree: &Tree| {
        let mut hours: BTreeMap<Time, Spend> = BTreeMap::new();
        for party in tree.parties() {
            let is_member = members.has(tree, party);
            for call in tree.owners_of(party).flat_map(|owner| tree.calls_of(tree.work(owner))) {
                let hour = hours.entry(call.time.floor(HOUR)).or_default();
                if is_member && counted.contains(call.time) {
                    *hour += call.spend();
                }
            }
        }
        hours
    };
    history.digest(undecided.into_iter().collect(), of_calls, |_, some| hours.extend(some))?;
    Ok(hours)
}

fn block_table(report: &Report, rows: &[BlockRow]) -> Block {
    let now = report.history.context.clock.now;
    Table::of("blocks", rows)
        .word("estimated block", |row| format::local(row.start.0))
        .word("until", |row| format::local(row.end.0) + if row.end.0 > now { " (current)" } else { "" })
        .figure("calls", |row| row.spent.calls.to_string())
        .figure("tokens", |row| format::tokens(row.spent.tokens))
        .figure("cost", |row| report.cost(row.spent.cost_usd.0, row.spent.incomplete))
        .finish()
}

/// The costliest first. `sums` are by key and project.
fn spenders(report: &Report, period: Period, sums: BTreeMap<(&Str, Option<&Str>), Bill>) -> Vec<SpenderRow> {
    let mut all: Vec<_> = sums.into_iter().filter(|(_, bill)| bill.spend.calls > 0).collect();
    all.sort_by_key(|(_, bill)| Reverse(bill.spend.cost));
    let whole = all.iter().map(|(_, bill)| bill.spend.cost.usd()).sum::<f64>().max(f64::MIN_POSITIVE);
    let rows = all.into_iter().take(report.request.rows(ROWS)).map(|((key, project), Bill { spend, .. })| SpenderRow {
        coding_agent: period.coding_agent,
        window: period.name,
        key: key.to_string(),
        project: project.map(Str::to_string),
        share: spend.cost.usd() / whole,
        spent: spend.into(),
    });
    rows.collect()
}

fn spender_table(
    report: &Report,
    name: &'static str,
    heading: &'static str,
    rows: &[SpenderRow],
    shown: fn(&str) -> &str,
) -> Block {
    let window = |row: &SpenderRow| LimitWindow::from_name(row.window);
    Table::of(name, rows)
        .word("spent in", |row| of_whom(row.coding_agent, window(row).map_or("latest block", LimitWindow::adjective)))
        .text(heading, |row| shown(&row.key).into())
        .text("project", |row| row.project.clone().unwrap_or_default())
        .figure("calls", |row| row.spent.calls.to_string())
        .figure("tokens", |row| format::tokens(row.spent.tokens))
        .optional()
        .figure("cost", |row| report.cost(row.spent.cost_usd.0, row.spent.incomplete))
        .figure("share", |row| if row.share > 0.0 { format::percent(row.share) } else { String::new() })
        .finish()
}

impl From<Spend> for Spent {
    fn from(spend: Spend) -> Spent {
        Spent {
            calls: spend.calls,
            tokens: spend.tokens.total(),
            cost_usd: Usd(spend.cost),
            incomplete: spend.is_incomplete(),
        }
    }
}
