//! `report --by`: the table of groups.

use anyhow::Result;

use super::{
    Format, Report, Request, Top, format,
    output::{Block, Presentation, Table, TableBuilder},
};
use crate::{
    engine::repository,
    model::units::{Map, Money, Set},
    view::{Bill, By, GroupRow, Groups, Sort, Style},
};

/// A month of days.
const USUAL_ROWS: usize = 31;

pub fn table(report: &Report) -> Result<Vec<Block>> {
    let groups = of_sessions(report, &report.request.by)?;
    Ok(GroupTable::new(&groups, report.request, &report.presentation).with_sessions_of(report).full())
}

/// The costliest groups, without their tokens.
pub fn brief(report: &Report, by: By, most: usize) -> Result<Block> {
    let groups = of_sessions(report, &[by])?;
    let table = GroupTable::cut(&groups, report.request, &report.presentation, None, most).with_sessions_of(report);
    Ok(table.with_cost(table.naming_columns()))
}

fn of_sessions(report: &Report, keys: &[By]) -> Result<Groups> {
    let mut groups = Groups::new(keys)?;
    report.sessions().iter().for_each(|session| groups.add_session(session, &report.presentation.labels));
    Ok(groups)
}

pub struct GroupTable<'g> {
    groups: &'g Groups,
    presentation: &'g Presentation,
    rows: Vec<GroupRow<'g>>,
    whole: Money,
    /// Rows are left out, though the user did not ask for that.
    offers_more: bool,
    /// By session.
    titles: Map<&'g str, String>,
    /// By commit.
    subjects: Map<String, String>,
    /// By type and origin.
    agent_counts: Map<(&'g str, &'g str), u64>,
}

impl<'g> GroupTable<'g> {
    pub fn new(groups: &'g Groups, request: &Request, presentation: &'g Presentation) -> GroupTable<'g> {
        GroupTable::cut(groups, request, presentation, Top::order(request.top, request.sort), request.rows(USUAL_ROWS))
    }

    fn cut(
        groups: &'g Groups,
        request: &Request,
        presentation: &'g Presentation,
        sort: Option<Sort>,
        most: usize,
    ) -> GroupTable<'g> {
        let (mut rows, left_out) = groups.rows(sort, most);
        let (rest, is_cut) =
            (left_out.iter().copied().sum::<Bill>(), !left_out.is_empty() && !request.is_for_programs());
        let whole = rows.iter().map(|row| row.bill.total()).sum::<Money>() + rest.total();
        // For a person, the rest becomes one row, so that the table still adds up.
        if is_cut {
            let (word, place) =
                if sort.is_none() && groups.keys[0].is_time() { ("earlier", 0) } else { ("more", most) };
            let mut values = vec![None; groups.fields.len()];
            let first_shown = groups.fields.iter().position(|field| field.style != Style::Hidden).unwrap_or(0);
            values[first_shown] = Some(format!("({} {word})", left_out.len()).into());
            rows.insert(place, groups.row(values, rest));
        }
        let (offers_more, (titles, subjects, agent_counts)) = (is_cut && request.top.is_none(), Default::default());
        GroupTable { groups, presentation, rows, whole, offers_more, titles, subjects, agent_counts }
    }

    /// Adds what only the sessions know. A title can take reading a transcript, so only the shown rows get one.
    fn with_sessions_of(mut self, report: &'g Report) -> GroupTable<'g> {
        if self.groups.fields.iter().any(|field| field.name == "title") {
            let shown: Set<&str> = self.rows.iter().filter_map(|row| row.get("session")).collect();
            let sessions = report.sessions().iter().filter(|session| shown.contains(&*session.id));
            self.titles = report.titles(sessions);
        }
        if report.request.format() == Format::Text {
            let commits = self
                .rows
                .iter()
                .filter_map(|row| report.selection.commits.get(row.get("project")?, row.get("commit")?));
            let (ids, questions): (Vec<_>, Vec<_>) = commits.map(|last| (&last.commit.id, last.question(None))).unzip();
            let subjects = ids.into_iter().zip(repository::subjects(&questions));
            self.subjects = subjects.filter_map(|(id, answer)| Some((id.to_string(), answer.subject?))).collect();
        }
        if self.groups.keys == [By::AgentType] {
            for runs in report.sessions().iter().flat_map(|session| &session.runs) {
                *self.agent_counts.entry((&runs.agent_type, runs.origin.name())).or_default() += runs.agents;
            }
        }
        self
    }

    pub fn full(&self) -> Vec<Block> {
        let calls = |row: &GroupRow| if row.calls == 0 { String::new() } else { row.calls.to_string() };
        let tokens =
            |row: &GroupRow, count| if row.tokens.total() == 0 { String::new() } else { format::tokens(count) };
        let mut table = self.naming_columns().figure("calls", calls);
        table = table.figure("tokens", |row| tokens(row, row.tokens.total()));
        if !self.groups.keys.contains(&By::TokenType) {
            table = table.optional();
            for (kind, heading) in ["input", "output", "cache read", "cache write"].into_iter().enumerate() {
                table = table.figure(heading, |row| tokens(row, row.tokens.by_kind()[kind].1));
            }
            table = table.optional_together(4);
        }
        let advice = self.offers_more.then(|| Block::Paragraph("`--top all` shows every row.".into()));
        [self.with_cost(table)].into_iter().chain(advice).collect()
    }

    fn with_cost(&self, table: TableBuilder<GroupRow>) -> Block {
        table
            .figure("cost", |row| self.presentation.currency.bill(row.bill))
            .figure("share", |row| format::share(row.bill.total(), self.whole))
            .finish()
    }

    /// The table's left part, which says what each row is.
    fn naming_columns(&self) -> TableBuilder<'_, GroupRow<'g>> {
        let blank = self.groups.row(vec![None; self.groups.fields.len()], Bill::default());
        let mut table = Table::like("groups", &self.rows, &blank);
        for field in &self.groups.fields {
            let cell = |row: &GroupRow| row.get(field.name).map(|value| field.shown(value)).unwrap_or_default();
            let title = |row: &GroupRow| self.titles.get(row.get("session")?).cloned();
            table = match field.style {
                Style::Hidden => table,
                Style::Text if field.name == "title" => {
                    table.text(field.heading, |row| title(row).unwrap_or_else(|| cell(row))).optional()
                }
                Style::Text => table.text(field.heading, cell),
                Style::Id => table.id(field.heading, cell),
                Style::Word | Style::Time => table.word(field.heading, cell),
            };
        }
        let subject = |row: &GroupRow| self.subjects.get(row.get("commit")?).cloned();
        table = table.text("subject", |row| subject(row).unwrap_or_default());
        if !self.groups.keys.contains(&By::Turn) {
            table = table.text("session and turns", turns);
        }
        let agents = |row: &GroupRow| self.agent_counts.get(&(&*row.key, row.get("origin")?)).map(u64::to_string);
        table.figure("agents", |row| agents(row).unwrap_or_default())
    }
}

/// Such as `0b9e3c1a 3-5`.
fn turns(row: &GroupRow) -> String {
    let all: Vec<_> = row.turns.into_iter().flatten().collect();
    let runs = all.chunk_by(|one, next| one.session == next.session && one.number + 1 == next.number).map(|run| {
        let (first, last) = (run[0], run[run.len() - 1]);
        let until = if run.len() > 1 { format!("-{}", last.number) } else { String::new() };
        format!("{} {}{until}", format::short(&first.session), first.number)
    });
    runs.collect::<Vec<_>>().join(", ")
}
