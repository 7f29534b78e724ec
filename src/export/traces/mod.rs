//! Renders a closed turn as one trace. The same turn always gives the same spans, so a repeat is identical.

mod options;
mod plan;
mod span;

use std::collections::BTreeMap;

use opentelemetry::KeyValue;
use opentelemetry_sdk::trace::SpanData;
pub use options::Traces;
pub use plan::{Plan, TRACE_BUDGET};

use crate::{
    model::{
        tree::{Message, Owner, Tree},
        units::Map,
    },
    view::Content,
};

#[derive(Clone, Debug, Default)]
pub struct Style {
    pub content: Content,
    /// `--user` and `--label`.
    pub labels: BTreeMap<String, String>,
    pub no_call_spans: bool,
    pub readable_names: bool,
}

pub struct Tracer<'t> {
    tree: &'t Tree,
    style: &'t Style,
    labels: Vec<KeyValue>,
    /// Each with whether it was sent there, or received.
    messages: Map<Owner, Vec<(&'t Message, bool)>>,
}

impl<'t> Tracer<'t> {
    /// The tree must have been built with full detail for spans to carry Claude Code's own ids.
    pub fn new(tree: &'t Tree, style: &'t Style) -> Tracer<'t> {
        let mut messages: Map<Owner, Vec<(&Message, bool)>> = Map::default();
        for message in &tree.messages {
            messages.entry(message.sent_in).or_default().push((message, true));
            message.received_in.into_iter().for_each(|owner| messages.entry(owner).or_default().push((message, false)));
        }
        let labels = style.labels.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())).collect();
        Tracer { tree, style, labels, messages }
    }

    pub fn plan(&self, turn: usize) -> Plan {
        let extra = self.style.labels.iter().map(|(key, value)| key.len() + value.len() + 10).sum();
        Plan::of(self.tree, turn, !self.style.no_call_spans, extra)
    }

    pub fn span(&self, plan: &Plan, node: usize) -> SpanData {
        span::render(self, plan, &plan.nodes[node])
    }
}
