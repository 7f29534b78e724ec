//! What Claude Code writes as tags inside a text: task notifications and teammates' mail.

use jiff::Timestamp;

use super::{
    json::{self, Object, Text, fields},
    name,
    reply::LEAD,
};
use crate::model::{
    fact::{self, FactKind, Notice, OpeningKind, Outcome},
    units::{Key, Map, Str, Time},
};

/// Up to 2.0, background commands and agents have tags of their own.
pub const NOTIFICATIONS: [&str; 3] = ["task-notification", "bash-notification", "agent-notification"];

/// In one line.
const MOST_MAIL: u16 = 1000;

pub fn is_notification(text: &str) -> bool {
    text.strip_prefix('<').and_then(|rest| rest.split_once('>')).is_some_and(|(tag, _)| NOTIFICATIONS.contains(&tag))
}

/// `None` for a task that has not ended.
pub fn outcome(status: &str) -> Option<Outcome> {
    match status {
        "completed" => Some(Outcome::Completed),
        "failed" => Some(Outcome::Failed),
        "killed" => Some(Outcome::Stopped),
        // Claude Code writes this on resuming, for tasks that died with the process.
        "stopped" => Some(Outcome::Abandoned),
        _ => None,
    }
}

/// Up to 2.1.150, an agent that ended in an error is said to have completed, with that error as its answer.
pub fn outcome_of_answer(answer: &str) -> Outcome {
    if answer.starts_with("API Error: ") { Outcome::Failed } else { Outcome::Completed }
}

/// One text can hold several notifications (2.0), and one notification several tasks (after a crash).
pub fn notices(text: &str, stamped_at_end: bool) -> impl Iterator<Item = Notice> {
    NOTIFICATIONS.into_iter().flat_map(|tag| elements(text, tag)).flat_map(move |body| {
        // The summary and the result are anybody's text, and can quote these same tags.
        let head = split_at_tag(body, "<summary>").map_or(body, |(head, _)| head);
        let usage = memchr::memmem::rfind(body.as_bytes(), b"<usage>").map_or("", |at| &body[at..]);
        let outcome = match elements(head, "status").next().and_then(outcome) {
            Some(Outcome::Completed) => Some(outcome_of_answer(elements(body, "result").next().unwrap_or_default())),
            other => other,
        };
        // Renamed in 2.1.220.
        let total = elements(usage, "subagent_tokens").chain(elements(usage, "total_tokens")).next();
        let total_tokens = total.and_then(|total| total.parse().ok());
        let tool = elements(head, "tool-use-id").next().map(Key::of);
        let [tool_calls, agents, millis] =
            ["tool_uses", "agent_count", "duration_ms"].map(|tag| elements(usage, tag).next()?.parse().ok());
        ["task-id", "shell-id", "agent-id"].into_iter().flat_map(|tag| elements(head, tag)).filter_map(move |task| {
            Some(Notice {
                task: name(task),
                outcome: outcome?,
                total_tokens,
                stamped_at_end,
                tool,
                tool_calls,
                at_turn_limit: false,
                agents,
                millis,
            })
        })
    })
}

pub struct Mail<'a> {
    pub from: &'a str,
    pub body: &'a str,
    /// That a teammate is idle or gone.
    pub is_notice: bool,
    outcome: Outcome,
    is_shutdown: bool,
    sent: Option<Time>,
}

impl Mail<'_> {
    pub fn cause(&self) -> OpeningKind {
        OpeningKind::Mail { from: name(self.from), shutdown: self.is_shutdown }
    }
}

/// The first message of a text, or else the first notice.
pub fn mail(text: &str) -> Option<Mail<'_>> {
    mails(text).min_by_key(|mail| mail.is_notice)
}

/// The `<teammate-message>` blocks of a text.
pub fn mails(text: &str) -> impl Iterator<Item = Mail<'_>> {
    const TAG: &str = "<teammate-message ";
    // A prompt may quote the tag, but only Claude Code's one-line preface comes before the real thing.
    let is_mail = text.starts_with(TAG) || text.starts_with("Another Claude session");
    fields! {
        struct Typed<'a> {
            "type" r#type: Text<'a>,
            "timestamp" timestamp: Text<'a>,
            "idleReason" idle_reason: Text<'a>,
        }
    }
    is_mail.then(|| text.split(TAG).skip(1)).into_iter().flatten().filter_map(|block| {
        let from = block.split_once("teammate_id=\"")?.1.split_once('"')?.0;
        let body = block.split_once("\">")?.1;
        let body = split_at_tag(body, "</teammate-message>").map_or(body, |(body, _)| body).trim();
        let typed: Object<Typed> = json::decode(body.split_once("\n\n").map_or(body, |(json, _how_to_answer)| json));
        let kind = typed.get().and_then(|typed| typed.r#type.get());
        let is_notice = matches!(kind, Some("idle_notification" | "shutdown_approved" | "teammate_terminated"));
        let sent = typed.get().and_then(|typed| typed.timestamp.get()?.parse::<Timestamp>().ok()).map(Time::from);
        let outcome = match typed.get().and_then(|typed| typed.idle_reason.get()) {
            Some("failed") => Outcome::Failed,
            Some("interrupted") => Outcome::Stopped,
            _ => Outcome::Completed,
        };
        Some(Mail { from, body, is_notice, outcome, is_shutdown: kind == Some("shutdown_request"), sent })
    })
}

/// A fact for each block that an agent sent. Only a notice has a time, which is also the latest for what its sender wrote before it.
pub fn mail_facts(text: &str) -> Vec<FactKind> {
    let blocks: Vec<(Mail, u16)> =
        mails(text).zip(0..MOST_MAIL).filter(|(mail, _)| ![LEAD, "system", "user"].contains(&mail.from)).collect();
    let mut latest: Map<&str, Time> = Map::default();
    let facts = blocks.into_iter().rev().map(|(mail, position)| {
        latest.extend(mail.sent.map(|sent| (mail.from, sent)));
        let sent = latest.get(mail.from).copied();
        FactKind::Mail(fact::Mail {
            from: name(mail.from),
            position,
            sent,
            rest: mail.is_notice.then_some(mail.outcome),
        })
    });
    facts.collect()
}

pub fn elements<'a>(mut text: &'a str, tag: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let (open, close) = (Str::from_iter(["<", tag, ">"]), Str::from_iter(["</", tag, ">"]));
    std::iter::from_fn(move || {
        let inside = split_at_tag(text, &open)?.1;
        let element;
        (element, text) = split_at_tag(inside, &close).unwrap_or((inside, ""));
        Some(element.trim())
    })
}

/// As `split_once`, whose searcher takes longer to set up than most of these searches do. `tag` begins with `<`.
fn split_at_tag<'a>(text: &'a str, tag: &str) -> Option<(&'a str, &'a str)> {
    memchr::memchr_iter(b'<', text.as_bytes()).find_map(|at| Some((&text[..at], text[at..].strip_prefix(tag)?)))
}
