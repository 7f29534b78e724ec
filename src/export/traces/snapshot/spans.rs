//! A snapshot's spans: the turn, its agents and their latest calls, with nothing that a back end would add up.

use std::cmp::Reverse;

use opentelemetry::{
    Array, KeyValue, SpanId, TraceFlags, Value,
    trace::{Link, SpanContext, Status as SpanStatus, TraceState},
};
use opentelemetry_sdk::trace::{SpanData, SpanEvents, SpanLinks};

use super::Snapshot;
use crate::{
    export::traces::{
        Tracer,
        plan::{Kind, Node, Plan, Trace},
        readable::MAIN,
        span::context,
    },
    model::{
        tree::{AgentIndex, IndexRange, Owner, Status, Tree, TurnIndex},
        units::{Key, Map, Set},
    },
};

pub const SNAPSHOT_SERVICE: &str = "claude-agents-live";
pub const MOST_AGENTS: usize = 150;
/// With this many spans, no further agent gets its calls.
const MOST_SPANS: usize = 250;
/// How many calls, and tool calls, are shown of work that is running. Other work shows its last call.
const LATEST: usize = 2;

/// The costs go under other names than in the turn's own trace.
const RENAMED: [(&str, &str); 3] = [
    ("claude_agent.cost_usd", "claude_agent.so_far.cost_usd"),
    ("claude_agent.tree_cost_usd", "claude_agent.so_far.tree_cost_usd"),
    ("claude_agent.calls", "claude_agent.so_far.calls"),
];

/// Each comes with an upper bound on its size. The root is the first.
pub fn spans(tracer: &Tracer, turn: TurnIndex, snapshot: &Snapshot) -> Vec<(SpanData, usize)> {
    let (plan, omitted_agents) = plan(tracer, turn, snapshot);
    let mut spans: Vec<_> =
        (0..plan.nodes.len()).map(|node| (provisional(tracer, &plan, node, snapshot), plan.nodes[node].size)).collect();
    let root = &mut spans[0].0;
    let omitted = (omitted_agents > 0).then_some(omitted_agents as i64);
    root.attributes.extend(omitted.map(|count| KeyValue::new("claude_agent.omitted_agents", count)));
    spans
}

/// Also returns how many agents it leaves out. Those with a sign are kept first, then running and costly ones.
fn plan(tracer: &Tracer, turn: TurnIndex, snapshot: &Snapshot) -> (Plan, usize) {
    let tree = tracer.tree;
    let rounds_of = tree.rounds_by_agent(turn);
    let mut agents: Vec<AgentIndex> = rounds_of.keys().copied().collect();
    agents.sort_by_key(|agent| rounds_of[agent][0]);
    let mut ranked = agents.clone();
    ranked.sort_by_cached_key(|&index| {
        let agent = &tree.agents[index];
        Reverse((snapshot.signs.contains_key(&*agent.id), agent.busy, agent.tree_cost))
    });
    let omitted = ranked.drain(MOST_AGENTS.min(ranked.len())..).len();
    let shown: Set<AgentIndex> = ranked.iter().copied().collect();

    let mut plan = Plan::begun(tree, turn, tracer.label_bytes());
    // An agent that is left out hands its children up.
    let mut node_of: Map<AgentIndex, usize> = Map::default();
    for agent in agents {
        let rounds = &rounds_of[&agent];
        let parent = tree.round(tree.rounds[rounds[0]].parent).map_or(0, |parent| node_of[&parent.agent]);
        let node = if shown.contains(&agent) { plan.add_agent(tree, rounds.clone(), parent) } else { parent };
        node_of.insert(agent, node);
    }
    let latest_rounds = ranked.iter().flat_map(|agent| Some((Owner::Round(*rounds_of[agent].last()?), node_of[agent])));
    for (owner, node) in [(Owner::Turn(turn), 0)].into_iter().chain(latest_rounds) {
        add_latest(&mut plan, tree, owner, node, snapshot);
    }
    plan.stretch();
    (plan, omitted)
}

fn add_latest(plan: &mut Plan, tree: &Tree, owner: Owner, node: usize, snapshot: &Snapshot) {
    let work = tree.work(owner);
    let is_running = work.status == Status::Running;
    let end = &mut plan.nodes[node].end;
    *end = (*end).max(if is_running { snapshot.time } else { work.end });
    if plan.nodes.len() >= MOST_SPANS {
        return;
    }
    let (calls, tools) = if is_running { (LATEST, LATEST) } else { (1, 0) };
    for call in work.calls.each().rev().take(calls) {
        plan.nodes.push(plan.call(tree, owner, call, node));
    }
    for tool in work.tools.each().rev().take(tools) {
        let node = plan.tool(tree, owner, tool, node);
        let is_awaited = tree.tools[tool].outcome.is_none();
        plan.nodes.push(Node { end: if is_awaited { node.end.max(snapshot.time) } else { node.end }, ..node });
    }
}

/// The span as the turn's own trace would have it, cut down and moved into the snapshot's trace.
fn provisional(tracer: &Tracer, plan: &Plan, index: usize, snapshot: &Snapshot) -> SpanData {
    let (tree, node, mut span) = (tracer.tree, &plan.nodes[index], tracer.span(plan, index));
    let id = |node: usize| SpanId::from(plan.nodes[node].id.and(snapshot.time.0 as u64).0.max(1));
    let mut links = SpanLinks::default();
    let party = match node.kind {
        Kind::Turn => {
            let relation = vec![KeyValue::new("claude_agent.link", "final")];
            // Where a turn under a parent will lie is not known before it has closed.
            let parent = tracer.style.parent.map(|parent| context(tracer, plan.turn, Trace::Parent, Key(parent.span)));
            links.links.push(Link::new(parent.unwrap_or_else(|| span.span_context.clone()), relation, 0));
            Some(MAIN)
        }
        Kind::Agent { agent, .. } => Some(&*tree.agents[agent].id),
        _ => None,
    };
    span.attributes = span.attributes.into_iter().filter_map(provisional_attribute).collect();
    if let Some(rules) = party.and_then(|party| snapshot.signs.get(party)) {
        span.status = SpanStatus::error(rules.join(", "));
        let rules = Array::String(rules.iter().map(|&rule| rule.into()).collect());
        span.attributes.push(KeyValue::new("claude_agent.signs", Value::Array(rules)));
    }
    let trace = snapshot.trace_id().into();
    SpanData {
        span_context: SpanContext::new(trace, id(index), TraceFlags::SAMPLED, false, TraceState::NONE),
        parent_span_id: node.parent.map_or(SpanId::INVALID, id),
        parent_span_is_remote: false,
        events: SpanEvents::default(),
        links,
        ..span
    }
}

/// It keeps names and states. Any other figure, and what marks a span as a model's call, would be counted twice.
fn provisional_attribute(KeyValue { key, value, .. }: KeyValue) -> Option<KeyValue> {
    const PLACES: [&str; 3] = ["claude_agent.turn", "claude_agent.depth", "claude_agent.context_tokens"];
    if let Some((_, name)) = RENAMED.iter().find(|(name, _)| *name == key.as_str()) {
        return Some(KeyValue::new(*name, value));
    }
    match (key.as_str(), &value) {
        ("claude_agent.kind", _) => Some(KeyValue::new(key, format!("live_{value}"))),
        ("gen_ai.operation.name", _) => None,
        (name, Value::I64(_) | Value::F64(_)) if !PLACES.contains(&name) => None,
        _ => Some(KeyValue::new(key, value)),
    }
}
