//! The sessions, and the calls in them, that a report, the API or a budget is about.

use std::{cmp::Reverse, collections::BTreeSet};

use anyhow::Result;
use clap::Args;
use jiff::tz::TimeZone;

use super::{
    Bill,
    commits::Commits,
    finding::{NoMatch, find_id, find_names, typed},
    outcomes::number,
};
use crate::{
    base::PROGRAM,
    engine::history::{Grain, History, Share, Subset, Summary},
    model::{
        fact::CodingAgent,
        text::listed,
        tree::{Detail, MAIN, Message, Party, Tree, Turn},
        units::{Key, Set, Str},
    },
};

/// As the user wrote it. Each field is a flag of `report`, and a parameter of the API. The period is the history's window.
#[derive(Args, Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Only this session, or `last`, `current` or `previous`
    ///
    /// The start of its id is enough. Inside a session, `current` is that one, and `previous` the latest other one, of
    /// the same project if it has any. Without a flag that names another report, it is drawn as a tree.
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Only this agent
    ///
    /// The start of its id is enough.
    #[arg(long, value_name = "ID", conflicts_with = "agent_type")]
    pub agent: Option<String>,
    /// Only agents of this type, and how their runs went
    ///
    /// Give it twice to compare two types. `main` stands for the main conversations.
    #[arg(long, value_name = "NAME")]
    pub agent_type: Vec<String>,
    /// Only this project
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// Only the calls on this git branch
    #[arg(long, value_name = "NAME")]
    pub branch: Vec<String>,
    /// Only the turns that worked towards this pull request
    ///
    /// Its number, its address, or its name as in `--by pr`.
    #[arg(long, value_name = "NUMBER")]
    pub pr: Vec<String>,
    /// Only the calls that led to this commit
    #[arg(long, value_name = "HASH")]
    pub commit: Vec<String>,
    /// Only this coding agent's sessions
    #[arg(long, value_name = "NAME", value_parser = coding_agent)]
    pub coding_agent: Option<CodingAgent>,
    /// The id of the session from which the question is asked.
    #[arg(skip)]
    pub asking_session: Option<String>,
}

impl Filter {
    /// Whether it keeps only some of a session's calls, and so none of its remainder.
    pub fn narrows(&self) -> bool {
        self.agent.is_some()
            || [&self.agent_type, &self.branch, &self.pr, &self.commit].iter().any(|names| !names.is_empty())
    }
}

pub struct Selection<'h> {
    pub history: &'h History<'h>,
    /// Oldest first. Their figures are those of the subset's calls alone.
    pub sessions: Vec<Summary>,
    pub subset: Subset,
    /// Of names that fit nothing.
    pub warnings: Vec<String>,
    /// Those of all sessions in the period, since an amend can lie in one that is not selected.
    pub commits: Commits,
    ids: Set<Str>,
    /// The turns and agents that have any of the calls, where the subset cuts through their work.
    parts: Option<(Set<Key>, Set<Str>)>,
}

impl<'h> Selection<'h> {
    pub fn new(history: &'h History, filter: &Filter, grain: Grain) -> Result<Selection<'h>> {
        Selection::gathering(history, filter, grain, |_, _| Vec::<()>::new()).map(|(selection, _)| selection)
    }

    /// A filter that keeps only some of a session's calls has the sessions' trees built. This also returns what
    /// `gather` finds in those, the oldest first. Its members do not know yet which [agents](Members::has_agent) a
    /// branch, pull request or commit leaves out.
    pub fn gathering<T: Send>(
        history: &'h History,
        filter: &Filter,
        grain: Grain,
        gather: impl Fn(&Tree, Members) -> Vec<T> + Sync,
    ) -> Result<(Selection<'h>, Vec<T>)> {
        let narrows = filter.narrows();
        let (mut sessions, links) = history.summaries_at(if narrows { Grain::Session } else { grain })?;
        sessions.iter_mut().for_each(|session| links.fill_in(session));
        let (commits, (subset, warnings, ids, parts)) = (Commits::of(&sessions), Default::default());
        let mut selection = Selection { history, sessions, subset, warnings, commits, ids, parts };
        selection.choose_sessions(filter)?;
        selection.choose_agents(filter)?;
        selection.choose_work(filter)?;
        selection.sessions.retain(|session| selection.subset.lies_in(session));
        selection.ids = selection.sessions.iter().map(|session| session.id.clone()).collect();
        let mut gathered = Vec::new();
        if narrows {
            selection.subset.links = selection.subset.pull_requests.is_some().then(|| links.clone());
            gathered = selection.narrow(if selection.subset.cuts_work() { Grain::Work } else { grain }, gather)?;
            selection.sessions.iter_mut().for_each(|session| links.fill_in(session));
        }
        selection.sessions.iter_mut().for_each(|session| selection.commits.rename_in(session));
        Ok((selection, gathered))
    }

    /// Hands over the same sessions. Without a filter it holds only a few at a time, and leaves amends as they are.
    pub fn each_session(history: &History, filter: &Filter, take: impl FnMut(Summary)) -> Result<()> {
        if *filter == Filter::default() {
            return history.each_in_window(Grain::Session, take);
        }
        Selection::new(history, filter, Grain::Session)?.sessions.into_iter().for_each(take);
        Ok(())
    }

    pub fn bill(&self) -> Bill {
        self.sessions.iter().map(Bill::of).sum()
    }

    /// For the threads that digest trees, since they cannot share the store.
    pub fn members(&self) -> Members<'_> {
        Members { sessions: &self.ids, subset: &self.subset, parts: self.parts.as_ref() }
    }

    fn choose_sessions(&mut self, filter: &Filter) -> Result<()> {
        self.sessions.retain(|session| filter.coding_agent.is_none_or(|wanted| session.coding_agent == wanted));
        if let Some(wanted) = &filter.project {
            let found = find_names("project", self.sessions.iter().map(|session| &*session.project), wanted);
            let names = self.or_warn(found);
            self.sessions.retain(|session| names.contains(&session.project));
        }
        if let Some(wanted) = &filter.session {
            let id = find_session(&self.sessions, wanted, filter.asking_session.as_deref())?.clone();
            self.sessions.retain(|session| session.id == id);
        }
        Ok(())
    }

    fn choose_agents(&mut self, filter: &Filter) -> Result<()> {
        match filter.agent.as_deref() {
            Some(wanted) if is_main(wanted) => self.subset.agent_types = Some(vec![MAIN.into()]),
            Some(wanted) => self.subset.agent = Some(find_agent(&self.sessions, wanted)?.clone()),
            None => {}
        }
        for wanted in &filter.agent_type {
            let types = self.sessions.iter().flat_map(|session| &session.runs).map(|runs| &*runs.agent_type);
            let is_main = is_main(wanted) && types.clone().all(|name| name != wanted);
            let found = if is_main { Ok(vec![MAIN.into()]) } else { find_names("agent type", types, wanted) };
            let found = self.or_warn(found);
            self.subset.agent_types.get_or_insert_default().extend(found);
        }
        Ok(())
    }

    fn choose_work(&mut self, filter: &Filter) -> Result<()> {
        for wanted in &filter.branch {
            let branches = self.shares().filter_map(|share| share.branch.as_deref()).map(String::as_str);
            let found = find_names("branch", branches, wanted.trim().trim_start_matches("refs/heads/"));
            let found = self.or_warn(found);
            self.subset.branches.get_or_insert_default().extend(found);
        }
        for wanted in &filter.pr {
            match find_pull_request(self.shares().filter_map(|share| share.pull_request.as_ref()).collect(), wanted) {
                Ok(found) => self.subset.pull_requests.get_or_insert_default().push(found),
                Err(no_match) if filter.pr.len() == 1 && filter.commit.is_empty() => {
                    self.subset.commits = Some(self.commits_of_unlinked(wanted).ok_or(no_match)?);
                }
                Err(no_match) => return Err(no_match.into()),
            }
        }
        for wanted in &filter.commit {
            self.subset.commits.get_or_insert_default().extend(self.commits.find(wanted)?);
        }
        Ok(())
    }

    /// A pull request that no session has linked is known by the message of its merge, and named after its project.
    fn commits_of_unlinked(&self, pull_request: &str) -> Option<Vec<Str>> {
        let (project, wanted) = pull_request.trim().rsplit_once('#').unwrap_or(("", pull_request.trim()));
        let wanted = wanted.parse().ok()?;
        let is_linked = self.shares().any(|share| share.pull_request.as_deref().and_then(number) == Some(wanted));
        let sessions =
            self.sessions.iter().filter(|session| !is_linked && (project.is_empty() || session.project == project));
        Some(self.commits.merged_by(wanted, sessions)).filter(|commits| !commits.is_empty())
    }

    fn shares(&self) -> impl Iterator<Item = &Share> {
        self.sessions.iter().flat_map(|session| &session.shares)
    }

    /// Sums the sessions up again, from the subset's calls alone.
    fn narrow<T: Send>(&mut self, grain: Grain, gather: impl Fn(&Tree, Members) -> Vec<T> + Sync) -> Result<Vec<T>> {
        let (zone, members, mut narrowed, mut gathered) = (TimeZone::system(), self.members(), Vec::new(), Vec::new());
        let of_tree = |family, tree: &Tree| {
            (Summary::of_family(family, tree, members.subset, grain, &zone), gather(tree, members))
        };
        self.history.digest_at(
            Detail::Totals,
            Summary::families(&self.sessions),
            of_tree,
            |_, (sessions, found)| {
                narrowed.extend(sessions.into_iter().filter(|session| self.ids.contains(&session.id)));
                gathered.extend(found);
            },
        )?;
        narrowed.sort_unstable_by(Summary::by_age);
        self.sessions = narrowed;
        let works = || self.shares().filter_map(|share| share.work.as_deref());
        let parts =
            || (works().map(|work| work.turn).collect(), works().filter_map(|work| work.agent.clone()).collect());
        self.parts = self.subset.cuts_work().then(parts);
        Ok(gathered)
    }

    fn or_warn(&mut self, found: Result<Vec<Str>, String>) -> Vec<Str> {
        found.map_err(|warning| self.warnings.push(warning)).unwrap_or_default()
    }
}

/// Tells which parts of a tree a selection covers.
#[derive(Clone, Copy)]
pub struct Members<'s> {
    sessions: &'s Set<Str>,
    subset: &'s Subset,
    parts: Option<&'s (Set<Key>, Set<Str>)>,
}

impl Members<'_> {
    pub fn has(self, tree: &Tree, party: Party) -> bool {
        self.has_session(&tree.sessions[tree.session_of(party)].id)
            && self.subset.has_party(tree, party)
            && tree.agent_of(party).is_none_or(|agent| self.has_agent(&agent.id))
    }

    pub fn has_session(self, id: &str) -> bool {
        self.sessions.contains(id)
    }

    /// Whether it is not one that a branch, pull request or commit leaves out.
    pub fn has_agent(self, id: &str) -> bool {
        self.parts.is_none_or(|(_, agents)| agents.contains(id))
    }

    /// Whether it lies within the tree's window, and is not one that a branch, pull request or commit leaves out.
    pub fn has_turn(self, tree: &Tree, turn: &Turn) -> bool {
        tree.in_window(&turn.work) && self.parts.is_none_or(|(turns, _)| turns.contains(&turn.work.key))
    }

    /// Whether it lies within the tree's window, and one of the selected agents sent or got it.
    pub fn has_message(self, tree: &Tree, message: &Message) -> bool {
        let is_ours = match self.subset.is_whole() {
            true => self.sessions.contains(&tree.sessions[message.session].id),
            false => [message.from].into_iter().chain(message.to).any(|party| self.has(tree, party)),
        };
        is_ours && tree.window.contains(message.time)
    }
}

/// The id of a session, from the start of it or from a word. The session that asks has just written, so where `asking`
/// does not name it, it is the last.
pub fn find_session<'s>(sessions: &'s [Summary], wanted: &str, asking: Option<&str>) -> Result<&'s Str, NoMatch> {
    let last = || sessions.iter().max_by_key(|session| session.end);
    let current = || asking.map_or_else(last, |id| sessions.iter().find(|session| session.id == id));
    let found = match &*wanted.trim().to_lowercase() {
        "last" => last().map(|session| &session.id),
        "current" => current().map(|session| &session.id),
        "previous" => {
            let (id, project) = current().map(|current| (&current.id, &current.project)).unzip();
            let others = sessions.iter().filter(|session| Some(&session.id) != id);
            let is_elsewhere = |session: &Summary| asking.is_some() && Some(&session.project) != project;
            others.min_by_key(|session| (is_elsewhere(session), Reverse(session.end))).map(|session| &session.id)
        }
        start => find_id("session", sessions.iter().map(|session| &session.id), start)?,
    };
    let advice = format!("`{PROGRAM} report --by session` lists them");
    found.ok_or_else(|| NoMatch(format!("no session matches {}; {advice}", typed(wanted))))
}

/// `acme/shop#12`, from that, from `shop#12` or `12`, or from its address.
pub fn find_pull_request(names: BTreeSet<&Str>, wanted: &str) -> Result<Str, NoMatch> {
    let text = ["/pull/", "/-/merge_requests/"]
        .iter()
        .fold(wanted.trim().to_lowercase(), |text, mark| text.replace(mark, "#"));
    let (repository, rest) = text.split_once('#').unwrap_or(("", &text));
    let own = rest.split(['/', '#', '?']).next().and_then(|number| number.parse().ok());
    let is_within = |long: &str, short: &str| format!("/{long}").ends_with(&format!("/{short}"));
    let fits = |name: &&Str| {
        let known = name.rsplit_once('#').map_or("", |(known, _)| known).to_lowercase();
        own.is_some()
            && number(name) == own
            && (repository.is_empty() || is_within(&known, repository) || is_within(repository, &known))
    };
    let advice = match &names.into_iter().filter(fits).collect::<Vec<_>>()[..] {
        [only] => return Ok((*only).clone()),
        [] => format!(
            "no pull request matches {}; `{PROGRAM} report --by pr` lists those that sessions linked",
            typed(wanted)
        ),
        several => format!("{} can be {}; give its repository too", typed(wanted), listed(several, 5)),
    };
    Err(NoMatch(advice))
}

/// The id of an agent, from the start of it.
pub fn find_agent<'s>(sessions: &'s [Summary], wanted: &str) -> Result<&'s Str, NoMatch> {
    let ids = sessions.iter().flat_map(|session| &session.agents).map(|(id, _)| id);
    let advice = format!("`{PROGRAM} report --by agent` lists their ids, and --agent-type takes a type's name");
    find_id("agent", ids, wanted)?.ok_or_else(|| NoMatch(format!("no agent matches {}; {advice}", typed(wanted))))
}

pub fn is_main(name: &str) -> bool {
    name.trim().trim_matches(['(', ')']).eq_ignore_ascii_case("main")
}

fn coding_agent(text: &str) -> Result<CodingAgent, String> {
    let name = text.trim().to_lowercase().replace([' ', '_'], "-");
    CodingAgent::from_name(&name)
        .ok_or_else(|| format!("there are {}", listed(CodingAgent::ALL.iter().map(|agent| agent.name()), usize::MAX)))
}
