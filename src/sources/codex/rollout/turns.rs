//! Where a thread's turns begin and end. Each turn of an agent is one of its rounds.

use serde::{Deserialize, Serialize};

use super::{NOTIFICATION, Rollout, Stamp, guardian, thread::agent_name};
use crate::{
    model::{
        fact::{FactKind, InputKind, Opening, OpeningKind, Outcome},
        units::{Key, Time},
    },
    sources::codex::{
        line::{self, Item, Mail, Payload},
        text,
    },
};

#[derive(Serialize, Deserialize)]
pub struct Turn {
    /// The same in every copy of it.
    pub key: Key,
    began: Option<Time>,
    /// Lines mark its start and its end. In 0.98 and before, a prompt begins it, and an answer ends it.
    pub is_marked: bool,
    phase: Phase,
    /// It has had its `turn_context`.
    pub has_context: bool,
    /// Its calls have a `token_usage_record` each.
    pub has_records: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Phase {
    /// No line has said yet what it is for.
    Begun,
    /// An agent's result has come in, and no prompt.
    Reported,
    /// The model is at work without a prompt. One can still follow, as after a compaction.
    Unprompted,
    Prompted,
    /// It waits for `/review`'s agent, some of whose lines are copied here.
    Reviewing,
}

/// The turns without an id, so that each is known again if its lines are appended once more.
#[derive(Default, Serialize, Deserialize)]
pub struct Prompts {
    /// Each one's time and text, and its turn's key.
    known: Vec<(Option<Time>, Key, Key)>,
    /// The time of the latest line so far.
    pub latest: Option<Time>,
}

impl Prompts {
    /// Bounds the state of a long file.
    const MOST: usize = 1000;

    /// The key that the prompt's turn had before, or else `new`. A fork's copies can share their time and their text,
    /// so only a prompt that is dated before an earlier line can be a repeat.
    fn key_of(&mut self, time: Option<Time>, text: Key, new: Key) -> Key {
        let earlier = self.known.iter().find(|known| time < self.latest && (known.0, known.1) == (time, text));
        earlier.map(|known| known.2).unwrap_or_else(|| {
            self.known.extend((self.known.len() < Prompts::MOST).then_some((time, text, new)));
            new
        })
    }
}

impl Turn {
    fn new(key: Key, began: Option<Time>, is_marked: bool) -> Turn {
        Turn { key, began, is_marked, phase: Phase::Begun, has_context: false, has_records: false }
    }

    /// Only a compaction calls the model before the turn's prompt and its context.
    pub fn is_compacting(&self) -> bool {
        self.is_marked && !self.has_context && self.phase != Phase::Prompted && self.phase != Phase::Reviewing
    }
}

impl Rollout {
    pub(super) fn turn_started(&mut self, stamp: Stamp, payload: &Payload) {
        self.state.thread.begin_turn(payload);
        // An id that is no UUID, such as `auto-compact-1`, comes up again in other threads and after a resume.
        let key = uuid_key(payload.turn.get()).unwrap_or_else(|| self.key_by_position().with("turn"));
        match &mut self.state.turn {
            Some(turn) if turn.key == key => return,
            // It is the reviewer's, and the line that ends this turn will follow.
            Some(turn) if turn.phase == Phase::Reviewing && !turn.is_marked => {
                turn.is_marked = true;
                return self.add(stamp, FactKind::Awaits(key));
            }
            _ => {}
        }
        // Every turn gets an ending unless its process dies.
        if let Some(killed) = self.end_turn().filter(|turn| turn.is_marked && !self.state.thread.is_in_copy) {
            self.add(Stamp { line: killed.key.with("killed"), ..stamp }, FactKind::Resumed);
        }
        if self.state.thread.is_in_copy {
            return self.state.settings.forget_tier();
        }
        self.state.turn = Some(Turn::new(key, stamp.time, true));
        self.note_tier(stamp);
    }

    pub(super) fn turn_ended(&mut self, stamp: Stamp, payload: &Payload) {
        let outcome = match payload.error {
            _ if payload.kind.is("turn_aborted") => Outcome::Stopped,
            Some(_) => Outcome::Failed,
            None => Outcome::Completed,
        };
        // An interrupted turn's ending can be written after the next turn's start.
        if self.is_other_turn(payload.turn.get()) && !self.is_reviewing() {
            return;
        }
        if self.state.thread.agent().is_some() {
            self.open_unprompted(stamp);
        }
        if let Some(turn) = self.end_turn() {
            self.add(Stamp { line: turn.key, ..stamp }, FactKind::Ending(outcome));
        }
    }

    pub(super) fn user_message(&mut self, stamp: Stamp, item: &Item) {
        let prompt = text::prompt(item);
        if std::mem::take(&mut self.state.calls.awaits_parent) {
            let thread = &mut self.state.thread;
            let time = stamp.time.filter(|_| thread.serves.is_none());
            thread.awaited_as = time.and_then(|time| guardian::key_in_message(thread, &prompt, time));
            self.release();
        }
        let text = self.state.thread.awaited_as.unwrap_or_else(|| Key::of(prompt.trim()));
        if !self.state.turn.as_ref().is_some_and(|turn| turn.is_marked) {
            self.end_turn();
            let key = self.key_by_position().and(text.0);
            let key = self.state.prompts.key_of(stamp.time, text, key);
            self.state.turn = Some(Turn::new(key, stamp.time, false));
        }
        let (opening, input) = match self.state.thread.agent() {
            Some(_) => (OpeningKind::Message { from: self.state.thread.serves.clone() }, InputKind::Message),
            None => (OpeningKind::Prompt, InputKind::Prompt),
        };
        self.prompted(stamp, Opening { kind: opening, text }, input, line::size(item.content.or(item.message)));
    }

    /// What agents of the second tool set tell each other. It is written when the recipient reads it.
    pub(super) fn agent_message(&mut self, stamp: Stamp, payload: &Payload) {
        let (parts, bytes) = (&payload.content.0, payload.content.size());
        let plain = parts.first().and_then(|part| part.text).map(|text| line::unquoted(text.get())).unwrap_or_default();
        let (heading, body) = plain.split_once("Payload:\n").unwrap_or((&plain, ""));
        if heading.starts_with("Message Type: FINAL_ANSWER") {
            self.report(stamp, bytes);
        } else if heading.starts_with("Message Type: MESSAGE") || self.state.thread.agent().is_none() {
            self.add_input(stamp, InputKind::Message, bytes);
        } else {
            let text = Key::of(parts.iter().find_map(|part| part.encrypted.get()).unwrap_or(body).trim());
            let kind = OpeningKind::Message { from: payload.author.get().and_then(agent_name) };
            self.prompted(stamp, Opening { kind, text }, InputKind::Message, bytes);
        }
    }

    pub(super) fn older_agent_message(&mut self, stamp: Stamp, mail: &str) {
        let Some(mail) = line::object::<Mail>(mail) else { return };
        let content = mail.content.get().unwrap_or_default();
        let (text, bytes) = (Key::of(content.trim()), content.len().try_into().unwrap_or(u32::MAX));
        if content.starts_with(NOTIFICATION) {
            self.report(stamp, bytes);
        } else if mail.wakes.is_set() && self.state.thread.agent().is_some() {
            let kind = OpeningKind::Message { from: mail.author.get().and_then(agent_name) };
            self.prompted(stamp, Opening { kind, text }, InputKind::Message, bytes);
        } else {
            self.add_input(stamp, InputKind::Message, bytes);
        }
    }

    /// An agent's result.
    pub(super) fn report(&mut self, stamp: Stamp, bytes: u32) {
        if let Some(turn) = self.state.turn.as_mut().filter(|turn| turn.phase == Phase::Begun) {
            turn.phase = Phase::Reported;
        }
        self.add_input(stamp, InputKind::Report, bytes);
    }

    pub(super) fn review_entered(&mut self, stamp: Stamp, payload: &Payload) {
        if payload.turn.get().is_some() {
            self.state.thread.begin_turn(payload);
        }
        if self.state.thread.is_in_copy {
            return;
        }
        self.end_turn();
        let key = uuid_key(payload.turn.get()).unwrap_or_else(|| self.key_by_position().with("review"));
        self.state.turn = Some(Turn::new(key, stamp.time, false));
        self.open(stamp, Opening { kind: OpeningKind::Prompt, text: Key::default() }, Phase::Reviewing);
    }

    pub(super) fn review_exited(&mut self, stamp: Stamp) {
        if let Some(turn) = self.state.turn.take_if(|turn| turn.phase == Phase::Reviewing && !turn.is_marked) {
            self.add(Stamp { line: turn.key, ..stamp }, FactKind::Ending(Outcome::Completed));
        }
    }

    pub(super) fn is_reviewing(&self) -> bool {
        self.state.turn.as_ref().is_some_and(|turn| turn.phase == Phase::Reviewing)
    }

    /// Whether a line that names a turn is late, and of an earlier one.
    pub(super) fn is_other_turn(&self, named: Option<&str>) -> bool {
        let named = uuid_key(named);
        self.state.turn.as_ref().is_none_or(|turn| turn.is_marked && named.is_some_and(|named| named != turn.key))
    }

    /// The model has begun to answer. Opens the turn, unless a prompt has.
    pub(super) fn open_unprompted(&mut self, stamp: Stamp) {
        let Some(turn) = &self.state.turn else { return };
        let kind = match turn.phase {
            Phase::Unprompted | Phase::Prompted | Phase::Reviewing => return,
            _ if self.state.thread.agent().is_some() => OpeningKind::Message { from: self.state.thread.serves.clone() },
            _ if turn.is_compacting() => OpeningKind::Command,
            Phase::Reported => OpeningKind::Report,
            Phase::Begun => OpeningKind::Other,
        };
        self.open(stamp, Opening { kind, text: Key::default() }, Phase::Unprompted);
    }

    /// A prompt or a task opens its turn. One that comes while the model works steers it, and opens nothing.
    fn prompted(&mut self, mut stamp: Stamp, opening: Opening, input: InputKind, bytes: u32) {
        let can_open = |turn: &&Turn| turn.phase != Phase::Prompted && !self.state.calls.has_worked();
        if let Some(turn) = self.state.turn.as_ref().filter(can_open) {
            stamp.line = turn.key;
            self.open(stamp, opening, Phase::Prompted);
        }
        self.add_input(stamp, input, bytes);
    }

    /// A second opening of a turn takes the place of the first.
    fn open(&mut self, stamp: Stamp, opening: Opening, phase: Phase) {
        let Some(turn) = &mut self.state.turn else { return };
        turn.phase = phase;
        let stamp = Stamp { line: turn.key, time: turn.began, ..stamp };
        self.add(stamp, FactKind::Opening(opening));
    }

    /// For a turn without an id. A copy of the turn gets the same key.
    fn key_by_position(&mut self) -> Key {
        self.state.thread.lineage.and(self.state.calls.next_position().0)
    }

    fn end_turn(&mut self) -> Option<Turn> {
        self.end_calls();
        self.state.running.clear();
        self.state.turn.take()
    }
}

fn uuid_key(id: Option<&str>) -> Option<Key> {
    id.filter(|id| id.len() == 36).map(Key::of)
}
