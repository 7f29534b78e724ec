//! Every stored session, in as few bytes as listing and searching need.

use std::{collections::BTreeSet, sync::Arc};

use super::Version;
use crate::{
    engine::history::Summary,
    model::{
        fact::CodingAgent,
        tree::{Agent, BySession, Tree},
        units::{Map, Money, Name, Str, Time},
    },
    store::FamilyId,
};

#[derive(Clone, Debug, Default)]
pub struct SessionList {
    pub version: Version,
    families: Map<FamilyId, Arc<[Listed]>>,
}

/// The part of a [`Summary`] that is kept for as long as somebody reads the list.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub family: FamilyId,
    pub id: Str,
    pub coding_agent: CodingAgent,
    pub project: Str,
    pub title: Option<Str>,
    pub start: Time,
    pub end: Time,
    pub turns: u64,
    /// Each one's id and task.
    pub agents: Box<[(Str, Option<Str>)]>,
    pub agent_types: Box<[Str]>,
    pub branches: Box<[Str]>,
    pub running_agents: u64,
    pub busy: bool,
    pub cost: Money,
    pub unattributed: Money,
    pub incomplete: bool,
    pub lacks_side_calls: bool,
}

impl SessionList {
    /// In no particular order.
    pub fn sessions(&self) -> impl Iterator<Item = &Listed> {
        self.families.values().flat_map(|sessions| sessions.iter())
    }

    pub(super) fn put(&mut self, family: FamilyId, sessions: Vec<Listed>) {
        self.families.insert(family, sessions.into_iter().map(|session| Listed { family, ..session }).collect());
    }

    pub(super) fn remove(&mut self, family: FamilyId) {
        self.families.remove(&family);
    }
}

impl Listed {
    pub fn of(session: Summary) -> Listed {
        let branches: BTreeSet<&str> =
            session.shares.iter().filter_map(|share| Some(&***share.branch.as_ref()?)).collect();
        Listed {
            family: session.family,
            branches: branches.into_iter().map(Str::from).collect(),
            id: session.id,
            coding_agent: session.coding_agent,
            project: session.project,
            title: session.title,
            start: session.start,
            end: session.end,
            turns: session.turns,
            agents: session.agents.into(),
            agent_types: session.runs.into_iter().map(|runs| runs.agent_type).collect(),
            running_agents: session.running_agents,
            busy: session.busy,
            cost: session.spend.cost,
            unattributed: session.unattributed,
            incomplete: session.incomplete,
            lacks_side_calls: session.lacks_side_calls,
        }
    }

    /// The same as from the tree's summaries, which would split each call by cause. Their family is not filled in.
    pub fn all_in(tree: &Tree) -> Vec<Listed> {
        let mut agents: BySession<Vec<&Agent>> = tree.sessions.iter().map(|_| Vec::new()).collect();
        tree.agents.iter().for_each(|agent| agents[agent.session].push(agent));
        let mut branches: BySession<Vec<&Name>> = tree.sessions.iter().map(|_| Vec::new()).collect();
        for party in tree.parties() {
            let own = &mut branches[tree.session_of(party)];
            let calls = tree.owners_of(party).flat_map(|owner| tree.calls_of(tree.work(owner)));
            for branch in calls.filter_map(|call| call.branch.as_ref()) {
                own.extend((own.last() != Some(&branch)).then_some(branch));
            }
        }
        let listed = tree.listed_sessions().map(|(index, session)| {
            let types = BTreeSet::from_iter(agents[index].iter().map(|agent| (&agent.agent_type, agent.origin)));
            Listed {
                family: FamilyId::default(),
                id: session.id.clone(),
                coding_agent: session.coding_agent,
                project: session.project.clone(),
                title: session.title.clone(),
                start: session.start,
                end: session.end,
                turns: session.turns.len() as u64,
                agents: agents[index].iter().map(|agent| (agent.id.clone(), agent.description.clone())).collect(),
                agent_types: types.into_iter().map(|(agent_type, _)| agent_type.clone()).collect(),
                branches: BTreeSet::from_iter(&branches[index]).into_iter().map(|name| name.as_str().into()).collect(),
                running_agents: session.running_agents,
                busy: session.busy,
                cost: session.cost(),
                unattributed: session.unattributed,
                incomplete: session.incomplete,
                lacks_side_calls: session.lacks_side_calls,
            }
        });
        listed.collect()
    }
}
