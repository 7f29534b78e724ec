//! Tables and trees for the terminal, or JSON. Always at today's prices.

mod budgets;
mod definitions;
pub mod format;
mod groups;
mod json;
mod session;

use std::{collections::BTreeSet, io::Write};

use anyhow::{Result, anyhow, bail};
use clap::Args;
pub use groups::By;

use crate::{
    base::{PROGRAM, When},
    engine::history::{History, Share, Summary},
    guard::Budgets,
    model::{
        text::{counted, plain},
        tree::{Detail, MAIN, Tree},
        units::{Money, Set, Str, Time, Window},
    },
    store::FamilyId,
};

/// How many rows each of the overview's tables has.
const OVERVIEW_ROWS: usize = 10;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Report")]
pub struct Request {
    /// Draw one session's tree: its id, the start of it, or `last`
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Group the spend
    #[arg(long, conflicts_with = "definitions")]
    pub by: Option<By>,
    /// List the installed agents, with how often and how lately each ran
    #[arg(long)]
    pub definitions: bool,
    /// Show what the config's budgets would have stopped, and what was spent after that
    #[arg(long, conflicts_with_all = ["by", "definitions"])]
    pub budgets: bool,
    /// Only up to then; a date includes its whole day
    #[arg(long, value_name = "DATE|DURATION")]
    pub until: Option<When>,
    /// Only this project
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub struct Report<'a> {
    history: &'a History<'a>,
    request: &'a Request,
    /// Those that the request covers, oldest first.
    sessions: Vec<Summary>,
    ids: Set<Str>,
    /// What `--budgets` tries on them.
    pub budgets: Budgets,
}

impl<'a> Report<'a> {
    pub fn new(history: &'a History, request: &'a Request) -> Result<Report<'a>> {
        let mut sessions = history.summaries()?;
        sessions.retain(|session| request.project.as_ref().is_none_or(|project| session.project == project));
        if let Some(wanted) = &request.session {
            let found = find_session(sessions, wanted);
            sessions =
                vec![found.map_err(|error| {
                    anyhow!("{error}{}", filters(history, request, ". It looked only at sessions"))
                })?];
        }
        let ids = sessions.iter().map(|session| session.id.clone()).collect();
        Ok(Report { history, request, ids, sessions, budgets: Budgets::default() })
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let grouped = self.request.by.map(|by| groups::groups(self, by).map(|groups| (groups, by))).transpose()?;
        let uses = self.request.definitions.then(|| definitions::uses(self));
        let hindsight = self.request.budgets.then(|| budgets::look_back(self)).transpose()?;
        if self.request.json {
            let groups = grouped.map(|(groups, _)| ("groups", groups::json(&groups)));
            let uses = uses.map(|uses| ("definitions", definitions::json(&uses)));
            let trips = hindsight.map(|hindsight| ("budgets", hindsight.json()));
            return json::write(self, groups.into_iter().chain(uses).chain(trips).collect(), out);
        }
        let parts = match (grouped, uses, &self.sessions[..]) {
            _ if self.request.budgets => hindsight.unwrap_or_default().tables(self.bill()),
            (_, Some(uses), _) => vec![definitions::table(&uses)],
            (.., []) => vec![format!("No sessions{}.", filters(self.history, self.request, ""))],
            (Some((groups, by)), ..) => vec![self.headline(), groups::table(&groups, by, self.bill())],
            (.., [one]) if self.request.session.is_some() => self.session(one)?,
            _ => self.overview()?,
        };
        Ok(writeln!(out, "{}", parts.join("\n\n"))?)
    }

    /// The models that have no price.
    pub fn unpriced(&self) -> BTreeSet<&Str> {
        self.sessions.iter().flat_map(|session| &session.unpriced).collect()
    }

    pub fn sessions(&self) -> &[Summary] {
        &self.sessions
    }

    fn overview(&self) -> Result<Vec<String>> {
        let types = groups::groups(self, By::AgentType)?;
        let mut recent: Vec<&Summary> = self.sessions.iter().collect();
        recent.sort_by_key(|session| std::cmp::Reverse(session.end));
        let rows = recent.into_iter().take(OVERVIEW_ROWS).map(|session| {
            let running = if session.running_agents > 0 {
                format!("{} running", counted(session.running_agents, "agent"))
            } else {
                String::new()
            };
            let names =
                [format::short(&session.id).to_owned(), session.project.to_string(), format::local(session.end)];
            names
                .into_iter()
                .chain([
                    session.turns.to_string(),
                    session.agents.len().to_string(),
                    session.bill().to_string(),
                    running,
                ])
                .collect()
        });
        Ok(vec![
            self.headline(),
            groups::table(&types[..types.len().min(OVERVIEW_ROWS)], By::AgentType, self.bill()),
            format::table(&["session", "project", "last active", "turns>", "agents>", "cost>", ""], rows),
            format!("One session's tree: {PROGRAM} report --session last"),
        ])
    }

    fn session(&self, summary: &Summary) -> Result<Vec<String>> {
        let mut parts = vec![format!("Session {} in {}\n{}", summary.id, summary.project, self.headline())];
        if let Some((tree, index)) = self.history.tree_of_session(&summary.id, Detail::Figures)? {
            parts.push(session::table(&tree, index));
            parts.extend(session::footer(&tree, index));
        }
        Ok(parts)
    }

    fn headline(&self) -> String {
        let main: Money = self.shares().filter(|share| share.agent_type == MAIN).map(|share| share.spend.cost).sum();
        let unattributed: Money = self.sessions.iter().map(|session| session.unattributed).sum();
        let count = |noun, of: fn(&Summary) -> u64| counted(self.sessions.iter().map(of).sum(), noun);
        format!(
            "{} at list price: main conversation {main}, agents {}, unattributed {unattributed}\n{}, {}, {}, {}",
            self.bill(),
            self.bill() - main - unattributed,
            count("session", |_| 1),
            count("turn", |session| session.turns),
            count("agent", |session| session.agents.len() as u64),
            count("call", |session| session.spend.calls),
        )
    }

    fn bill(&self) -> Money {
        self.sessions.iter().map(Summary::bill).sum()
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

/// What narrows the report, after `preface`, or nothing. A variable or the config can set it unseen.
fn filters(history: &History, request: &Request, preface: &str) -> String {
    let Window { since, until } = history.context.window;
    let project = request.project.as_ref().map(|name| format!(" of the project {:?}", plain(name)));
    let since = (since > Time(0)).then(|| format!(" since {}", format::local(since)));
    let until = (until != Time::NEVER).then(|| format!(" until {}", format::local(until)));
    let all: String = [project, since, until].into_iter().flatten().collect();
    if all.is_empty() { all } else { format!("{preface}{all}") }
}

/// For each of a tree's sessions, whether it is one of `ids`.
fn wanted(ids: &Set<Str>, tree: &Tree) -> Vec<bool> {
    tree.sessions.iter().map(|session| ids.contains(&session.id)).collect()
}

/// By its id, by the start of it, or as `last`.
pub fn find_session(sessions: Vec<Summary>, wanted: &str) -> Result<Summary> {
    let mut found: Vec<Summary> = match wanted.trim() {
        "last" => sessions.into_iter().max_by_key(|session| session.end).into_iter().collect(),
        id if sessions.iter().any(|session| session.id == id) => {
            sessions.into_iter().filter(|session| session.id == id).collect()
        }
        start => sessions
            .into_iter()
            .filter(|session| session.id.to_lowercase().starts_with(&start.to_lowercase()))
            .collect(),
    };
    match found.len() {
        0 => bail!("no session matches {:?}; `{PROGRAM} report` lists the recent ones", plain(wanted)),
        1 => Ok(found.remove(0)),
        several => {
            let ids: Vec<&str> = found.iter().take(5).map(|session| &*session.id).collect();
            bail!(
                "{several} sessions begin with {:?}, among them {}; give more of the id",
                plain(wanted),
                ids.join(", ")
            )
        }
    }
}
