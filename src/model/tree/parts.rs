//! The tree, as every output reads it. Its parts refer to each other by their index in its lists.
//!
//! The main conversation works in turns, and an agent in rounds. Three types let one rule serve both:
//!
//! | Type      | Answers                           | For the main conversation | For an agent   |
//! |-----------|-----------------------------------|---------------------------|----------------|
//! | [`Party`] | Who works, sends or receives?     | `Party::Main`             | `Party::Agent` |
//! | [`Owner`] | Which turn or round holds a call? | `Owner::Turn`             | `Owner::Round` |
//! | [`Work`]  | What happened in it?              | `Turn::work`              | `Round::work`  |
//!
//! [`Tree::work`] gives an owner's work, and [`Tree::party`] its party.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use typed_index_collections::TiVec;

use super::{
    AgentIndex, BySession, Call, CallIndex, Lists, RoundIndex, SessionIndex, Tool, ToolCallIndex, TurnIndex,
    WorkflowIndex,
};
use crate::model::{
    causes::{Causes, ContextStack},
    fact::{CodingAgent, OfferKind, Outcome},
    pricing::{PriceBasis, Prices, normalize},
    units::{Key, Map, Money, Name, Spend, Str, Time, Tokens, Window, named},
};

/// A family of sessions: those that share history, an agent or a message.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub sessions: BySession<Session>,
    /// Oldest first.
    pub turns: TiVec<TurnIndex, Turn>,
    /// A parent comes before its children.
    pub agents: TiVec<AgentIndex, Agent>,
    /// A round comes before those that it started.
    pub rounds: TiVec<RoundIndex, Round>,
    pub workflows: TiVec<WorkflowIndex, Workflow>,
    /// Oldest first.
    pub messages: Vec<Message>,
    pub remainders: Vec<Remainder>,
    /// Those that are known to hold nothing, though a store with other facts may find something under their keys. A key
    /// can be here several times, and among `remainders` too.
    pub empty_remainders: Vec<Remainder>,
    /// The `lasting_key` and the time of each copied call that its fork has dated anew. A store without the original
    /// takes it for a call of the fork's.
    pub redated_copies: Vec<(Key, Time, SessionIndex)>,
    pub calls: Lists<CallIndex, Call>,
    pub tools: Lists<ToolCallIndex, Tool>,
    /// The turns and rounds that have not closed.
    pub open: BTreeSet<Owner>,
    /// The causes of the turns and rounds that began in each hour, by that hour's start.
    pub hourly_causes: BTreeMap<Time, Causes>,
    /// The models that were used and have no price.
    pub unpriced: BTreeSet<Name>,
    /// Spend is added up over this span of time only.
    pub window: Window,
    /// Those that it was built with.
    pub prices: Arc<Prices>,
    /// The context that each fork began with, by its first call.
    pub(super) inherited: Map<CallIndex, ContextStack>,
    /// When the tree will next change without a new fact.
    pub changes_at: Option<Time>,
    pub changes: Changes,
}

/// What may have changed when the tree was last built or grown. Whoever follows a tree needs to look only at this.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// The tree was built anew, so all of it is listed, and anything may have been removed.
    pub is_whole: bool,
    /// A turn, round or message has been removed.
    pub has_removals: bool,
    /// Each with the first of its calls that may have changed, itself or in its tool calls. An agent changes with its
    /// rounds.
    pub works: BTreeMap<Owner, CallIndex>,
    /// The messages from this one on.
    pub first_message: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Session {
    pub id: Str,
    pub coding_agent: CodingAgent,
    pub price_basis: PriceBasis,
    pub project: Str,
    /// By its `origin`, which all its clones share.
    pub repository: Option<Str>,
    /// The name that the user gave it, or else the one that Claude Code made up.
    pub title: Option<Str>,
    pub directory: Option<Str>,
    /// The sessions that its lines say they were copied from. The tree may lack them.
    pub copied_from: Vec<Str>,
    pub releases: Vec<Str>,
    /// The agent types that it was offered.
    pub installed: Vec<(Str, Origin)>,
    /// The skills, MCP servers and agents in its setup, with their bytes in each list there.
    pub offers: Vec<(OfferKind, Str, u32)>,
    pub used_skills: Vec<Str>,
    /// Each with the time at which it was first linked or opened.
    pub pull_requests: Vec<(Str, Time)>,
    pub start: Time,
    pub end: Time,
    /// Oldest first.
    pub turns: Vec<TurnIndex>,
    /// Of its main conversation and its agents.
    pub causes: Causes,
    pub main: Spend,
    pub agents: Spend,
    pub unattributed: Money,
    /// The bill is known to be too low: a model has no price, or calls are missing that no total has made up for.
    pub incomplete: bool,
    /// The side calls of one of its turns are in no total and no estimate.
    pub lacks_side_calls: bool,
    /// How many of its turns and rounds leave the bill too low.
    pub(super) incomplete_works: usize,
    /// How many of the agents in its turns are busy.
    pub running_agents: u64,
    /// Its main conversation or one of its agents is running.
    pub busy: bool,
    /// Claude Code's totals cover the calls up to this time.
    pub counted_until: Option<Time>,
    /// A total holds less than the calls that it covers, as after a process was killed. What is left of it is then too low.
    pub(super) has_short_total: bool,
    /// `None` until Claude Code has written its own total.
    pub balance: Option<Balance>,
    /// The latest that was stored, with its time.
    pub running_total: Option<(Time, Money)>,
}

/// Claude Code's dollars for a session, beside ours for the same calls and their remainder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Balance {
    pub theirs: Money,
    pub ours: Money,
}

/// What happened in one turn or round: its times, status, calls and cost.
#[derive(Clone, Debug, Default)]
pub struct Work {
    pub key: Key,
    pub trigger: Trigger,
    pub status: Status,
    pub start: Time,
    /// Its own last activity.
    pub end: Time,
    /// The last activity in it or in anything that it started.
    pub tree_end: Time,
    /// It, or something that it started, is running.
    pub busy: bool,
    /// It will never change again.
    pub closed: bool,
    /// The spans of time in which it worked, without the waits between them.
    pub stretches: Vec<(Time, Time)>,
    /// The prompt or message that began it.
    pub opening: Option<Place>,
    /// The line that says how it ended, such as an API error.
    pub ending: Option<Place>,
    /// It ended because it had used all the turns that it was allowed.
    pub at_turn_limit: bool,
    pub calls: Range<CallIndex>,
    pub tools: Range<ToolCallIndex>,
    pub spend: Spend,
    /// Of its own calls.
    pub causes: Causes,
    pub tree_cost: Money,
    /// `tree_cost` is known to be too low.
    pub tree_incomplete: bool,
    /// The size of its last call's input.
    pub context_tokens: u64,
    /// The rounds that it started itself.
    pub started: Vec<RoundIndex>,
    pub absent_workflows: Vec<AbsentWorkflow>,
}

#[derive(Clone, Debug)]
pub struct Turn {
    pub session: SessionIndex,
    pub number: usize,
    /// All the rounds that belong to it, at any depth.
    pub rounds: Vec<RoundIndex>,
    pub previous: Option<TurnIndex>,
    /// The pull request that it worked towards.
    pub pull_request: Option<Str>,
    pub work: Work,
}

#[derive(Clone, Debug, Default)]
pub struct Agent {
    pub id: Str,
    pub session: SessionIndex,
    /// `None` is the main conversation.
    pub parent: Option<AgentIndex>,
    /// 1 for the main conversation's own agents.
    pub depth: usize,
    pub agent_type: Str,
    pub origin: Origin,
    /// False while neither its profile nor the call that started it has been read.
    pub identified: bool,
    pub name: Option<Str>,
    pub description: Option<Str>,
    pub workflow: Option<WorkflowIndex>,
    pub phase: Option<Str>,
    /// Of its latest call.
    pub model: Option<Name>,
    pub context_tokens: u64,
    /// Never empty.
    pub rounds: Vec<RoundIndex>,
    pub spend: Spend,
    pub tree_cost: Money,
    pub tree_incomplete: bool,
    /// It, or something that it started, is running. This is what makes it a running agent.
    pub busy: bool,
}

#[derive(Clone, Debug)]
pub struct Round {
    pub agent: AgentIndex,
    pub number: usize,
    pub turn: TurnIndex,
    /// The turn or round within whose tree it lies.
    pub parent: Owner,
    pub started_by: Party,
    /// The tool call that started it.
    pub tool: Option<ToolCallIndex>,
    /// It lies within no other round of its own agent.
    pub outermost: bool,
    /// It is running, and has been ordered to stop.
    pub stop_requested: bool,
    /// Set if the agent's transcript is absent. The round then has no calls.
    pub reported: Option<Box<Reported>>,
    /// Its calls are those that its parent's file repeats. The last one, with its answer, is never among them.
    pub is_echo: bool,
    pub work: Work,
}

/// What the parent was told about a round whose own transcript is absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reported {
    pub tool_calls: Option<u32>,
    pub model: Option<Name>,
    /// The size of its last call's input.
    pub context_tokens: Option<u64>,
    /// Where its task is quoted, if no tool call holds it.
    pub task: Option<Place>,
    pub answer: Option<Answer>,
    /// Nobody was told when it ended. Its `end` is only the last that was heard of it.
    pub end_unknown: bool,
}

/// Where a parent's file holds an agent's answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Notice(Place),
    /// A teammate's notice that it is idle, with its position among the line's mail.
    Mail(Place, u16),
    /// The result of the tool call that started the round.
    Result,
}

/// The agents of a workflow's run of which not even an id is known.
#[derive(Clone, Debug, PartialEq)]
pub struct AbsentWorkflow {
    pub run: Str,
    pub name: Str,
    pub outcome: Option<Status>,
    /// `None` if their number is not known either.
    pub agents: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Workflow {
    pub run: Str,
    pub name: Str,
    /// `None` until it has ended.
    pub outcome: Option<Status>,
    /// As its script declares them, once it has ended.
    pub phases: Vec<Str>,
    /// In the order in which they started.
    pub agents: Vec<AgentIndex>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub time: Time,
    pub session: SessionIndex,
    /// That of its tool call, or of its arrival.
    pub key: Key,
    pub record: MessageRecord,
    pub from: Party,
    pub to: Option<Party>,
    /// The id or name that the sender gave, unless it wrote to the main conversation.
    pub address: Option<Str>,
    pub delivered: bool,
    pub sent_in: Owner,
    pub received_in: Option<Owner>,
}

/// What tells of a message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MessageRecord {
    /// The tool call that sent it.
    Sent(ToolCallIndex),
    /// Its sender's transcript is absent. This line of the recipient's holds it, at this position among its mail.
    Arrived(Place, u16),
}

/// What Claude Code counted for one model, and no transcript holds.
#[derive(Clone, Debug)]
pub struct Remainder {
    pub key: Key,
    pub session: SessionIndex,
    pub time: Time,
    pub model: Name,
    pub tokens: Tokens,
    pub cost: Money,
    pub priced: bool,
    pub basis: Basis,
}

/// What a remainder rests on. It tells which of two stores knows better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    /// With the tokens of all models that no call explains, in this total and those that it goes on from.
    Total { unexplained: u64 },
    /// The running total of that time.
    RunningTotal(Time),
    /// A fork's side calls cannot be told from what it inherited, since its original is missing.
    MissingOriginal,
}

/// Where a line was last read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub coding_agent: CodingAgent,
    /// Names one pass over one file. The store knows its path.
    pub file_id: i64,
    pub offset: u64,
    pub line: Key,
}

/// The index of a turn or round. Every call, tool call and message has exactly one owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner {
    Turn(TurnIndex),
    Round(RoundIndex),
}

/// Who works, sends or receives: a main conversation or an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Party {
    /// Of this session.
    Main(SessionIndex),
    Agent(AgentIndex),
}

named!(#[derive(Default)] Status { Running = "running", #[default] Completed = "completed", Failed = "failed", Stopped = "stopped", Abandoned = "abandoned" });
named!(#[derive(Default)] Origin { Builtin = "builtin", Plugin = "plugin", Project = "project", User = "user", #[default] Custom = "custom" });
named!(#[derive(Default)] Trigger {
    #[default] Prompt = "prompt",
    Spawn = "spawn",
    Message = "message",
    Resume = "resume",
    Notification = "notification",
    Schedule = "schedule",
    Compaction = "compaction",
    Warmup = "warmup",
    Continuation = "continuation"
});

impl Remainder {
    pub fn empty(key: Key, session: SessionIndex, time: Time, model: Name, basis: Basis) -> Remainder {
        Remainder { key, session, time, model, tokens: Tokens::default(), cost: Money::ZERO, priced: true, basis }
    }

    /// Of what a fork inherits on one model. `beginning` stands for where the original's total began.
    pub fn inherited_key(beginning: Key, model: &str) -> Key {
        beginning.with("inherited").with(normalize(model))
    }
}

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
