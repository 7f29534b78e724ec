//! The signals that the user has named an endpoint for. `serve`, `export` and `run` all send these.

use std::{
    panic::{self, AssertUnwindSafe},
    path::Path,
    sync::Mutex,
    thread,
    time::Duration,
};

use anyhow::Result;

use crate::{
    app::config::Settings,
    base::{Locked, Stop, clock},
    engine::history::History,
    export::{
        delivery::Delivery,
        metrics::{Pusher, Registry},
        otlp::{Client, Signal},
        records::UsageRecords,
        traces::{Snapshots, Style, TraceParent, Turns},
    },
    model::{tree::Context, units::Time},
    store::Store,
};

const TICK: Duration = Duration::from_secs(1);

pub struct Senders {
    pub deliveries: Vec<Delivery>,
    pub metrics: Option<Pusher>,
}

/// Sends beside a follower, in `serve` and `run`. Each loop has its own thread, so an endpoint that hangs holds up nothing.
pub struct Sending<'a> {
    pub state_dir: &'a Path,
    /// Without it, each endpoint's own start holds.
    pub since: Option<Time>,
    pub registry: &'a Registry,
    /// The follower's, as of its last step.
    pub context: &'a Mutex<Option<Context>>,
    pub stop: &'a Stop,
}

impl Senders {
    /// With a `parent`, the turns lie below that span. `live` is the registry of a follower that runs beside them.
    pub fn of(settings: &Settings, parent: Option<TraceParent>, live: Option<&Registry>) -> Result<Senders> {
        let client = |signal| settings.endpoint(signal)?.map(Client::new).transpose();
        let records = UsageRecords::new(Style { parent, ..settings.span_style() });
        let deliveries = [
            client(Signal::Traces)?.map(|client| Delivery::new(turns(settings, parent, live), client)),
            client(Signal::Logs)?.map(|client| Delivery::new(records, client)),
        ];
        Ok(Senders {
            deliveries: deliveries.into_iter().flatten().collect(),
            metrics: client(Signal::Metrics)?.map(Pusher::new),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.deliveries.is_empty() && self.metrics.is_none()
    }

    /// Sends for as long as `work` takes. A panic in a sender ends only that one.
    pub fn beside<T>(&mut self, sending: &Sending, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let mut threads: Vec<_> =
                self.deliveries.iter_mut().map(|one| scope.spawn(|| sending.deliver(one))).collect();
            threads.extend(self.metrics.as_mut().map(|pusher| scope.spawn(|| sending.push_metrics(pusher))));
            let outcome = panic::catch_unwind(AssertUnwindSafe(work));
            sending.stop.set();
            threads.into_iter().for_each(|thread| _ = thread.join());
            outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
        })
    }

    /// Sends all that is ready, and says whether it was taken. `if_not` tells the user what becomes of the rest.
    pub fn drain(&mut self, history: &History, registry: Option<&Registry>, if_not: &str) -> Result<bool> {
        let mut is_taken = true;
        for delivery in &mut self.deliveries {
            is_taken &= delivery.drain(history, if_not)?;
        }
        Ok(self.metrics.as_ref().zip(registry).is_none_or(|(pusher, registry)| pusher.drain(registry)) && is_taken)
    }
}

fn turns(settings: &Settings, parent: Option<TraceParent>, live: Option<&Registry>) -> Turns {
    let turns = Turns::new(Style { parent, ..settings.span_style() }).sharing_room(&settings.state_dir);
    let Some(registry) = live else { return turns };
    let snapshots =
        (settings.options.traces.no_trace_snapshots != Some(true)).then(|| Snapshots::new(settings.lookout()));
    turns.live(registry.state().gauges.traces.clone(), snapshots)
}

impl Sending<'_> {
    pub fn deliver(&self, delivery: &mut Delivery) {
        let started = clock::now();
        while !self.stop.wait(TICK / 10) {
            // The follower logs why the store is not ready.
            if self.registry.is_ready()
                && let Err(fault) = self.keep_delivering(delivery, started)
            {
                self.stop.wait(delivery.note_fault(&fault));
            }
        }
    }

    pub fn push_metrics(&self, pusher: &mut Pusher) {
        while !self.registry.is_ready() && !self.stop.wait(TICK / 20) {}
        while !self.stop.is_set() {
            self.stop.wait(pusher.step(self.registry));
        }
    }

    fn keep_delivering(&self, delivery: &mut Delivery, started: Time) -> Result<()> {
        let store = Store::open(self.state_dir)?;
        delivery.since = self.since.unwrap_or(delivery.first_since(&store, started)?);
        while !self.stop.is_set() && self.registry.is_ready() {
            // The follower's time, not the clock's: after a sleep, nothing closes before it has looked at the files.
            let Some(context) = self.context.locked().clone() else { break };
            let waiting = delivery.step(&History::new(&store, context))?;
            self.registry.state().health.waiting.insert(delivery.item, waiting);
            self.stop.wait(delivery.until_next_pass().min(TICK));
        }
        Ok(())
    }
}
