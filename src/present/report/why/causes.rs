//! The cost by cause, and the part of it that MCP servers' results make.

use schemars::JsonSchema;
use serde::Serialize;

use super::Whole;
use crate::{
    model::fact::MCP_PREFIX,
    model::{
        causes::{Cause, Causes},
        tree::UNATTRIBUTED,
        units::Money,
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

pub fn table(whole: &Whole, causes: &[CauseCost]) -> Block {
    let mut rows = rows(whole, causes);
    // Causes below half a percent are not worth a line each.
    let large = rows.iter().filter(|row| row.part.cost_usd.0.usd() >= whole.bill.total().usd() / 200.0).count();
    let most = whole.request.rows(if large + 1 == rows.len() { rows.len() } else { large }.min(USUAL_ROWS));
    let rest = rows.split_off(most.min(rows.len()));
    if !whole.request.is_for_programs() {
        if !rest.is_empty() {
            let cost = rest.iter().map(|row| row.part.cost_usd.0).sum();
            rows.push(CauseRow::extra(format!("({} more)", rest.len()), cost, rest.iter().any(|row| row.incomplete)));
        }
        let left = whole.remainder;
        if left.cost > Money::ZERO || left.is_incomplete() {
            rows.push(CauseRow::extra(UNATTRIBUTED.into(), left.cost, left.is_incomplete()));
        }
    }
    draw(whole, &rows)
}

pub fn largest_causes(report: &Report, most: usize) -> Block {
    let causes: Causes = report.sessions().iter().map(|session| &session.causes).collect();
    let whole = &Whole::of(report);
    let mut rows = rows(whole, &CauseCost::list(&causes));
    rows.truncate(most);
    draw(whole, &rows)
}

pub fn servers(whole: &Whole, causes: &[CauseCost]) -> Block {
    let incomplete = is_understated(whole.bill.spend, Cause::Tools);
    let rows = causes.iter().filter_map(|part| {
        Some(ServerRow { server: part.detail?.strip_prefix(MCP_PREFIX)?, cost_usd: part.cost_usd, incomplete })
    });
    let (rows, bill): (Vec<ServerRow>, _) = (rows.take(whole.request.rows(USUAL_ROWS)).collect(), whole.bill.total());
    Table::of("mcp_servers", &rows)
        .text("server", |row| row.server.into())
        .figure("cost", |row| whole.currency.cost(row.cost_usd.0, row.incomplete))
        .figure("share", |row| format::share(row.cost_usd.0, bill))
        .finish()
}

fn label(cause: Cause, detail: Option<&str>) -> String {
    let name = cause.name().replace('_', " ");
    detail.map_or_else(|| name.clone(), |detail| format!("{name}: {detail}"))
}

fn rows<'w>(whole: &Whole, causes: &[CauseCost<'w>]) -> Vec<CauseRow<'w>> {
    let spend = whole.bill.spend;
    let row = |part: &CauseCost<'w>| CauseRow {
        part: part.clone(),
        incomplete: is_understated(spend, part.cause),
        label: None,
    };
    causes.iter().map(row).collect()
}

fn draw(whole: &Whole, rows: &[CauseRow]) -> Block {
    let bill = whole.bill.total();
    Table::like("causes", rows, &CauseRow::extra(String::new(), Money::ZERO, false))
        .text("cause", |row| row.label.clone().unwrap_or_else(|| label(row.part.cause, row.part.detail)))
        .figure("cost", |row| whole.currency.cost(row.part.cost_usd.0, row.incomplete))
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
