//! `user` lines. Few are the user's: tool results, messages, notifications and reminders all come as one.

use std::borrow::Cow;

use super::{
    json::{self, Content},
    line::{Block, Line, Origin},
    name, offers, results, sizes, tags, text_key,
    tool_output::{BEFORE_USERS_WORDS, tool_output},
};
use crate::model::{
    fact::{Aside, FactKind, Input, InputKind, Mail, Notice, Opening, OpeningKind, Outcome},
    units::Key,
};

/// What Claude Code writes for the record, and the model does not answer.
const PASSIVE: [&str; 6] = [
    "<local-command-caveat>",
    "<local-command-stdout>",
    "<local-command-stderr>",
    "<bash-stdout>",
    "<bash-stderr>",
    "Caveat: The messages below",
];

pub fn read(line: &Line, in_agent: bool, kinds: &mut Vec<FactKind>) {
    let text = text_of(line);
    kinds.extend(offers::typed_skill(&text));
    let text = text.trim_start();
    let has_results = results::read(line, kinds);
    // The user can quote the mark too.
    if text.starts_with("[Request interrupted by user") && !line.origin.get().is_some_and(|by| by.kind.is("human")) {
        return kinds.push(FactKind::Ending(Outcome::Stopped));
    }
    let bytes = sizes::of_message(line);
    let input = |kind| (bytes > 0).then_some(FactKind::Input(Input { kind, bytes }));
    if line.is_compact_summary.is_set() {
        return kinds.extend(input(InputKind::Summary));
    }
    // A fork's task comes with the result of the call that made it.
    if has_results && !text.contains("<fork-boilerplate>") {
        kinds.extend(has_typed_words(line, text).then_some(FactKind::Aside(Aside::WithResult)));
        return kinds.extend(input(InputKind::Reminder));
    }
    let origin = line.origin.get();
    arrivals(origin, text, kinds);
    let opening = opening(line, origin, text, in_agent);
    let kind = match opening.as_ref().map(|opening| &opening.kind) {
        Some(OpeningKind::Prompt | OpeningKind::Command | OpeningKind::Warmup | OpeningKind::Schedule) => {
            InputKind::Prompt
        }
        Some(OpeningKind::Message { .. } | OpeningKind::Mail { .. }) => InputKind::Message,
        Some(OpeningKind::Report) => InputKind::Report,
        Some(OpeningKind::Other) | None => InputKind::Reminder,
    };
    kinds.extend(input(kind));
    if kind == InputKind::Report {
        kinds.extend(notices(text, origin));
    }
    if !line.queue_transcript_only.is_set() {
        kinds.extend(opening.map(FactKind::Opening));
    }
}

/// Words that are typed while approving a tool call stand beside its result, and those of a refusal within it.
fn has_typed_words(line: &Line, beside: &str) -> bool {
    const NOT_TYPED: [&str; 6] = ["<", "[Request interrupted", "[Image", "[SYSTEM", "[Tool", "Tool loaded."];
    let is_typed = |text: &str| !text.is_empty() && !NOT_TYPED.iter().any(|start| text.starts_with(start));
    let quotes = |raw: &str| BEFORE_USERS_WORDS.iter().any(|mark| raw.contains(mark));
    let may_quote = |block: &&Block| block.is_error.is_set() && block.content.is_some_and(|raw| quotes(raw.get()));
    (!line.is_meta.is_set() && after_reminders(beside).is_some_and(is_typed))
        || line.blocks().filter(may_quote).any(|block| tool_output(line, block).user_said.is_some())
}

/// The notifications in a text that is being delivered.
pub fn notices(text: &str, origin: Option<&Origin>) -> impl Iterator<Item = FactKind> {
    let at_turn_limit = origin.is_some_and(|origin| origin.turn_limit.is_some());
    tags::notices(text, false).map(move |notice| FactKind::Notice(Notice { at_turn_limit, ..notice }))
}

/// What other sessions, agents and teammates have sent.
pub fn arrivals(origin: Option<&Origin>, text: &str, kinds: &mut Vec<FactKind>) {
    let Some(origin) = origin else { return kinds.extend(tags::mail_facts(after_reminders(text).unwrap_or_default())) };
    kinds.extend(origin.msg_id.get().map(|id| FactKind::Received(Key::of(id))));
    let is_message = origin.kind.is("peer") && !origin.handback.is_set() && origin.no_report_note.is_none();
    let sender = origin.sender_task_id.get().filter(|_| is_message);
    kinds.extend(sender.map(|from| FactKind::Mail(Mail { from: name(from), position: 0, sent: None, rest: None })));
}

fn opening(line: &Line, origin: Option<&Origin>, text: &str, in_agent: bool) -> Option<Opening> {
    let with = |cause, text| Some(Opening { kind: cause, text: text_key(text) });
    let cause = match (origin, origin.and_then(|origin| origin.kind.get()), line.turn_origin.get()) {
        (_, Some("task-notification"), _) | (_, _, Some("task_notification")) => OpeningKind::Report,
        (_, Some("human"), _) | (_, _, Some("human" | "sdk")) => OpeningKind::Prompt,
        (_, Some("coordinator"), _) => OpeningKind::Message { from: None },
        (Some(origin), Some("peer"), _) if origin.handback.is_set() || origin.no_report_note.is_some() => {
            OpeningKind::Report
        }
        (Some(origin), Some("peer"), _) => {
            let from = origin.sender_task_id.get().map(name);
            return with(OpeningKind::Message { from }, origin.body.get().unwrap_or(text));
        }
        (_, Some(kind), _) | (_, _, Some(kind)) if kind.contains("schedule") || kind.contains("cron") => {
            OpeningKind::Schedule
        }
        (_, kind, turn_origin) => {
            // Before 2.1.220, and for teammates still, only the text tells these from a prompt.
            let text = after_reminders(text)?;
            if let Some(mail) = tags::mail(text) {
                let cause = if mail.is_notice { OpeningKind::Report } else { mail.cause() };
                return with(cause, mail.body);
            }
            match text {
                _ if tags::is_notification(text) => OpeningKind::Report,
                _ if PASSIVE.iter().any(|start| text.starts_with(start)) => return None,
                _ if line.is_meta.is_set() || kind.or(turn_origin).is_some() => OpeningKind::Other,
                _ if text.starts_with("<command-name>") || text.starts_with("<bash-input>") => OpeningKind::Command,
                // 2.0 starts three such agents with every process.
                "Warmup" if in_agent => OpeningKind::Warmup,
                _ => OpeningKind::Prompt,
            }
        }
    };
    with(cause, text)
}

/// `None` if there is nothing but reminders.
pub fn after_reminders(mut text: &str) -> Option<&str> {
    while text.starts_with("<system-reminder>") {
        text = Some(text.split_once("</system-reminder>")?.1.trim_start()).filter(|rest| !rest.is_empty())?;
    }
    Some(text)
}

/// The line's own text, without its tool results.
pub fn text_of<'l>(line: &'l Line) -> Cow<'l, str> {
    if let Some(Content::Text(text)) = line.message.get().and_then(|message| message.content.0.as_ref()) {
        return Cow::Borrowed(text);
    }
    let texts = line.blocks().filter(|block| block.kind.is("text")).filter_map(|block| block.text);
    let texts = texts.filter_map(|raw| -> Option<Cow<str>> { json::decode(raw.get()).0 });
    texts.reduce(|all, next| format!("{all}\n{next}").into()).unwrap_or_default()
}
