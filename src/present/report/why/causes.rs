//! The cost by cause, and the part of it that MCP servers' results make.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    engine::history::Spender,
    model::fact::MCP_PREFIX,
    model::{
        causes::{Cause, Causes},
        tree::UNATTRIBUTED,
        units::{Money, Spend},
    },
    present::report::{
        Report, format,
        output::{Block, Table},
    },
    view::{CauseCost, Usd, is_understated},
};

const USUAL_ROWS: usize = 15;

#[derive(Clone, Serialize, JsonSchema)]
pub struct CauseRow<'w> {
    #[serde(flatten)]
    part: CauseCost<'w>,
    /// Calls that belong to this cause are unpriced, partial or absent.
    incomplete: bool,
    /// Set on the rows that only make a table for people add up.
    #[serde(skip)]
    label: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct ServerRow<'w> {
    /// Its name, without `mcp__`.
    server: &'w str,
    /// What its tools' results cost while they stayed in the context. Its tools' definitions are part of `setup`.
    cost_usd: Usd,
    /// The cost may be too low, since calls are unpriced or absent.
    incomplete: bool,
}

pub fn table(report: &Report, causes: &[CauseCost]) -> Block {
    let mut rows = rows(report, causes);
    // Causes below half a percent are not worth a line each.
    let large = rows.iter().filter(|row| row.part.cost_usd.0.usd() >= report.bill.total().usd() / 200.0).count();
    let most = report.request.rows(if large + 1 == rows.len() { rows.len() } else { large }.min(USUAL_ROWS));
    let rest = rows.split_off(most.min(rows.len()));
    if !report.request.is_for_programs() {
        if !rest.is_empty() {
            let cost = rest.iter().map(|row| row.part.cost_usd.0).sum();
            rows.push(CauseRow::extra(format!("({} more)", rest.len()), cost, rest.iter().any(|row| row.incomplete)));
        }
        let left: Spend = report.sessions().iter().map(|session| session.spend_of(Spender::Remainder)).sum();
        if left.cost > Money::ZERO || left.is_incomplete() {
            rows.push(CauseRow::extra(UNATTRIBUTED.into(), left.cost, left.is_incomplete()));
        }
    }
    draw(report, &rows)
}

pub fn largest_causes(report: &Report, most: usize) -> Block {
    let causes: Causes = report.sessions().iter().map(|session| &session.causes).collect();
    let mut rows = rows(report, &CauseCost::list(&causes));
    rows.truncate(most);
    draw(report, &rows)
}

pub fn servers(report: &Report, causes: &[CauseCost]) -> Block {
    let incomplete = is_understated(report.bill.spend, Cause::Tools);
    let rows = causes.iter().filter_map(|part| {
        Some(ServerRow { server: part.detail?.strip_prefix(MCP_PREFIX)?, cost_usd: part.cost_usd, incomplete })
    });
    let (rows, bill): (Vec<ServerRow>, _) = (rows.take(report.request.rows(USUAL_ROWS)).collect(), report.bill.total());
    Table::of("mcp_servers", &rows)
        .text("server", |row| row.server.into())
        .figure("cost", |row| report.cost(row.cost_usd.0, row.incomplete))
        .figure("share", |row| format::share(row.cost_usd.0, bill))
        .finish()
}

fn label(cause: Cause, detail: Option<&str>) -> String {
    let name = cause.name().replace('_', " ");
    detail.map_or_else(|| name.clone(), |detail| format!("{name}: {detail}"))
}

fn rows<'w>(report: &Report, causes: &[CauseCost<'w>]) -> Vec<CauseRow<'w>> {
    let spend = report.bill.spend;
    let row = |part: &CauseCost<'w>| CauseRow {
        part: part.clone(),
        incomplete: is_understated(spend, part.cause),
        label: None,
    };
    causes.iter().map(row).collect()
}

fn draw(report: &Report, rows: &[CauseRow]) -> Block {
    let bill = report.bill.total();
    Table::like("causes", rows, &CauseRow::extra(String::new(), Money::ZERO, false))
        .text("cause", |row| row.label.clone().unwrap_or_else(|| label(row.part.cause, row.part.detail)))
        .figure("cost", |row| report.cost(row.part.cost_usd.0, row.incomplete))
        .figure("share", |row| format::share(row.part.cost_usd.0, bill))
        .word("paid for", |row| if row.label.is_some() { "" } else { meaning(&row.part) }.into())
        .optional()
        .finish()
}

/// Short enough for a terminal of 80 columns.
fn meaning(part: &CauseCost) -> &'static str {
    match part.cause {
        Cause::Output => "writing the responses, and thinking",
        Cause::Setup => "system prompt, tools and instructions",
        Cause::Answers => "earlier responses, read again",
        Cause::Tools => "its results, read by each later call",
        Cause::Prompts => "later prompts and messages",
        Cause::Reminders => "text that the program and hooks add",
        Cause::Compaction => "summarising, and reading the summary",
        Cause::CacheMiss => match part.detail {
            Some("idle") => "caching anew after a pause",
            Some("model") => "caching anew for another model",
            _ => "caching anew after the context changed",
        },
        Cause::Fees => "web searches and advisors",
        Cause::Unknown => "old history whose transcript is gone",
    }
}

impl CauseRow<'_> {
    fn extra(label: String, cost: Money, incomplete: bool) -> CauseRow<'static> {
        let part = CauseCost { cause: Cause::Unknown, detail: None, cost_usd: Usd(cost) };
        CauseRow { part, incomplete, label: Some(label) }
    }
}
