//! `report --from`: a team's figures, from the usage records in its VictoriaLogs.

mod query;
mod row;
mod server;

use std::{collections::BTreeMap, io::Write};

use anyhow::{Context, Result, bail, ensure};
use jiff::tz::TimeZone;
use query::Query;
use row::Row;
use serde::Serialize;
use serde_json::value::RawValue;
pub use server::{Address, Server};
use tracing::warn;

use super::{
    Ceiling, Format, Presentation, Request, Verdict,
    groups::GroupTable,
    headline::period,
    json::SCHEMA_VERSION,
    notes,
    output::{self, Block},
    why::{Whole, explain_sums},
};
use crate::{
    engine::history::Summary,
    model::{
        causes::{Causes, TokenCosts},
        tree::MAIN,
        units::{Str, Time, Window},
    },
    view::{
        Bill, By, CauseCost, Filter, Groups, find_id, find_names, find_pull_request, is_main, sum_by,
        usage_record as name,
    },
};

pub struct TeamReport<'a> {
    request: &'a Request,
    window: Window,
    bill: Bill,
    /// `None` for `--why` alone.
    groups: Option<Groups>,
    why: Option<Why>,
}

/// The same bill, divided in two ways. Each session stands for a row.
struct Why {
    by_cause: Vec<Summary>,
    by_token_type: Vec<Summary>,
}

#[derive(Serialize)]
struct Document<'g> {
    schema_version: u32,
    totals: Bill,
    #[serde(flatten)]
    tables: BTreeMap<&'static str, &'g [Box<RawValue>]>,
}

impl<'a> TeamReport<'a> {
    pub fn fetch(server: &Server, request: &'a Request, asked: Window, now: Time) -> Result<TeamReport<'a>> {
        ensure!(
            request.filter.commit.is_empty() && !request.by.contains(&By::Commit),
            "usage records count commits and do not name them, so --from has no --commit and no --by commit"
        );
        let window = query::whole_quarters(asked);
        let rows = |keys: &[By]| -> Result<Vec<Row>> {
            let mut rows = Query::new(keys, &request.filter, now).run(server, window, &TimeZone::system())?;
            select(&mut rows, &request.filter).map(|()| rows)
        };
        let summary =
            |row: &Row| if request.filter.narrows() { row.summary().without_other_calls() } else { row.summary() };
        let mut report = TeamReport { request, window, bill: Bill::default(), groups: None, why: None };
        if request.why {
            let summaries = |key| rows(&[key]).map(|rows| rows.iter().map(summary).collect::<Vec<_>>());
            let (by_cause, by_token_type) = (summaries(By::Cause)?, summaries(By::TokenType)?);
            report.bill = sum_by(&by_token_type, |_, _| ()).into_values().sum();
            report.why = Some(Why { by_cause, by_token_type });
        }
        if !request.why || !request.by.is_empty() {
            let mut groups = Groups::new(if request.by.is_empty() { &[By::User] } else { &request.by })?;
            let mut lacks_side_calls = false;
            for row in rows(&groups.keys)? {
                let summary = summary(&row);
                lacks_side_calls |= summary.lacks_side_calls;
                groups.add_session(&summary, &row.labels());
            }
            report.bill = Bill { lacks_side_calls, ..groups.rows(None, usize::MAX).0.iter().map(|row| row.bill).sum() };
            report.groups = Some(groups);
        }
        Ok(report)
    }

    pub fn write(&self, presentation: &Presentation, out: &mut dyn Write) -> Result<()> {
        let (request, mut blocks) = (self.request, self.body(presentation));
        let tables = request.chosen_tables(&blocks, &["totals"])?;
        let names: Vec<&str> = tables.iter().map(|table| table.name).collect();
        match request.format() {
            Format::Json => {
                let tables = tables.iter().map(|table| (table.name, &*table.records)).collect();
                serde_json::to_writer(
                    &mut *out,
                    &Document { schema_version: SCHEMA_VERSION, totals: self.bill, tables },
                )?;
                return Ok(writeln!(out)?);
            }
            Format::Csv => {
                return output::csv::write(
                    tables.first().context("this report has no table")?,
                    &presentation.labels,
                    out,
                );
            }
            Format::Markdown | Format::Text => {}
        }
        blocks
            .retain(|block| request.table.is_empty() || block.table().is_some_and(|table| names.contains(&table.name)));
        let period = period(self.window).unwrap_or_else(|| "in all history".into());
        if self.is_empty() {
            blocks = vec![Block::Paragraph(format!("The server has no such records {period}."))];
        } else {
            let rate = presentation.currency.conversion().map(|rate| format!(" ({rate})")).unwrap_or_default();
            let spent = presentation.currency.bill(self.bill);
            let lack = if self.bill.lacks_side_calls {
                format!(", with {}", notes::SIDE_CALLS_MISSING)
            } else {
                String::new()
            };
            blocks.insert(0, Block::Paragraph(format!("The team spent {spent}{rate} {period}{lack}")));
            blocks.extend(notes::explain(&output::text::render(&blocks, None), &[]));
        }
        let text = match request.format() {
            Format::Markdown => output::markdown::render(&blocks),
            _ => output::text::render(&blocks, presentation.width),
        };
        Ok(out.write_all(text.as_bytes())?)
    }

    pub fn judge(&self, ceiling: Ceiling) -> Verdict {
        let doubts = [
            self.is_empty().then_some("the server has no such records"),
            self.bill.incomplete.then_some("a price or a transcript is missing; `--by session` says where"),
        ];
        ceiling.judge_sum(self.bill.total(), &Vec::from_iter(doubts.into_iter().flatten().map(String::from)))
    }

    fn is_empty(&self) -> bool {
        self.groups.as_ref().is_none_or(|groups| groups.rows(None, 1).0.is_empty())
            && self.why.as_ref().is_none_or(|why| why.by_cause.is_empty())
    }

    fn body(&self, presentation: &Presentation) -> Vec<Block> {
        let table = |groups| GroupTable::new(groups, self.request, presentation).full();
        let mut blocks = self.groups.as_ref().map(table).unwrap_or_default();
        if let Some(Why { by_cause, by_token_type }) = &self.why {
            let causes: Causes = by_cause.iter().flat_map(|row| &row.shares).map(|share| &share.causes).collect();
            let mut token_costs = TokenCosts::default();
            by_token_type.iter().flat_map(|row| &row.shares).for_each(|share| token_costs += share.token_costs);
            let whole = Whole::new(by_token_type, self.bill, self.request, &presentation.currency);
            blocks.extend(explain_sums(&whole, &CauseCost::list(&causes), &token_costs.into()));
        }
        blocks
    }
}

/// Keeps the rows that the filter means, by the rules of a local report.
fn select(rows: &mut Vec<Row>, filter: &Filter) -> Result<()> {
    let Filter { session, agent, agent_type, project, branch, pr, coding_agent, .. } = filter;
    rows.retain(|row| coding_agent.is_none_or(|wanted| row.text(name::CODING_AGENT) == wanted.name()));
    let agent_types = agent_type.iter().chain(agent.iter().filter(|agent| is_main(agent)));
    keep_named(rows, "agent type", name::AGENT_TYPE, agent_types.map(|name| if is_main(name) { MAIN } else { name }));
    keep_named(rows, "project", name::PROJECT, project.as_deref().into_iter());
    keep_named(rows, "branch", name::BRANCH, branch.iter().map(|name| name.trim().trim_start_matches("refs/heads/")));
    let linked: Vec<Str> = rows.iter().filter_map(|row| row.given(name::PULL_REQUEST)).collect();
    let pull_requests = pr.iter().map(|wanted| find_pull_request(linked.iter().collect(), wanted));
    let pull_requests: Vec<Str> = pull_requests.collect::<Result<_, _>>()?;
    keep_named(rows, "pull request", name::PULL_REQUEST, pull_requests.iter().map(Str::as_str));
    for (noun, field, start) in [("session", name::SESSION, session), ("agent", name::AGENT, agent)] {
        let Some(start) = start.as_deref().filter(|start| !is_main(start)) else { continue };
        let ids: Vec<Str> = rows.iter().map(|row| row.text(field).into()).collect();
        let Some(id) = find_id(noun, ids.iter(), start)? else {
            bail!("the server has no {noun} whose id begins with {start:?}; `--by {noun}` lists their ids")
        };
        rows.retain(|row| row.text(field) == id);
    }
    Ok(())
}

/// Keeps all rows if no name is wanted.
fn keep_named<'w>(rows: &mut Vec<Row>, noun: &str, field: &str, wanted: impl Iterator<Item = &'w str>) {
    let names = || rows.iter().map(|row| row.text(field)).filter(|name| !name.is_empty());
    let find = |name| find_names(noun, names(), name).map_err(|warning| warn!("{warning}")).unwrap_or_default();
    let found: Vec<Vec<Str>> = wanted.map(find).collect();
    rows.retain(|row| found.is_empty() || found.iter().flatten().any(|name| name == row.text(field)));
}
