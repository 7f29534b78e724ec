//! A model response, its tool calls, and their results.

use serde::{Deserialize, Serialize};

use super::{Aim, Counts, Evidence, Outcome, Usage, since_v2, since_v3};
use crate::model::units::{ApiId, Key, Str, named};

/// One line of a model response.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub id: ApiId,
    pub request: Option<ApiId>,
    /// Matches a [`Request`](super::FactKind::Request).
    pub attempt: Option<Key>,
    /// The model that was asked for, which is the one that is charged.
    pub model: Str,
    /// The model that answered, if it goes by another name.
    pub served_by: Option<Str>,
    pub usage: Usage,
    pub stop: Stop,
    /// In this release, a notice's total is the last call's context plus its final output.
    pub notice_repairs: bool,
    /// A plugin defines the agent that made the call.
    pub plugin: bool,
    pub has_text: bool,
    pub tools: Vec<ToolUse>,
    /// Set once the stream has ended. The line's counts are then final.
    #[serde(deserialize_with = "since_v2")]
    pub finish: Option<Finish>,
    /// The size of the line's content. `None` in history that was stored before sizes were kept.
    #[serde(deserialize_with = "since_v2")]
    pub bytes: Option<u32>,
    /// The API's own reason, if it says that the cache was missed.
    #[serde(deserialize_with = "since_v2")]
    pub miss: Option<MissReason>,
    #[serde(deserialize_with = "since_v2")]
    pub branch: Option<Str>,
    /// The skill on whose behalf the call was made.
    #[serde(deserialize_with = "since_v2")]
    pub skill: Option<Str>,
    /// The call summarized the conversation.
    #[serde(deserialize_with = "since_v3")]
    pub compaction: bool,
}

named!(
    /// Why the model stopped, in the API's words.
    Finish {
        EndTurn = "end_turn", ToolUse = "tool_use", MaxTokens = "max_tokens", StopSequence = "stop_sequence",
        Refusal = "refusal", PauseTurn = "pause_turn", ContextWindow = "model_context_window_exceeded", Other = "other",
    }
);

named!(
    /// Why tokens that had been cached were not read from the cache.
    #[derive(Default)]
    MissReason {
        /// The cache's lifetime had passed.
        Idle = "idle",
        Model = "model",
        /// The tool definitions changed.
        Tools = "tools",
        /// The system prompt changed.
        System = "system",
        /// Earlier messages changed.
        Messages = "messages",
        /// Something changed, and the transcript does not say what.
        #[default]
        Changed = "changed",
    }
);

/// What a reply's line says of how it ended, from least to most telling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stop {
    /// The stream had not ended, so the output count is a placeholder.
    #[default]
    Streaming,
    /// Whether more follows is open: the release does not say, or the reply met a limit.
    Unsaid,
    /// The model waits for its tool calls.
    Paused,
    Answered,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    pub id: Str,
    pub name: Str,
    #[serde(deserialize_with = "since_v3")]
    pub kind: ToolKind,
    /// For an MCP tool, the part of its name that all tools of its server share.
    #[serde(deserialize_with = "since_v2")]
    pub server: Option<Str>,
    /// Equal for equal inputs.
    pub input: Key,
    pub intent: Option<Box<Intent>>,
    #[serde(deserialize_with = "since_v3")]
    pub aim: Option<Box<Aim>>,
    #[serde(deserialize_with = "since_v3")]
    pub role: ToolRole,
}

/// What a tool call says of a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToolRole {
    /// The model made it, to get something done.
    #[default]
    Step,
    /// The model made it only to wait, which it does by asking again and again.
    Wait,
    /// A script made it, which is a tool call itself.
    Nested,
}

named!(
    /// What a tool does, whatever its coding agent calls it.
    #[derive(Default)]
    ToolKind {
        #[default]
        Other = "other",
        /// Reads or searches files.
        Read = "read",
        Edit = "edit",
        Shell = "shell",
        /// Starts agents.
        Spawn = "spawn",
        Message = "message",
        Skill = "skill",
        Mcp = "mcp",
    }
);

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
    /// The size of what the model is given.
    #[serde(deserialize_with = "since_v2")]
    pub bytes: u32,
    #[serde(deserialize_with = "since_v3")]
    pub evidence: Option<Box<Evidence>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    /// An agent was started, and goes on by itself.
    Launched {
        agent: Str,
        in_pane: bool,
        /// It is a member of a team, whose rounds end without a notification.
        #[serde(deserialize_with = "since_v2")]
        teammate: bool,
        #[serde(deserialize_with = "since_v2")]
        model: Option<Str>,
    },
    /// An agent was waited for. `last_call` is the exact usage of its last call.
    Returned {
        agent: Option<Str>,
        outcome: Outcome,
        last_call: Option<Counts>,
        #[serde(deserialize_with = "since_v2")]
        tool_calls: Option<u32>,
        #[serde(deserialize_with = "since_v2")]
        model: Option<Str>,
        #[serde(deserialize_with = "since_v2")]
        at_turn_limit: bool,
        /// The tool had begun its work. Otherwise it may have been refused.
        #[serde(deserialize_with = "since_v3")]
        has_run: bool,
    },
    /// `receipt` matches a [`Received`](super::FactKind::Received) in another session.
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
    /// The tool searched the web this often, in a call that no transcript holds.
    Searched {
        count: u16,
    },
    /// A command goes on in the background. A notification of this task will say how it ended.
    Backgrounded {
        task: Str,
    },
    /// The API ran the tool itself, and may have charged a fee that the usage does not show.
    MayHaveFee,
    /// The tool failed, and an older release did not note whether it was denied.
    MaybeDenied,
}

impl Effect {
    /// The agent that the tool call started or waited for.
    pub fn agent(&self) -> Option<&Str> {
        match self {
            Effect::Launched { agent, .. } | Effect::Returned { agent: Some(agent), .. } => Some(agent),
            _ => None,
        }
    }

    /// The user or a hook kept the tool from running or finishing, or may have.
    pub fn is_denial(&self) -> bool {
        matches!(self, Effect::Returned { agent: None, outcome: Outcome::Stopped, .. } | Effect::MaybeDenied)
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

/// In facts, the tools of MCP servers are called `mcp__SERVER__TOOL`, whichever coding agent used them. Labels and
/// sums keep only that name.
pub const MCP_PREFIX: &str = "mcp__";

/// The part that a user chose, if this is the name of an MCP server or of one of its tools.
pub fn mcp_name(name: &str) -> Option<&str> {
    name.strip_prefix(MCP_PREFIX)
}

/// `mcp__SERVER`, if the tool is an MCP server's.
pub fn mcp_server(tool: &str) -> Option<&str> {
    Some(&tool[..MCP_PREFIX.len() + mcp_name(tool)?.find("__")?])
}
