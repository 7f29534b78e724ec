//! Renders a turn as spans. The same closed turn always gives the same spans, so a repeat is identical.

mod feed;
mod layout;
mod openable;
mod options;
mod parent;
mod plan;
mod readable;
mod room;
mod snapshot;
mod span;

use std::{borrow::Cow, collections::BTreeMap};

pub use feed::Turns;
pub use openable::OpenableTraces;
use opentelemetry::KeyValue;
use opentelemetry_sdk::trace::SpanData;
pub use options::Traces;
pub use parent::TraceParent;
pub use plan::{Plan, TRACE_BUDGET};
use room::ParentRoom;
pub use snapshot::Snapshots;

use crate::{
    model::{
        tree::{Message, Owner, Party, Tree, TurnIndex},
        units::Map,
    },
    view::Content,
};

/// The user's choices about what spans hold.
#[derive(Clone, Debug, Default)]
pub struct Style {
    pub content: Content,
    /// `--user` and `--label`.
    pub labels: BTreeMap<String, String>,
    pub no_call_spans: bool,
    pub readable_names: bool,
    /// With it, the turns lie in its trace, as far as there is room.
    pub parent: Option<TraceParent>,
}

pub struct Tracer<'t> {
    tree: &'t Tree,
    style: &'t Style,
    room: Option<&'t ParentRoom>,
    labels: Vec<KeyValue>,
    messages: Map<Owner, Vec<MessageEvent<'t>>>,
}

/// A message, as the turn or round that sent or received it shows it.
#[derive(Clone, Copy)]
struct MessageEvent<'t> {
    message: &'t Message,
    direction: &'static str,
}

impl<'t> Tracer<'t> {
    /// The tree must have been built with full detail for spans to carry Claude Code's own ids.
    pub fn new(tree: &'t Tree, style: &'t Style) -> Tracer<'t> {
        let mut messages: Map<Owner, Vec<MessageEvent>> = Map::default();
        for message in &tree.messages {
            messages.entry(message.sent_in).or_default().push(MessageEvent { message, direction: "sent" });
            if let Some(recipient) = message.received_in {
                messages.entry(recipient).or_default().push(MessageEvent { message, direction: "received" });
            }
        }
        let labels = style.labels.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())).collect();
        Tracer { tree, style, room: None, labels, messages }
    }

    pub fn plan(&self, turn: TurnIndex) -> Plan {
        let mut plan = Plan::of(self.tree, turn, self.style, self.label_bytes());
        if self.is_split(turn) {
            plan.split(self.tree);
        }
        plan
    }

    pub fn span(&self, plan: &Plan, node: usize) -> SpanData {
        span::render(self, plan, &plan.nodes[node])
    }

    /// Whether the turn's rounds and calls lie in a trace of their own.
    fn is_split(&self, turn: TurnIndex) -> bool {
        self.style.readable_names && !self.tree.turns[turn].rounds.is_empty()
    }

    /// The trace parent, if the whole turn lies in its trace.
    fn parent_holding(&self, turn: TurnIndex) -> Option<TraceParent> {
        let holds = |room: &ParentRoom| room.holds_whole(plan::span_id(self.tree, Owner::Turn(turn)));
        self.style.parent.filter(|_| self.room.is_some_and(holds))
    }

    /// The agent's type, or `main`.
    fn agent_name(&self, party: Party) -> Cow<'t, str> {
        match party {
            Party::Main(_) => readable::MAIN.into(),
            Party::Agent(_) => self.style.content.agent_type(self.tree.coding_agent(), self.tree.type_of(party)),
        }
    }

    fn label_bytes(&self) -> usize {
        self.style.labels.iter().map(|(key, value)| key.len() + value.len() + 10).sum()
    }
}
