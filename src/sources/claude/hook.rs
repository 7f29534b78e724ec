//! What Claude Code hands to a hook or a status line, and the answers that it understands (2.1.150 and later).

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    SessionPaths,
    json::records,
    json::{self, Fields, Loose, Object, Raw, Text, fields},
    name,
    schedule::PromptOrigin,
    transcript::{reply::LEAD, tags},
};
use crate::model::units::Str;

#[derive(Clone, Debug)]
pub struct HookInput {
    pub session: Str,
    /// The main conversation's, even inside an agent.
    pub transcript: Option<PathBuf>,
    /// `None` for the main conversation, and for a teammate in a pane.
    pub agent: Option<Str>,
    /// `None` for a status line, and for an event that we have no use for.
    pub event: Option<HookEvent>,
    pub prompt: PromptOrigin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookEvent {
    BeforeTool(Purpose),
    /// All the tools of one response have run, or were denied.
    AfterResponse(Vec<Purpose>),
    /// An agent that was waited for has ended.
    Returned(Str),
    /// Claude Code's own prompt, with the tasks that it says have ended.
    Notified(Vec<Str>),
    /// The user's prompt, or a schedule's.
    Prompt,
    SessionEnd,
}

/// What a tool call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Spawn,
    Report,
    /// Loads the tool that a teammate reports with.
    PrepareReport,
    /// Ends an agent or a shell. The mod stops agents with this tool too.
    StopTask,
    Work,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookAnswer {
    /// There is no answer that allows a tool: it would skip the user's permission prompts.
    Deny {
        to_model: String,
        to_user: Option<String>,
    },
    /// After a response, it ends the agent. Before a tool, 2.1.150 would go on.
    CutOff(String),
    /// Drops a prompt, and shows the user why.
    SkipPrompt(String),
    Tell {
        to_model: Option<String>,
        to_user: Option<String>,
    },
}

fields! {
    struct Input<'a> {
        "session_id" session_id: Text<'a>,
        "transcript_path" transcript_path: Text<'a>,
        "agent_id" agent_id: Text<'a>,
        "hook_event_name" hook_event_name: Text<'a>,
        "prompt" prompt: Text<'a>,
        "source" source: Text<'a>,
        "tool_name" tool_name: Text<'a>,
        "tool_input" tool_input: Option<Raw<'a>>,
        "tool_response" tool_response: Option<Raw<'a>>,
        "tool_calls" tool_calls: Loose<Vec<Object<ToolCall<'a>>>>,
    }

    struct ToolCall<'a> {
        "tool_name" tool_name: Text<'a>,
        "tool_input" tool_input: Option<Raw<'a>>,
    }

    /// Of a tool's input or response.
    struct Details<'a> {
        "to" to: Text<'a>,
        "query" query: Text<'a>,
        "status" status: Text<'a>,
        "agentId" agent_id: Text<'a>,
    }
}

impl HookInput {
    pub fn parse(bytes: &[u8]) -> Option<HookInput> {
        let text = records::decode(bytes);
        let Fields(input) = json::decode::<Fields<Input>>(text.trim_start_matches('\u{feff}')).0?;
        Some(HookInput {
            session: name(input.session_id.get()?),
            transcript: input.transcript_path.get().map(PathBuf::from),
            agent: input.agent_id.get().map(name),
            event: event(&input),
            prompt: PromptOrigin::new(input.source.get(), input.prompt.get().unwrap_or_default()),
        })
    }

    pub fn transcript(&self) -> Result<&Path> {
        self.transcript.as_deref().context("Claude Code names no transcript")
    }

    /// The Claude Code folder that the session lies in.
    pub fn home(&self) -> Result<&Path> {
        let transcript = self.transcript()?;
        SessionPaths(transcript).home().with_context(|| format!("{} is in no Claude Code folder", transcript.display()))
    }
}

impl HookAnswer {
    pub fn json(&self, event: &HookEvent) -> Value {
        let event = match event {
            HookEvent::BeforeTool(_) => "PreToolUse",
            HookEvent::AfterResponse(_) => "PostToolBatch",
            HookEvent::Returned(_) => "PostToolUse",
            HookEvent::Notified(_) | HookEvent::Prompt => "UserPromptSubmit",
            HookEvent::SessionEnd => "SessionEnd",
        };
        let (specific, to_user) = match self {
            HookAnswer::CutOff(reason) => return json!({"continue": false, "stopReason": reason}),
            HookAnswer::SkipPrompt(reason) => return json!({"decision": "block", "reason": reason}),
            HookAnswer::Deny { to_model, to_user } => {
                let denial =
                    json!({"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": to_model});
                (Some(denial), to_user)
            }
            HookAnswer::Tell { to_model, to_user } => {
                (to_model.as_ref().map(|text| json!({"hookEventName": event, "additionalContext": text})), to_user)
            }
        };
        let fields = [("hookSpecificOutput", specific), ("systemMessage", to_user.as_deref().map(Value::from))];
        fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

/// Whether this hook was called by `claude -p`, which prints none of a hook's answers.
pub fn is_print_mode() -> bool {
    env::var_os("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entry| entry == "sdk-cli")
}

fn event(input: &Input) -> Option<HookEvent> {
    Some(match input.hook_event_name.get()? {
        "PreToolUse" => HookEvent::BeforeTool(purpose(input.tool_name.get()?, input.tool_input)),
        "SessionEnd" => HookEvent::SessionEnd,
        "PostToolBatch" => {
            let calls = input.tool_calls.items().iter().filter_map(Object::get);
            HookEvent::AfterResponse(
                calls.map(|call| purpose(call.tool_name.get().unwrap_or_default(), call.tool_input)).collect(),
            )
        }
        "PostToolUse" => {
            let response = details(input.tool_response);
            let has_ended = purpose(input.tool_name.get()?, None) == Purpose::Spawn && response.status.is("completed");
            HookEvent::Returned(name(response.agent_id.get().filter(|_| has_ended)?))
        }
        "UserPromptSubmit" => match input.prompt.get().unwrap_or_default().trim_start() {
            text if text.starts_with("<task-notification>") => {
                HookEvent::Notified(tags::notices(text, false).map(|notice| notice.task).collect())
            }
            text if is_prompt(text) => HookEvent::Prompt,
            _ => HookEvent::Notified(Vec::new()),
        },
        _ => return None,
    })
}

/// Whether a text that sets the main conversation to work is the user's, and not a notification or a message.
pub fn is_prompt(text: &str) -> bool {
    let others = ["<task-notification>", "Another Claude session", "<agent-message ", "<teammate-message "];
    !others.iter().any(|start| text.trim_start().starts_with(start))
}

fn purpose(tool: &str, input: Option<Raw>) -> Purpose {
    match tool {
        "Agent" | "Task" | "Workflow" => Purpose::Spawn,
        // The only ways to report in auto mode, and in a workflow with a schema.
        "SubagentHandback" | "StructuredOutput" => Purpose::Report,
        "SendMessage" if matches!(details(input).to.get(), Some("main" | LEAD)) => Purpose::Report,
        "ToolSearch" if details(input).query.is("select:SendMessage") => Purpose::PrepareReport,
        "TaskStop" => Purpose::StopTask,
        _ => Purpose::Work,
    }
}

fn details(raw: Option<Raw<'_>>) -> Details<'_> {
    raw.and_then(|raw| json::decode(raw.get()).0).map_or_else(Details::default, |Fields(details)| details)
}
