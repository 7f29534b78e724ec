//! `report --agent-type`: how the runs of one type of agent went, in all and for each version of its definition.

mod run;
mod statistics;
mod versions;

use anyhow::Result;
pub use run::Run;
pub use statistics::{FailingTool, Statistics};
use statistics::{Spread, failing_tools};
pub use versions::{VersionRow, versions_by_agent};

use super::{
    Report, format,
    output::{Block, Table, TableBuilder},
};
use crate::view::Usd;

const USUAL_ROWS: usize = 10;

pub fn describe(report: &Report) -> Result<Vec<Block>> {
    let runs = &report.runs;
    let types: Vec<Vec<&Run>> = by_type(runs).map(|runs| runs.iter().collect()).collect();
    let mut statistics: Vec<Statistics> = types.iter().map(|runs| Statistics::of(runs)).collect();
    statistics.resize_with(statistics.len().max(1), Statistics::default);
    let overall = Table::of("runs", &statistics).text("agent type", |row| among_several(runs, &row.agent_type));
    let overall = figures(report, overall, |row| row).note("", Statistics::remarks);

    let most = report.request.rows(USUAL_ROWS);
    let tools: Vec<FailingTool> = types.iter().flat_map(|runs| failing_tools(runs).into_iter().take(most)).collect();
    let tools = Table::of("failing_tools", &tools)
        .text("agent type", |row| among_several(runs, row.agent_type))
        .text("tool", |row| row.tool.into())
        .figure("calls", |row| row.calls.to_string())
        .figure("failed", |row| with_share(row.failed, row.calls));

    let mut blocks = Block::section("Runs, as median / p95", overall.finish());
    blocks.extend(Block::section("Failing tools", tools.finish()));
    blocks.extend(versions::section(report, runs)?);
    Ok(blocks)
}

fn by_type(runs: &[Run]) -> impl Iterator<Item = &[Run]> {
    runs.chunk_by(|one, other| one.agent_type == other.agent_type)
}

/// A single type is named in the headline.
fn among_several(runs: &[Run], agent_type: &str) -> String {
    let is_single = runs.first().map(|run| &run.agent_type) == runs.last().map(|run| &run.agent_type);
    if is_single { String::new() } else { agent_type.to_owned() }
}

fn figures<'r, Row>(
    report: &Report,
    table: TableBuilder<'r, Row>,
    of: impl Fn(&Row) -> &Statistics,
) -> TableBuilder<'r, Row> {
    let cost = |spread: &Spread<Usd>, is_too_low| spread.shown(|cost| report.cost(cost.0, is_too_low));
    let seconds = |seconds| format::duration(std::time::Duration::from_secs_f64(seconds));
    table
        .figure("runs", |row| of(row).runs.to_string())
        .figure("failed", |row| with_share(of(row).failed, of(row).ended()))
        .figure("own cost", |row| cost(&of(row).cost_usd, of(row).incomplete))
        .figure("time", |row| of(row).duration_seconds.shown(seconds))
        .figure("calls", |row| of(row).calls.shown(|calls| calls.to_string()))
        .figure("context", |row| of(row).context_tokens.shown(|tokens| format::tokens(tokens as u64)))
        .figure("tree cost", |row| match of(row) {
            row if row.tree_cost_usd == row.cost_usd => String::new(),
            row => cost(&row.tree_cost_usd, row.tree_incomplete),
        })
        .optional()
}

fn with_share(part: u64, whole: u64) -> String {
    if part == 0 { "0".into() } else { format!("{part} ({})", format::percent(part as f64 / whole as f64)) }
}
