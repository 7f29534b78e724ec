//! One pass over the store: what is due is packed on one thread, while another sends it.

use std::{
    ops::ControlFlow,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    Feed,
    batches::Packer,
    families::{Families, fingerprint, is_at_work},
    requests::{Answers, Requests},
};
use crate::{
    base::Lock,
    engine::history::History,
    export::otlp::{Client, Endpoint, SendError},
    model::{
        tree::{Process, QUIET},
        units::{Map, Time},
    },
    store::{Family, FamilyId, Store},
};

/// A pass begins no further family after this long, so that new work does not wait for a long backlog.
const LONGEST_PASS: Duration = Duration::from_secs(5);

/// A [`Sender`] of any feed. Work that ended before `since` is left out.
pub trait Deliver: Send {
    fn endpoint(&self) -> &Endpoint;

    /// Sends all that is ready.
    fn pass(&mut self, history: &History, since: Time) -> Result<Pass>;

    /// How many items are ready to be sent.
    fn waiting(&mut self, history: &History, since: Time) -> Result<u64>;

    /// Looks at the families that are growing, so that a later pass knows which of their turns have stood still.
    fn observe(&mut self, history: &History, since: Time) -> Result<()>;
}

/// What one pass over the store came to.
#[derive(Debug, Default)]
pub struct Pass {
    pub sent: usize,
    pub refused: usize,
    pub open_turns: usize,
    /// Why items are still waiting.
    pub error: Option<SendError>,
    /// The error was a rate limit, and the next pass will try smaller requests.
    pub will_send_smaller: bool,
    /// It stopped at the limit on live traces, or to let new work in, and can go on after this long.
    pub pause: Option<Duration>,
}

pub struct Sender<F: Feed> {
    feed: F,
    client: Client,
    families: Families<F>,
    /// The packing thread's own connection.
    packing_store: Option<Store>,
    /// As of the last pass that got through all families.
    processes: Option<Arc<[Process]>>,
    waiting: Map<FamilyId, WaitingItems>,
    answers: Answers,
    /// Paces the traces. Tests replace it.
    pub clock: Box<dyn Fn() -> Instant + Send + Sync>,
}

/// A family's count, which holds until the family changes or `until` has come.
#[derive(Clone, Copy)]
struct WaitingItems {
    count: u64,
    revision: i64,
    until: Time,
}

impl<F: Feed> Sender<F> {
    pub fn new(feed: F, client: Client) -> Sender<F> {
        Sender {
            feed,
            families: Families::new(client.endpoint.key()),
            packing_store: None,
            processes: None,
            waiting: Map::default(),
            answers: Answers::new(&client.endpoint),
            clock: Box::new(Instant::now),
            client,
        }
    }

    /// The families that have changed, or that have asked to be looked at by `due_by`.
    fn due(&self, history: &History, since: Time, due_by: Time) -> Result<Vec<Family>> {
        let fingerprint = fingerprint(&self.feed, &history.context);
        history.store.families_to_send(self.endpoint().key(), fingerprint, since, due_by)
    }

    /// Returns what the family has ready.
    fn count(&mut self, history: &History, family: Family, since: Time) -> Result<WaitingItems> {
        let mut count = 0;
        let visit = self.families.visit(&self.feed, history, family, since, &mut |parcels| {
            let length = parcels.len() as u64;
            count += if parcels.next().is_some_and(|parcel| parcel.receipt.is_some()) { length } else { 0 };
            ControlFlow::Continue(())
        })?;
        let until = visit.and_then(|visit| visit.progress.due).unwrap_or(Time::NEVER);
        Ok(WaitingItems { count, revision: family.revision, until })
    }

    fn send_families(&mut self, history: &History, due: Vec<Family>, since: Time) -> Result<Pass> {
        let Sender { feed, client, families, packing_store, answers, clock, .. } = self;
        let (feed, folder, context) = (&*feed, history.store.folder(), history.context.clone());
        let (limits, store_id, began) = (answers.limits(), history.store.id()?, Instant::now());
        let (queue, batches) = mpsc::sync_channel(1);
        // Returns whether it left families for the next pass.
        let pack = move || {
            let history = History::new(Store::open_once(packing_store, folder)?, context);
            let send = &mut |batch| queue.send(batch).map_or(ControlFlow::Break(()), ControlFlow::Continue);
            let (mut packer, mut due) = (Packer::new(limits, send), due.into_iter());
            for family in due.by_ref() {
                let visit = families
                    .visit(feed, &history, family, since, &mut |parcels| packer.add_part(family.id, parcels))?;
                let Some(visit) = visit else { break };
                packer.finish_family(visit);
                if began.elapsed() > LONGEST_PASS && !is_at_work(&family, history.context.clock.now) {
                    break;
                }
            }
            let _ = packer.flush();

            anyhow::Ok(due.len() > 0)
        };
        thread::scope(|threads| {
            let packing = threads.spawn(pack);
            let sending = Requests::new(feed, client, history.store, &store_id, &**clock, answers).send_all(batches);
            let (has_more, pass) = (packing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, sending?);
            Ok(Pass { pause: pass.pause.or((has_more && pass.error.is_none()).then_some(Duration::ZERO)), ..pass })
        })
    }
}

impl<F: Feed> Deliver for Sender<F> {
    fn endpoint(&self) -> &Endpoint {
        &self.client.endpoint
    }

    fn pass(&mut self, history: &History, since: Time) -> Result<Pass> {
        let context = &history.context;
        self.feed.prepare(history)?;
        self.families.drop_cold(context.clock.now);
        // When a process has died, any open work may have closed.
        let due_by = if self.processes.as_ref() == Some(&context.processes) { context.clock.now } else { Time::NEVER };
        let mut pass = Pass::default();
        if !self.due(history, since, due_by)?.is_empty() {
            let _alone = lock(history.store, self.endpoint())?;
            let mut due = self.due(history, since, due_by)?;
            if self.answers.wants_newest_first() {
                due.reverse();
            }
            due.sort_by_key(|family| !is_at_work(family, context.clock.now));
            pass = self.send_families(history, due, since)?;
        }
        if pass.error.is_none() && pass.pause.is_none() {
            self.processes = Some(context.processes.clone());
        }
        Ok(pass)
    }

    fn waiting(&mut self, history: &History, since: Time) -> Result<u64> {
        self.feed.prepare(history)?;
        let (now, mut waiting) = (history.context.clock.now, Map::default());
        for family in self.due(history, since, now)? {
            let items = match self.waiting.get(&family.id) {
                Some(known) if known.revision == family.revision && now < known.until => *known,
                _ => self.count(history, family, since)?,
            };
            waiting.insert(family.id, items);
        }
        self.waiting = waiting;
        Ok(self.waiting.values().map(|items| items.count).sum())
    }

    fn observe(&mut self, history: &History, since: Time) -> Result<()> {
        let growing = history.store.families(history.context.clock.now - QUIET)?;
        growing.into_iter().try_for_each(|family| self.count(history, family, since).map(drop))
    }
}

/// `export` and `serve` take turns at an endpoint, so that nothing is sent twice.
pub fn lock(store: &Store, endpoint: &Endpoint) -> Result<Lock> {
    Ok(Lock::wait(store.folder(), &format!("endpoint-{}", endpoint.key()))?)
}
