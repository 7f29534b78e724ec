//! The sending half of a pass: several requests are on their way, and their answers are taken in order.

use std::{
    collections::VecDeque,
    ops::Range,
    panic,
    sync::mpsc::Receiver,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use tracing::warn;

use super::{
    Feed, Pass,
    batches::{Batch, BatchLimits},
    pacing::{LiveTraces, RequestSize},
    splitting::{BatchSender, Blocked},
};
use crate::{
    export::otlp::{Accepted, Client, Endpoint, ErrorKind, SendResult},
    model::{text::counted, units::Set},
    store::{FamilyId, Store},
};

/// After this many blocked batches in a row, the rest is not tried.
const MOST_BLOCKED_BATCHES: usize = 3;
/// After this many failed passes in a row, the items themselves may be the cause, and requests are split.
const PLAIN_RETRIES: u32 = 2;
const MOST_IN_FLIGHT: usize = 4;
/// An endpoint that has limited the rate gets one request at a time for this long.
const CAREFUL_FOR: Duration = Duration::from_secs(10 * 60);
const MOST_LOGGED_REASONS: usize = 16;

/// What the endpoint's answers so far mean for the next requests.
#[derive(Default)]
pub struct Answers {
    failed_passes: u32,
    throttled: Option<Instant>,
    live_traces: LiveTraces,
    request_size: RequestSize,
    logged_reasons: Set<String>,
}

pub struct Requests<'a, F: Feed> {
    feed: &'a F,
    client: &'a Client,
    store: &'a Store,
    store_id: &'a str,
    clock: &'a dyn Fn() -> Instant,
    answers: &'a mut Answers,
    pass: Pass,
    /// How many requests may be on their way. Each that is taken allows one more, so an outage costs a single one.
    window: usize,
    blocked_in_a_row: usize,
    /// No further request is worth trying in this pass.
    is_over: bool,
    /// The families of which some items are still waiting.
    unfinished: Set<FamilyId>,
}

impl Answers {
    pub fn new(endpoint: &Endpoint) -> Answers {
        Answers { live_traces: LiveTraces::new(endpoint.max_live_traces()), ..Answers::default() }
    }

    pub fn limits(&self) -> BatchLimits {
        BatchLimits { size: self.request_size.limit, parts: self.live_traces.limit }
    }

    /// An endpoint that refuses all old items must not keep the new ones waiting behind them.
    pub fn wants_newest_first(&self) -> bool {
        self.failed_passes > PLAIN_RETRIES && self.failed_passes % 2 == 1
    }

    fn end_pass(&mut self, pass: &Pass) {
        self.failed_passes = if pass.error.is_some() { self.failed_passes + 1 } else { 0 };
        if pass.error.is_none() && pass.sent > 0 {
            self.request_size.relax();
        }
    }
}

impl<'a, F: Feed> Requests<'a, F> {
    pub fn new(
        feed: &'a F,
        client: &'a Client,
        store: &'a Store,
        store_id: &'a str,
        clock: &'a dyn Fn() -> Instant,
        answers: &'a mut Answers,
    ) -> Requests<'a, F> {
        let (pass, unfinished) = Default::default();
        Requests {
            feed,
            client,
            store,
            store_id,
            clock,
            answers,
            pass,
            window: 1,
            blocked_in_a_row: 0,
            is_over: false,
            unfinished,
        }
    }

    pub fn send_all(mut self, batches: Receiver<Batch<F>>) -> Result<Pass> {
        let (feed, client, store_id, mut batches) =
            (self.feed, self.client, self.store_id, batches.into_iter().peekable());
        thread::scope(|threads| {
            let (mut in_flight, mut parts_in_flight) = (VecDeque::new(), 0);
            loop {
                let may_send = !self.is_over && in_flight.len() < self.window;
                let next = may_send.then(|| batches.next_if(|batch| self.has_room(batch.parts + parts_in_flight)));
                if let Some(batch) = next.flatten() {
                    self.note_ahead(&batch)?;
                    parts_in_flight += batch.parts;
                    in_flight.push_back(threads.spawn(move || {
                        ((!batch.items.is_empty()).then(|| feed.send(client, store_id, &batch.items)), batch)
                    }));
                    continue;
                }
                let Some(oldest) = in_flight.pop_front() else { return anyhow::Ok(()) };
                let (answer, batch) = oldest.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
                parts_in_flight -= batch.parts;
                self.conclude(&batch, answer)?;
            }
        })?;
        self.answers.end_pass(&self.pass);
        Ok(self.pass)
    }

    /// Whether that many more traces may be live. If not, the pass says how long to wait.
    fn has_room(&mut self, traces: usize) -> bool {
        self.pass.pause = self.answers.live_traces.pause_before(traces, (self.clock)());
        self.pass.pause.is_none() && traces <= self.answers.live_traces.limit
    }

    /// `answer` is to the whole batch. One without items has none.
    fn conclude(&mut self, batch: &Batch<F>, answer: Option<SendResult>) -> Result<()> {
        let blocked = match answer {
            None => None,
            Some(Err(_)) if self.is_over => {
                self.unfinished.extend(&batch.families);
                return Ok(());
            }
            Some(answer) => self.follow_up(batch, answer)?,
        };
        if blocked.is_some() {
            self.unfinished.extend(&batch.families);
        }
        let (store, endpoint) = (self.store, self.client.endpoint.key());
        let mut finished = batch.finished.iter().filter(|progress| !self.unfinished.contains(&progress.family.id));
        store.write(|| finished.try_for_each(|&progress| store.keep_progress(endpoint, progress)))?;
        self.pass.open_turns += batch.open_turns;

        match blocked {
            None => self.blocked_in_a_row = 0,
            Some(Blocked::Batch(error)) if self.blocked_in_a_row + 1 < MOST_BLOCKED_BATCHES => {
                self.blocked_in_a_row += 1;
                self.pass.error = Some(error);
            }
            Some(Blocked::Batch(error) | Blocked::Endpoint(error)) => {
                if error.kind == ErrorKind::Throttled {
                    self.answers.throttled = Some((self.clock)());
                    self.pass.will_send_smaller = self.answers.request_size.throttled(batch.size);
                }
                (self.pass.error, self.is_over) = (Some(error), true);
            }
        }
        Ok(())
    }

    /// Settles what was taken, and tries the rest in parts.
    fn follow_up(&mut self, batch: &Batch<F>, answer: SendResult) -> Result<Option<Blocked>> {
        let is_careful = self.answers.throttled.is_some_and(|then| (self.clock)() < then + CAREFUL_FOR);
        self.window = if answer.is_err() || is_careful { 1 } else { MOST_IN_FLIGHT.min(self.window + 1) };
        let (feed, client, store_id, sent_before) = (self.feed, self.client, self.store_id, self.pass.sent);
        let blocked = BatchSender {
            count: batch.items.len(),
            splits_failures: self.answers.failed_passes >= PLAIN_RETRIES,
            send_part: &|range| feed.send(client, store_id, &batch.items[range]),
            on_settled: &mut |range, accepted| self.settle(batch, range, accepted),
        }
        .follow_up(answer)?;
        if self.pass.sent > sent_before {
            self.answers.live_traces.add(batch.parts, (self.clock)());
            self.answers.request_size.accepted();
        }
        Ok(blocked)
    }

    fn note_ahead(&self, batch: &Batch<F>) -> Result<()> {
        let noted: Vec<_> = batch.receipts.iter().map(|receipt| F::before_sending(receipt.as_ref()?)).collect();
        if noted.iter().all(Option::is_none) {
            return Ok(());
        }
        self.store.write(|| {
            // Should the settings go back to what they were, the endpoint may no longer have what they gave.
            let mut each = batch.families.chunk_by(PartialEq::eq);
            each.try_for_each(|family| self.store.forget_progress(self.client.endpoint.key(), family[0]))?;
            self.add_receipts(&batch.families, &noted).map(drop)
        })
    }

    /// Returns how many there were.
    fn add_receipts(&self, families: &[FamilyId], receipts: &[Option<F::Receipt>]) -> Result<usize> {
        let (mut receipts, mut count) = (receipts.iter(), 0);
        for family in families.chunk_by(PartialEq::eq) {
            let own: Vec<F::Receipt> = receipts.by_ref().take(family.len()).flatten().cloned().collect();
            if !own.is_empty() {
                self.store.add_delivered(self.client.endpoint.key(), family[0], &own)?;
            }
            count += own.len();
        }
        Ok(count)
    }

    /// Notes that these items are never to be sent again.
    fn settle(&mut self, batch: &Batch<F>, range: Range<usize>, accepted: Accepted) -> Result<()> {
        let (store, endpoint, logged) = (self.store, &self.client.endpoint, &mut self.answers.logged_reasons);
        let refused = accepted.rejected.min(range.len());
        if refused > 0 && logged.len() < MOST_LOGGED_REASONS && logged.insert(accepted.reason.clone()) {
            warn!("{endpoint} refused {} for good: {}", counted(refused as u64, F::ITEM), accepted.reason);
        }
        self.pass.sent += range.len() - refused;
        self.pass.refused += refused;
        store.write(|| {
            let noted = self.add_receipts(&batch.families[range.clone()], &batch.receipts[range])?;
            store.count_delivered(endpoint.key(), F::ITEM, noted.saturating_sub(refused), refused)
        })
    }
}
