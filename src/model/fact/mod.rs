//! Facts: what a line says, in words that hold for every coding agent and release.
//!
//! They hold no prompt, answer, message, or tool input or output: only keys and sizes of those. They are stored by
//! position, so read `versions.rs` before you change these types.

mod offer;
mod product;
mod reply;
mod ties;
mod usage;
mod versions;

pub use offer::{Offer, OfferKind};
pub use product::{Aim, CommitCommand, Evidence, Lines, PrintedCommit};
pub use reply::{
    Effect, Finish, Intent, MCP_PREFIX, MissReason, Recipient, Reply, Stop, ToolKind, ToolResult, ToolRole, ToolUse,
    mcp_name, mcp_server,
};
use serde::{Deserialize, Serialize};
pub use ties::{agent_key, session_key};
pub use usage::{Advisor, Attempt, Counts, Iterations, MOST_SEARCHES, ModelTotal, ServiceTier, Tally, Total, Usage};
pub use versions::{VERSION, as_version};
use versions::{since_v2, since_v3};

use super::units::{Key, Money, Str, Time, named};

named!(
    /// The program that ran a session.
    #[derive(Default)]
    CodingAgent {
        #[default]
        ClaudeCode = "claude-code",
        Codex = "codex",
    }
);

impl CodingAgent {
    /// It counts side calls, which are in no transcript, in a total of its own.
    pub fn keeps_a_total(self) -> bool {
        self == CodingAgent::ClaudeCode
    }

    /// The value of the label `coding_agent`. The default has none, so that its series stay the ones that they were.
    pub fn label(self) -> Option<&'static str> {
        (self != CodingAgent::default()).then(|| self.name())
    }
}

/// The facts from consecutive lines of one file that belong to one session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    #[serde(deserialize_with = "since_v3")]
    pub coding_agent: CodingAgent,
    pub session: Str,
    /// Whose file it is; `None` for the main conversation's.
    pub agent: Option<Str>,
    /// The workflow run in whose folder the file lies.
    pub run: Option<Str>,
    pub facts: Vec<Fact>,
}

/// Adding a fact to a tree twice changes nothing, so a file can always be read again.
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
    /// The conversation whose file it is.
    Owner,
    /// An agent without an id, known only by the line that this one follows.
    Chain { follows: Option<Key> },
    /// An agent's line, repeated in its parent's file.
    Echo(Str),
    /// An agent that writes into another's file.
    Agent(Str),
    /// Claude Code, which compacts a conversation, and writes the call into a file like an agent's.
    Compactor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FactKind {
    /// A line that says nothing, and is kept because a later line of its chain follows it.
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
    Installed(Vec<InstalledAgent>),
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
        #[serde(deserialize_with = "since_v2")]
        outcome: Option<Outcome>,
        /// As its script declares them.
        #[serde(deserialize_with = "since_v2")]
        phases: Vec<Str>,
    },
    /// The first of the lines that record a compaction in a file of their own. `agent` is the one that was compacted.
    CompactionRequest {
        agent: Option<Str>,
        model: Str,
    },
    CompactionResponse {
        request: Option<Str>,
        usage: Usage,
        /// The response was not aborted.
        whole: bool,
    },
    Total(Total),
    /// The type that an agent's own replies give it.
    AgentType(Str),
    Input(Input),
    Title {
        text: Str,
        by_user: bool,
    },
    /// The session opened or worked on this pull request, such as `shop/web#12`.
    PullRequest(Str),
    /// This session goes on with one that was sent to the background.
    InBackground,
    Aside(Aside),
    /// A hook stopped the work between two calls, so no request was under way.
    EndedByHook,
    /// The line in hand goes on after this one, which need not be the one before it in its file.
    Follows(Key),
    Mail(Mail),
    /// What a workflow's summary says of an agent beyond its journal.
    Listed {
        agent: Str,
        listed: Box<Listed>,
    },
    /// From here on, the main conversation's calls are at this tier.
    Tier(ServiceTier),
    /// The conversation may wait for an agent that no tool call started, and whose first opening has this key or text.
    Awaits(Key),
    /// What the coding agent said that the session had cost so far. It comes from no line.
    RunningTotal(Money),
    /// A list in the main conversation's setup.
    Offered(Vec<Offer>),
    /// The name of a skill or a slash command that was called.
    SkillUsed(Str),
    /// A tool showed the output of a command in the background, and these were in it.
    Printed {
        task: Str,
        commits: Vec<PrintedCommit>,
    },
    /// The name of the repository in which the session began.
    Repository(Str),
}

/// What became of words that the user typed while a turn ran. They begin no turn, and may stand in no other line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Aside {
    /// This line holds a prompt that now waits in the queue.
    Queued,
    /// The running turn was given the queued prompts.
    Delivered,
    /// They left the queue to begin a turn, or to be edited.
    Dequeued,
    /// This line holds words that were typed while approving or refusing a tool call.
    WithResult,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstalledAgent {
    pub agent_type: Str,
    pub builtin: bool,
}

/// Text other than a tool's result that the next call reads.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub kind: InputKind,
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum InputKind {
    Prompt,
    /// From an agent or another session.
    Message,
    /// A notification that other work has ended.
    Report,
    /// What Claude Code adds: attachments, hook output, a skill's text.
    Reminder,
    /// What a compaction leaves in place of the conversation so far.
    Summary,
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
    /// A notification that other work has ended.
    Report,
    Schedule,
    /// Anything else that the model may answer, such as a hook's feedback.
    Other,
}

/// Something that an agent sent has arrived. Where the sender's transcript is absent, nothing else tells of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    /// An agent's id or name.
    pub from: Str,
    /// Among the mail of its line, from 0.
    pub position: u16,
    /// The latest time at which it can have been sent, if the mail says.
    pub sent: Option<Time>,
    /// Set if it is no message, but says that the sender has come to rest.
    pub rest: Option<Outcome>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub agent_type: Option<Str>,
    pub model: Option<Str>,
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub tool_calls: Option<u32>,
    pub context_tokens: Option<u32>,
}

impl Listed {
    /// The keys under which the summary holds the agent's task, and its answer or error.
    pub fn text_keys(agent: &str) -> [Key; 2] {
        ["task", "answer"].map(|text| Key::of(agent).with(text))
    }
}

/// How work ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    #[default]
    Completed,
    Failed,
    Stopped,
    Abandoned,
}

/// Claude Code's notification that a background task has ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub task: Str,
    pub outcome: Outcome,
    pub total_tokens: Option<u32>,
    /// Its line is stamped with the task's end, and not with the later delivery.
    pub stamped_at_end: bool,
    /// The tool call that started the task.
    #[serde(deserialize_with = "since_v2")]
    pub tool: Option<Key>,
    /// How many tool calls the agent has made in all its rounds.
    #[serde(deserialize_with = "since_v2")]
    pub tool_calls: Option<u32>,
    #[serde(deserialize_with = "since_v2")]
    pub at_turn_limit: bool,
    /// For a workflow, how many agents it ran.
    #[serde(deserialize_with = "since_v3")]
    pub agents: Option<u32>,
    /// How long the task ran.
    #[serde(deserialize_with = "since_v3")]
    pub millis: Option<u32>,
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
    /// Its calls are at the [tier](FactKind::Tier) of its session, and follow that tier's changes up to this time.
    #[serde(deserialize_with = "since_v3")]
    pub inherits_tier_until: Option<Time>,
}

impl FactKind {
    /// Whether its figures lie within the limits that `docs/cost.md` states.
    pub fn is_plausible(&self) -> bool {
        match self {
            FactKind::Reply(Reply { usage, .. }) | FactKind::CompactionResponse { usage, .. } => usage.is_plausible(),
            FactKind::Total(total) => total.is_plausible(),
            FactKind::RunningTotal(total) => total.usd() <= usage::MOST_TOTAL_USD,
            _ => true,
        }
    }
}
