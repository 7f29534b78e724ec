//! `report`: tables and trees as text, Markdown or CSV, or JSON. Always at today's prices.

mod budgets;
mod ceiling;
mod definitions;
pub mod format;
mod groups;
mod headline;
mod json;
mod limits;
mod notes;
mod output;
mod overview;
mod request;
mod runs;
mod selection;
mod sessions;
mod tree;
mod why;

use std::{collections::BTreeSet, io::Write};

use anyhow::{Context, Result, anyhow};
pub use ceiling::{Ceiling, Verdict};
pub use groups::By;
use jiff::tz::TimeZone;
pub use json::schema;
pub use output::Presentation;
use output::{Block, Table, quoted};
pub use request::{Format, Request, Sort};
pub use selection::find_session;
use selection::{Only, Selection};

use crate::{
    engine::history::{History, Share, Summary},
    guard::Budgets,
    model::{
        limits::UsageLimit,
        tree::{Detail, Tree},
        units::{Money, Set, Spend, Str},
    },
    store::FamilyId,
    view,
};

pub struct Report<'a> {
    history: &'a History<'a>,
    request: &'a Request,
    /// Those that the request covers, oldest first. For the bare overview, some are sums of many.
    sessions: Vec<Summary>,
    selection: Selection,
    /// What `--budgets` tries on them.
    pub budgets: Budgets,
    /// What `--limits` shows.
    pub limits: Vec<UsageLimit>,
    pub presentation: Presentation,
}

impl<'a> Report<'a> {
    pub fn new(history: &'a History, request: &'a Request) -> Result<Report<'a>> {
        let mut sessions =
            if overview::needs_only_sums(request) { history.condensed_summaries()? } else { history.summaries()? };
        if let Some(wanted) = &request.project {
            let names = selection::find_names("project", sessions.iter().map(|session| &*session.project), wanted);
            sessions.retain(|session| names.iter().any(|name| session.project == name));
        }
        if let Some(wanted) = &request.session {
            let found = find_session(sessions, wanted).map_err(|error| match filters(history, request) {
                filters if filters.is_empty() => error,
                filters => anyhow!("{error}. It looked only at sessions{filters}"),
            });
            sessions = vec![found?];
        }
        let only = match (&request.agent, &request.agent_type) {
            (Some(id), _) => Some(Only::agent(&sessions, id)?),
            (_, name) => name.as_ref().map(|name| Only::agent_type(&sessions, name)),
        };
        sessions.retain(|session| only.as_ref().is_none_or(|only| only.worked_in(session)));
        let selection = Selection { sessions: sessions.iter().map(|session| session.id.clone()).collect(), only };
        let (budgets, limits, presentation) = Default::default();
        let mut report = Report { history, request, selection, sessions, budgets, limits, presentation };
        if report.selection.only.is_some() {
            report.narrow_sessions()?;
        }
        Ok(report)
    }

    /// Leaves in each session's figures only the selected agents.
    fn narrow_sessions(&mut self) -> Result<()> {
        let (zone, selection, mut narrowed) = (TimeZone::system(), &self.selection, Vec::new());
        let of_tree = |tree: &Tree| Summary::of_some(tree, &zone, |party| selection.holds(tree, party));
        self.history.digest(self.families(), of_tree, |family, sessions| {
            let wanted = sessions.into_iter().filter(|session| selection.sessions.contains(&session.id));
            narrowed.extend(wanted.map(|session| Summary { family, ..session }));
            Ok(())
        })?;
        narrowed.sort_by(|one, other| (one.start, &one.id).cmp(&(other.start, &other.id)));
        self.sessions = narrowed;
        Ok(())
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        match self.request.format() {
            Format::Json => json::write(self, self.asked_for()?.iter().filter_map(Block::table), out),
            Format::Csv => output::write_csv(self.chosen_table(&self.body()?)?, &self.presentation, out),
            Format::Markdown => output::write_markdown(&self.for_people()?, out),
            Format::Text => output::write_text(&self.for_people()?, &self.presentation, out),
        }
    }

    /// The models that have no price.
    pub fn unpriced(&self) -> BTreeSet<&Str> {
        self.sessions.iter().flat_map(|session| &session.unpriced).collect()
    }

    pub fn sessions(&self) -> &[Summary] {
        &self.sessions
    }

    /// The parts that a flag asks for. The JSON holds their tables beside its usual lists.
    fn asked_for(&self) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        if !self.request.by.is_empty() {
            blocks.extend(groups::table(self)?);
        }
        if self.request.why {
            blocks.extend(why::explain(self)?);
        }
        if self.is_about_runs() {
            blocks.extend(runs::describe(self)?);
        }
        if self.request.definitions {
            blocks.push(definitions::table(self));
        }
        if self.request.budgets {
            blocks.extend(budgets::look_back(self)?);
        }
        if self.request.limits {
            blocks.extend(limits::tables(self)?);
        }
        Ok(blocks)
    }

    fn body(&self) -> Result<Vec<Block>> {
        let asked_for = self.asked_for()?;
        match &self.sessions[..] {
            _ if self.is_about_runs() => Ok(asked_for.into_iter().chain(overview::of_runs(self)?).collect()),
            _ if !asked_for.is_empty() => Ok(asked_for),
            [session, ..] if self.is_tree() => {
                let found = self.history.tree_of_session(&session.id, Detail::Figures)?;
                Ok(found.map(|(tree, index)| tree::draw(self, &tree, index)).unwrap_or_default())
            }
            _ => overview::overview(self),
        }
    }

    fn for_people(&self) -> Result<Vec<Block>> {
        let (request, mut blocks) = (self.request, self.body()?);
        if request.table.is_some() {
            let name = self.chosen_table(&blocks)?.name;
            blocks.retain(|block| block.table().is_some_and(|table| table.name == name));
        }
        if !self.sessions.is_empty() {
            blocks.insert(0, headline::headline(self));
        } else if !request.definitions && !request.budgets && (!request.limits || self.limits.is_empty()) {
            return Ok(vec![Block::Paragraph(format!("No sessions{}.", filters(self.history, request)))]);
        }
        if matches!(self.selection.only, Some(Only::Agent(_))) && !self.request.names_a_report() {
            blocks.push(Block::Paragraph("Add `--why` to see what its own cost bought.".into()));
        }
        let width = self.presentation.width.filter(|_| request.format() == Format::Text);
        blocks.extend(notes::explain(&output::as_text(&blocks, width)));
        if self.is_overview() && request.format() == Format::Text {
            blocks.push(overview::next_steps());
        }
        Ok(blocks)
    }

    fn is_about_runs(&self) -> bool {
        !self.request.names_a_report() && self.selection.agent_types().is_some()
    }

    fn is_tree(&self) -> bool {
        self.request.session.is_some() || matches!(self.selection.only, Some(Only::Agent(_)))
    }

    fn is_overview(&self) -> bool {
        !self.request.names_a_report() && !self.is_about_runs() && !self.is_tree() && self.request.table.is_none()
    }

    /// The one that `--table` names, or else the report's main table.
    fn chosen_table<'b>(&self, blocks: &'b [Block]) -> Result<&'b Table> {
        let mut tables = blocks.iter().filter_map(Block::table);
        let names: Vec<&str> = tables.clone().map(|table| table.name).collect();
        let usual = if self.is_overview() { Some("sessions") } else { names.first().copied() };
        let wanted =
            self.request.table.as_deref().or(usual).unwrap_or_default().trim().to_lowercase().replace('-', "_");
        let found = tables.find(|table| table.name == wanted);
        found.with_context(|| format!("this report has no table {wanted:?}; it has {}", names.join(", ")))
    }

    fn bill(&self) -> Money {
        self.sessions.iter().map(Summary::bill).sum()
    }

    /// Without the remainder.
    fn spend(&self) -> Spend {
        self.sessions.iter().map(|session| session.spend).sum()
    }

    /// Whether the bill is known to be too low.
    fn is_incomplete(&self) -> bool {
        self.sessions.iter().any(|session| session.incomplete)
    }

    fn cost(&self, cost: Money, is_too_low: bool) -> String {
        self.presentation.currency.cost(cost, is_too_low)
    }

    fn cost_of(&self, spend: Spend) -> String {
        self.cost(spend.cost, spend.is_incomplete())
    }

    /// A terminal shows how the first prompt begins for a session without a title. The other forms get passed on, and
    /// prompts stay on the machine.
    fn title(&self, session: &Summary) -> String {
        let is_private = self.request.format() == Format::Text;
        let prompt = || is_private.then(|| view::first_prompt(self.history.store, session).ok()?)?;
        session.title.as_deref().map(String::from).or_else(prompt).unwrap_or_default()
    }

    fn shares(&self) -> impl Iterator<Item = &Share> {
        self.sessions.iter().flat_map(|session| &session.shares)
    }

    /// Oldest first.
    fn families(&self) -> Vec<FamilyId> {
        let mut seen = Set::default();
        self.sessions.iter().map(|session| session.family).filter(|&family| seen.insert(family)).collect()
    }
}

/// What narrows the report, to follow the word "sessions".
fn filters(history: &History, request: &Request) -> String {
    let project = request.project.as_ref().map(|name| format!("of the project {}", quoted(name)));
    let agent_type = request.agent_type.as_ref().map(|name| format!("with an agent of the type {}", quoted(name)));
    let filters = [project, agent_type, headline::period(history.context.window)];
    filters.into_iter().flatten().map(|filter| format!(" {filter}")).collect()
}
