//! Prometheus metrics. `serve` keeps its figures in a registry, from which scrapes and pushes copy them.

mod backfill;
mod counters;
mod family;
mod gauges;
mod health;
mod histogram;
mod limits;
mod live;
mod near_alerts;
mod options;
mod policy;
mod push;
mod requests;
mod team;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use anyhow::Result;
pub use backfill::write_backfill;
use bytes::Bytes;
use family::Families;
pub use family::Identity;
pub use gauges::{DEFAULT_MAX_INSTANCES, Gauges, Selection};
use health::Health;
use near_alerts::NearAlerts;
pub use options::Metrics;
pub use policy::Policy;
use prometheus::{TextEncoder, proto::MetricFamily};
pub use push::{Pusher, push};

use crate::{
    base::Locked,
    engine::{ledger::Account, privacy},
    export::otlp::MetricsSet,
    guard::RecordedLimits,
    model::{
        tree::Context,
        units::{Clock, Time},
    },
    store::Store,
};

/// Stands for a task, workflow, phase or parent where there is none.
const NONE: &str = "(none)";
const COUNTING_SINCE: &str = "exporter_counting_since_timestamp_seconds";
const COUNTING_SINCE_HELP: &str = "When the counters began under this store id. Earlier work in them is history.";

pub struct Registry {
    state: Mutex<State>,
    near_alerts: Mutex<NearAlerts>,
    max_instances: usize,
    with_definitions: bool,
    limits: RecordedLimits,
    policy: Policy,
}

#[derive(Default)]
pub struct State {
    pub identity: Arc<Identity>,
    /// `None` until the first scan has ended.
    counters: Option<Arc<Counters>>,
    pub gauges: Gauges,
    pub health: Health,
    pub clock: Clock,
}

/// The accounts at one moment. Their text is made once, however often it is scraped.
struct Counters {
    accounts: Vec<Account>,
    text: OnceLock<Bytes>,
}

/// The registry's figures at one moment.
pub struct Figures {
    pub identity: Arc<Identity>,
    counters: Option<Arc<Counters>>,
    others: Vec<MetricFamily>,
    selection: Selection,
}

impl Registry {
    pub fn new(identity: Identity, options: &Metrics, limits: RecordedLimits, policy: Policy) -> Registry {
        Registry {
            state: Mutex::new(State { identity: identity.into(), ..State::default() }),
            near_alerts: Mutex::default(),
            max_instances: options.max_instances.unwrap_or(DEFAULT_MAX_INSTANCES),
            with_definitions: options.definitions.unwrap_or(false),
            limits,
            policy,
        }
    }

    /// Hold the lock only to copy something in or out: scrapes wait for it.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.locked()
    }

    /// The counters and the store's id change at the same moment.
    pub fn set_accounts(&self, store: &Store, mut accounts: Vec<Account>) -> Result<()> {
        accounts.retain(Account::has_bookings);
        let (store_id, counters) = (store.id()?, Arc::new(Counters { accounts, text: OnceLock::new() }));
        let counting_since = store.counting_since()?;
        let mut state = self.state();
        state.health.counting_since = counting_since;
        Arc::make_mut(&mut state.identity).labels.insert("store_id".into(), store_id);
        let replaced = state.counters.replace(counters);
        drop((state, replaced));
        Ok(())
    }

    /// Takes the figures of the exporter's health that the store holds. Counting the skipped lines can take long.
    pub fn take_health(&self, store: &Store, context: &Context, counts_skipped: bool) -> Result<()> {
        let skipped = counts_skipped.then(|| privacy::skipped_lines_to_send(store, context)).transpose()?;
        let stored = (store.delivery_counts()?, store.evictions()?, store.excess()?);
        let health = &mut self.state().health;
        (health.deliveries, health.gauge_evictions, health.excess) = stored;
        health.store_writable = true;
        skipped.into_iter().for_each(|skipped| health.skipped_lines = skipped);
        Ok(())
    }

    pub fn is_ready(&self) -> bool {
        let state = self.state();
        state.counters.is_some() && state.health.store_writable
    }

    pub fn read(&self, now: Time) -> Figures {
        let mut state = self.state();
        let clock = Clock { now, ..state.clock.clone() };
        let selection = state.gauges.select(&clock, self.max_instances);
        let (identity, counters, health) = (state.identity.clone(), state.counters.clone(), state.health.clone());
        drop(state);

        let mut families = Families::new(&identity);
        if let Some(counters) = &counters {
            selection.add(&clock, self.with_definitions, &mut families);
            self.policy.add(&counters.accounts, &mut families);
        }
        limits::add(&self.limits.current(now), &mut families);
        health.add(&clock, counters.is_some(), &mut families);
        Figures { others: families.finish(), identity, counters, selection }
    }

    /// Starts the time after which agents that have ended leave the gauges.
    pub fn delivered(&self, figures: &Figures, now: Time) {
        if figures.counters.is_some() {
            self.state().gauges.delivered(&figures.selection, now);
        }
    }

    /// What a push of this set holds.
    fn pushed(&self, figures: &Figures, set: MetricsSet, now: Time) -> Vec<MetricFamily> {
        let mut families = figures.families(set, now);
        if set == MetricsSet::Team {
            families.extend(self.near_alerts.locked().pick(&figures.others));
        }
        families
    }

    /// In Prometheus's text format.
    pub fn scrape(&self, now: Time) -> Vec<u8> {
        let figures = self.read(now);
        self.delivered(&figures, now);
        [figures.counter_text(), text(&figures.others).as_bytes()].concat()
    }
}

impl Figures {
    fn counter_text(&self) -> &[u8] {
        let Some(counters) = &self.counters else { return &[] };
        counters.text.get_or_init(|| {
            let mut families = Families::new(&self.identity);
            counters::add(&counters.accounts, &mut families);
            let mut families = families.finish();
            families.sort_by(|one, other| one.name().cmp(other.name()));
            text(&families).into()
        })
    }

    fn families(&self, set: MetricsSet, now: Time) -> Vec<MetricFamily> {
        let mut families = Families::new(&self.identity);
        let accounts = self.counters.as_ref().map_or(&[][..], |counters| &counters.accounts);
        match set {
            MetricsSet::All => counters::add(accounts, &mut families),
            MetricsSet::Team => team::add_counters(accounts, now, &mut families),
        }
        let others = self.others.iter().filter(|family| set == MetricsSet::All || team::includes(family.name()));
        families.finish().into_iter().chain(others.cloned()).collect()
    }

    /// The earliest event that the counters hold.
    fn start(&self) -> Option<Time> {
        self.counters.as_ref()?.accounts.iter().map(|account| account.first).min()
    }
}

fn text(families: &[MetricFamily]) -> String {
    TextEncoder::new().encode_to_string(families).expect("every family has a name and a series")
}
