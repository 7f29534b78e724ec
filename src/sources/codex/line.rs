//! The fields of a rollout's line that we use. Texts are put aside undecoded.

use std::borrow::Cow;

use super::json::{
    self, Fields, Flag, Loose, Members, Number, Object, Raw, Scanned, Scanner, Text, Value, fields, records::Record,
};

fields! {
    pub struct Line<'a> {
        "timestamp" timestamp: Text<'a>,
        "type" kind: Text<'a>,
        "payload" payload: Object<Payload<'a>>,
    }

    /// What all kinds of payload may hold. An item has the same fields as the event that older files have in its place.
    pub struct Payload<'a> {
        "type" kind: Text<'a>,
        "id" id: Text<'a>,
        "turn_id" turn: Text<'a>,
        "thread_id" thread: Text<'a>,
        "call_id" call: Text<'a>,
        "role" role: Text<'a>,
        "content" content: Content<'a>,
        "message" message: Option<Raw<'a>>,
        "item" item: Object<Item<'a>>,
        "name" name: Text<'a>,
        "namespace" namespace: Text<'a>,
        "arguments" arguments: Option<Raw<'a>>,
        "input" input: Option<Raw<'a>>,
        "action" action: Option<Raw<'a>>,
        "output" output: Option<Raw<'a>>,
        "author" author: Text<'a>,
        "error" error: Option<Raw<'a>>,
        "started_at" started_at: Number,
        "model" model: Text<'a>,
        "comp_hash" comp_hash: Text<'a>,
        "cwd" directory: Text<'a>,
        "service_tier" tier: Text<'a>,
        "thread_settings" settings: Object<Settings<'a>>,
        "response_id" response: Text<'a>,
        "usage" usage: Object<Tokens>,
        "info" info: Object<TokenInfo>,
        "rate_limits" limits: Option<Raw<'a>>,
        "resume_metadata" resumption: Object<Resumption<'a>>,
    }

    pub struct Resumption<'a> {
        "last_started_turn_id" turn: Text<'a>,
        "turn_attribution" attribution: Object<Attribution<'a>>,
        "previous_turn_settings" previous: Object<Settings<'a>>,
    }

    pub struct Attribution<'a> {
        "turn_id" turn: Text<'a>,
    }

    /// What agents told each other in 0.130, as the text of an assistant's message.
    pub struct Mail<'a> {
        "author" author: Text<'a>,
        "content" content: Text<'a>,
        "trigger_turn" wakes: Flag,
    }

    pub struct Settings<'a> {
        "model" model: Text<'a>,
        "comp_hash" comp_hash: Text<'a>,
        "service_tier" tier: Text<'a>,
    }

    pub struct TokenInfo {
        "total_token_usage" total: Object<Tokens>,
        "last_token_usage" last: Object<Tokens>,
    }

    pub struct Tokens {
        "input_tokens" input: Number,
        "cached_input_tokens" cache_read: Number,
        "cache_write_input_tokens" cache_write: Number,
        "output_tokens" output: Number,
    }

    /// What an `item_completed` holds, or in older files the event that says the same.
    pub struct Item<'a> {
        "type" kind: Text<'a>,
        "id" id: Text<'a>,
        "call_id" call: Text<'a>,
        "event_id" event: Text<'a>,
        "status" status: Text<'a>,
        "success" success: Flag,
        "content" content: Option<Raw<'a>>,
        "message" message: Option<Raw<'a>>,
        "images" images: Option<Raw<'a>>,
        "local_images" local_images: Option<Raw<'a>>,
        "user_facing_hint" hint: Text<'a>,
        "command" command: Option<Raw<'a>>,
        "cwd" directory: Text<'a>,
        "aggregated_output" output: Option<Raw<'a>>,
        "stdout" stdout: Option<Raw<'a>>,
        "exit_code" exit_code: Number,
        "changes" changes: Option<Raw<'a>>,
        "server" server: Text<'a>,
        "tool" tool: Text<'a>,
        "arguments" arguments: Option<Raw<'a>>,
        "result" result: Option<Raw<'a>>,
        "prompt" prompt: Option<Raw<'a>>,
        "model" model: Text<'a>,
        "kind" activity: Text<'a>,
        "agent_thread_id" agent: Text<'a>,
        "receiver_thread_ids" receivers: Loose<Vec<Text<'a>>>,
    }

    /// One part of a message or of a tool's output.
    pub struct Part<'a> {
        "type" kind: Text<'a>,
        "text" text: Option<Raw<'a>>,
        "encrypted_content" encrypted: Text<'a>,
    }
}

/// A message's parts. A bare string is one part.
#[derive(Default)]
pub struct Content<'a>(pub Vec<Part<'a>>);

/// A line, of which only the payload is read.
#[derive(Default)]
struct Envelope<T>(Object<T>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ItemKind {
    UserMessage,
    EnteredReview,
    ExitedReview,
    Command,
    FileChange,
    Mcp,
    /// What the second set of agent tools did.
    AgentActivity,
    /// What the first set did.
    AgentToolCall,
}

impl Record for Line<'_> {
    type Of<'a> = Line<'a>;

    fn is_outermost(line: &Line) -> bool {
        line.timestamp.get().is_some() && line.payload.get().is_some()
    }
}

impl<'a> Payload<'a> {
    /// Of an event. `record` is its whole line. The event of an older file is read again, into `spare`.
    pub fn item<'s>(&'s self, record: &'a str, spare: &'s mut Option<Item<'a>>) -> Option<(ItemKind, &'s Item<'a>)> {
        let item = match self.item.get().filter(|_| self.kind.is("item_completed")) {
            Some(item) => item,
            None => spare.insert(item_kind(self.kind.get()?).and_then(|_| payload_as(record))?),
        };
        Some((item_kind(item.kind.get()?)?, item))
    }

    /// Of an assistant's message: the JSON of the [`Mail`] that it holds, if it is none of the model's.
    pub fn mail(&self) -> Option<Cow<'a, str>> {
        let text = self.content.0.first()?.text?.get();
        (text.starts_with(r#""{\"author\":"#) && text.contains("trigger_turn")).then(|| unquoted(text))
    }

    /// Of a tool call. Some tools that the API runs itself have no `call_id`, and no output.
    pub fn tool_id(&self) -> Option<&str> {
        self.call.get().or(self.id.get())
    }

    /// Of a tool call: JSON in a string, free text, or an object.
    pub fn tool_input(&self) -> &'a str {
        self.arguments.or(self.input).or(self.action).map_or("", Raw::get)
    }
}

impl Item<'_> {
    /// The tool call that it is about. One within a script has an id of its own.
    pub fn tool_id(&self) -> Option<&str> {
        self.call.get().or(self.event.get()).or(self.id.get())
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.status.get(), Some("failed" | "declined"))
            || self.success.0 == Some(false)
            || self.exit_code.0.is_some_and(|code| code != 0.0)
    }
}

fn item_kind(kind: &str) -> Option<ItemKind> {
    Some(match kind {
        "UserMessage" | "user_message" => ItemKind::UserMessage,
        "EnteredReviewMode" | "entered_review_mode" => ItemKind::EnteredReview,
        "ExitedReviewMode" | "exited_review_mode" => ItemKind::ExitedReview,
        "CommandExecution" | "exec_command_end" => ItemKind::Command,
        "FileChange" | "patch_apply_end" => ItemKind::FileChange,
        "McpToolCall" => ItemKind::Mcp,
        "SubAgentActivity" | "sub_agent_activity" => ItemKind::AgentActivity,
        "CollabAgentToolCall" => ItemKind::AgentToolCall,
        _ => return None,
    })
}

/// Reads a line's payload again, for a kind of line that is rare and has many fields of its own.
pub fn payload_as<'a, T: Members<'a>>(record: &'a str) -> Option<T> {
    object::<Envelope<T>>(record)?.0.0.map(|Fields(payload)| payload)
}

pub fn object<'a, T: Members<'a>>(text: &'a str) -> Option<T> {
    json::decode::<Fields<T>>(text).0.map(|Fields(fields)| fields)
}

/// A string's text, or any other value as it is written.
pub fn unquoted(value: &str) -> Cow<'_, str> {
    json::decode::<Cow<str>>(value).0.unwrap_or(Cow::Borrowed(value))
}

impl<'a> Content<'a> {
    pub fn of(value: Option<Raw<'a>>) -> Content<'a> {
        let mut content = Content::default();
        match value {
            Some(list) if list.get().starts_with('[') => _ = content.read(&mut Scanner::new(list.get())),
            Some(_) => content.0.push(Part { text: value, ..Part::default() }),
            None => {}
        }
        content
    }

    /// How large it is to the model, in bytes.
    pub fn size(&self) -> u32 {
        /// Whatever the length of its base64: some 1,500 tokens.
        const IMAGE: usize = 6000;
        let of_part = |part: &Part| match (part.text, part.encrypted.get()) {
            (Some(text), _) => text.get().len(),
            (_, Some(encrypted)) => encrypted.len(),
            _ => IMAGE,
        };
        self.0.iter().map(of_part).sum::<usize>().try_into().unwrap_or(u32::MAX)
    }
}

impl<'j: 'a, 'a> Value<'j> for Content<'a> {
    fn read(&mut self, json: &mut Scanner<'j>) -> Scanned {
        if json.peek() != b'[' {
            let mut text: Option<Raw> = None;
            return text.read(json).map(|()| *self = Content::of(text));
        }
        let mut parts = Loose::<Vec<Object<Part>>>::default();
        parts.read(json)?;
        self.0 = parts.0.unwrap_or_default().into_iter().filter_map(|part| Some(part.0?.0)).collect();
        Ok(())
    }
}

impl<'j, T: Members<'j>> Members<'j> for Envelope<T> {
    fn member(&mut self, key: &[u8], json: &mut Scanner<'j>) -> Scanned {
        json.pass_key(key.len())?;
        if key == b"payload" { self.0.read(json) } else { json.skip() }
    }
}

/// Of a content that was put aside.
pub fn size(content: Option<Raw>) -> u32 {
    match content {
        Some(text) if !text.get().starts_with('[') => text.get().len().try_into().unwrap_or(u32::MAX),
        list => Content::of(list).size(),
    }
}
