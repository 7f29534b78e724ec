//! Tells which version of its definition each run had.
//!
//! There are two witnesses. The store notes each content that the definition's file was seen with, and when that was
//! saved. And from 2.1.291 on, an agent's transcript holds the instructions that it was given, which shows the changes
//! that the exporter was not there to see, and those of plugins' and built-in agents.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{FailingTool, Run, Statistics, USUAL_ROWS, among_several, by_type, failing_tools, figures};
use crate::{
    model::{
        text::listed,
        units::{Key, Map, Str},
    },
    present::report::{
        Report, format,
        output::{Block, Table, quoted},
    },
    store::DefinitionEdit,
    view::{Reader, Timestamp, edit_in_force},
};

/// Of a version's models and failing tools, in a table for people.
const NAMED: usize = 3;

#[derive(Default, Serialize, JsonSchema)]
pub struct VersionRow<'r> {
    /// From 1, in the order of their first runs within the report.
    version: usize,
    /// When the definition's file was saved. Null if the exporter never saw the file in this version.
    saved: Option<Timestamp>,
    first_run: Timestamp,
    last_run: Timestamp,
    #[serde(flatten)]
    statistics: Statistics,
    /// Those of its runs' latest calls.
    models: BTreeSet<&'r str>,
    /// Those with the most failures first.
    failing_tools: Vec<FailingTool<'r>>,
    #[serde(skip)]
    runs: Vec<&'r Run>,
}

/// Runs that agree in both had the same definition.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Evidence {
    file: Option<Key>,
    instructions: Option<Key>,
}

pub fn section(report: &Report, runs: &[Run]) -> Result<Vec<Block>> {
    let types = of_each_type(report, runs)?;
    if types.iter().all(|rows| rows.len() < 2) && !report.request.is_for_programs() {
        return Ok(vec![Block::Paragraph("No change of its definition is known between these runs.".into())]);
    }
    let most = report.request.rows(USUAL_ROWS);
    let rows: Vec<VersionRow> =
        types.into_iter().flat_map(|mut rows| rows.split_off(rows.len().saturating_sub(most))).collect();
    let table = Table::of("versions", &rows).text("agent type", |row| among_several(runs, &row.statistics.agent_type));
    let failures = |tool: &FailingTool| format!("{} {} of {}", quoted(tool.tool), tool.failed, tool.calls);
    let table = table.figure("#", |row| row.version.to_string());
    let table = figures(report, table, |row| &row.statistics)
        .note("", remarks)
        .note("failing", |row| listed(row.failing_tools.iter().map(failures), NAMED));
    Ok(Block::section("Before and after each change of its definition", table.finish()))
}

/// Such as `reviewer #2`, by the agent's id.
pub fn versions_by_agent(report: &Report) -> Result<Map<Str, Str>> {
    let rows = of_each_type(report, &report.runs)?.into_iter().flatten();
    let named = |row: VersionRow| -> Vec<_> {
        row.runs.iter().map(|run| (run.agent.clone(), format!("{} #{}", run.agent_type, row.version).into())).collect()
    };
    Ok(rows.flat_map(named).collect())
}

fn of_each_type<'r>(report: &Report, runs: &'r [Run]) -> Result<Vec<Vec<VersionRow<'r>>>> {
    let store = report.history.store;
    by_type(runs)
        .map(|runs| Ok(rows(runs, &store.definition_edits(&runs[0].agent_type)?, &Reader::new(store))))
        .collect()
}

fn rows<'r>(runs: &'r [Run], edits: &[DefinitionEdit], reader: &Reader) -> Vec<VersionRow<'r>> {
    let edit_of = |run: &Run| edit_in_force(edits, run.origin, run.directory.as_deref(), run.start);
    let evidence: Vec<Evidence> = runs
        .iter()
        .map(|run| Evidence {
            file: edit_of(run).map(|edit| edit.content),
            instructions: run.opening.and_then(|opening| reader.instructions(opening)),
        })
        .collect();
    // A transcript that is gone, or comes from an older release, does not show a change.
    let mut first_instructions: Map<Option<Key>, Option<Key>> = Map::default();
    for one in evidence.iter().filter(|one| one.instructions.is_some()) {
        first_instructions.entry(one.file).or_insert(one.instructions);
    }
    let (mut versions, mut places): (Vec<Vec<&Run>>, Map<Evidence, usize>) = Default::default();
    for (run, mut one) in runs.iter().zip(evidence) {
        one.instructions = one.instructions.or_else(|| *first_instructions.get(&one.file)?);
        let place = *places.entry(one).or_insert(versions.len());
        versions.resize_with(places.len(), Vec::new);
        versions[place].push(run);
    }
    let row = |(runs, version): (&Vec<&'r Run>, usize)| VersionRow {
        version,
        saved: edit_of(runs[0]).map(|edit| Timestamp(edit.saved)),
        first_run: Timestamp(runs[0].start),
        last_run: Timestamp(runs[runs.len() - 1].start),
        statistics: Statistics::of(runs),
        models: runs.iter().filter_map(|run| Some(run.model.as_ref()?.as_str())).collect(),
        failing_tools: failing_tools(runs),
        runs: runs.clone(),
    };
    versions.iter().zip(1..).map(row).collect()
}

fn remarks(row: &VersionRow) -> String {
    let (first, last) = (format::local(row.first_run.0), format::local(row.last_run.0));
    let when = if first == last { first } else { format!("{first} to {last}") };
    let parts = [when, listed(row.models.iter().map(|model| quoted(model)), NAMED), row.statistics.remarks()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}
