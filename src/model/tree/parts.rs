//! The tree, as every output reads it. Its parts refer to each other by their place in its lists.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::model::{
    fact::{Counts, Outcome},
    units::{Key, Money, Name, Spend, Str, Time, Tokens, Window},
};

/// A family of sessions: those that share history, an agent or a message.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub sessions: Vec<Session>,
    /// Oldest first.
    pub turns: Vec<Turn>,
    /// A parent comes before its children.
    pub agents: Vec<Agent>,
    /// A round comes before those that it started.
    pub rounds: Vec<Round>,
    pub workflows: Vec<Workflow>,
    /// Oldest first.
    pub messages: Vec<Message>,
    pub remainders: Vec<Remainder>,
    pub calls: Vec<Call>,
    pub tools: Vec<Tool>,
    /// The models that were used and have no price.
    pub unpriced: BTreeSet<Name>,
    /// Spend is added up over this span of time only.
    pub window: Window,
    /// When the tree will next change without a new fact.
    pub changes_at: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct Session {
    pub id: Str,
    pub project: Str,
    pub directory: Option<Str>,
    pub releases: Vec<Str>,
    /// The agent types that it was offered.
    pub installed: Vec<(Str, Origin)>,
    pub start: Time,
    pub end: Time,
    pub main: Spend,
    pub agents: Spend,
    pub unattributed: Money,
    /// `None` until Claude Code has written its own total.
    pub balance: Option<Balance>,
}

/// Claude Code's dollars for a session, beside ours for the same calls and their remainder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Balance {
    pub theirs: Money,
    pub ours: Money,
}

/// What turns and rounds have in common.
#[derive(Clone, Debug)]
pub struct Work {
    pub key: Key,
    pub trigger: Trigger,
    pub status: Status,
    pub start: Time,
    /// Its own last sign of life.
    pub end: Time,
    /// The last sign of life in it or in anything that it started.
    pub tree_end: Time,
    /// It, or something that it started, is running.
    pub busy: bool,
    /// It will never change again.
    pub closed: bool,
    /// The spans of time in which it worked, without the waits between them.
    pub stretches: Vec<(Time, Time)>,
    /// The prompt or message that began it.
    pub opening: Option<Place>,
    pub calls: Range<usize>,
    pub tools: Range<usize>,
    pub spend: Spend,
    pub tree_cost: Money,
    /// The size of its last call's input.
    pub context_tokens: u64,
    /// The rounds that it started itself.
    pub started: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Turn {
    pub session: usize,
    pub number: usize,
    /// All the rounds that belong to it, at any depth.
    pub rounds: Vec<usize>,
    pub previous: Option<usize>,
    pub work: Work,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub id: Str,
    pub session: usize,
    /// `None` is the main conversation.
    pub parent: Option<usize>,
    /// 1 for the main conversation's own agents.
    pub depth: usize,
    pub agent_type: Str,
    pub origin: Origin,
    /// False while neither its profile nor the call that started it has been read.
    pub identified: bool,
    pub name: Option<Str>,
    pub description: Option<Str>,
    pub workflow: Option<usize>,
    pub phase: Option<Str>,
    /// Of its latest call.
    pub model: Option<Name>,
    pub context_tokens: u64,
    /// Never empty.
    pub rounds: Vec<usize>,
    pub spend: Spend,
    pub tree_cost: Money,
}

#[derive(Clone, Debug)]
pub struct Round {
    pub agent: usize,
    pub number: usize,
    pub turn: usize,
    /// The turn or round within whose tree it lies.
    pub parent: Owner,
    pub started_by: Party,
    /// The tool call that started it.
    pub tool: Option<usize>,
    /// It lies within no other round of its own agent.
    pub outermost: bool,
    /// It is running, and has been ordered to stop.
    pub stop_requested: bool,
    pub work: Work,
}

#[derive(Clone, Debug)]
pub struct Workflow {
    pub run: Str,
    pub name: Str,
    /// In the order in which they started.
    pub agents: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub time: Time,
    pub session: usize,
    /// The SendMessage call.
    pub tool: usize,
    pub from: Party,
    pub to: Option<Party>,
    pub delivered: bool,
    pub sent_in: Owner,
    pub received_in: Option<Owner>,
}

/// What Claude Code counted for one model, and no transcript holds.
#[derive(Clone, Debug)]
pub struct Remainder {
    pub key: Key,
    pub session: usize,
    pub time: Time,
    pub model: Name,
    pub tokens: Tokens,
    pub cost: Money,
    pub priced: bool,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub key: Key,
    pub model: Name,
    pub start: Time,
    /// Of its first line: the moment at which it is counted.
    pub time: Time,
    pub end: Time,
    pub cost: Money,
    pub counts: Counts,
    pub unpriced_tokens: u32,
    /// Its final output count never reached the disk.
    pub partial: bool,
    /// Its output count was worked out from a notification.
    pub repaired: bool,
    pub compaction: bool,
    pub detail: Option<Box<CallDetail>>,
}

#[derive(Clone, Debug, Default)]
pub struct CallDetail {
    pub id: Str,
    pub request: Option<Str>,
    pub served_by: Option<Str>,
    /// The lines that hold its text.
    pub text: Vec<Place>,
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub key: Key,
    pub name: Name,
    /// Equal for equal inputs.
    pub input: Key,
    pub start: Time,
    /// `start`, while it has no result.
    pub end: Time,
    pub call: u32,
    pub outcome: Option<ToolOutcome>,
    pub detail: Option<Box<ToolDetail>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolOutcome {
    Ok,
    Error,
}

#[derive(Clone, Debug)]
pub struct ToolDetail {
    pub id: Str,
    pub input: Place,
    pub output: Option<Place>,
}

/// Where a line was last read. The store knows each source's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub source: i64,
    pub offset: u64,
    pub line: Key,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    Turn(usize),
    Round(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Party {
    /// Of this session.
    Main(usize),
    Agent(usize),
}

/// An enum whose variants have public names, the same in every output.
macro_rules! named {
    ($name:ident { $($variant:ident = $text:literal),* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name { $(#[serde(rename = $text)] $variant),* }

        impl $name {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }
    };
}

named!(Status { Running = "running", Completed = "completed", Failed = "failed", Stopped = "stopped", Abandoned = "abandoned" });
named!(Origin { Builtin = "builtin", Plugin = "plugin", Project = "project", User = "user", Custom = "custom" });
named!(Trigger {
    Prompt = "prompt",
    Spawn = "spawn",
    Message = "message",
    Resume = "resume",
    Notification = "notification",
    Schedule = "schedule",
    Compaction = "compaction",
    Warmup = "warmup",
    Continuation = "continuation"
});

impl From<Outcome> for Status {
    fn from(outcome: Outcome) -> Status {
        match outcome {
            Outcome::Completed => Status::Completed,
            Outcome::Failed => Status::Failed,
            Outcome::Stopped => Status::Stopped,
            Outcome::Abandoned => Status::Abandoned,
        }
    }
}

impl Tree {
    pub fn work(&self, owner: Owner) -> &Work {
        match owner {
            Owner::Turn(turn) => &self.turns[turn].work,
            Owner::Round(round) => &self.rounds[round].work,
        }
    }

    /// Every turn, then every round.
    pub fn owners(&self) -> impl Iterator<Item = Owner> + use<> {
        (0..self.turns.len()).map(Owner::Turn).chain((0..self.rounds.len()).map(Owner::Round))
    }

    pub fn party(&self, owner: Owner) -> Party {
        match owner {
            Owner::Turn(turn) => Party::Main(self.turns[turn].session),
            Owner::Round(round) => Party::Agent(self.rounds[round].agent),
        }
    }

    pub fn turn_of(&self, owner: Owner) -> usize {
        match owner {
            Owner::Turn(turn) => turn,
            Owner::Round(round) => self.rounds[round].turn,
        }
    }

    pub fn session_of(&self, party: Party) -> usize {
        match party {
            Party::Main(session) => session,
            Party::Agent(agent) => self.agents[agent].session,
        }
    }

    /// The agent's id, or `main`.
    pub fn id_of(&self, party: Party) -> &str {
        match party {
            Party::Main(_) => "main",
            Party::Agent(agent) => &self.agents[agent].id,
        }
    }

    /// The agent's id, or the session's.
    pub fn caller(&self, party: Party) -> &Str {
        match party {
            Party::Main(session) => &self.sessions[session].id,
            Party::Agent(agent) => &self.agents[agent].id,
        }
    }

    /// The agent's type, or `(main)`.
    pub fn type_of(&self, party: Party) -> &str {
        match party {
            Party::Main(_) => super::MAIN,
            Party::Agent(agent) => &self.agents[agent].agent_type,
        }
    }

    /// The agent's origin, or `(main)`.
    pub fn origin_of(&self, party: Party) -> &'static str {
        match party {
            Party::Main(_) => super::MAIN,
            Party::Agent(agent) => self.agents[agent].origin.name(),
        }
    }

    pub fn parent_of(&self, agent: &Agent) -> Party {
        agent.parent.map_or(Party::Main(agent.session), Party::Agent)
    }

    pub fn rounds_of<'t>(&'t self, agent: &'t Agent) -> impl DoubleEndedIterator<Item = &'t Round> + Clone {
        agent.rounds.iter().map(|&round| &self.rounds[round])
    }

    pub fn first_round(&self, agent: &Agent) -> &Round {
        &self.rounds[agent.rounds[0]]
    }

    /// An agent has the status of this round.
    pub fn last_round(&self, agent: &Agent) -> &Round {
        &self.rounds[agent.rounds[agent.rounds.len() - 1]]
    }

    /// Its calls within the window.
    pub fn calls_of(&self, work: &Work) -> impl DoubleEndedIterator<Item = &Call> {
        self.calls[work.calls.clone()].iter().filter(|call| self.window.contains(call.time))
    }

    /// Its tool calls within the window.
    pub fn tools_of(&self, work: &Work) -> impl DoubleEndedIterator<Item = &Tool> {
        self.tools[work.tools.clone()].iter().filter(|tool| self.window.contains(tool.start))
    }

    pub fn tool_counts(&self, agent: &Agent) -> BTreeMap<&str, u64> {
        let mut counts = BTreeMap::new();
        for tool in self.rounds_of(agent).flat_map(|round| self.tools_of(&round.work)) {
            *counts.entry(tool.name.as_str()).or_default() += 1;
        }
        counts
    }

    /// Whether it, or anything that it started, worked within the window.
    pub fn in_window(&self, work: &Work) -> bool {
        self.window.overlaps(work.start, work.tree_end)
    }
}

impl Work {
    /// `None` while it runs.
    pub fn ended(&self) -> Option<Time> {
        (self.status != Status::Running).then_some(self.end)
    }

    pub fn duration(&self) -> Duration {
        self.end.since(self.start)
    }
}

impl Turn {
    pub fn id(&self) -> String {
        self.work.key.to_string()
    }

    pub fn trace_id(&self) -> u128 {
        u128::from(self.work.key.0) << 64 | u128::from(self.work.key.with("trace").0)
    }

    pub fn trace_id_hex(&self) -> String {
        format!("{:032x}", self.trace_id())
    }
}

impl Session {
    /// Its main conversation and its agents, without the remainder.
    pub fn cost(&self) -> Money {
        self.main.cost + self.agents.cost
    }
}

impl Call {
    pub fn spend(&self) -> Spend {
        Spend {
            calls: 1,
            tokens: self.counts.tokens(),
            cost: self.cost,
            unpriced_tokens: self.unpriced_tokens.into(),
            partial_calls: self.partial.into(),
        }
    }
}
