//! What one conversation did under one session, with repeated lines merged.

use std::{collections::hash_map::Entry, sync::Arc};

use super::{CallDetail, CallInput, Place, SessionIndex, ToolDetail};
use crate::model::{
    fact::{
        Aim, Effect, Evidence, Finish, Intent, Opening, Outcome, Reply, Stop, ToolKind, ToolResult, ToolRole, ToolUse,
        Usage,
    },
    pricing::Endpoint,
    units::{Key, Map, Name, Str, Time},
};

#[derive(Debug, Default)]
pub struct Transcript {
    pub session: SessionIndex,
    pub agent: Option<Str>,
    pub kind: Kind,
    pub marks: Vec<Mark>,
    pub calls: Vec<CallRecord>,
    pub tools: Vec<ToolRecord>,
    /// Results whose tool calls were written elsewhere, or have not been read yet.
    pub loose_results: Map<Key, ResultRecord>,
    /// The keys of the calls that a fork took over from its parent.
    pub inherited: Vec<Key>,
    /// When the conversation was compacted.
    pub compactions: Vec<Time>,
    /// A gateway has given two calls the same message id.
    pub reuses_ids: bool,
    index: Index,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    Own,
    /// An agent's lines, as its parent's file repeats them.
    Echo,
    /// A compaction's call, in a file that does not say whose it is.
    Compaction,
}

/// Finds an item's place by its key.
#[derive(Debug, Default)]
struct Index {
    marks: Map<Key, u32>,
    calls: Map<Key, u32>,
    /// By message id, the latest of the calls that have no request id.
    ids: Map<Key, u32>,
    tools: Map<Key, u32>,
}

/// When a line was written, and where it stands in its file. Times can step backwards; `order` never does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub order: Time,
    /// Tells apart lines of the same `order`.
    pub sequence: u32,
    pub time: Time,
}

/// The most telling thing that a file has held since its last reply's line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SinceLastLine {
    #[default]
    Nothing,
    Result,
    /// Or an ending.
    Opening,
}

/// A line that begins or ends work.
#[derive(Debug)]
pub struct Mark {
    pub key: Key,
    pub at: Moment,
    pub place: Place,
    pub kind: MarkKind,
}

#[derive(Debug)]
pub enum MarkKind {
    Opening(Opening),
    Ending(Outcome),
    EndedByHook,
    Resumed,
}

#[derive(Debug, Default)]
pub struct CallRecord {
    pub key: Key,
    /// That of its first line.
    pub first_key: Key,
    pub request: Key,
    /// The key of the call before it in its file.
    pub follows: Option<Key>,
    pub model: Name,
    pub served_by: Option<Name>,
    pub endpoint: Endpoint,
    pub branch: Option<Name>,
    pub skill: Option<Name>,
    pub usage: Usage,
    pub input: Option<Arc<CallInput>>,
    pub start: Time,
    pub at: Moment,
    pub end: Time,
    pub stop: Stop,
    pub finish: Option<Finish>,
    /// Its input counts come from a finished line.
    pub is_firm: bool,
    /// Its stream broke off.
    pub cut: bool,
    pub has_text: bool,
    pub notice_repairs: bool,
    pub compaction: bool,
    pub detail: Option<Box<CallDetail>>,
    pub last_tool: Option<u32>,
}

#[derive(Debug)]
pub struct ToolRecord {
    pub key: Key,
    pub name: Name,
    pub kind: ToolKind,
    pub role: ToolRole,
    pub group: Name,
    pub input: Key,
    pub start: Time,
    /// Its call's place in the transcript.
    call: u32,
    /// The tool call before it in its call.
    previous: Option<u32>,
    pub intent: Option<Box<Intent>>,
    pub aim: Option<Box<Aim>>,
    pub result: Option<ResultRecord>,
    pub detail: Option<Box<ToolDetail>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ResultRecord {
    pub time: Time,
    pub failed: bool,
    pub effect: Option<Box<Effect>>,
    pub evidence: Option<Box<Evidence>>,
    pub place: Option<Box<Place>>,
}

impl Transcript {
    pub fn new(session: SessionIndex, agent: Option<Str>, kind: Kind) -> Transcript {
        Transcript { session, agent, kind, ..Transcript::default() }
    }

    /// Whether it holds nothing that a conversation could be made of.
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty() && self.calls.is_empty() && self.loose_results.is_empty()
    }

    /// Returns whether the mark is new.
    pub fn add_mark(&mut self, at: Moment, place: Place, kind: MarkKind) -> bool {
        let key = if let MarkKind::Opening(_) = kind { place.line } else { place.line.with("end") };
        match self.index.marks.entry(key) {
            Entry::Occupied(known) => {
                let mark = &mut self.marks[*known.get() as usize];
                (mark.place, mark.kind) = (place, kind);
                false
            }
            Entry::Vacant(new) => {
                new.insert(self.marks.len() as u32);
                self.marks.push(Mark { key, at, place, kind });
                true
            }
        }
    }

    /// The call that a reply's line belongs to, if an earlier line made it known. `last` is the call of the file's last
    /// reply's line.
    pub fn known_call(&mut self, reply: &Reply, last: Option<usize>, since: SinceLastLine) -> Option<usize> {
        let key = reply.key();
        if let Some(&known) = self.index.calls.get(&key) {
            return Some(known as usize);
        }
        // Without a request id, other input counts mean another call, unless one side's are blank or an estimate.
        let known = *self.index.ids.get(&Key::of(&reply.id)).filter(|_| reply.request.is_none())? as usize;
        if reply.usage.counts.is_blank() {
            return Some(known);
        }
        let call = &mut self.calls[known];
        let counts = call.usage.counts;
        let was_estimate = !call.is_firm
            && last == Some(known)
            && match since {
                SinceLastLine::Nothing => reply.finish.is_some(),
                // A result can lie within a reply, but it also lies between two calls that never got their last lines.
                SinceLastLine::Result => {
                    reply.finish.is_some() && !self.reuses_ids && counts.cache_read == 0 && counts.cache_write == 0
                }
                SinceLastLine::Opening => false,
            };
        if !counts.is_blank() && !was_estimate {
            return None;
        }
        // A repeat of the estimate's line must still find the call. A blank line does so by its id.
        if counts.is_blank() {
            self.index.calls.remove(&call.key);
        }
        self.index.calls.insert(key, known as u32);
        call.key = key;
        Some(known)
    }

    pub fn has_call(&self, key: Key) -> bool {
        self.index.calls.contains_key(&key)
    }

    /// `id` is the key of its message id.
    pub fn add_call(&mut self, id: Key, call: CallRecord) -> usize {
        let index = self.calls.len() as u32;
        self.index.calls.insert(call.key, index);
        if id != call.key {
            self.reuses_ids |= self.index.ids.insert(id, index).is_some();
        }
        self.calls.push(call);
        index as usize
    }

    /// Returns the call that holds the tool call, which is an earlier one if its id was known.
    pub fn add_tool(
        &mut self,
        call: usize,
        used: &ToolUse,
        [name, group]: [Name; 2],
        time: Time,
        place: Option<Place>,
    ) -> usize {
        let key = Key::of(&used.id);
        let detail = place.map(|input| Box::new(ToolDetail { id: used.id.clone(), input, output: None }));
        let intent = used.intent.clone();
        match self.index.tools.entry(key) {
            Entry::Occupied(known) => {
                let tool = &mut self.tools[*known.get() as usize];
                (tool.intent, tool.aim, tool.detail) = (intent, used.aim.clone(), detail);
                tool.call as usize
            }
            Entry::Vacant(new) => {
                let index = *new.insert(self.tools.len() as u32);
                let previous = self.calls[call].last_tool.replace(index);
                let result = self.loose_results.remove(&key);
                self.tools.push(ToolRecord {
                    key,
                    name,
                    kind: used.kind,
                    role: used.role,
                    group,
                    input: used.input,
                    aim: used.aim.clone(),
                    start: time,
                    call: call as u32,
                    previous,
                    intent,
                    result,
                    detail,
                });
                call
            }
        }
    }

    /// A call's tool calls, the last one first.
    pub fn tools_of(&self, call: &CallRecord) -> impl Iterator<Item = &ToolRecord> {
        let at = |index: Option<u32>| index.map(|index| &self.tools[index as usize]);
        std::iter::successors(at(call.last_tool), move |tool| at(tool.previous))
    }

    /// The time that a tool call's own call is sorted by.
    pub fn order_of(&self, tool_call: Key) -> Option<Time> {
        Some(self.calls[self.tools[*self.index.tools.get(&tool_call)? as usize].call as usize].at.order)
    }

    /// The tool or the MCP server of a tool call.
    pub fn group_of(&self, tool_call: Key) -> Option<Name> {
        Some(self.tools[*self.index.tools.get(&tool_call)? as usize].group.clone())
    }

    pub fn pull_request_of(&self, tool_call: Key) -> Option<Str> {
        self.tools[*self.index.tools.get(&tool_call)? as usize].pull_request().cloned()
    }

    /// Returns the call whose tool call it answers, if that is known.
    pub fn add_result(&mut self, result: ToolResult, time: Time, place: Option<Place>) -> Option<usize> {
        let record = ResultRecord {
            time,
            failed: result.failed,
            effect: result.effect,
            evidence: result.evidence,
            place: place.map(Box::new),
        };
        let Some(&tool) = self.index.tools.get(&result.tool) else {
            self.loose_results.insert(result.tool, record);
            return None;
        };
        let tool = &mut self.tools[tool as usize];
        tool.result = Some(record);
        Some(tool.call as usize)
    }

    /// Frees what is needed only to add more facts.
    pub fn finish(&mut self) {
        self.index = Index::default();
        self.marks.shrink_to_fit();
        self.calls.shrink_to_fit();
        self.tools.shrink_to_fit();
    }
}

impl CallRecord {
    /// Up to Claude Code 2.1.50 a placeholder for the output count bears no mark, and only the text's size gives it away.
    pub fn is_longer_than(&self, output_tokens: u32) -> bool {
        const MOST_BYTES_PER_TOKEN: u32 = 20;
        let bytes = self.input.as_ref().map_or(0, |input| input.output_bytes);
        self.finish.is_none() && self.stop == Stop::Unsaid && bytes / MOST_BYTES_PER_TOKEN > output_tokens
    }

    pub fn lasting_key(&self) -> Key {
        self.first_key.and(self.at.time.0 as u64)
    }

    pub fn new(key: Key, model: Name, start: Time, at: Moment) -> CallRecord {
        let endpoint = Endpoint::of(&model, "");
        CallRecord { key, first_key: key, endpoint, model, start, at, end: at.time, ..CallRecord::default() }
    }

    /// `output_bytes` is the size of the call's lines in this file, up to and with this one.
    pub fn add_line(&mut self, reply: &Reply, time: Time, place: Place, output_bytes: u32) {
        // A replay under a new request id says nothing of the call itself.
        if reply.request.as_ref().map_or(Key::default(), Key::of) != self.request {
            return;
        }
        let is_firm = reply.finish.is_some() && !reply.usage.counts.is_blank();
        self.usage.merge(&reply.usage, is_firm.cmp(&self.is_firm));
        self.is_firm |= is_firm;
        self.end = self.end.max(time);
        self.stop = self.stop.max(reply.stop);
        self.finish = self.finish.or(reply.finish);
        self.has_text |= reply.has_text;
        self.compaction |= reply.compaction;
        if let Some(input) = self.input.as_mut().map(Arc::make_mut) {
            (input.output_bytes, input.miss) = (input.output_bytes.max(output_bytes), input.miss.or(reply.miss));
        }
        if let Some(detail) = self.detail.as_mut().filter(|_| reply.has_text) {
            match detail.text.iter_mut().find(|known| known.line == place.line) {
                Some(known) => *known = place,
                None => detail.text.push(place),
            }
        }
    }
}
