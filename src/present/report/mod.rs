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
mod outcomes;
mod output;
mod overview;
mod request;
mod runs;
mod sessions;
mod team;
mod tree;
mod why;

use std::{collections::BTreeSet, io::Write};

use anyhow::{Context, Result, anyhow, ensure};
pub use ceiling::{Ceiling, Verdict};
pub use json::schema;
pub use output::Presentation;
use output::{Block, quoted};
pub use request::{Format, Request, Top};
use runs::Run;
pub use team::{Server, TeamReport};
use tracing::warn;

use crate::{
    engine::history::{Grain, History, Summary},
    guard::Budgets,
    model::{
        limits::UsageLimit,
        tree::{Detail, MAIN, Tree},
        units::{Map, Money, Spend, Str},
    },
    view::{self, Bill, Filter, Groups, Members, NoMatch, Selection},
};

pub struct Report<'a> {
    history: &'a History<'a>,
    request: &'a Request,
    selection: Selection<'a>,
    bill: Bill,
    /// Of the types that `--agent-type` names, where they are shown. Those of one type stand together, oldest first.
    runs: Vec<Run>,
    /// What `--budgets` tries on them.
    pub budgets: Budgets,
    /// What `--limits` shows.
    pub limits: Vec<UsageLimit>,
    pub presentation: Presentation,
}

impl<'a> Report<'a> {
    pub fn new(history: &'a History, request: &'a Request) -> Result<Report<'a>> {
        // An agent type's statistics end with its costliest runs, and its outcomes go by each run's version.
        let lists_runs = !request.filter.agent_type.is_empty() && (request.outcomes || !request.names_a_report());
        let grain = match Groups::grain(&request.by) {
            _ if lists_runs => Grain::Work,
            Grain::Session if !request.why => Grain::Brief,
            grain => grain,
        };
        let gather = |tree: &Tree, members: Members| if lists_runs { Run::all_in(tree, members) } else { Vec::new() };
        let (selection, mut runs) = Selection::gathering(history, &request.filter, grain, gather).map_err(|error| {
            match filters(history, request) {
                filters if filters.is_empty() || !error.is::<NoMatch>() => error,
                filters => anyhow!("{error}. It looked only at sessions{filters}"),
            }
        })?;
        runs.retain(|run| selection.members().has_agent(&run.agent));
        runs.sort_by_cached_key(|run| (run.agent_type.clone(), run.start));
        selection.warnings.iter().for_each(|warning| warn!("{warning}"));
        let (budgets, limits, presentation) = Default::default();
        Ok(Report { history, request, bill: selection.bill(), selection, runs, budgets, limits, presentation })
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        match self.request.format() {
            Format::Json => {
                let is_a_list = |name: &String| json::LISTS.contains(&&**name);
                let mut blocks =
                    if self.request.table.iter().all(is_a_list) { self.asked_for()? } else { self.body()? };
                blocks.retain(|block| block.table().is_some_and(|table| !json::LISTS.contains(&table.name)));
                json::write(self, self.request.chosen_tables(&blocks, &json::LISTS)?, out)
            }
            Format::Csv => {
                ensure!(self.request.table.len() < 2, "a CSV holds one table, so give --table one name");
                let blocks = self.body()?;
                let mut tables = self.request.chosen_tables(&blocks, &[])?.into_iter();
                let table = tables.find(|table| !self.is_overview() || table.name == "sessions");
                output::csv::write(table.context("this report has no table")?, &self.presentation.labels, out)
            }
            Format::Markdown => Ok(write!(out, "{}", output::markdown::render(&self.for_people()?))?),
            Format::Text => Ok(write!(out, "{}", output::text::render(&self.for_people()?, self.presentation.width))?),
        }
    }

    /// The models that have no price.
    pub fn unpriced(&self) -> BTreeSet<&Str> {
        self.sessions().iter().flat_map(|session| &session.unpriced).collect()
    }

    pub fn sessions(&self) -> &[Summary] {
        &self.selection.sessions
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
        if self.request.outcomes {
            blocks.extend(outcomes::describe(self)?);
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
        match self.sessions() {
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
        if !request.table.is_empty() {
            let names: Vec<&str> = self.request.chosen_tables(&blocks, &[])?.iter().map(|table| table.name).collect();
            blocks.retain(|block| block.table().is_some_and(|table| names.contains(&table.name)));
        }
        if !self.sessions().is_empty() {
            blocks.insert(0, headline::headline(self));
        } else if !request.definitions && !request.budgets && (!request.limits || self.limits.is_empty()) {
            return Ok(vec![Block::Paragraph(format!("No sessions{}.", filters(self.history, request)))]);
        }
        if self.selection.subset.agent.is_some() && !self.request.names_a_report() {
            blocks.push(Block::Paragraph("Add `--why` to see what its own cost bought.".into()));
        }
        let width = self.presentation.width.filter(|_| request.format() == Format::Text);
        blocks.extend(notes::explain(&output::text::render(&blocks, width), self.sessions()));
        if self.is_overview() && request.format() == Format::Text {
            blocks.push(overview::next_steps());
        }
        Ok(blocks)
    }

    fn is_about_runs(&self) -> bool {
        !self.request.names_a_report() && self.agent_types().is_some()
    }

    fn is_tree(&self) -> bool {
        self.request.filter.session.is_some() || self.selection.subset.agent.is_some()
    }

    fn is_overview(&self) -> bool {
        !self.request.names_a_report() && !self.is_about_runs() && !self.is_tree() && self.request.table.is_empty()
    }

    /// Those that `--agent-type` names, unless it names the main conversation.
    fn agent_types(&self) -> Option<&[Str]> {
        self.selection.subset.agent_types.as_deref().filter(|names| *names != [MAIN])
    }

    fn cost_of_bill(&self, bill: Bill) -> String {
        self.presentation.currency.bill(bill)
    }

    fn cost(&self, cost: Money, is_too_low: bool) -> String {
        self.presentation.currency.cost(cost, is_too_low)
    }

    fn cost_of(&self, spend: Spend) -> String {
        self.cost(spend.cost, spend.is_incomplete())
    }

    /// By id. A terminal shows how the first prompt begins for a session without a title. The other forms get passed
    /// on, and prompts stay on the machine.
    fn titles<'s>(&self, sessions: impl Iterator<Item = &'s Summary> + Clone) -> Map<&'s str, String> {
        let is_private = self.request.format() == Format::Text;
        let untitled = sessions.clone().filter(|session| is_private && session.title.is_none());
        let untitled = untitled.map(|session| (session.family, &*session.id));
        let mut titles = view::first_prompts(self.history.store, untitled).unwrap_or_default();
        titles.extend(sessions.filter_map(|session| Some((&*session.id, session.title.as_ref()?.to_string()))));
        titles
    }
}

/// What narrows the report, to follow the word "sessions".
fn filters(history: &History, request: &Request) -> String {
    let project = request.filter.project.as_ref().map(|name| format!("of the project {}", quoted(name)));
    let Filter { agent_type, branch, .. } = &request.filter;
    let named = |words: &str, names: &[String]| {
        (!names.is_empty())
            .then(|| format!("{words} {}", names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(" or ")))
    };
    let period = headline::period(history.context.window);
    let filters = [project, named("with an agent of the type", agent_type), named("on the branch", branch), period];
    filters.into_iter().flatten().map(|filter| format!(" {filter}")).collect()
}
