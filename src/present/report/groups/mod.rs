//! `report --by`: the whole bill, grouped.

mod keys;
mod order;
mod parts;
mod sums;

use std::collections::BTreeMap;

use anyhow::Result;
pub use keys::{By, day_of};
use keys::{Field, Fields, Style};
use order::Group;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use sums::Sum;

use super::{
    Report, Sort, format,
    output::{Block, Table, TableBuilder},
};
use crate::{
    model::units::{Map, Set, Str, Tokens},
    view::Usd,
};

/// A month of days.
const USUAL_ROWS: usize = 31;

#[derive(Serialize, JsonSchema)]
pub struct GroupRow<'g> {
    /// The value of the key. Several are joined with ` / `. Each key also has a field of its own, such as `day` or
    /// `agent_type`, and some bring more: a session its `title` and `project`, an agent its `description`.
    key: String,
    #[serde(flatten)]
    #[schemars(with = "BTreeMap<String, Option<String>>")]
    named: Named<'g>,
    /// 0 for the keys that divide single calls: `cause`, `mcp-server` and `token-type`.
    calls: u64,
    /// All 0 for `cause` and `mcp-server`.
    tokens: Tokens,
    cost_usd: Usd,
    /// The group's part of what Claude Code counted beyond the calls in the transcripts.
    unattributed_cost_usd: Usd,
    /// The sum of the two costs is known to be too low.
    incomplete: bool,
}

struct Named<'g> {
    fields: &'g [Field],
    values: &'g [Option<Str>],
}

struct Grouped {
    keys: Vec<By>,
    fields: Fields,
    groups: Vec<Group>,
    is_cut: bool,
}

pub fn table(report: &Report) -> Result<Vec<Block>> {
    let request = report.request;
    // Whoever asks for the top three days means the costliest.
    let is_top = request.top.is_some() && request.rows(USUAL_ROWS) < usize::MAX;
    let sort = request.sort.or(is_top.then_some(Sort::Cost));
    let grouped = Grouped::new(report, &request.by, sort, request.rows(USUAL_ROWS))?;
    let rows = grouped.rows();
    let calls = |row: &GroupRow| if row.calls == 0 { String::new() } else { row.calls.to_string() };
    let tokens = |row: &GroupRow, count| if row.tokens.total() == 0 { String::new() } else { format::tokens(count) };
    let mut table = grouped.columns(report, &rows).figure("calls", calls);
    table = table.figure("tokens", |row| tokens(row, row.tokens.total()));
    if !request.by.contains(&By::TokenType) {
        table = table.optional();
        for (kind, heading) in ["input", "output", "cache read", "cache write"].into_iter().enumerate() {
            table = table.figure(heading, |row| tokens(row, row.tokens.by_kind()[kind].1));
        }
        table = table.optional_together(4);
    }
    let advice =
        (grouped.is_cut && request.top.is_none()).then(|| Block::Paragraph("`--top all` shows every row.".into()));
    Ok([with_cost(report, table)].into_iter().chain(advice).collect())
}

/// The costliest groups, without their tokens.
pub fn brief(report: &Report, by: By, most: usize) -> Result<Block> {
    let grouped = Grouped::new(report, &[by], None, most)?;
    Ok(with_cost(report, grouped.columns(report, &grouped.rows())))
}

fn with_cost(report: &Report, table: TableBuilder<GroupRow>) -> Block {
    let (whole, bill) = (report.bill(), |row: &GroupRow| row.cost_usd.0 + row.unattributed_cost_usd.0);
    table
        .figure("cost", |row| report.cost(bill(row), row.incomplete))
        .figure("share", |row| format::share(bill(row), whole))
        .finish()
}

impl Grouped {
    fn new(report: &Report, asked: &[By], sort: Option<Sort>, most: usize) -> Result<Grouped> {
        let keys: Vec<By> =
            (0..asked.len()).filter(|&at| !asked[..at].contains(&asked[at])).map(|at| asked[at]).collect();
        let fields = Fields::of(&keys);
        let sums = sums::sums(report, &keys, &fields)?;
        let mut groups: Vec<Group> = sums.into_iter().map(|(values, sum)| Group { values, sum }).collect();
        let left_out = order::arrange(&mut groups, &keys, &fields, sort, most);

        // For a person, the rest becomes one row, so that the table still adds up.
        let is_cut = !left_out.is_empty() && !report.request.is_for_programs();
        if is_cut {
            let are_earlier = sort.is_none() && keys[0].is_time();
            let mut rest = Group { values: vec![None; fields.all.len()], sum: Sum::default() };
            left_out.iter().for_each(|group| rest.sum += group.sum);
            let first_shown = fields.all.iter().position(|field| field.style != Style::Hidden).unwrap_or(0);
            let word = if are_earlier { "earlier" } else { "more" };
            rest.values[first_shown] = Some(format!("({} {word})", left_out.len()).into());
            groups.insert(if are_earlier { 0 } else { groups.len() }, rest);
        }
        Ok(Grouped { keys, fields, groups, is_cut })
    }

    fn rows(&self) -> Vec<GroupRow<'_>> {
        self.groups.iter().map(|group| self.row(group)).collect()
    }

    fn row<'g>(&'g self, Group { values, sum }: &'g Group) -> GroupRow<'g> {
        let keys: Vec<&str> = self.fields.keys.iter().map(|&key| values[key].as_deref().unwrap_or_default()).collect();
        GroupRow {
            key: keys.join(" / "),
            named: Named { fields: &self.fields.all, values },
            calls: sum.spend.calls,
            tokens: sum.spend.tokens,
            cost_usd: Usd(sum.spend.cost),
            unattributed_cost_usd: Usd(sum.unattributed),
            incomplete: sum.incomplete,
        }
    }

    fn session<'g>(&self, row: &GroupRow<'g>) -> Option<&'g str> {
        row.named.values[self.fields.all.iter().position(|field| field.name == "session")?].as_deref()
    }

    /// By session. One can take reading a transcript, so each is worked out once, and only for the rows that are shown.
    fn titles<'s>(&self, report: &'s Report, rows: &[GroupRow]) -> Map<&'s str, String> {
        let shown: Set<&str> = rows.iter().filter_map(|row| self.session(row)).collect();
        let sessions = report.sessions.iter().filter(|session| shown.contains(&*session.id));
        sessions.map(|session| (&*session.id, report.title(session))).collect()
    }

    /// The table's left part, which says what each row is.
    fn columns<'r, 'g>(&self, report: &Report, rows: &'r [GroupRow<'g>]) -> TableBuilder<'r, GroupRow<'g>> {
        let blank = Group { values: vec![None; self.fields.all.len()], sum: Sum::default() };
        let mut table = Table::like("groups", rows, &self.row(&blank));
        for (at, field) in self.fields.all.iter().enumerate() {
            let cell =
                |row: &GroupRow| row.named.values[at].as_deref().map(|value| field.shown(value)).unwrap_or_default();
            table = match field.style {
                Style::Hidden => table,
                Style::Text if field.name == "title" => {
                    let titles = self.titles(report, rows);
                    let title = |row: &GroupRow| self.session(row).and_then(|id| titles.get(id)).cloned();
                    table.text(field.heading, |row| title(row).unwrap_or_default()).optional()
                }
                Style::Text => table.text(field.heading, cell),
                Style::Id => table.id(field.heading, cell),
                Style::Word | Style::Time => table.word(field.heading, cell),
            };
        }
        if self.keys == [By::AgentType] {
            let mut agents: Map<(&str, &str), u64> = Map::default();
            for runs in report.sessions.iter().flat_map(|session| &session.runs) {
                *agents.entry((&runs.agent_type, runs.origin.name())).or_default() += runs.agents;
            }
            let count = |row: &GroupRow| agents.get(&(&*row.key, row.named.values[1].as_deref()?)).map(u64::to_string);
            table = table.figure("agents", |row| count(row).unwrap_or_default());
        }
        table
    }
}

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.fields.iter().map(|field| field.name).zip(self.values))
    }
}
