//! Packs the spans that an endpoint has not taken yet into requests. The store is the queue, so memory stays flat.

use anyhow::Result;
use bytes::Bytes;
use opentelemetry_sdk::trace::SpanData;

use crate::{
    engine::{history::History, ingest::HALF_READ},
    export::{
        otlp::Encoder,
        traces::{Plan, Style, TRACE_BUDGET, Tracer},
    },
    model::{
        tree::{Detail, QUIET, Tree},
        units::{Key, Time},
    },
    store::{Family, FamilyId, Progress},
};

/// Small turns are gathered up to this weight. A large one goes alone.
const BATCH_WEIGHT: usize = 1_500_000;

#[derive(Default)]
pub struct SpanBatch {
    pub request: Bytes,
    /// In the request's order.
    pub spans: Vec<(FamilyId, Key)>,
    /// The families that have nothing more once this batch and those before it are taken.
    pub finished: Vec<Progress>,
    /// Turns that cannot be sent yet.
    pub open_turns: usize,
}

/// What is still to be sent of one family.
pub struct Unsent {
    pub tree: Tree,
    /// Each turn's plan, with the nodes that have not been delivered.
    pub turns: Vec<(Plan, Vec<usize>)>,
    pub progress: Progress,
    pub open_turns: usize,
}

pub struct Batcher<'a> {
    pub history: History<'a>,
    pub style: &'a Style,
    pub endpoint: Key,
    pub since: Time,
}

/// When a family's files will have stood still for long enough. A slow pass holds an old `now`, so growth that lies
/// ahead of it is no sign of a clock that was set back unless it lies ahead of the clock too.
pub fn sendable_at(family: &Family, now: Time) -> Time {
    if family.grew > now.max(Time::now()) + QUIET { now } else { family.grew + QUIET }
}

impl Batcher<'_> {
    pub fn unsent(&self, family: Family, detail: Detail) -> Result<Unsent> {
        let (store, now) = (self.history.store, self.history.context.clock.now);
        // The revision and the facts must be of the same moment.
        store.read(|| {
            let current = store.family(family.id)?;
            let progress = Progress { family: current.unwrap_or(family), since: self.since, due: None };
            let mut unsent = Unsent { tree: Tree::default(), turns: Vec::new(), progress, open_turns: 0 };
            let Some(family) = current.filter(|family| family.grew >= self.since.min(now)) else { return Ok(unsent) };
            let tree = self.history.tree(family.id, detail)?;

            let is_half_read = store.setting(HALF_READ)? == Some(true);
            let quiet_at = if is_half_read { now + QUIET } else { sendable_at(&family, now) };
            let (delivered, tracer) = (store.delivered(self.endpoint, family.id)?, Tracer::new(&tree, self.style));
            for (index, turn) in tree.turns.iter().enumerate().filter(|(_, turn)| turn.work.tree_end >= self.since) {
                let plan = turn.work.closed.then(|| tracer.plan(index));
                let new = |plan: &Plan| {
                    (0..plan.nodes.len()).filter(|&node| !delivered.contains(&plan.nodes[node].id)).collect::<Vec<_>>()
                };
                match plan.map(|plan| (new(&plan), plan)) {
                    Some((new, _)) if new.is_empty() => {}
                    Some((new, plan)) if quiet_at <= now => unsent.turns.push((plan, new)),
                    _ => unsent.open_turns += 1,
                }
            }
            // A process can die at any time, which closes its work without a new line.
            let recheck = tree.is_open().then(|| tree.changes_at.unwrap_or(Time::NEVER));
            unsent.progress.due = if quiet_at > now { Some(quiet_at) } else { recheck };
            Ok(Unsent { tree, ..unsent })
        })
    }

    /// Hands each batch to `post`, until that answers false.
    pub fn pack(&self, families: Vec<Family>, mut post: impl FnMut(SpanBatch) -> bool) -> Result<()> {
        let encoder = Encoder::new(&self.history.store.id()?)?;
        let (mut batch, mut spans, mut weight) = (SpanBatch::default(), Vec::<SpanData>::new(), 0);
        let mut flush = |batch: &mut SpanBatch, spans: &mut Vec<SpanData>| -> Result<bool> {
            if !spans.is_empty() {
                batch.request = encoder.encode(std::mem::take(spans))?;
            }
            Ok(post(std::mem::take(batch)))
        };
        for family in families {
            let unsent = self.unsent(family, Detail::Full)?;
            let tracer = Tracer::new(&unsent.tree, self.style);
            for (plan, nodes) in &unsent.turns {
                let mut room = BATCH_WEIGHT.saturating_sub(nodes.iter().map(|&node| plan.nodes[node].weight).sum());
                for &node in nodes {
                    if weight > room {
                        if !flush(&mut batch, &mut spans)? {
                            return Ok(());
                        }
                        weight = 0;
                    }
                    // Within a turn, only what no server would take in one request is split.
                    room = TRACE_BUDGET;
                    weight += plan.nodes[node].weight;
                    spans.push(tracer.span(plan, node));
                    batch.spans.push((family.id, plan.nodes[node].id));
                }
            }
            batch.finished.push(unsent.progress);
            batch.open_turns += unsent.open_turns;
        }
        flush(&mut batch, &mut spans).map(drop)
    }
}
