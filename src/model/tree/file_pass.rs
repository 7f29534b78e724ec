//! What the lines of one file so far mean for its next line: their order, and what the next call will read.

use std::collections::VecDeque;

use super::{
    Arrival, CallInput, Received,
    terminals::Terminals,
    transcript::{SinceLastLine, Transcript},
};
use crate::model::{
    causes::Attribution,
    fact::{Aside, Fact, FactKind, OpeningKind},
    units::{Key, Time},
};

/// Bounds the memory of a file that never comes to a call.
const MOST_ARRIVALS: usize = 10_000;

/// How far one pass over one file has come in one transcript.
#[derive(Debug, Default)]
pub struct FilePass {
    pub latest: Time,
    terminals: Terminals,
    /// When the model was last given something to answer.
    pub asked: Option<Time>,
    /// The latest requests to the model, each with its time.
    pub requests: VecDeque<(Key, Time)>,
    /// The call of the last reply's line.
    pub call: Option<usize>,
    /// The size of that call's lines so far.
    pub output_bytes: u32,
    pub since_reply: SinceLastLine,
    /// The key of the call that a fork took over last.
    pub inherited: Option<Key>,
    /// The next reply is the parent's.
    pub forking: bool,
    /// For the next call.
    pub input: CallInput,
    pub received: Vec<Received>,
    /// The prompts that wait in the queue.
    pub queued: Vec<Received>,
    /// Those that have left it for the next call, and when. Newer releases then repeat each in a line of its own.
    pub delivered: Vec<(Time, Received)>,
}

impl FilePass {
    pub fn hear(&mut self, aside: Aside, line: Received) {
        match aside {
            Aside::Queued => self.queued.push(line),
            Aside::Delivered => self.delivered.extend(self.queued.drain(..).map(|queued| (line.time, queued))),
            Aside::Dequeued => self.queued.clear(),
            Aside::WithResult => self.received.push(line),
        }
    }

    /// The time that a fact is sorted by.
    pub fn order_of(&mut self, fact: &Fact, transcript: &Transcript) -> Time {
        match &fact.kind {
            _ if transcript.agent.is_some() => return self.latest,
            FactKind::Follows(line) => self.terminals.go_on_after(*line),
            FactKind::ToolResult(result) => {
                transcript.order_of(result.tool).into_iter().for_each(|order| self.terminals.go_on_at(order))
            }
            FactKind::Opening(opening) if opening.kind != OpeningKind::Other => self.terminals.begin_turn(self.latest),
            _ => {}
        }
        if is_step(&fact.kind) { self.terminals.add_line(fact.line, self.latest) } else { self.latest }
    }

    pub fn arrive(&mut self, attribution: Attribution, tool_call: Option<Key>, bytes: u32) {
        let arrivals = &mut self.input.arrivals;
        let is_full = arrivals.len() >= MOST_ARRIVALS;
        match arrivals
            .iter_mut()
            .rev()
            .take(8)
            .find(|known| (&known.attribution, known.tool_call) == (&attribution, tool_call))
        {
            Some(known) if tool_call.is_none() => known.bytes = known.bytes.saturating_add(bytes),
            None if !is_full => arrivals.push(Arrival { attribution, tool_call, bytes }),
            _ => {}
        }
    }
}

/// Whether the fact moves a conversation on, so that its line has a place in the conversation's order.
pub fn is_step(kind: &FactKind) -> bool {
    use FactKind::{EndedByHook, Ending, Opening, Reply, Resumed, ToolResult};
    matches!(kind, Opening(_) | Reply(_) | ToolResult(_) | Ending(_) | EndedByHook | Resumed)
}
