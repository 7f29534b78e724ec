//! Every stored session, in as few bytes as listing and searching need.

use std::{collections::BTreeSet, sync::Arc};

use super::Version;
use crate::{
    engine::history::Summary,
    model::fact::CodingAgent,
    model::units::{Map, Money, Str, Time},
    store::FamilyId,
};

#[derive(Clone, Debug, Default)]
pub struct SessionList {
    pub version: Version,
    families: Map<FamilyId, Arc<[Listed]>>,
}

/// The part of a [`Summary`] that is kept for as long as somebody reads the list.
#[derive(Clone, Debug)]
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

    pub(super) fn put(&mut self, family: FamilyId, sessions: Vec<Summary>) {
        self.families.insert(family, sessions.into_iter().map(|session| Listed::of(family, session)).collect());
    }

    pub(super) fn remove(&mut self, family: FamilyId) {
        self.families.remove(&family);
    }
}

impl Listed {
    fn of(family: FamilyId, session: Summary) -> Listed {
        let branches: BTreeSet<&str> =
            session.shares.iter().filter_map(|share| Some(&***share.branch.as_ref()?)).collect();
        Listed {
            family,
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
}
