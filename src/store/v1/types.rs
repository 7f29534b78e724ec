//! A batch of facts as record version 1 encodes it. Never change these types: released stores hold them.

use serde::Deserialize;

use crate::model::units::{Key, Str, Time};

#[derive(Deserialize)]
pub struct Batch {
    pub session: Str,
    pub agent: Option<Str>,
    pub run: Option<Str>,
    pub facts: Vec<Fact>,
}

#[derive(Deserialize)]
pub struct Fact {
    pub line: Key,
    pub time: Option<Time>,
    pub offset: u64,
    pub speaker: Speaker,
    pub kind: FactKind,
}

#[derive(Deserialize)]
pub enum Speaker {
    Owner,
    Chain { follows: Option<Key> },
    Echo(Str),
    Agent(Str),
}

#[derive(Deserialize)]
pub enum FactKind {
    Nothing,
    WorkingDirectory(Str),
    Release(Str),
    FileCreated(Time),
    Teammate { name: Str, team: Str },
    CopiedFrom(Str),
    Installed(Vec<(Str, bool)>),
    Opening(Opening),
    Request(Key),
    Reply(Reply),
    ToolResult(ToolResult),
    Ending(Outcome),
    StreamCut,
    Resumed,
    Fork,
    Notice(Notice),
    Received(Key),
    Started { agent: Str, tool: Key },
    Profile(Profile),
    Journal { agent: Str, label: Option<Str>, phase: Option<Str>, outcome: Option<Outcome> },
    Workflow { name: Option<Str>, ended: Option<Time> },
    CompactionRequest { agent: Option<Str>, model: Str },
    CompactionResponse { request: Option<Str>, usage: Usage, whole: bool },
    Total(Total),
    AgentType(Str),
}

#[derive(Deserialize)]
pub struct Opening {
    pub kind: OpeningKind,
    pub text: Key,
}

#[derive(Deserialize)]
pub enum OpeningKind {
    Prompt,
    Command,
    Warmup,
    Message { from: Option<Str> },
    Mail { from: Str, shutdown: bool },
    Report,
    Schedule,
    Other,
}

#[derive(Deserialize)]
pub struct Reply {
    pub id: Str,
    pub request: Option<Str>,
    pub attempt: Option<Key>,
    pub model: Str,
    pub served_by: Option<Str>,
    pub usage: Usage,
    pub stop: Stop,
    pub notice_repairs: bool,
    pub plugin: bool,
    pub has_text: bool,
    pub tools: Vec<ToolUse>,
}

#[derive(Deserialize)]
pub enum Stop {
    Streaming,
    Unsaid,
    Paused,
    Answered,
}

#[derive(Deserialize)]
pub struct Usage {
    pub counts: Counts,
    pub web_searches: u16,
    pub fast: bool,
    pub us_only: bool,
    pub iterations: Option<Box<Iterations>>,
}

#[derive(Deserialize)]
pub struct Counts {
    pub input: u32,
    pub output: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    pub cache_write_1h: u32,
}

#[derive(Deserialize)]
pub struct Iterations {
    pub messages: Vec<Counts>,
    pub advisors: Vec<(Str, Counts)>,
}

#[derive(Deserialize)]
pub struct ToolUse {
    pub id: Str,
    pub name: Str,
    pub input: Key,
    pub intent: Option<Box<Intent>>,
}

#[derive(Deserialize)]
pub enum Intent {
    Spawn { agent_type: Str, description: Option<Str>, name: Option<Str>, text: Key },
    Resume { agent: Str, text: Key },
    Send { to: Recipient, text: Key, approves_shutdown: bool },
}

#[derive(Deserialize)]
pub enum Recipient {
    Main,
    Named(Str),
    Nobody,
}

#[derive(Deserialize)]
pub struct ToolResult {
    pub tool: Key,
    pub failed: bool,
    pub effect: Option<Box<Effect>>,
}

#[derive(Deserialize)]
pub enum Effect {
    Launched { agent: Str, in_pane: bool },
    Returned { agent: Option<Str>, outcome: Outcome, last_call: Option<Counts> },
    Sent { delivered: bool, agent: Option<Str>, woke: bool, receipt: Option<Key> },
    Workflow { run: Str, task: Option<Str>, name: Option<Str> },
}

#[derive(Deserialize)]
pub enum Outcome {
    Completed,
    Failed,
    Stopped,
    Abandoned,
}

#[derive(Deserialize)]
pub struct Notice {
    pub task: Str,
    pub outcome: Outcome,
    pub total_tokens: Option<u32>,
    pub timely: bool,
}

#[derive(Deserialize)]
pub struct Profile {
    pub agent_type: Option<Str>,
    pub builtin: Option<bool>,
    pub description: Option<Str>,
    pub name: Option<Str>,
    pub tool: Option<Key>,
    pub parent: Option<Str>,
    pub phase: Option<Str>,
    pub waited_for: bool,
}

#[derive(Deserialize)]
pub struct Total {
    pub since: Time,
    pub usd: f64,
    pub models: Vec<(Str, Tally)>,
}

#[derive(Deserialize)]
pub struct Tally {
    pub tokens: [u64; 4],
    pub cache_write_1h: u64,
    pub web_searches: u64,
}
