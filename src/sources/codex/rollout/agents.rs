//! The tools that start agents and write to them. The first set addresses an agent by its thread's id, and the second
//! by a path.

use std::collections::BTreeMap;

use super::{
    thread::{ROOT, Thread, agent_name},
    tool_calls::Outcome,
};
use crate::{
    model::{
        fact::{self, Effect, Intent, Notice, Recipient, ToolKind},
        units::{Key, Str},
    },
    sources::{
        codex::{
            DEFAULT_TYPE,
            line::{Item, ItemKind, object, unquoted},
            tools,
        },
        json::{Object, Raw, Text, fields},
        name,
    },
};

fields! {
    struct Arguments<'a> {
        "message" message: Text<'a>,
        "agent_type" agent_type: Text<'a>,
        "target" target: Text<'a>,
        /// In 0.98.
        "id" id: Text<'a>,
    }

    struct Answer<'a> {
        "agent_id" agent: Text<'a>,
        "job_id" job: Text<'a>,
        "status" statuses: Object<BTreeMap<String, Option<Raw<'a>>>>,
    }

    struct Status<'a> {
        "completed" answer: Text<'a>,
    }
}

/// `input` is the undecoded JSON of a tool call's arguments.
pub fn intent(thread: &Thread, tool: &str, input: &str) -> Option<Intent> {
    let is_spawn = tool == tools::SPAWN;
    let input = (is_spawn || tools::kind(tool) == ToolKind::Message).then(|| unquoted(input))?;
    let arguments: Arguments = object(&input).unwrap_or_default();
    let text = Key::of(arguments.message.get().unwrap_or_default().trim());
    Some(match is_spawn {
        true => spawn(arguments.agent_type.get(), text),
        false => send(thread, arguments.target.get().or(arguments.id.get()), text),
    })
}

/// Of a tool that a script called.
pub fn nested_intent(thread: &Thread, tool: &str, item: &Item) -> Option<Intent> {
    let text = || Key::of(unquoted(item.prompt.map_or("", Raw::get)).trim());
    match tool {
        tools::SPAWN => Some(spawn(None, text())),
        tools::SEND => Some(send(thread, subject(item), text())),
        _ => None,
    }
}

/// The first thread that a script names after a call of `send_input`.
pub fn recipient_in_script(thread: &Thread, script: &str) -> Option<Recipient> {
    let (_, rest) = script.split_once("send_input(")?;
    Some(recipient(thread, rest.split(|c: char| !c.is_ascii_hexdigit() && c != '-').find(|word| word.len() == 36)))
}

pub fn effect(tool: &str, item: &Item) -> Option<Effect> {
    let agent = subject(item).map(name);
    match tools::kind(tool) {
        ToolKind::Spawn => Some(launched(agent?, item.model.get())),
        ToolKind::Message => Some(sent(tool, !item.has_failed(), agent)),
        _ => None,
    }
}

/// Of a spawn or a message without an item. It answers with JSON or with nothing, and a failure with a sentence.
pub fn outcome(tool: &str, output: &str) -> Outcome {
    let text = unquoted(output);
    let answer = object::<Answer>(&text);
    let failed = answer.is_none() && !text.is_empty();
    let effect = match tools::kind(tool) {
        ToolKind::Message => Some(sent(tool, !failed, None)),
        _ => answer.and_then(|answer| Some(launched(name(answer.agent.get()?), None))),
    };
    Outcome { failed, effect }
}

/// The key of the job whose workers this tool has started.
pub fn started_job(tool: &str, output: &str) -> Option<Key> {
    let text = (tool == "spawn_agents_on_csv").then(|| unquoted(output))?;
    object::<Answer>(&text)?.job.get().map(job_key)
}

pub fn job_key(id: &str) -> Key {
    Key::of("job").with(id)
}

/// What a parent is told when an agent of the second set comes to rest. It matters where the agent's file is missing.
pub fn ending(kind: ItemKind, item: &Item) -> Option<Notice> {
    let has_ended = kind == ItemKind::AgentActivity && item.activity.is("completed");
    Some(notice(item.agent.get().filter(|_| has_ended)?, fact::Outcome::Completed))
}

/// In 0.98 a failed agent's file just ends, and only its parent's `wait` hears that it has no answer.
pub fn endings(tool: &str, output: &str) -> Vec<Notice> {
    let text = unquoted(if tool == "wait" { output } else { "" });
    let statuses = object::<Answer>(&text).and_then(|answer| answer.statuses.0).map(|statuses| statuses.0);
    let of_agent = |(agent, status): (String, Option<Raw>)| {
        let has_answer = object::<Status>(status?.get())?.answer.get().is_some();
        Some(notice(&agent, if has_answer { fact::Outcome::Completed } else { fact::Outcome::Failed }))
    };
    statuses.into_iter().flatten().filter_map(of_agent).collect()
}

fn subject<'i>(item: &'i Item) -> Option<&'i str> {
    item.agent.get().or_else(|| item.receivers.items().first()?.get())
}

fn spawn(agent_type: Option<&str>, text: Key) -> Intent {
    Intent::Spawn { agent_type: name(agent_type.unwrap_or(DEFAULT_TYPE)), description: None, name: None, text }
}

fn send(thread: &Thread, target: Option<&str>, text: Key) -> Intent {
    Intent::Send { to: recipient(thread, target), text, approves_shutdown: false }
}

/// A path is absolute, or starts from the sender's.
fn recipient(thread: &Thread, target: Option<&str>) -> Recipient {
    match target {
        None => Recipient::Nobody,
        Some(target) if target == ROOT || target == thread.session => Recipient::Main,
        Some(id) if id.len() == 36 && id.matches('-').count() == 4 => Recipient::Named(name(id)),
        Some(path) if path.starts_with('/') => Recipient::Named(agent_name(path).unwrap_or_else(|| name(path))),
        Some(below) => {
            recipient(thread, Some(&format!("/{}/{below}", thread.path.as_deref().unwrap_or(ROOT).trim_matches('/'))))
        }
    }
}

fn launched(agent: Str, model: Option<&str>) -> Effect {
    Effect::Launched { agent, in_pane: false, teammate: false, model: model.map(name) }
}

fn sent(tool: &str, delivered: bool, agent: Option<Str>) -> Effect {
    Effect::Sent { delivered, agent, woke: delivered && tool != "send_message", receipt: None }
}

fn notice(agent: &str, outcome: fact::Outcome) -> Notice {
    Notice { task: name(agent), outcome, ..Notice::default() }
}
