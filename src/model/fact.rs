//! Facts: what a line says, in words that hold for every release of Claude Code.
//!
//! They are the store's format, encoded by position. Add variants only at the end of an enum, and never change one
//! that has been released. They hold no prompt, answer, message, or tool input or output: only keys of those.

use serde::{Deserialize, Serialize};

use crate::model::units::{Key, Str, Time, Tokens};

/// The facts from one stretch of one file that belong to one session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub session: Str,
    /// Whose file it is; `None` for the main conversation's.
    pub agent: Option<Str>,
    /// The workflow run in whose folder the file lies.
    pub run: Option<Str>,
    pub facts: Vec<Fact>,
}

/// Hearing a fact twice changes nothing, so a file can always be read again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    /// The line's identity, the same in every copy of it.
    pub line: Key,
    pub time: Option<Time>,
    /// Where the line starts in its file.
    pub offset: u64,
    pub speaker: Speaker,
    pub kind: FactKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Speaker {
    /// The one whose file it is.
    Owner,
    /// An agent without an id, known only by the line that this one follows.
    Chain { follows: Option<Key> },
    /// An agent's line, repeated in its parent's file.
    Echo(Str),
    /// An agent that writes into another's file.
    Agent(Str),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FactKind {
    /// Only keeps a chain unbroken.
    Nothing,
    WorkingDirectory(Str),
    Release(Str),
    /// When the file itself was made.
    FileCreated(Time),
    /// This session's main conversation is a teammate in a pane of its own.
    Teammate {
        name: Str,
        team: Str,
    },
    /// The session that this one was copied from.
    CopiedFrom(Str),
    /// The agent types on offer.
    Installed(Vec<(Str, bool)>),
    Opening(Opening),
    /// A request to the model begins.
    Request(Key),
    Reply(Reply),
    ToolResult(ToolResult),
    Ending(Outcome),
    /// The reply before this line broke off, so its output count is not final.
    StreamCut,
    /// A new process took the session over.
    Resumed,
    /// The next reply is the parent's, which this fork inherits.
    Fork,
    Notice(Notice),
    /// A message from another session arrived.
    Received(Key),
    /// This tool call started a round of this agent.
    Started {
        agent: Str,
        tool: Key,
    },
    Profile(Profile),
    /// An agent's entry in its workflow's journal.
    Journal {
        agent: Str,
        label: Option<Str>,
        phase: Option<Str>,
        outcome: Option<Outcome>,
    },
    Workflow {
        name: Option<Str>,
        ended: Option<Time>,
    },
    /// The head of a chain of lines that record a call beside the conversation.
    CompactionRequest {
        agent: Option<Str>,
        model: Str,
    },
    CompactionResponse {
        request: Option<Str>,
        usage: Usage,
        whole: bool,
    },
    Total(Total),
    /// The type that an agent's own replies give it.
    AgentType(Str),
}

/// A line that sets a conversation to work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub kind: OpeningKind,
    /// The key of the prompt or message, to find the tool call that sent it.
    pub text: Key,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum OpeningKind {
    /// Bare text: the user's prompt in the main conversation, an agent's task in its own.
    Prompt,
    /// A slash command, which is a prompt only if the model answers it.
    Command,
    Warmup,
    /// A message that woke the recipient. `None` is the main conversation, or another session.
    Message {
        from: Option<Str>,
    },
    /// Mail from a teammate, which can also reach one who is busy.
    Mail {
        from: Str,
        shutdown: bool,
    },
    /// Word that other work has ended.
    Report,
    Schedule,
    /// Anything else that the model may answer, such as a hook's feedback.
    Other,
}

/// One line of a model response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub id: Str,
    pub request: Option<Str>,
    /// Matches a [`FactKind::Request`].
    pub attempt: Option<Key>,
    /// The model that was asked for, which is the one that is charged.
    pub model: Str,
    /// The model that answered, if it goes by another name.
    pub served_by: Option<Str>,
    pub usage: Usage,
    pub stop: Stop,
    /// In this release, a notice's total is the last call's context plus its final output.
    pub notice_repairs: bool,
    pub plugin: bool,
    pub has_text: bool,
    pub tools: Vec<ToolUse>,
}

/// What a reply's line says of how it ended, from least to most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stop {
    /// The stream had not ended, so the output count is a placeholder.
    Streaming,
    /// Whether more follows is open: the release does not say, or the reply met a limit.
    Unsaid,
    /// For tools.
    Paused,
    Answered,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub counts: Counts,
    pub web_searches: u16,
    pub fast: bool,
    pub us_only: bool,
    /// Only where they bear on the price.
    pub iterations: Option<Box<Iterations>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub input: u32,
    pub output: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    /// The part of `cache_write` that is kept for an hour.
    pub cache_write_1h: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Iterations {
    /// The parts of the call's own counts.
    pub messages: Vec<Counts>,
    /// Other models that were consulted, on top of the call's own counts.
    pub advisors: Vec<(Str, Counts)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    pub id: Str,
    pub name: Str,
    /// Equal for equal inputs.
    pub input: Key,
    pub intent: Option<Box<Intent>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Intent {
    Spawn { agent_type: Str, description: Option<Str>, name: Option<Str>, text: Key },
    Resume { agent: Str, text: Key },
    Send { to: Recipient, text: Key, approves_shutdown: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Recipient {
    Main,
    /// An agent's id or name, or another session's name.
    Named(Str),
    Nobody,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub tool: Key,
    pub failed: bool,
    pub effect: Option<Box<Effect>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    /// An agent was started, and goes on by itself.
    Launched {
        agent: Str,
        in_pane: bool,
    },
    /// An agent was waited for. `last_call` is the exact usage of its last call.
    Returned {
        agent: Option<Str>,
        outcome: Outcome,
        last_call: Option<Counts>,
    },
    /// `receipt` matches a [`FactKind::Received`] in another session.
    Sent {
        delivered: bool,
        agent: Option<Str>,
        woke: bool,
        receipt: Option<Key>,
    },
    Workflow {
        run: Str,
        task: Option<Str>,
        name: Option<Str>,
    },
}

/// How work ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    Completed,
    Failed,
    Stopped,
    Abandoned,
}

/// Claude Code's word that a background task has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub task: Str,
    pub outcome: Outcome,
    pub total_tokens: Option<u32>,
    /// Stamped when the task ended, not when the word was delivered.
    pub timely: bool,
}

/// What Claude Code notes about an agent beside its transcript.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub agent_type: Option<Str>,
    pub builtin: Option<bool>,
    pub description: Option<Str>,
    pub name: Option<Str>,
    pub tool: Option<Key>,
    pub parent: Option<Str>,
    pub phase: Option<Str>,
    /// The call that started it returns only once it has ended.
    pub waited_for: bool,
}

/// Claude Code's own count for a session, written when it is left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Total {
    /// Since when it counts. A resumed or forked session goes on counting from the same moment.
    pub since: Time,
    pub usd: f64,
    pub models: Vec<(Str, Tally)>,
}

/// The usage of many calls to one model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub tokens: Tokens,
    pub cache_write_1h: u64,
    pub web_searches: u64,
}

impl Counts {
    pub fn tokens(self) -> Tokens {
        Tokens {
            input: self.input.into(),
            output: self.output.into(),
            cache_read: self.cache_read.into(),
            cache_write: self.cache_write.into(),
        }
    }

    /// The counts that are right from a reply's first line on.
    pub fn context(self) -> [u32; 3] {
        [self.input, self.cache_read, self.cache_write]
    }

    pub fn tally(self, web_searches: u16) -> Tally {
        let cache_write_1h = self.cache_write_1h.min(self.cache_write).into();
        Tally { tokens: self.tokens(), cache_write_1h, web_searches: web_searches.into() }
    }
}

impl Usage {
    /// Counts grow over a reply's lines and a late copy can be blank, so the largest of each is right.
    pub fn raise(&mut self, other: &Usage) {
        let (own, seen) = (&mut self.counts, other.counts);
        if other.iterations.is_some() && (self.iterations.is_none() || seen.output > own.output) {
            self.iterations.clone_from(&other.iterations);
        }
        own.input = own.input.max(seen.input);
        own.output = own.output.max(seen.output);
        own.cache_read = own.cache_read.max(seen.cache_read);
        own.cache_write = own.cache_write.max(seen.cache_write);
        own.cache_write_1h = own.cache_write_1h.max(seen.cache_write_1h);
        self.web_searches = self.web_searches.max(other.web_searches);
        self.fast |= other.fast;
        self.us_only |= other.us_only;
    }
}

impl Tally {
    pub fn zip(self, other: Tally, each: impl Fn(u64, u64) -> u64) -> Tally {
        Tally {
            tokens: self.tokens.zip(other.tokens, &each),
            cache_write_1h: each(self.cache_write_1h, other.cache_write_1h),
            web_searches: each(self.web_searches, other.web_searches),
        }
    }
}

impl Reply {
    /// Tells calls apart. Some gateways give no request id and reuse one message id, so there the counts do.
    pub fn key(&self) -> Key {
        let id = Key::of(&self.id);
        match self.request {
            Some(_) => id,
            None => self.usage.counts.context().iter().fold(id, |key, &count| key.and(count.into())),
        }
    }
}

/// The key under which anything that concerns a session is found.
pub fn session_key(id: &str) -> Key {
    Key::of("session").with(id)
}

pub fn agent_key(id: &str) -> Key {
    Key::of("agent").with(id)
}

impl Batch {
    /// Keys that another session shares only if the two have history, an agent or a message in common.
    pub fn ties(&self) -> Vec<Key> {
        // Old releases' seven-character ids are too short to be unique across sessions.
        let own_agent = self.agent.iter().filter(|id| id.len() > 12).map(|id| agent_key(id));
        let mut ties: Vec<Key> = own_agent.collect();
        ties.extend(self.facts.iter().filter_map(|fact| match &fact.kind {
            FactKind::Reply(reply) if reply.request.is_some() || reply.usage.counts.context() != [0; 3] => {
                Some(reply.key())
            }
            FactKind::Opening(Opening { kind: OpeningKind::Prompt, .. }) if self.agent.is_none() => Some(fact.line),
            FactKind::CopiedFrom(session) => Some(session_key(session)),
            FactKind::Teammate { name, team } => Some(agent_key(&format!("{name}@{team}"))),
            FactKind::Received(receipt) => Some(*receipt),
            FactKind::ToolResult(result) => match result.effect.as_deref()? {
                Effect::Launched { agent, in_pane: true } => Some(agent_key(agent)),
                Effect::Sent { receipt, .. } => *receipt,
                _ => None,
            },
            _ => None,
        }));
        ties.sort_unstable();
        ties.dedup();
        ties
    }
}
