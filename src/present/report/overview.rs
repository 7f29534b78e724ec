//! Bare `report`: the answers to a user's first questions.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{ToSpan, civil::Date};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    By, Report, Request, format, groups,
    headline::date,
    output::{Block, Table},
    sessions, why,
};
use crate::{
    base::{PROGRAM, When},
    engine::history::COSTLIEST_KEPT,
    model::{tree::UNATTRIBUTED, units::Money},
    view::Usd,
};

const ROWS: usize = 5;
const CHART_DAYS: i64 = 7;

#[derive(Clone, Default, Serialize, JsonSchema)]
struct DayRow {
    day: String,
    cost_usd: Usd,
    unattributed_cost_usd: Usd,
    incomplete: bool,
}

impl DayRow {
    fn bill(&self) -> Money {
        self.cost_usd.0 + self.unattributed_cost_usd.0
    }
}

/// Whether it asks for the overview of all sessions, and so names none but the costliest.
pub fn needs_only_sums(request: &Request) -> bool {
    let Request { project, session, agent, agent_type, fail_over, .. } = request;
    let has_filter = [project, session, agent, agent_type].iter().any(|filter| filter.is_some());
    let is_brief = !request.is_for_programs() && request.rows(ROWS) <= COSTLIEST_KEPT;
    is_brief && !has_filter && !request.names_a_report() && fail_over.is_none()
}

pub fn overview(report: &Report) -> Result<Vec<Block>> {
    let (days, rows) = (days(report), report.request.rows(ROWS));
    let mut blocks = Vec::from_iter(recent_costs(report, &days));
    blocks.extend(chart(report, &days));
    blocks.extend(Block::section("Largest causes", why::largest_causes(report, rows)));
    if report.sessions.iter().any(|session| session.agent_count() > 0) {
        blocks.extend(Block::section("Costliest agent types", groups::brief(report, By::AgentType, rows)?));
    }
    blocks.extend(Block::section("Costliest sessions", sessions::costliest(report, rows)));
    Ok(blocks)
}

/// What follows the statistics of one type of agent.
pub fn of_runs(report: &Report) -> Result<Vec<Block>> {
    let rows = report.request.rows(ROWS);
    let mut blocks = Block::section("Largest causes", why::largest_causes(report, rows));
    blocks.extend(Block::section("Costliest runs", groups::brief(report, By::Agent, rows)?));
    Ok(blocks)
}

pub fn next_steps() -> Block {
    Block::Paragraph(format!(
        "Next: `{PROGRAM} report --why` shows what would have cost less, `--session last` who called whom, and \
         `--help` the rest."
    ))
}

fn days(report: &Report) -> BTreeMap<Date, DayRow> {
    let mut days: BTreeMap<Date, DayRow> = BTreeMap::new();
    for session in &report.sessions {
        for share in &session.shares {
            let row = days.entry(groups::day_of(share)).or_default();
            let cost =
                if share.agent_type == UNATTRIBUTED { &mut row.unattributed_cost_usd } else { &mut row.cost_usd };
            cost.0 += share.spend.cost;
            row.incomplete |= session.incomplete && share.spend.is_incomplete();
        }
    }
    days
}

/// Today, this week and this month, as far as the report covers each of them whole.
fn recent_costs(report: &Report, days: &BTreeMap<Date, DayRow>) -> Option<Block> {
    let (window, now) = (report.history.context.window, report.history.context.clock.now);
    let local_now = now.timestamp().to_zoned_datetime(jiff::tz::TimeZone::system());
    let costs = ["Today", "This week", "This month"].into_iter().filter_map(|name| {
        let period =
            When::parse(name, &local_now).ok().filter(|when| window.contains(when.start) && window.contains(now))?;
        let rows = days.range(date(period.start)..date(period.end)).map(|(_, row)| row);
        let cost = report.cost(rows.clone().map(DayRow::bill).sum(), rows.clone().any(|row| row.incomplete));
        Some(format!("{name}: {}", if rows.count() == 0 { "nothing" } else { &cost }))
    });
    let costs: Vec<String> = costs.collect();
    (!costs.is_empty()).then(|| Block::Paragraph(costs.join("    ")))
}

/// The days up to the last one with any work, idle ones included.
fn chart(report: &Report, days: &BTreeMap<Date, DayRow>) -> Vec<Block> {
    let (Some(&first), Some(&last)) = (days.keys().next(), days.keys().next_back()) else { return Vec::new() };
    let shown = first.max(last.saturating_sub((CHART_DAYS - 1).days())).series(1.day()).take_while(|&day| day <= last);
    let rows: Vec<DayRow> =
        shown.map(|day| DayRow { day: day.to_string(), ..days.get(&day).cloned().unwrap_or_default() }).collect();
    let highest = rows.iter().map(DayRow::bill).max().unwrap_or_default();
    let is_idle = |row: &DayRow| row.bill() == Money::ZERO && !row.incomplete;
    let table = Table::of("days", &rows)
        .word("", |row| row.day.parse::<Date>().map(|day| day.strftime("%a %F").to_string()).unwrap_or_default())
        .figure("", |row| if is_idle(row) { "-".into() } else { report.cost(row.bill(), row.incomplete) })
        .word("", |row| format::bar(row.bill(), highest))
        .optional();
    vec![Block::Heading("By day".into()), table.finish()]
}
