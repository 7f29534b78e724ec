//! The list of sessions: filtered, searched, sorted and cut to a page.

use std::cmp::Reverse;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Timestamp, Usd,
    search::{Match, PromptCache, Words},
};
use crate::{
    engine::trees::{self, Listed, Version},
    model::units::Window,
};

/// Of a session's tasks. The rest are only counted.
const LISTED_TASKS: usize = 4;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SessionList<'t> {
    /// It changes whenever any session does.
    pub version: Version,
    /// How many sessions the store holds.
    pub total: usize,
    /// How many of them pass the filters.
    pub found: usize,
    pub sessions: Vec<ListedSession<'t>>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ListedSession<'t> {
    pub id: &'t str,
    pub project: &'t str,
    /// The name that the user gave it, or else the one that Claude Code made up.
    pub title: Option<&'t str>,
    /// How its first prompt begins.
    pub first_prompt: Option<String>,
    pub start: Timestamp,
    pub end: Timestamp,
    pub turns: u64,
    pub agents: usize,
    /// Those of its first few agents.
    pub tasks: Vec<&'t str>,
    pub running_agents: u64,
    pub busy: bool,
    /// Of its main conversation and its agents.
    pub cost_usd: Usd,
    pub unattributed_cost_usd: Usd,
    /// The sum of the two costs is known to be too low.
    pub incomplete: bool,
    /// Where the words of the search were found.
    pub matches: Vec<Match>,
}

#[derive(Clone, Debug)]
pub struct ListQuery {
    pub search: String,
    /// Keeps the sessions that worked within it. Their figures stay those of the whole session.
    pub window: Window,
    pub sort: SessionOrder,
    pub offset: usize,
    pub limit: usize,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SessionOrder {
    /// Those that are running first, in an order that holds still, and then the latest to have worked.
    #[default]
    Latest,
    Oldest,
    Cost,
    Duration,
}

impl<'t> SessionList<'t> {
    pub fn of(list: &'t trees::SessionList, query: &ListQuery, prompts: &mut PromptCache) -> Result<SessionList<'t>> {
        let words = Words::of(&query.search);
        let mut found: Vec<&Listed> = list.sessions().collect();
        let total = found.len();
        found.retain(|session| query.window.overlaps(session.start, session.end));
        if !words.is_empty() {
            prompts.read_all(&found)?;
            found.retain(|session| words.are_all_in(session, prompts));
        }
        let order = |session: &&'t Listed| (Reverse(query.sort.rank(session)), &session.id);
        let end = query.offset.saturating_add(query.limit).min(found.len());
        if end < found.len() {
            found.select_nth_unstable_by_key(end, order);
        }
        found[..end].sort_unstable_by_key(order);

        let page = found[..end].iter().skip(query.offset).map(|&session| {
            Ok(ListedSession {
                id: &session.id,
                project: &session.project,
                title: session.title.as_deref(),
                first_prompt: prompts.first(session)?,
                start: Timestamp(session.start),
                end: Timestamp(session.end),
                turns: session.turns,
                agents: session.agents.len(),
                tasks: session.agents.iter().filter_map(|agent| agent.task.as_deref()).take(LISTED_TASKS).collect(),
                running_agents: session.running_agents,
                busy: session.busy,
                cost_usd: Usd(session.cost),
                unattributed_cost_usd: Usd(session.unattributed),
                incomplete: session.incomplete,
                matches: words.matches_in(session, prompts),
            })
        });
        Ok(SessionList { version: list.version, total, found: found.len(), sessions: page.collect::<Result<_>>()? })
    }
}

impl SessionOrder {
    /// The highest comes first.
    fn rank(self, session: &Listed) -> i128 {
        match self {
            SessionOrder::Latest if session.busy => i128::from(i64::MAX) + i128::from(session.start.0),
            SessionOrder::Latest => session.end.0.into(),
            SessionOrder::Oldest => -i128::from(session.start.0),
            SessionOrder::Cost => (session.cost + session.unattributed).0 as i128,
            SessionOrder::Duration => i128::from(session.end.0) - i128::from(session.start.0),
        }
    }
}
