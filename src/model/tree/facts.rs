//! All that is known of a family, with repeated lines merged. [`Facts::add`] fills it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    BySession, Place, SessionIndex,
    gathering::Gathering,
    transcript::{CallRecord, Moment, Transcript},
};
use crate::model::{
    fact::{
        CodingAgent, FactKind, Listed, ModelTotal, Notice, OfferKind, Outcome, PrintedCommit, Profile, ServiceTier,
        Total,
    },
    pricing::{BillingIndex, Endpoint},
    units::{Key, Map, Money, Str, Time},
};

/// How much is kept of calls and tool calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Figures, but no work's causes and no call's miss: for a reader that splits the calls itself.
    Totals,
    #[default]
    Figures,
    /// With Claude Code's ids, and the places of their lines.
    Full,
}

#[derive(Debug, Default)]
pub struct Facts {
    pub(super) sessions: BySession<SessionFacts>,
    pub(super) transcripts: Vec<Transcript>,
    pub(super) agents: Map<Str, AgentFacts>,
    /// What each agent's own replies say that it is.
    pub(super) agent_types: Map<Str, Str>,
    pub(super) runs: Map<Str, RunFacts>,
    /// By the id of the agent's, the workflow's or the command's task. Oldest first.
    pub(super) notices: Map<Str, Vec<NoticeRecord>>,
    /// By its task, the commits in a background command's output, and when the last of them was first seen.
    pub(super) printed: Map<Str, (Time, Vec<PrintedCommit>)>,
    /// The agent that a profile, a progress line or a notification names for each tool call.
    pub(super) agents_by_tool: Map<Key, Str>,
    /// By the id or name of its sender.
    pub(super) mail: Map<Str, Vec<MailRecord>>,
    /// For each key of an [awaited](FactKind::Awaits) agent, the transcript that waited for it from each time on.
    pub(super) awaited: BTreeMap<(Key, Time), usize>,
    /// For each message from another session, the session that received it.
    pub(super) received: Map<Key, SessionIndex>,
    pub(super) detail: Detail,
    /// `None` until a builder asks for them, and after a fact that can alter any part of the tree.
    pub(super) additions: Option<Additions>,
    pub(super) session_index: Map<Str, SessionIndex>,
    pub(super) gathering: Gathering,
}

/// Where facts have been added since the tree was last brought up to date.
#[derive(Debug, Default)]
pub(super) struct Additions {
    pub transcripts: BTreeMap<usize, TranscriptAdditions>,
    /// The agents that something was said about, each with the time from which that can matter.
    pub agents: Map<Str, Time>,
}

#[derive(Debug, Default)]
pub(super) struct TranscriptAdditions {
    /// The earliest call that has got a line or a result.
    pub first_call: Option<usize>,
    pub has_loose_result: bool,
}

#[derive(Debug, Default)]
pub(super) struct SessionFacts {
    pub id: Str,
    pub coding_agent: CodingAgent,
    pub billing: BillingIndex,
    pub directory: Option<Directory>,
    /// That one, and all that it or its agents have gone to.
    pub directories: BTreeSet<Str>,
    /// As its transcript names it, which outlasts the checkout.
    pub repository: Option<Str>,
    pub releases: BTreeSet<Str>,
    pub created: Option<Time>,
    pub teammate: Option<Teammate>,
    pub copied_from: BTreeSet<Str>,
    /// The time of its last copied line.
    pub copied_until: Option<Time>,
    /// It goes on with a session that was sent to the background.
    pub in_background: bool,
    /// For each agent type on offer, whether it is built in.
    pub installed: BTreeMap<Str, bool>,
    /// The bytes of each skill, server and agent in each list of the setup.
    pub offers: BTreeMap<(OfferKind, Str, Key), u32>,
    pub used_skills: BTreeSet<Str>,
    pub users_title: Option<Str>,
    pub made_up_title: Option<Str>,
    /// Its tier from each time on.
    pub tiers: BTreeMap<Time, ServiceTier>,
    /// Each with the time at which it was first linked.
    pub pull_requests: BTreeMap<Str, Time>,
    /// Oldest first.
    pub totals: Vec<TotalRecord>,
    pub running_totals: BTreeMap<Time, Money>,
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

#[derive(Debug)]
pub(super) struct MailRecord {
    /// When it was sent, or failing that when it arrived.
    pub time: Time,
    pub arrived: Time,
    /// The transcript that it arrived in.
    pub transcript: usize,
    pub place: Place,
    pub position: u16,
    /// Set if it says that its sender has come to rest.
    pub rest: Option<Outcome>,
}

#[derive(Debug, Default)]
pub(super) struct AgentFacts {
    pub profile: Option<Profile>,
    /// The sessions that hold its profile.
    pub homes: BTreeSet<SessionIndex>,
    /// The keys of the tool calls that are said to have started its rounds.
    pub started_by: Vec<Key>,
    pub run: Option<Str>,
    pub plugin: bool,
    pub label: Option<Str>,
    pub phase: Option<Str>,
    pub journal: Option<Outcome>,
    pub listed: Option<(Listed, Place)>,
}

#[derive(Debug, Default)]
pub(super) struct RunFacts {
    pub name: Option<Str>,
    pub ended: Option<Time>,
    pub outcome: Option<Outcome>,
    pub phases: Vec<Str>,
    /// The ids of those that any file names.
    pub agents: BTreeSet<Str>,
}

impl SessionFacts {
    /// A total names the ids that were asked for. If none is regional, a reply's regional id is only a gateway's word.
    pub fn endpoint_of(&self, call: &CallRecord) -> Endpoint {
        let is_regional = |counted: &ModelTotal| Endpoint::of(&counted.model, "") == Endpoint::Regional;
        let covering = || self.totals.get(self.totals.partition_point(|record| record.after < call.at.order));
        match call.endpoint {
            Endpoint::Regional if covering().is_some_and(|by| !by.total.models.iter().any(is_regional)) => {
                Endpoint::Cloud
            }
            endpoint => endpoint,
        }
    }

    /// Takes a fact about the session itself, and returns whether it is news.
    pub fn add(&mut self, kind: FactKind, time: Option<Time>, at: Moment, of_agent: bool) -> bool {
        match kind {
            FactKind::WorkingDirectory(path) => {
                self.directories.insert(path.clone());
                keep_least(&mut self.directory, Directory { of_agent, time: time.unwrap_or(Time::NEVER), path })
            }
            FactKind::Release(release) => self.releases.insert(release),
            FactKind::FileCreated(created) => keep_least(&mut self.created, created),
            FactKind::Teammate { name, team } => {
                set(&mut self.teammate, Teammate { address: format!("{name}@{team}").into(), name })
            }
            FactKind::CopiedFrom(original) => {
                let until = time.max(self.copied_until);
                self.copied_from.insert(original) | (std::mem::replace(&mut self.copied_until, until) != until)
            }
            FactKind::Tier(tier) => self.tiers.insert(at.time, tier) != Some(tier),
            FactKind::Repository(name) => keep_least(&mut self.repository, name),
            FactKind::InBackground => !std::mem::replace(&mut self.in_background, true),
            FactKind::Title { text, by_user: true } => set(&mut self.users_title, text),
            FactKind::Title { text, by_user: false } => set(&mut self.made_up_title, text),
            FactKind::PullRequest(name) => {
                let first = self.pull_requests.entry(name).or_insert(Time::NEVER);
                std::mem::replace(first, at.time.min(*first)) > at.time
            }
            FactKind::Installed(types) => types.into_iter().fold(false, |is_news, one| {
                is_news | (self.installed.insert(one.agent_type, one.builtin) != Some(one.builtin))
            }),
            FactKind::Offered(offers) => offers.into_iter().fold(false, |is_news, offer| {
                let key = (offer.kind, offer.name, offer.listing);
                let is_larger = self.offers.get(&key).is_none_or(|&bytes| bytes < offer.bytes);
                self.offers.extend(is_larger.then_some((key, offer.bytes)));
                is_news | is_larger
            }),
            FactKind::SkillUsed(skill) => self.used_skills.insert(skill),
            FactKind::Total(total) if self.totals.iter().all(|known| known.total != total) => {
                let place = self.totals.partition_point(|known| known.after <= at.order);
                self.totals.insert(place, TotalRecord { after: at.order, total });
                true
            }
            _ => false,
        }
    }
}

/// Returns whether the slot has changed.
fn set<T: PartialEq>(slot: &mut Option<T>, value: T) -> bool {
    let differs = slot.as_ref() != Some(&value);
    *slot = Some(value);
    differs
}

/// Returns whether the slot has changed.
fn keep_least<T: Ord>(slot: &mut Option<T>, value: T) -> bool {
    slot.as_ref().is_none_or(|known| value < *known) && set(slot, value)
}

impl Facts {
    pub fn new(detail: Detail) -> Facts {
        Facts { detail, ..Facts::default() }
    }

    pub fn has_session(&self, id: &str) -> bool {
        self.session_index.contains_key(id)
    }

    /// The sessions' working directories.
    pub fn directories(&self) -> impl Iterator<Item = &Str> {
        self.whereabouts().flat_map(|(_, directories, _)| directories)
    }

    /// Each session's id and working directories, and the sessions that it was copied from.
    pub fn whereabouts(&self) -> impl Iterator<Item = (&Str, &BTreeSet<Str>, &BTreeSet<Str>)> {
        self.sessions.iter().map(|one| (&one.id, &one.directories, &one.copied_from))
    }

    pub fn clear(&mut self) {
        *self = Facts::new(self.detail);
    }

    /// The sessions that others were copied from, and of which there is no fact.
    pub fn missing_originals(&self) -> impl Iterator<Item = &Str> {
        let originals = self.sessions.iter().flat_map(|session| &session.copied_from);
        originals.filter(|&id| !self.session_index.contains_key(id))
    }

    pub(super) fn lacks_original(&self, session: SessionIndex) -> bool {
        self.sessions[session].copied_from.iter().any(|original| !self.has_session(original))
    }

    /// Whether a profile or a tool's result shows that this id is an agent's.
    pub(super) fn is_agent(&self, id: &Str) -> bool {
        let results =
            self.transcripts.iter().flat_map(|transcript| &transcript.tools).filter_map(|tool| tool.result.as_ref());
        let mut named = results.filter_map(|result| result.effect.as_ref()?.agent());
        self.agents.get(id).is_some_and(|known| known.profile.is_some()) || named.any(|agent| agent == id)
    }

    /// The tier of an agent's call at this time. `None` unless the agent inherits its tier.
    pub(super) fn inherited_tier(&self, session: SessionIndex, agent: Option<&Str>, time: Time) -> Option<ServiceTier> {
        let tiers = Some(&self.sessions[session].tiers).filter(|tiers| !tiers.is_empty())?;
        let until = self.agents.get(agent?)?.profile.as_ref()?.inherits_tier_until?;
        Some(*tiers.range(..=time.min(until)).next_back()?.1)
    }

    /// A task's notifications from `first` up to and with `last`.
    pub(super) fn notices_within(&self, task: &str, first: Time, last: Time) -> &[NoticeRecord] {
        let all = self.notices.get(task).map_or(&[][..], Vec::as_slice);
        let later = &all[all.partition_point(|record| record.time < first)..];
        &later[..later.partition_point(|record| record.time <= last)]
    }

    /// Frees memory once no more facts will be added.
    pub fn finished(mut self) -> Facts {
        self.transcripts.iter_mut().for_each(Transcript::finish);
        Facts { gathering: Gathering::default(), ..self }
    }
}
