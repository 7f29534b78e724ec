//! Gets closed turns to an endpoint. A span is noted as delivered only after the endpoint has taken it, so a crash in
//! between sends it again, unchanged.

mod batches;
mod send;

use std::{sync::mpsc, thread};

use anyhow::Result;
use batches::{Batcher, SpanBatch};
pub use send::Obstacle;
use tracing::warn;

use crate::{
    base::Lock,
    engine::history::History,
    export::{otlp::Client, traces::Style},
    model::{
        text::counted,
        tree::{Context, Detail},
        units::{Map, Set, Time},
    },
    store::{Family, FamilyId, Store},
};

/// After this many batches in a row of which nothing is taken, the rest is not tried.
const MOST_REFUSED_BATCHES: usize = 3;
/// After this many passes in a row that met an obstacle, the spans themselves come under suspicion.
const PLAIN_RETRIES: u32 = 2;

pub struct SpanSender<'a> {
    store: &'a Store,
    client: &'a Client,
    style: Style,
    /// Turns that ended before it are not sent.
    since: Time,
    /// For each family, its revision and how many spans it then had waiting.
    waiting: Map<FamilyId, (i64, Time, u64)>,
    said: Set<String>,
    /// How many passes in a row met an obstacle.
    hindered: u32,
}

/// What one pass over the store came to.
#[derive(Debug, Default)]
pub struct Pass {
    pub sent: usize,
    pub refused: usize,
    pub open_turns: usize,
    /// When more may be ready to send.
    pub due: Option<Time>,
    pub obstacle: Option<Obstacle>,
}

impl<'a> SpanSender<'a> {
    pub fn new(store: &'a Store, client: &'a Client, style: Style, since: Time) -> SpanSender<'a> {
        SpanSender { store, client, style, since, waiting: Map::default(), said: Set::default(), hindered: 0 }
    }

    /// Sends all that has closed. With `open_too`, families with open work are looked at even if nothing is due.
    pub fn pass(&mut self, context: &Context, open_too: bool) -> Result<Pass> {
        let mut pass = Pass::default();
        if self.families(context, open_too)?.is_empty() {
            return Ok(pass);
        }
        // `export` and `serve` take turns, so that nothing is sent twice.
        let _alone = Lock::wait(self.store.folder(), &format!("endpoint-{}", self.client.endpoint.key()))?;
        let mut families = self.families(context, open_too)?;
        // An endpoint that refuses all old spans must not keep the new ones waiting behind them.
        if self.hindered > PLAIN_RETRIES && self.hindered % 2 == 1 {
            families.reverse();
        }
        let (folder, endpoint, since, style) =
            (self.store.folder(), self.client.endpoint.key(), self.since, self.style.clone());
        let (post, batches) = mpsc::sync_channel(1);
        thread::scope(|scope| {
            // The next batch is packed while the last is on its way.
            let packing = scope.spawn(move || {
                let store = Store::open(folder)?;
                let batcher = Batcher {
                    history: History { store: &store, context: context.clone() },
                    style: &style,
                    endpoint,
                    since,
                };
                batcher.pack(families, |batch| post.send(batch).is_ok())
            });
            let sending = self.send_all(batches, &mut pass);
            packing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(sending)
        })?;
        self.hindered = if pass.obstacle.is_some() { self.hindered + 1 } else { 0 };
        Ok(pass)
    }

    /// How many spans are ready to be sent.
    pub fn waiting(&mut self, context: &Context) -> Result<u64> {
        let history = History { store: self.store, context: context.clone() };
        let batcher = Batcher { history, style: &self.style, endpoint: self.client.endpoint.key(), since: self.since };
        let mut waiting = Map::default();
        for family in self.families(context, false)? {
            let known = self
                .waiting
                .get(&family.id)
                .filter(|(revision, due, _)| *revision == family.revision && context.clock.now < *due);
            let count = |unsent: batches::Unsent| {
                let spans = unsent.turns.iter().map(|(_, nodes)| nodes.len() as u64).sum();
                (family.revision, unsent.progress.due.unwrap_or(Time::NEVER), spans)
            };
            waiting.insert(
                family.id,
                known.copied().map_or_else(|| batcher.unsent(family, Detail::Figures).map(count), Ok)?,
            );
        }
        self.waiting = waiting;
        Ok(self.waiting.values().map(|(.., spans)| spans).sum())
    }

    /// A family whose files are still growing has nothing to send, and is not even looked at.
    fn families(&self, context: &Context, open_too: bool) -> Result<Vec<Family>> {
        let now = context.clock.now;
        self.store
            .families_to_send(self.client.endpoint.key(), self.since, if open_too { Time::NEVER } else { now })
            .map(|all| all.into_iter().filter(|family| open_too || batches::sendable_at(family, now) <= now).collect())
    }

    fn send_all(&mut self, batches: mpsc::Receiver<SpanBatch>, pass: &mut Pass) -> Result<()> {
        let (store, client, endpoint) = (self.store, self.client, self.client.endpoint.key());
        let (mut unfinished, mut refused_in_a_row) = (Set::<FamilyId>::default(), 0);
        for batch in batches {
            let mut done = |range: std::ops::Range<usize>, refused: usize, why: &str| {
                let spans = &batch.spans[range];
                if refused > 0 && self.said.len() < 16 && self.said.insert(why.to_owned()) {
                    warn!("{} refused {} for good: {why}", client.endpoint, counted(refused as u64, "span"));
                }
                (pass.sent, pass.refused) = (pass.sent + spans.len() - refused, pass.refused + refused);
                store.write(|| {
                    for of_family in spans.chunk_by(|one, other| one.0 == other.0) {
                        store.add_delivered(
                            endpoint,
                            of_family[0].0,
                            &of_family.iter().map(|span| span.1).collect::<Vec<_>>(),
                        )?;
                    }
                    store.count_spans(endpoint, spans.len() - refused, refused)
                })
            };
            let obstacle = if batch.spans.is_empty() {
                None
            } else {
                send::send_batch(client, &batch, self.hindered >= PLAIN_RETRIES, &mut done)?
            };
            refused_in_a_row = if obstacle.is_some() { refused_in_a_row + 1 } else { 0 };
            if obstacle.is_some() {
                unfinished.extend(batch.spans.iter().map(|&(family, _)| family));
            }
            let mut finished = batch.finished.iter().filter(|progress| !unfinished.contains(&progress.family.id));
            store.write(|| finished.try_for_each(|&progress| store.keep_progress(endpoint, progress)))?;
            pass.open_turns += batch.open_turns;
            pass.due = batch.finished.iter().filter_map(|progress| progress.due).chain(pass.due).min();

            let gives_up = obstacle
                .as_ref()
                .is_some_and(|obstacle| !obstacle.only_these || refused_in_a_row >= MOST_REFUSED_BATCHES);
            pass.obstacle = obstacle.or(pass.obstacle.take());
            if gives_up {
                break;
            }
        }
        Ok(())
    }
}
