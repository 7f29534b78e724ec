//! What one speaker did under one session, with repeated lines merged.

use std::collections::hash_map::Entry;

use super::{CallDetail, Place, ToolDetail};
use crate::model::{
    fact::{Effect, Intent, Opening, Outcome, Reply, Stop, ToolResult, ToolUse, Usage},
    units::{Key, Map, Name, Str, Time},
};

#[derive(Debug, Default)]
pub struct Transcript {
    pub session: usize,
    pub agent: Option<Str>,
    /// Heard only through its parent's file.
    pub echo: bool,
    pub marks: Vec<Mark>,
    pub calls: Vec<CallRecord>,
    pub tools: Vec<ToolRecord>,
    /// Results whose calls were written elsewhere, or have not been read yet.
    pub loose_results: Map<Key, ResultRecord>,
    /// Calls that a fork took over from its parent.
    pub inherited: Vec<Key>,
    index: Index,
}

#[derive(Debug, Default)]
struct Index {
    marks: Map<Key, u32>,
    calls: Map<Key, u32>,
    /// Message ids, of the calls whose key is more than that.
    ids: Map<Key, u32>,
    tools: Map<Key, u32>,
}

/// When a line was written, and where it stands in its file. Times can step backwards; `order` never does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub order: Time,
    /// Tells apart lines of the same `order`.
    pub heard: u32,
    pub time: Time,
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
    Resumed,
}

#[derive(Debug)]
pub struct CallRecord {
    pub key: Key,
    pub request: Key,
    pub model: Name,
    pub served_by: Option<Name>,
    pub usage: Usage,
    pub start: Time,
    pub at: Moment,
    pub end: Time,
    pub stop: Stop,
    pub cut: bool,
    pub has_text: bool,
    pub notice_repairs: bool,
    pub compaction: bool,
    pub detail: Option<Box<CallDetail>>,
}

#[derive(Debug)]
pub struct ToolRecord {
    pub key: Key,
    pub name: Name,
    pub input: Key,
    pub start: Time,
    pub call: u32,
    pub intent: Option<Box<Intent>>,
    pub result: Option<ResultRecord>,
    pub detail: Option<Box<ToolDetail>>,
}

#[derive(Debug)]
pub struct ResultRecord {
    pub time: Time,
    pub failed: bool,
    pub effect: Option<Box<Effect>>,
    pub place: Option<Box<Place>>,
}

impl Transcript {
    pub fn new(session: usize, agent: Option<Str>, echo: bool) -> Transcript {
        Transcript { session, agent, echo, ..Transcript::default() }
    }

    pub fn mark(&mut self, at: Moment, place: Place, kind: MarkKind) {
        let key = if let MarkKind::Opening(_) = kind { place.line } else { place.line.with("end") };
        match self.index.marks.entry(key) {
            Entry::Occupied(known) => {
                let mark = &mut self.marks[*known.get() as usize];
                (mark.place, mark.kind) = (place, kind);
            }
            Entry::Vacant(new) => {
                new.insert(self.marks.len() as u32);
                self.marks.push(Mark { key, at, place, kind });
            }
        }
    }

    /// The call that a reply's line belongs to, if an earlier line made it known.
    pub fn known_call(&mut self, reply: &Reply) -> Option<usize> {
        let key = reply.key();
        if let Some(&known) = self.index.calls.get(&key) {
            return Some(known as usize);
        }
        // Without a request id the counts tell calls apart, but a blank line has none to go by.
        let known = *self.index.ids.get(&Key::of(&reply.id)).filter(|_| reply.request.is_none())?;
        let call = &mut self.calls[known as usize];
        if call.usage.counts.context() == [0; 3] {
            self.index.calls.remove(&call.key);
            self.index.calls.insert(key, known);
            call.key = key;
            return Some(known as usize);
        }
        (reply.usage.counts.context() == [0; 3]).then_some(known as usize)
    }

    pub fn has_call(&self, key: Key) -> bool {
        self.index.calls.contains_key(&key)
    }

    pub fn add_call(&mut self, id: Key, call: CallRecord) -> usize {
        let index = self.calls.len() as u32;
        self.index.calls.insert(call.key, index);
        if id != call.key {
            self.index.ids.insert(id, index);
        }
        self.calls.push(call);
        index as usize
    }

    pub fn add_tool(&mut self, call: usize, used: &ToolUse, name: Name, time: Time, place: Option<Place>) {
        let key = Key::of(&used.id);
        let detail = place.map(|input| Box::new(ToolDetail { id: used.id.clone(), input, output: None }));
        let intent = used.intent.clone();
        match self.index.tools.entry(key) {
            Entry::Occupied(known) => {
                let tool = &mut self.tools[*known.get() as usize];
                (tool.intent, tool.detail) = (intent, detail);
            }
            Entry::Vacant(new) => {
                new.insert(self.tools.len() as u32);
                let (input, call, result) = (used.input, call as u32, self.loose_results.remove(&key));
                self.tools.push(ToolRecord { key, name, input, start: time, call, intent, result, detail });
            }
        }
    }

    pub fn add_result(&mut self, result: ToolResult, time: Time, place: Option<Place>) {
        let heard = ResultRecord { time, failed: result.failed, effect: result.effect, place: place.map(Box::new) };
        match self.index.tools.get(&result.tool) {
            Some(&tool) => self.tools[tool as usize].result = Some(heard),
            None => drop(self.loose_results.insert(result.tool, heard)),
        }
    }

    /// Frees what only hearing more facts needs.
    pub fn seal(&mut self) {
        self.index = Index::default();
        self.marks.shrink_to_fit();
        self.calls.shrink_to_fit();
        self.tools.shrink_to_fit();
    }
}

impl CallRecord {
    pub fn add_line(&mut self, reply: &Reply, time: Time, place: Place) {
        // A replay under a new request id says nothing of the call itself.
        if reply.request.as_ref().map_or(Key::default(), Key::of) != self.request {
            return;
        }
        self.usage.raise(&reply.usage);
        self.end = self.end.max(time);
        self.stop = self.stop.max(reply.stop);
        self.has_text |= reply.has_text;
        if let Some(detail) = self.detail.as_mut().filter(|_| reply.has_text) {
            match detail.text.iter_mut().find(|known| known.line == place.line) {
                Some(known) => *known = place,
                None => detail.text.push(place),
            }
        }
    }
}
