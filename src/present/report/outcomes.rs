//! `report --outcomes`: what became of the commits, and what each fate cost.

use anyhow::Result;
use itertools::Itertools;

use super::{
    Format, Report, format,
    output::{Block, Table, TableBuilder, quoted},
    runs,
};
use crate::{
    engine::repository::Fate,
    model::text::counted,
    view::{CommitRow, Effort, LinesRow, Outcomes},
};

const USUAL_ROWS: usize = 10;

pub fn describe(report: &Report) -> Result<Vec<Block>> {
    let (mut outcomes, rows) = (Outcomes::of(&report.selection), report.request.rows(USUAL_ROWS));
    if report.request.format() != Format::Text {
        outcomes.commits.iter_mut().for_each(|row| row.subject = None);
    }
    let fates = Table::of("fates", &outcomes.fates)
        .word("fate", |row| word(row.fate))
        .figure("commits", |row| count(row.commits));
    let fates = with_effort(report, fates, |row| row.effort)
        .figure("share", |row| format::share(row.effort.bill.total(), report.bill.total()))
        .word("", |row| meaning(row.fate).into())
        .optional();
    let mut blocks = Block::section("What the money led to", fates.finish());
    blocks.extend(unknown(&outcomes.commits));

    let units = Table::of("unit_costs", &outcomes.unit_costs)
        .word("each", |row| row.unit.replace('_', " "))
        .figure("count", |row| row.count.to_string())
        .figure("median", |row| report.cost(row.median_usd.0, row.incomplete))
        .figure("mean", |row| report.cost(row.mean_usd.0, row.incomplete))
        .figure("with all other spend", |row| report.cost(row.overall_usd.0, report.bill.incomplete));
    blocks.extend(Block::section("What each cost", units.finish()));

    let pull_requests = Table::of("pull_requests", first(&outcomes.pull_requests, rows))
        .text("pull request", |row| row.pull_request.clone())
        .word("fate", |row| word(row.fate))
        .figure("commits", |row| count(row.commits));
    let pull_requests = with_effort(report, pull_requests, |row| row.effort);
    blocks.extend(Block::section("Costliest pull requests", pull_requests.finish()));

    let commits = Table::of("commits", first(&outcomes.commits, rows))
        .id("commit", |row| row.commit.into())
        .text("subject", |row| row.subject.clone().unwrap_or_default())
        .text("branch", |row| row.branch.unwrap_or_default().into())
        .word("made", |row| format::local(row.time.0))
        .optional()
        .word("fate", |row| word(row.fate));
    let heading = if outcomes.commits.len() > rows { "Latest commits (`--top all` shows all)" } else { "Commits" };
    blocks.extend(Block::section(heading, with_effort(report, commits, |row| row.effort).finish()));

    blocks.extend(lines(report, "agent_type_outcomes", "agent type", first(&outcomes.agent_type_outcomes, rows)));
    if report.agent_types().is_some() {
        let versions = runs::versions_by_agent(report)?;
        let mut rows = outcomes.lines_by(report.sessions(), |share| versions.get(share.work.as_ref()?.agent.as_ref()?));
        rows.sort_by(|one, other| (one.key.len(), &one.key).cmp(&(other.key.len(), &other.key)));
        blocks.extend(lines(report, "version_outcomes", "version", &rows));
    }
    blocks.extend(lines(report, "model_outcomes", "model", first(&outcomes.model_outcomes, rows)));
    if report.selection.subset.is_whole() && report.sessions().iter().any(|session| session.agent_count() > 0) {
        blocks
            .push(Block::Paragraph("Add `--agent-type NAME` to compare the versions of an agent's definition.".into()));
    }
    Ok(blocks)
}

fn lines(report: &Report, name: &'static str, heading: &'static str, rows: &[LinesRow]) -> Vec<Block> {
    let mut table = Table::like(name, rows, &LinesRow::new(""))
        .text(heading, |row| row.key.clone())
        .figure("cost", |row| report.cost_of_bill(row.effort.bill))
        .figure("lines", |row| row.effort.lines.changed().to_string());
    for &fate in Fate::ALL {
        let heading = if fate == Fate::NoCommit { "no commit" } else { fate.name() };
        let part = |row: &LinesRow| Some(*row.lines_by_fate.get(&fate)?).filter(|&lines| lines > 0);
        let share = |row: &LinesRow| Some(format::percent(part(row)? as f64 / row.effort.lines.changed() as f64));
        table = table.figure(heading, |row| share(row).unwrap_or_default());
    }
    Block::section(format!("Changed lines and their fate, by {heading}"), table.finish())
}

fn with_effort<'r, Row>(
    report: &Report,
    table: TableBuilder<'r, Row>,
    of: fn(&Row) -> Effort,
) -> TableBuilder<'r, Row> {
    let lines = |Effort { lines, .. }| match lines.changed() {
        0 => String::new(),
        _ => format!("+{} -{}", lines.added, lines.removed),
    };
    table.figure("lines", |row| lines(of(row))).figure("cost", |row| report.cost_of_bill(of(row).bill))
}

/// Why the fate of some commits is not known.
fn unknown(commits: &[CommitRow]) -> Option<Block> {
    let counts = commits.iter().filter_map(|row| row.why_unknown.as_deref()).counts().into_iter().sorted();
    let line = |(why, count)| format!("Unknown, {}: {}", counted(count as u64, "commit"), quoted(why));
    Some(counts.take(USUAL_ROWS).map(line).join("\n")).filter(|text| !text.is_empty()).map(Block::Paragraph)
}

fn meaning(fate: Fate) -> &'static str {
    match fate {
        Fate::Merged => "on the default branch",
        Fate::Reverted => "merged, and then undone",
        Fate::Open => "on another branch",
        Fate::Gone => "on no branch any more",
        Fate::Unknown => "no repository or transcript tells",
        Fate::NoCommit => "such as questions and reviews",
        Fate::Unattributed => "",
    }
}

fn word(fate: Fate) -> String {
    fate.name().replace('_', " ")
}

fn count(count: u64) -> String {
    if count == 0 { String::new() } else { count.to_string() }
}

fn first<Row>(rows: &[Row], most: usize) -> &[Row] {
    &rows[..most.min(rows.len())]
}
