//! All that is known of a family, with repeated lines merged. [`Facts::add`] fills it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Place, gathering::Gathering, transcript::Transcript};
use crate::model::{
    fact::{Notice, Outcome, Profile, Total, Usage},
    units::{Key, Map, Name, Str, Time},
};

/// How much is kept of calls and tool calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Figures,
    /// With Claude Code's ids, and the places of their lines.
    Full,
}

#[derive(Debug, Default)]
pub struct Facts {
    pub(super) sessions: Vec<SessionFacts>,
    pub(super) transcripts: Vec<Transcript>,
    pub(super) agents: Map<Str, AgentFacts>,
    /// What each agent's own replies say that it is.
    pub(super) agent_types: Map<Str, Str>,
    pub(super) runs: Map<Str, RunFacts>,
    /// By the id of the agent's, the workflow's or the command's task.
    pub(super) notices: Map<Str, Vec<NoticeRecord>>,
    /// For each message from another session, the session that received it.
    pub(super) received: Map<Key, usize>,
    pub(super) detail: Detail,
    /// The transcripts and calls added since they were last taken. `None` once anything but routine has been added.
    pub(super) routine: Option<Vec<(usize, usize)>>,
    pub(super) session_index: Map<Str, usize>,
    pub(super) gathering: Gathering,
}

#[derive(Debug, Default)]
pub(super) struct SessionFacts {
    pub id: Str,
    pub directory: Option<Directory>,
    pub releases: BTreeSet<Str>,
    pub created: Option<Time>,
    pub teammate: Option<Teammate>,
    pub copied_from: BTreeSet<Str>,
    /// It goes on with a session that was sent to the background.
    pub in_background: bool,
    /// For each agent type on offer, whether it is built in.
    pub installed: BTreeMap<Str, bool>,
    pub users_title: Option<Str>,
    pub made_up_title: Option<Str>,
    /// Each with the time at which it was first linked.
    pub pull_requests: BTreeMap<Str, Time>,
    /// Oldest first.
    pub totals: Vec<TotalRecord>,
}

/// A working directory. The least is the session's: the main conversation's first, or failing that an agent's.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Directory {
    pub of_agent: bool,
    pub time: Time,
    pub path: Str,
}

/// A teammate in a pane of its own.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Teammate {
    pub name: Str,
    /// `name@team`, which is how its lead knows it.
    pub address: Str,
}

#[derive(Debug)]
pub(super) struct TotalRecord {
    /// The time of the line before it, since it has none of its own.
    pub after: Time,
    pub total: Total,
}

#[derive(Debug)]
pub(super) struct NoticeRecord {
    pub time: Time,
    pub place: Place,
    pub notice: Notice,
}

#[derive(Debug, Default)]
pub(super) struct AgentFacts {
    pub profile: Option<Profile>,
    /// The sessions that hold its profile.
    pub homes: BTreeSet<usize>,
    /// The keys of the tool calls that are said to have started its rounds.
    pub started_by: Vec<Key>,
    pub run: Option<Str>,
    pub plugin: bool,
    pub label: Option<Str>,
    pub phase: Option<Str>,
    pub journal: Option<Outcome>,
}

#[derive(Debug, Default)]
pub(super) struct RunFacts {
    pub name: Option<Str>,
    pub ended: Option<Time>,
    pub outcome: Option<Outcome>,
    pub phases: Vec<Str>,
}

/// A call after which its caller goes on as before.
pub struct RoutineCall {
    /// The agent's id or, for a main conversation, the session's.
    pub caller: Str,
    pub key: Key,
    pub time: Time,
    pub model: Name,
    pub usage: Usage,
}

impl Facts {
    pub fn new(detail: Detail) -> Facts {
        Facts { detail, ..Facts::default() }
    }

    /// The calls added since this was last asked, if nothing else has happened but the use of ordinary tools.
    pub fn take_routine(&mut self) -> Option<Vec<RoutineCall>> {
        let calls = self.routine.replace(Vec::new())?.into_iter().map(|(transcript, call)| {
            let (transcript, call) = (&self.transcripts[transcript], &self.transcripts[transcript].calls[call]);
            RoutineCall {
                caller: transcript.agent.as_ref().unwrap_or(&self.sessions[transcript.session].id).clone(),
                key: call.key,
                time: call.at.time,
                model: call.model.clone(),
                usage: call.usage.clone(),
            }
        });
        Some(calls.collect())
    }

    /// The sessions that others were copied from, and of which there is no fact.
    pub fn missing_originals(&self) -> impl Iterator<Item = &Str> {
        let originals = self.sessions.iter().flat_map(|session| &session.copied_from);
        originals.filter(|&id| !self.session_index.contains_key(id))
    }

    /// Frees memory once no more facts will be added.
    pub fn sealed(mut self) -> Facts {
        self.transcripts.iter_mut().for_each(Transcript::seal);
        Facts { gathering: Gathering::default(), ..self }
    }
}
