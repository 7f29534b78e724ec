//! Whose rollout it is, and which of its lines were copied from another thread's.

use serde::{Deserialize, Serialize};

use super::{Rollout, Stamp, agents, guardian};
use crate::{
    model::{
        fact::{FactKind, Profile},
        text::clipped,
        units::{Key, Str, Time},
    },
    sources::{
        codex::{
            BUILTIN_TYPES, DEFAULT_TYPE,
            line::{Payload, object, payload_as, unquoted},
        },
        json::{Object, Raw, Text, fields},
        name,
        projects::repository_at,
    },
};

/// The main conversation's address. An agent's is that of its parent, a slash, and its task's name.
pub const ROOT: &str = "/root";
/// The type of a worker of `spawn_agents_on_csv`. Its file adds a colon and the job's id.
const JOB: &str = "agent_job";
/// From this minor release on at the latest, every turn begins with a line that has its id.
const MARKS_TURNS: u32 = 118;
/// An agent keeps the tier that it was started with in 0.145, and follows each change of its session's in 0.155.
const FOLLOWS_TIER: u32 = 151;

fields! {
    struct Meta<'a> {
        "id" id: Text<'a>,
        "session_id" root: Text<'a>,
        "parent_thread_id" parent: Text<'a>,
        "forked_from_id" original: Text<'a>,
        "history_base" history_base: Option<Raw<'a>>,
        "cwd" directory: Text<'a>,
        "cli_version" release: Text<'a>,
        "source" source: Object<Origin<'a>>,
        "git" git: Object<Git<'a>>,
    }

    struct Origin<'a> {
        "subagent" agent: Option<Raw<'a>>,
    }

    struct AgentOrigin<'a> {
        "thread_spawn" spawn: Object<Spawn<'a>>,
        "other" errand: Text<'a>,
    }

    struct Spawn<'a> {
        "parent_thread_id" parent: Text<'a>,
        "agent_path" path: Text<'a>,
        "agent_role" role: Text<'a>,
        "agent_type" older_role: Text<'a>,
        "agent_nickname" nickname: Text<'a>,
    }

    struct Git<'a> {
        "branch" branch: Text<'a>,
        "repository_url" origin: Text<'a>,
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Thread {
    pub id: Str,
    /// The tree's root. Older releases name only the parent, whose own file then leads on to the root.
    pub session: Str,
    is_agent: bool,
    is_known: bool,
    /// For a thread that Codex starts by itself, the one for which it works.
    pub serves: Option<Str>,
    /// For an agent that names no session, the key by which that [awaits](FactKind::Awaits) it: of the first tool call
    /// that a guardian was asked about, or of a worker's job.
    pub awaited_as: Option<Key>,
    /// Its guardian would name no session.
    pub has_nameless_guardian: bool,
    pub path: Option<Str>,
    pub branch: Option<Str>,
    pub directory: Option<Str>,
    /// The first thread of its line of forks. Without turn ids, the keys of prompts and calls begin with it, so that
    /// the tree knows a copy by its original's key.
    pub lineage: Key,
    pub is_fork: bool,
    /// Its history lies in another file, and its totals go on from there.
    pub continues_totals: bool,
    /// The lines at hand are known to be another thread's.
    pub is_in_copy: bool,
}

impl Thread {
    /// All that is known while the file's first line is missing.
    pub fn named(id: &str) -> Thread {
        Thread { id: name(id), session: name(id), lineage: Key::of(id), ..Thread::default() }
    }

    pub fn agent(&self) -> Option<&Str> {
        self.is_agent.then_some(&self.id)
    }

    /// Given the first message of a guardian whose `session_meta` names no parent.
    pub fn find_parent(&mut self, message: &str) {
        if let Some(parent) = message.rsplit_once("Reviewed Codex session id: ").and_then(|(_, rest)| rest.get(..36)) {
            (self.session, self.serves) = (name(parent), Some(name(parent)));
        }
    }

    /// A copy has new timestamps, but its turns keep their ids and their `started_at`.
    pub fn begin_turn(&mut self, start: &Payload) {
        let Some(created) = time_in(&self.id).filter(|_| self.is_fork || self.is_agent) else { return };
        let by_id = start.turn.get().and_then(time_in).map(|began| began < created);
        let by_second = start.started_at.0.map(|second| (second as i64) < created.0 / 1000);
        self.is_in_copy = by_id.or(by_second).unwrap_or(false);
    }
}

impl Rollout {
    /// Only the first is the file's own. Those of the threads that it was copied from can follow.
    pub(super) fn session_meta(&mut self, stamp: Stamp, record: &str) {
        let Some(meta) = payload_as::<Meta>(record) else { return };
        let (thread, Some(id)) = (&mut self.state.thread, meta.id.get()) else { return };
        // The file's own first line may be damaged.
        let is_own = id == thread.id || (!thread.is_known && stamp.offset == 0);
        if !is_own {
            (thread.is_fork, thread.lineage) = (true, Key::of(id));
        }
        if !is_own || thread.is_known {
            return;
        }

        let origin = meta.source.get().and_then(|source| source.agent).map(Raw::get);
        let details = origin.and_then(object::<AgentOrigin>).unwrap_or_default();
        let spawn = details.spawn.get();
        let parent = meta.parent.get().or_else(|| spawn?.parent.get());
        let job = details.errand.get().and_then(|errand| errand.strip_prefix(JOB)?.strip_prefix(':'));
        let minor = meta.release.get().and_then(|release| release.split('.').nth(1)?.parse().ok());
        *thread = Thread {
            directory: meta.directory.get().map(|directory| clipped(directory, 4096).into()),
            id: name(id),
            session: name(
                meta.root.get().filter(|&root| root != id).or(parent).filter(|_| origin.is_some()).unwrap_or(id),
            ),
            is_agent: origin.is_some(),
            is_known: true,
            serves: parent.filter(|_| spawn.is_none()).map(name),
            awaited_as: job.filter(|_| parent.is_none()).map(agents::job_key),
            has_nameless_guardian: minor.is_some_and(|minor| guardian::NAMELESS.contains(&minor)),
            path: spawn.and_then(|spawn| spawn.path.get()).map(name),
            branch: meta.git.get().and_then(|git| git.branch.get()).map(name),
            lineage: Key::of(meta.original.get().unwrap_or(id)),
            is_fork: meta.original.get().is_some(),
            continues_totals: meta.history_base.is_some(),
            is_in_copy: meta.original.get().is_some() && minor >= Some(MARKS_TURNS),
        };

        self.state.calls.awaits_parent = parent.is_none() && details.errand.is("guardian");

        let until = if minor < Some(FOLLOWS_TIER) { stamp.time } else { Some(Time::NEVER) };
        let inherits_tier_until = spawn.and(until);
        let of_thread = match origin {
            Some(origin) => {
                Some(FactKind::Profile(Profile { inherits_tier_until, ..profile(origin, &details, parent) }))
            }
            None => meta.original.get().map(|original| FactKind::CopiedFrom(name(original))),
        };
        let directory = self.state.thread.directory.clone().map(FactKind::WorkingDirectory);
        let release = meta.release.get().map(|release| FactKind::Release(name(release)));
        let address = meta.git.get().and_then(|git| git.origin.get()).filter(|_| origin.is_none());
        let repository = address.and_then(repository_at).map(FactKind::Repository);
        [of_thread, directory, release, repository].into_iter().flatten().for_each(|kind| self.add(stamp, kind));
    }

    /// A thread can be resumed in another directory.
    pub(super) fn note_directory(&mut self, stamp: Stamp, directory: Option<&str>) {
        let thread = &self.state.thread;
        if let Some(other) = directory.filter(|&path| !thread.is_in_copy && thread.directory.as_deref() != Some(path)) {
            let other = self.state.thread.directory.insert(clipped(other, 4096).into()).clone();
            self.add(stamp, FactKind::WorkingDirectory(other));
        }
    }
}

/// `origin` is an object, or a bare word such as `"review"`.
fn profile(origin: &str, details: &AgentOrigin, parent: Option<&str>) -> Profile {
    let spawn = details.spawn.get();
    let agent_type = match (spawn, details.errand.get()) {
        (Some(spawn), _) => name(spawn.role.get().or(spawn.older_role.get()).unwrap_or(DEFAULT_TYPE)),
        (None, Some(errand)) => name(if errand.starts_with(JOB) { JOB } else { errand }),
        (None, None) => name(&unquoted(if origin.starts_with('"') { origin } else { DEFAULT_TYPE })),
    };
    // Its task is encrypted, so its path is all that describes it.
    let path = spawn.and_then(|spawn| spawn.path.get()).and_then(agent_name);
    Profile {
        builtin: (spawn.is_none() || BUILTIN_TYPES.contains(&&*agent_type)).then_some(true),
        agent_type: Some(agent_type),
        name: path.clone().or_else(|| spawn?.nickname.get().map(name)),
        description: path,
        parent: parent.map(name),
        ..Profile::default()
    }
}

/// `lead/tests` for `/root/lead/tests`. `None` for the main conversation.
pub fn agent_name(path: &str) -> Option<Str> {
    path.strip_prefix(ROOT)?.strip_prefix('/').map(name)
}

/// When a UUID of version 7 was made.
fn time_in(id: &str) -> Option<Time> {
    let (high, low) = id.get(..13).filter(|_| id.len() == 36 && id.as_bytes()[14] == b'7')?.split_once('-')?;
    Some(Time(i64::from_str_radix(high, 16).ok()? << 16 | i64::from_str_radix(low, 16).ok()?))
}
