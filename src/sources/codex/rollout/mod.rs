//! Turns a rollout's lines into facts, for every release from 0.46 on.
//!
//! Few lines stand alone: a call's model is in an earlier line, its usage in a later one than its tool calls, and only
//! a turn's first line shows whether the turn was copied from another thread. [`State`] carries all that along.

mod agents;
mod calls;
mod guardian;
mod limits;
mod thread;
mod tool_calls;
mod turns;

use serde::{Deserialize, Serialize};

use super::{
    json::records,
    line::{ItemKind, Line, Payload},
};
use crate::{
    model::{
        fact::{Batch, CodingAgent, Fact, FactKind, Input, InputKind, Speaker, session_key},
        units::{Key, Time, Window},
    },
    sources::{
        LineId, Output, Parser, Skip, SourceFile, Start,
        dates::{parse_time, plausible_dates},
    },
};

/// How the text begins that tells a parent of its agent's end, where no `agent_message` does.
const NOTIFICATION: &str = "<subagent_notification>";

pub struct Rollout {
    state: State,
    facts: Vec<Fact>,
    output: Output,
    dates: Window,
    lists_lines: bool,
    /// The line in hand holds something implausible.
    is_implausible: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    thread: thread::Thread,
    turn: Option<turns::Turn>,
    prompts: turns::Prompts,
    settings: calls::Settings,
    calls: calls::Calls,
    /// The tool calls that have no output yet.
    running: Vec<tool_calls::Running>,
}

/// Where and when a fact was written.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Stamp {
    line: Key,
    time: Option<Time>,
    offset: u64,
}

impl Rollout {
    /// `thread` is the id in the file's name.
    pub fn new(thread: &str, file: SourceFile, start: Start) -> Rollout {
        let fresh = || State { thread: thread::Thread::named(thread), ..State::default() };
        Rollout {
            state: postcard::from_bytes(start.state).unwrap_or_else(|_| fresh()),
            facts: Vec::new(),
            output: Output::default(),
            dates: plausible_dates(file.changed),
            lists_lines: start.lists_lines,
            is_implausible: false,
        }
    }

    fn record(&mut self, offset: u64, line: &Line, record: &str) {
        let (Some(kind), Some(payload)) = (line.kind.get(), line.payload.get()) else { return };
        let written = line.timestamp.get().unwrap_or_default();
        let time = parse_time(written, self.dates);
        self.is_implausible |= time.is_none() && !written.is_empty();
        self.state.prompts.latest = self.state.prompts.latest.max(time);
        // It stays the same when `codex migrate-rollouts` rewrites the file.
        let stamp = Stamp { line: Key::of(written).with(payload.id.get().unwrap_or_default()), time, offset };
        match (kind, payload.kind.get().unwrap_or_default()) {
            ("session_meta", _) => self.session_meta(stamp, record),
            ("turn_context", _) => {
                self.note_directory(stamp, payload.directory.get());
                self.turn_context(payload);
            }
            ("token_usage_record", _) => self.usage_record(stamp, payload),
            ("event_msg", "thread_settings_applied") => self.settings_applied(stamp, payload),
            ("event_msg", "token_count") => self.token_count(stamp, payload),
            // `codex migrate-rollouts` makes up turns for files that had none. Without them, facts keep their keys.
            ("event_msg", "task_started" | "task_complete") if payload.turn.get().is_some_and(is_made_up) => {}
            ("event_msg", "task_started" | "turn_started") => self.turn_started(stamp, payload),
            ("event_msg", event) => self.event(stamp, event, payload, record),
            _ if self.state.thread.is_in_copy => {}
            ("response_item", item) => self.response_item(stamp, item, payload),
            ("compacted", _) => self.compacted(stamp, payload),
            _ => {}
        }
    }

    fn event<'a>(&mut self, stamp: Stamp, event: &str, payload: &Payload<'a>, record: &'a str) {
        match (event, payload.item(record, &mut None)) {
            (_, Some((ItemKind::EnteredReview, _))) => self.review_entered(stamp, payload),
            _ if self.state.thread.is_in_copy => {}
            ("task_complete" | "turn_complete" | "turn_aborted", _) => self.turn_ended(stamp, payload),
            (_, Some((ItemKind::ExitedReview, _))) => self.review_exited(stamp),
            // The reviewer's own file has these too.
            _ if self.is_reviewing() => {}
            (_, Some((ItemKind::UserMessage, item))) => self.user_message(stamp, item),
            (_, Some((kind, item))) => self.tool_item(stamp, kind, item, payload.turn.get()),
            _ => {}
        }
    }

    fn response_item(&mut self, stamp: Stamp, kind: &str, payload: &Payload) {
        match kind {
            "message" if payload.role.is("assistant") => match payload.mail() {
                Some(mail) => self.older_agent_message(stamp, &mail),
                None => self.add_output(stamp, None, payload.content.size()),
            },
            "message" => self.added_text(stamp, payload),
            "agent_message" => self.agent_message(stamp, payload),
            _ if kind.ends_with("_call") => self.tool_call(stamp, payload),
            _ if kind.ends_with("_output") => self.tool_output(stamp, payload),
            _ => {}
        }
    }

    /// What Codex itself tells the model. A prompt has such a line too, and is counted by its event.
    fn added_text(&mut self, stamp: Stamp, payload: &Payload) {
        let parts = &payload.content.0;
        if self.state.calls.awaits_parent {
            parts.iter().filter_map(|part| part.text).for_each(|text| self.state.thread.find_parent(text.get()));
        }
        let text = parts.first().and_then(|part| part.text).map_or("", |text| text.get().trim_start_matches('"'));
        if text.starts_with(NOTIFICATION) {
            self.report(stamp, payload.content.size());
        } else if !payload.role.is("user") || text.starts_with('<') || text.starts_with("# AGENTS.md") {
            self.add_input(stamp, InputKind::Reminder, payload.content.size());
        }
    }

    fn add_input(&mut self, stamp: Stamp, kind: InputKind, bytes: u32) {
        self.add(stamp, FactKind::Input(Input { kind, bytes }));
    }

    /// Facts keep the order of their lines, so while a response waits for its usage, so does all that follows it.
    fn add(&mut self, stamp: Stamp, kind: FactKind) {
        if self.state.calls.is_holding() {
            return self.hold(stamp, calls::Held::Fact(kind));
        }
        self.facts.push(Fact {
            line: stamp.line,
            time: stamp.time,
            offset: stamp.offset,
            speaker: Speaker::Owner,
            kind,
        });
    }
}

impl Parser for Rollout {
    fn line(&mut self, offset: u64, bytes: &[u8], terminated: bool) -> Option<Skip> {
        // The line will be offered again, and no record in it may change the state twice.
        if !terminated && let Some(damage) = records::split::<Line>(bytes, |_, _| {}) {
            return Some(damage);
        }
        let damage = records::split::<Line>(bytes, |line, record| self.record(offset, line, record));
        damage.or(std::mem::take(&mut self.is_implausible).then_some(Skip::Implausible))
    }

    fn take(&mut self) -> Output {
        let (mut output, facts) = (std::mem::take(&mut self.output), std::mem::take(&mut self.facts));
        let (session, agent) = (self.state.thread.session.clone(), self.state.thread.agent().cloned());
        if self.lists_lines {
            let id = |fact: &Fact| LineId { session: session_key(&session), agent: agent.clone(), key: fact.line };
            output.lines.extend(facts.iter().map(id));
        }
        // Older releases name no parent for `/review`. The parent's file names the reviewer's turn instead.
        let mut openings = facts.iter().filter(|fact| matches!(fact.kind, FactKind::Opening(_)));
        let opening = openings.next().filter(|_| agent.as_ref() == Some(&session));
        output.tie = opening.map(|opening| self.state.thread.awaited_as.unwrap_or(opening.line));
        if !facts.is_empty() {
            output.batches.push(Batch { coding_agent: CodingAgent::Codex, session, agent, run: None, facts });
        }
        output
    }

    fn state(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.state).expect("the state has a known length")
    }
}

fn is_made_up(turn: &str) -> bool {
    turn.starts_with("rollout-")
}
