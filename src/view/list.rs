//! The list of sessions: filtered, searched, sorted and cut to a page.

use std::{cmp::Reverse, collections::BTreeSet};

use anyhow::Result;
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Bill, Filter, Selection, Timestamp, Usd,
    search::{Match, PromptCache, Words},
};
use crate::{
    engine::{
        history::History,
        trees::{self, Listed, Version},
    },
    model::{
        fact::CodingAgent,
        units::{Map, Str, Window},
    },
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
    /// Those of all the sessions in the store.
    pub coding_agents: BTreeSet<CodingAgent>,
    pub sessions: Vec<ListedSession<'t>>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ListedSession<'t> {
    pub id: &'t str,
    pub coding_agent: CodingAgent,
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
    /// As in a `Session`.
    pub lacks_side_calls: bool,
    /// What its calls cost that fit `since`, `until` and the filters. Null if none was given.
    pub in_period: Option<Bill>,
    /// Where the words of the search were found.
    pub matches: Vec<Match>,
}

#[derive(Clone, Debug)]
pub struct ListQuery {
    pub search: String,
    /// Keeps the sessions that worked within it, and ranks them by what they cost there.
    pub period: Option<PeriodBills>,
    pub sort: SessionOrder,
    pub offset: usize,
    pub limit: usize,
}

/// What each session cost within a window.
#[derive(Clone, Debug)]
pub struct PeriodBills {
    window: Window,
    bills: Map<Str, Bill>,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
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
        let (total, coding_agents) = (found.len(), found.iter().map(|session| session.coding_agent).collect());
        let in_period = |session: &Listed| query.period.as_ref()?.of_session(session);
        found.retain(|session| query.period.is_none() || in_period(session).is_some());
        if !words.is_empty() {
            prompts.read_all(&found)?;
            found.retain(|session| words.are_all_in(session, prompts));
        }
        let order = |session: &&'t Listed| (Reverse(query.sort.rank(session, in_period(session))), &session.id);
        let end = query.offset.saturating_add(query.limit).min(found.len());
        if end < found.len() {
            found.select_nth_unstable_by_key(end, order);
        }
        found[..end].sort_unstable_by_key(order);

        let page = &found[query.offset.min(end)..end];
        let page = page.iter().zip(prompts.first_of_each(page)?).map(|(&session, first_prompt)| ListedSession {
            id: &session.id,
            coding_agent: session.coding_agent,
            project: &session.project,
            title: session.title.as_deref(),
            first_prompt,
            start: Timestamp(session.start),
            end: Timestamp(session.end),
            turns: session.turns,
            agents: session.agents.len(),
            tasks: session.agents.iter().filter_map(|(_, task)| task.as_deref()).take(LISTED_TASKS).collect(),
            running_agents: session.running_agents,
            busy: session.busy,
            cost_usd: Usd(session.cost),
            unattributed_cost_usd: Usd(session.unattributed),
            incomplete: session.incomplete,
            lacks_side_calls: session.lacks_side_calls,
            in_period: in_period(session),
            matches: words.matches_in(session, prompts),
        });
        Ok(SessionList { version: list.version, total, found: found.len(), coding_agents, sessions: page.collect() })
    }
}

impl PeriodBills {
    pub fn of(history: &History, filter: &Filter) -> Result<PeriodBills> {
        let mut bills = Map::default();
        Selection::each_session(history, filter, |session| bills.extend([(session.id.clone(), Bill::of(&session))]))?;
        Ok(PeriodBills { window: history.context.window, bills })
    }

    /// `None` if it did not work in the period, though it may have before and after.
    fn of_session(&self, session: &Listed) -> Option<Bill> {
        let bill = *self.bills.get(&session.id)?;
        let has_cost = bill.spend.calls > 0 || bill.total().0 > 0;
        (has_cost || self.window.contains(session.start) || self.window.contains(session.end)).then_some(bill)
    }
}

impl SessionOrder {
    /// The highest comes first.
    fn rank(self, session: &Listed, in_period: Option<Bill>) -> i128 {
        match self {
            SessionOrder::Latest if session.busy => i128::from(i64::MAX) + i128::from(session.start.0),
            SessionOrder::Latest => session.end.0.into(),
            SessionOrder::Oldest => -i128::from(session.start.0),
            SessionOrder::Cost => in_period.map_or(session.cost + session.unattributed, |bill| bill.total()).0 as i128,
            SessionOrder::Duration => i128::from(session.end.0) - i128::from(session.start.0),
        }
    }
}
