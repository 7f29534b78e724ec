//! The lines that are neither `user` nor `assistant`. A type that we do not know is no error.

use std::borrow::Cow;

use super::{
    json::{self, Fields, Flag, Loose, Number, Object, Raw, Text, fields},
    line::{self, Attachment, Line, ModelUsage},
    name, reply, sizes, tags, user,
};
use crate::model::{
    fact::{Aside, FactKind, Input, InputKind, InstalledAgent, ModelTotal, Outcome, Tally, Total},
    units::{Key, Time, Tokens},
};

/// What others than the user put into the queue.
const QUEUED_MESSAGES: [&str; 3] = ["<agent-message", "<cross-session", "<teammate-message"];

pub fn read(line: &Line, kinds: &mut Vec<FactKind>) {
    match line.kind.get().unwrap_or_default() {
        "api-request" => kinds.extend(line.id.get().map(|id| FactKind::Request(Key::of(id)))),
        "system" if line.subtype.is("turn_duration") => kinds.push(FactKind::Ending(Outcome::Completed)),
        "system" if line.subtype.is("compact_boundary") => {
            kinds.push(FactKind::Input(Input { kind: InputKind::Summary, bytes: 0 }))
        }
        "custom-title" => {
            kinds.extend(line.custom_title.get().map(|title| FactKind::Title { text: name(title), by_user: true }))
        }
        "ai-title" => {
            kinds.extend(line.ai_title.get().map(|title| FactKind::Title { text: name(title), by_user: false }))
        }
        "pr-link" if line.pr_number.count() > 0 => {
            let repository = line.pr_repository.get().unwrap_or_default();
            kinds.push(FactKind::PullRequest(name(&format!("{repository}#{}", line.pr_number.count()))));
        }
        "queue-operation" if line.operation.is("enqueue") => queued(line.content, kinds),
        "queue-operation" if line.operation.is("remove") => kinds.push(FactKind::Aside(Aside::Delivered)),
        "queue-operation" => kinds.push(FactKind::Aside(Aside::Dequeued)),
        "attachment" => line.attachment.get().into_iter().for_each(|attached| attachment(line, attached, kinds)),
        "fork-context-ref" => kinds.push(FactKind::Fork),
        "cost-state" => kinds.extend(total(line).map(FactKind::Total)),
        "progress" => {
            let agent =
                line.data.get().filter(|data| data.kind.is("agent_progress")).and_then(|data| data.agent_id.get());
            kinds.extend(started(agent, line.parent_tool_use_id.get()));
        }
        _ => {}
    }
}

/// The agent and its line, if this one repeats an agent's. It is boxed, since copying a `Line` is slow.
pub fn echo<'l>(line: &'l Line) -> Option<(&'l str, Box<Line<'l>>)> {
    let data = line.data.get().filter(|data| line.kind.is("progress") && data.kind.is("agent_progress"))?;
    Some((data.agent_id.get()?, json::decode::<Fields<Line>>(data.message?.get()).0?.0.into()))
}

pub fn journal_entry(line: &Line) -> Option<FactKind> {
    let outcome = match line.kind.get()? {
        "result" => Some(Outcome::Completed),
        "failed" => Some(Outcome::Failed),
        _ => None,
    };
    let (label, phase) = (line.label.get().map(name), line.phase.get().map(name));
    Some(FactKind::Journal { agent: name(line.agent_id.get()?), label, phase, outcome })
}

/// A line of the file in which 2.1.358 records compaction calls.
pub fn compaction_record(line: &Line) -> Option<FactKind> {
    fields! {
        struct Part<'a> {
            "model" model: Text<'a>,
            "from" from: Object<Runs<'a>>,
            "requestId" request_id: Text<'a>,
            "isAborted" is_aborted: Flag,
            "usage" usage: Object<line::Usage<'a>>,
        }

        struct Runs<'a> {
            "runs" runs: Loose<Vec<Object<Run<'a>>>>,
        }

        struct Run<'a> {
            "agentId" agent_id: Text<'a>,
        }
    }
    let attachment = line.attachment.get().filter(|attachment| attachment.kind.is("model_call"))?;
    let Fields(part) = json::decode::<Fields<Part>>(attachment.came.or(attachment.sent)?.get()).0?;
    if attachment.came.is_some() {
        let (request, usage) = (part.request_id.get().map(name), reply::usage(part.usage.get()?));
        return Some(FactKind::CompactionResponse { request, usage, whole: !part.is_aborted.is_set() });
    }
    let first_run = part.from.get().and_then(|from| from.runs.items().first()?.get());
    let agent = first_run.and_then(|run| run.agent_id.get()).filter(|&agent| agent != "model-calls");
    Some(FactKind::CompactionRequest { agent: agent.map(name), model: name(part.model.get().unwrap_or("(unknown)")) })
}

pub fn text(raw: Option<Raw<'_>>) -> Cow<'_, str> {
    raw.and_then(|raw| json::decode(raw.get()).0).unwrap_or_default()
}

fn started(agent: Option<&str>, tool: Option<&str>) -> Option<FactKind> {
    Some(FactKind::Started { agent: name(agent?), tool: Key::of(tool?) })
}

/// From 2.0.76 to 2.1.92, a prompt that is typed during a turn stands only here.
fn queued(raw: Option<Raw<'_>>, kinds: &mut Vec<FactKind>) {
    fields! {
        struct Task<'a> {
            "task_id" task_id: Text<'a>,
            "tool_use_id" tool_use_id: Text<'a>,
        }
    }
    let content = &*text(raw);
    if tags::is_notification(content) {
        kinds.extend(tags::notices(content, true).map(FactKind::Notice));
    } else if let Some(Fields(task)) = json::decode::<Fields<Task>>(content).0
        && task.task_id.get().is_some()
    {
        // 2.1.50 announces every round this way.
        kinds.extend(started(task.task_id.get(), task.tool_use_id.get()));
    } else if raw.is_some() && !QUEUED_MESSAGES.iter().any(|tag| content.starts_with(tag)) {
        kinds.push(FactKind::Aside(Aside::Queued));
    }
}

fn attachment(line: &Line, attachment: &Attachment, kinds: &mut Vec<FactKind>) {
    let origin = attachment.origin.get();
    let kind = match origin.and_then(|origin| origin.kind.get()) {
        _ if !attachment.kind.is("queued_command") => InputKind::Reminder,
        _ if attachment.command_mode.is("task-notification")
            || origin.is_some_and(|origin| origin.handback.is_set()) =>
        {
            InputKind::Report
        }
        Some("peer" | "coordinator") => InputKind::Message,
        _ if tags::mails(&text(attachment.prompt)).next().is_some() => InputKind::Message,
        _ => InputKind::Prompt,
    };
    let bytes = sizes::of_attachment(line, attachment);
    kinds.extend((bytes > 0).then_some(FactKind::Input(Input { kind, bytes })));
    match attachment.kind.get().unwrap_or_default() {
        "hook_stopped_continuation" => kinds.push(FactKind::EndedByHook),
        // These reach a conversation that is busy, and start nothing.
        "queued_command" if attachment.command_mode.is("task-notification") => {
            kinds.extend(user::notices(&text(attachment.prompt), origin));
        }
        "queued_command" => user::arrivals(origin, &text(attachment.prompt), kinds),
        "agent_listing_delta" => {
            let is_builtin = |added| attachment.built_in_types.items().iter().any(|builtin| builtin.is(added));
            let added = attachment.added_types.items().iter().filter_map(Text::get).take(1000);
            kinds.push(FactKind::Installed(
                added.map(|added| InstalledAgent { agent_type: name(added), builtin: is_builtin(added) }).collect(),
            ));
        }
        _ => {}
    }
}

/// From 2.1.291.
fn total(line: &Line) -> Option<Total> {
    let count = |number: &Number| number.0.unwrap_or(0.0).clamp(0.0, 1e15) as u64;
    let tally = |usage: &ModelUsage| Tally {
        tokens: Tokens {
            input: count(&usage.input_tokens),
            output: count(&usage.output_tokens),
            cache_read: count(&usage.cache_read_input_tokens),
            cache_write: count(&usage.cache_creation_input_tokens),
        },
        cache_write_1h: count(&usage.cache_creation_ephemeral1h_input_tokens),
        web_searches: count(&usage.web_search_requests),
    };
    let used = line.model_usage.get()?.iter();
    let models = used.filter_map(|(model, usage)| Some(ModelTotal { model: name(model), tally: tally(usage.get()?) }));
    Some(Total {
        since: Time(count(&line.start_time) as i64),
        usd: line.total_cost_usd.0.unwrap_or(0.0),
        models: models.take(100).collect(),
    })
}
