//! Puts each call together from the lines of its response and the line with its usage, and counts it once.

use serde::{Deserialize, Serialize};

use super::{Rollout, Stamp, limits};
use crate::{
    model::{
        fact::{Counts, FactKind, Finish, InputKind, Reply, ServiceTier, Stop, ToolUse, Usage},
        tree::UNKNOWN,
        units::{Key, Str, Time},
    },
    sources::{
        codex::line::{self, Payload, Resumption, Tokens},
        name,
    },
};

/// Bounds the state of a file whose responses have no usage.
const MOST_HELD: usize = 1000;

/// What the thread's next call is made with.
#[derive(Default, Serialize, Deserialize)]
pub struct Settings {
    model: Option<Str>,
    /// Models with another hash cannot read each other's compactions.
    comp_hash: Option<Str>,
    tier: ServiceTier,
    noted_tier: Option<ServiceTier>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Calls {
    /// The turn's latest call.
    last: Option<Call>,
    held: Vec<(Stamp, Held)>,
    /// A compaction is held until the turn's context shows which model it went to.
    awaits_context: bool,
    /// The guardian of 0.130 names its session only in its first message, and all facts are held until then.
    pub awaits_parent: bool,
    /// The turn has had a call that was no compaction.
    has_worked: bool,
    /// The key of the latest `token_count`'s total.
    total: Option<Key>,
    /// How many turns without an id have begun since that total.
    turns_since_total: u64,
    /// The counts of the latest `token_usage_record`.
    recorded: Option<Counts>,
}

#[derive(Serialize, Deserialize)]
pub enum Held {
    /// A tool call or a text of the response, with its size.
    Output(Option<ToolUse>, u32),
    Fact(FactKind),
}

#[derive(Serialize, Deserialize)]
struct Call {
    id: Str,
    model: Str,
    usage: Usage,
    /// Of its latest line.
    time: Option<Time>,
    has_tools: bool,
    is_compaction: bool,
    /// 0.46 writes a call's usage before its response.
    awaits_output: bool,
}

impl Settings {
    /// A copied turn's tier is not the fork's.
    pub fn forget_tier(&mut self) {
        self.tier = ServiceTier::Standard;
    }

    /// A compaction names the model of the last prompt, which can lie in another file or before another compaction.
    fn recall(&mut self, resumption: &Resumption) {
        let Some(previous) = resumption.previous.get() else { return };
        let prompted_turn = resumption.attribution.get().and_then(|attribution| attribution.turn.get());
        // One that the user asks for goes to the new model.
        let was_requested = prompted_turn.is_some_and(|turn| !resumption.turn.is(turn));
        self.model = previous.model.get().map(name).or(self.model.take());
        self.comp_hash = previous.comp_hash.get().filter(|_| !was_requested).map(name);
    }
}

impl Calls {
    pub fn is_holding(&self) -> bool {
        self.awaits_context || self.awaits_parent || !self.held.is_empty()
    }

    pub fn has_worked(&self) -> bool {
        self.has_worked
    }

    /// Tells a turn from all others in its file, by what was spent before it.
    pub fn next_position(&mut self) -> Key {
        self.turns_since_total += 1;
        self.total.unwrap_or_default().and(self.turns_since_total)
    }
}

impl Rollout {
    pub(super) fn settings_applied(&mut self, stamp: Stamp, event: &Payload) {
        self.state.settings.tier =
            event.settings.get().and_then(|settings| settings.tier.get()).map(tier).unwrap_or_default();
        self.note_tier(stamp);
    }

    /// The session's agents follow its tier, and their own files need not say so.
    pub(super) fn note_tier(&mut self, stamp: Stamp) {
        let (thread, settings) = (&self.state.thread, &mut self.state.settings);
        // A file that goes on from another does not know what that one has noted.
        let noted = settings.noted_tier.or((!thread.continues_totals).then_some(ServiceTier::Standard));
        if thread.agent().is_none() && !thread.is_in_copy && noted != Some(settings.tier) {
            let tier = *settings.noted_tier.insert(settings.tier);
            self.add(stamp, FactKind::Tier(tier));
        }
    }

    /// Up to 0.98 one comes before each call, and later one in each turn.
    pub(super) fn turn_context(&mut self, context: &Payload) {
        let (settings, calls) = (&mut self.state.settings, &mut self.state.calls);
        let comp_hash = context.comp_hash.get().map(name);
        // A change to another family of models first compacts with the old model, and records that under the new.
        let has_switched = comp_hash.is_some() && settings.comp_hash.is_some() && comp_hash != settings.comp_hash;
        if let Some(old) = settings.model.as_ref().filter(|_| calls.awaits_context && has_switched) {
            for (_, held) in &mut calls.held {
                if let Held::Fact(FactKind::Reply(reply)) = held {
                    reply.model.clone_from(old);
                }
            }
        }
        settings.model = context.model.get().map(name).or(settings.model.take());
        settings.comp_hash = comp_hash;
        calls.last.iter_mut().for_each(|call| call.awaits_output = false);
        self.state.turn.iter_mut().for_each(|turn| turn.has_context = true);
        if std::mem::take(&mut calls.awaits_context) {
            self.release();
        }
    }

    pub(super) fn usage_record(&mut self, stamp: Stamp, record: &Payload) {
        let is_own = record.thread.get().map_or(!self.state.thread.is_in_copy, |thread| thread == self.state.thread.id);
        let Some(counts) = record.usage.get().map(counts).filter(|_| is_own) else { return };
        (self.state.thread.is_in_copy, self.state.calls.recorded) = (false, Some(counts));
        self.state.turn.iter_mut().for_each(|turn| turn.has_records = true);
        let id = record.response.get().map_or_else(|| stamp.line.with(&self.state.thread.id).to_string().into(), name);
        self.count(stamp, id, counts, Some(record));
    }

    /// Before usage records, a call shows only as a change of the thread's total. The line is also written when nothing
    /// has changed, and after a compaction with an estimate that has no input.
    pub(super) fn token_count(&mut self, stamp: Stamp, event: &Payload) {
        let Some((total, last)) = event.info.get().and_then(|info| info.total.get().zip(info.last.get())) else {
            return;
        };
        let (thread, calls, turn) = (&self.state.thread, &mut self.state.calls, self.state.turn.as_ref());
        let (total, last_key, counts) = (key_of(total), key_of(last), counts(last));
        let before = calls.total.replace(total);
        if before == Some(total) {
            return;
        }
        calls.turns_since_total = 0;
        let is_inherited = before.is_none() && thread.continues_totals && total != last_key;
        if thread.is_in_copy || is_inherited || counts.is_blank() {
            return;
        }
        let marked = turn.filter(|turn| turn.is_marked);
        // Without turn ids, a fork's readings may be copies under a new time.
        if marked.is_some() || !thread.is_fork {
            limits::read(event, stamp.time, &mut self.output.limits);
        }
        if !turn.is_some_and(|turn| turn.has_records) && calls.recorded != Some(counts) {
            let id = marked.map_or(thread.lineage, |turn| turn.key).and(total.0).and(last_key.0);
            self.count(stamp, id.to_string().into(), counts, None);
        }
    }

    /// A tool call of the model's, or with `None` a text.
    pub(super) fn add_output(&mut self, stamp: Stamp, tool: Option<ToolUse>, bytes: u32) {
        self.open_unprompted(stamp);
        match &mut self.state.calls.last {
            Some(call) if call.awaits_output => self.add_line(stamp, tool, Some(bytes)),
            _ => self.hold(stamp, Held::Output(tool, bytes)),
        }
    }

    /// A tool call that a script of the latest response made. It is dated with that response, which took no longer.
    pub(super) fn add_nested(&mut self, stamp: Stamp, tool: ToolUse) {
        let calls = &self.state.calls;
        match (calls.held.iter().rfind(|(_, held)| matches!(held, Held::Output(..))), &calls.last) {
            (Some((script, _)), _) => self.hold(Stamp { time: script.time, ..stamp }, Held::Output(Some(tool), 0)),
            (None, Some(call)) => self.add_line(Stamp { time: call.time, ..stamp }, Some(tool), Some(0)),
            (None, None) => {}
        }
    }

    pub(super) fn hold(&mut self, stamp: Stamp, held: Held) {
        self.state.calls.held.push((stamp, held));
        if self.state.calls.held.len() > MOST_HELD {
            self.state.calls.awaits_parent = false;
            self.end_calls();
        }
    }

    /// The call that wrote the summary comes right before this line, if the release records it at all.
    pub(super) fn compacted(&mut self, stamp: Stamp, payload: &Payload) {
        payload.resumption.get().into_iter().for_each(|resumption| self.state.settings.recall(resumption));
        let is_marked = self.state.turn.as_ref().is_some_and(|turn| turn.is_marked);
        let is_summary = |call: &&mut Call| !call.has_tools && !call.is_compaction;
        // Without turn ids the latest call can also be an earlier turn's answer, but then the summary has no text.
        let was_called = is_marked || line::size(payload.message) > 2;
        if let Some(call) = self.state.calls.last.as_mut().filter(is_summary).filter(|_| was_called) {
            call.is_compaction = true;
            let time = call.time;
            self.add_line(Stamp { time, ..stamp }, None, None);
        }
        self.add_input(stamp, InputKind::Summary, line::size(payload.message));
    }

    /// No usage will come for what is held. A response whose tools ran was paid for, and counts as a partial call.
    pub(super) fn end_calls(&mut self) {
        self.state.calls.awaits_context = false;
        if let Some(&(stamp, _)) =
            self.state.calls.held.iter().find(|(_, held)| matches!(held, Held::Output(Some(_), _)))
        {
            self.count(stamp, stamp.line.to_string().into(), Counts::default(), None);
        }
        self.state.calls.last = None;
        self.release();
        self.state.calls.has_worked = false;
    }

    fn count(&mut self, stamp: Stamp, id: Str, counts: Counts, record: Option<&Payload>) {
        if !counts.is_plausible() {
            return self.is_implausible = true;
        }
        self.state.calls.awaits_parent = false;
        self.open_unprompted(stamp);
        let (settings, calls, turn) = (&self.state.settings, &mut self.state.calls, self.state.turn.as_ref());
        let model = record.and_then(|record| record.model.get()).map(name).or_else(|| settings.model.clone());
        let tier = record.and_then(|record| record.tier.get()).map_or(settings.tier, tier);
        let outputs = || {
            calls.held.iter().filter_map(|(_, held)| if let Held::Output(tool, _) = held { Some(tool) } else { None })
        };
        let (has_output, has_tools) = (outputs().next().is_some(), outputs().any(Option::is_some));
        let is_compaction = !has_tools && turn.is_some_and(|turn| turn.is_compacting());
        calls.has_worked |= !is_compaction;
        calls.awaits_context |= is_compaction && record.is_some();
        calls.last = Some(Call {
            id,
            model: model.unwrap_or(UNKNOWN.into()),
            usage: Usage { counts, tier, ..Usage::default() },
            time: stamp.time,
            has_tools,
            is_compaction,
            awaits_output: !has_output && record.is_none() && !turn.is_some_and(|turn| turn.is_marked),
        });
        self.release();
        // A `token_count` waits for the call's tools, so its time is used only where the response left no line.
        if !has_output {
            self.add_line(stamp, None, None);
        }
    }

    /// Hands on what was held. Outputs become lines of the latest call.
    pub(super) fn release(&mut self) {
        for (stamp, held) in std::mem::take(&mut self.state.calls.held) {
            match held {
                Held::Output(tool, bytes) => self.add_line(stamp, tool, Some(bytes)),
                Held::Fact(kind) => self.add(stamp, kind),
            }
        }
    }

    /// One line of the latest call. `bytes` is `None` for a line that holds none of its response.
    fn add_line(&mut self, stamp: Stamp, tool: Option<ToolUse>, bytes: Option<u32>) {
        let Some(call) = &mut self.state.calls.last else { return };
        call.has_tools |= tool.is_some();
        call.time = stamp.time;
        let has_text = bytes.is_some() && tool.is_none();
        let is_marked = self.state.turn.as_ref().is_some_and(|turn| turn.is_marked);
        let reply = Reply {
            id: call.id.as_str().into(),
            model: call.model.clone(),
            usage: call.usage.clone(),
            stop: if has_text && !call.has_tools && !is_marked { Stop::Answered } else { Stop::Paused },
            finish: bytes.map(|_| if call.has_tools { Finish::ToolUse } else { Finish::EndTurn }),
            has_text,
            tools: tool.into_iter().collect(),
            bytes: Some(bytes.unwrap_or(0)),
            branch: self.state.thread.branch.clone(),
            compaction: call.is_compaction,
            ..Reply::default()
        };
        self.add(stamp, FactKind::Reply(reply));
    }
}

/// `input_tokens` includes the cache's reads and writes, and `output_tokens` the reasoning.
fn counts(tokens: &Tokens) -> Counts {
    let (cache_read, cache_write) = (tokens.cache_read.count(), tokens.cache_write.count());
    let input = tokens.input.count().saturating_sub(cache_read).saturating_sub(cache_write);
    Counts { input, output: tokens.output.count(), cache_read, cache_write, cache_write_1h: 0 }
}

fn key_of(tokens: &Tokens) -> Key {
    [&tokens.input, &tokens.cache_read, &tokens.output]
        .iter()
        .fold(Key::default(), |key, count| key.and(count.0.unwrap_or(0.0) as u64))
}

fn tier(name: &str) -> ServiceTier {
    match name {
        "" | "default" | "auto" | "standard" => ServiceTier::Standard,
        "priority" | "fast" => ServiceTier::Fast,
        "ultrafast" => ServiceTier::Ultrafast,
        "flex" => ServiceTier::Flex,
        _ => ServiceTier::Unknown,
    }
}
