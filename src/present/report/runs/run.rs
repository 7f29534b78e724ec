//! One agent's work, in the figures by which runs are compared.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    model::{
        tree::{Agent, Origin, Party, Place, Status, ToolOutcome, Tree},
        units::{Money, Name, Spend, Str, Time},
    },
    view::Members,
};

/// An agent, with all of its rounds within the report's period.
pub struct Run {
    pub agent: Str,
    pub agent_type: Str,
    pub start: Time,
    pub status: Status,
    pub is_absent: bool,
    pub spend: Spend,
    pub tree_cost: Money,
    pub tree_incomplete: bool,
    /// Without the time between its rounds.
    pub duration: Duration,
    pub largest_context: u64,
    pub model: Option<Name>,
    pub tools: BTreeMap<Name, ToolCount>,
    pub origin: Origin,
    pub directory: Option<Str>,
    /// Where its transcript begins.
    pub opening: Option<Place>,
}

#[derive(Clone, Copy, Default)]
pub struct ToolCount {
    pub calls: u64,
    pub failed: u64,
}

impl Run {
    pub fn all_in(tree: &Tree, members: Members) -> Vec<Run> {
        let agents = tree.agents.keys().filter(|&agent| members.has(tree, Party::Agent(agent)));
        agents.filter_map(|agent| Run::of(tree, &tree.agents[agent])).collect()
    }

    fn of(tree: &Tree, agent: &Agent) -> Option<Run> {
        let works = tree.rounds_of(agent).map(|round| &round.work).filter(|work| tree.in_window(work));
        let mut tools: BTreeMap<Name, ToolCount> = BTreeMap::new();
        for tool in works.clone().flat_map(|work| tree.tools_of(work)) {
            let count = tools.entry(tool.name.clone()).or_default();
            count.calls += 1;
            count.failed += u64::from(tool.outcome == Some(ToolOutcome::Error));
        }
        let contexts = works.clone().flat_map(|work| tree.calls_of(work)).map(|call| call.context_tokens);
        let first = &tree.first_round(agent).work;
        Some(Run {
            agent: agent.id.clone(),
            agent_type: agent.agent_type.clone(),
            start: first.start,
            status: works.clone().next_back()?.status,
            is_absent: tree.is_absent(agent),
            spend: agent.spend,
            tree_cost: agent.tree_cost,
            tree_incomplete: agent.tree_incomplete,
            duration: works.map(|work| work.duration()).sum(),
            largest_context: contexts.max().unwrap_or(0).into(),
            model: agent.model.clone(),
            tools,
            origin: agent.origin,
            directory: tree.sessions[agent.session].directory.clone(),
            opening: first.opening,
        })
    }
}
