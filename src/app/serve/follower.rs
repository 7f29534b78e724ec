//! One step of `serve`: read what is new, book it, and post the figures. The time is an input, so tests need no sleeps.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tracing::warn;

use crate::{
    app::config::Settings,
    base::clock,
    engine::{
        history::History,
        ingest::{Ingester, OnProgress},
        ledger::{Bookkeeper, Change, DEFAULT_MAX_SERIES},
        privacy,
        surroundings::{self, Jump},
        trees::{Publisher, Trees},
        watch::Found,
    },
    export::metrics::Registry,
    guard,
    guard::{Monitor, Orders},
    model::{
        pricing,
        tree::{Context, Definitions},
        units::{Name, Set, Time},
    },
    present::statusline::PostedStatuses,
    sources::{self, Home, claude},
    store::Store,
};

/// Agents that worked this long before the start have gauges too.
const JUST_BEFORE: Duration = Duration::from_secs(10 * 60);
const PROCESS_CHECKS: Duration = Duration::from_secs(1);

/// Only the holder of the ingest lock may have one. After an error it no longer matches the store: make a new one.
pub struct Follower<'a> {
    pub ingester: Ingester,
    pub context: Context,
    store: &'a Store,
    settings: &'a Settings,
    registry: &'a Registry,
    bookkeeper: Bookkeeper,
    orders: Orders,
    /// Their last change, if the store has all up to it.
    orders_recorded: Option<Time>,
    pub monitor: Option<Monitor>,
    publisher: Option<Publisher<'a>>,
    statuses: Option<PostedStatuses>,
    /// The folders and projects that were known when the ledger last heard what to withhold.
    judged: Option<(Vec<Home>, Arc<Definitions>)>,
    started: Time,
    processes_checked: Time,
    has_posted: bool,
    unpriced: Set<Name>,
}

impl<'a> Follower<'a> {
    pub fn new(
        store: &'a Store,
        settings: &'a Settings,
        registry: &'a Registry,
        started: Time,
    ) -> Result<Follower<'a>> {
        let max_series = settings.options.metrics.max_series.unwrap_or(DEFAULT_MAX_SERIES);
        store.claim_id(started)?;
        let bookkeeper = Bookkeeper::new(store, max_series, settings.prices.fingerprint())?;
        // What was booked before is looked at again only to give it gauges, and to see whether its process has died.
        store.make_recent_due(started - JUST_BEFORE)?;
        registry.state().identity = settings.identity(Some(store.id()?)).into();
        Ok(Follower {
            ingester: Ingester::new(store, settings.folders.clone())?,
            context: settings.setup().history(store, started)?.context,
            judged: None,
            orders: Orders::at(&settings.orders_dir),
            orders_recorded: None,
            monitor: None,
            publisher: None,
            statuses: None,
            processes_checked: Time(0),
            has_posted: false,
            unpriced: Set::default(),
            store,
            settings,
            registry,
            bookkeeper,
            started,
        })
    }

    /// As `serve` does it: for every session, so that the hook need not.
    pub fn enforcing_budgets(self) -> Self {
        let monitor =
            self.settings.monitor(self.started).serving().relieving_hooks(self.settings.monitor_fingerprint());
        let monitor = monitor.with_limits_in(self.store.folder(), &self.settings.folders.named);
        self.monitored(monitor)
    }

    pub fn monitored(self, monitor: Monitor) -> Self {
        Follower { monitor: Some(monitor), ..self }
    }

    /// From now on, each step answers those who read `trees`, and spends about `longest_listing` at most on a new list.
    pub fn publishing(self, trees: &'a Trees, longest_listing: Duration) -> Self {
        Follower { publisher: Some(Publisher::new(trees, longest_listing)), ..self }
    }

    /// From now on, `statusline` finds the figures of large sessions ready.
    pub fn posting_statuses(self) -> Self {
        Follower { statuses: Some(PostedStatuses::new(self.store.folder())), ..self }
    }

    /// Scans everything, and takes a step.
    pub fn catch_up(&mut self, now: Time) -> Result<()> {
        let found = self.ingester.scan_all();
        self.step(&found, now, &mut |_, _| true)
    }

    /// If `go_on` breaks it off, nothing is published: half of a first scan must not pass for the totals.
    pub fn step(&mut self, found: &[Found], now: Time, go_on: OnProgress) -> Result<()> {
        self.ingester.read(self.store, found, now, go_on)?;
        // The calls of a session that is half read would pass for a remainder.
        if !go_on(0, 0) {
            return Ok(());
        }
        self.look_around(now)?;
        let mut changed = self.withhold()? || !self.has_posted;
        if let Some(monitor) = &mut self.monitor {
            monitor.note_unreadable(self.ingester.unreadable.keys(), now);
            monitor
                .prepare(&History::new(self.store, self.context.clone()), &claude::own_homes(&self.ingester.homes))?;
        }
        if let Some(publisher) = &mut self.publisher {
            self.bookkeeper.watch(self.store, publisher.watched(self.store)?, &self.context)?;
        }

        let (registry, since, config_file) = (self.registry, self.started - JUST_BEFORE, &self.settings.config_file);
        let mut on_change = |change: Change| {
            let Change { family, local: tree, sent } = change;
            self.publisher.iter_mut().for_each(|publisher| publisher.note_change(family));
            self.statuses.iter_mut().for_each(|statuses| statuses.post(tree));
            for model in
                tree.unpriced.iter().filter(|&model| self.unpriced.len() < 100 && self.unpriced.insert(model.clone()))
            {
                warn!("{}", pricing::unpriced_warning(model, config_file));
            }
            registry.state().gauges.update(family, sent, since, now);
            let Some(monitor) = &mut self.monitor else { return Vec::new() };
            monitor.keep_local(change.sessions_kept_local());
            monitor.observe(tree, now)
        };
        while let Some(some_changed) = self.bookkeeper.book_some(self.store, &self.context, &mut on_change)? {
            changed |= some_changed;
            if !go_on(0, 0) {
                break;
            }
        }
        self.monitor.iter_mut().for_each(|monitor| monitor.tick(&self.context.clock));
        if go_on(0, 0) { self.post(changed, now) } else { Ok(()) }
    }

    pub fn note_jump(&mut self, jump: Jump, now: Time) -> Result<()> {
        self.started = self.started.min(now);
        surroundings::take_jump(&mut self.context, self.store, jump, now)
    }

    /// Open work can end without a line: by the death of its process, or under a stop order.
    fn look_around(&mut self, now: Time) -> Result<()> {
        (self.context.clock.now, self.context.definitions) = (now, self.ingester.definitions());
        let mut changed = false;
        if !self.processes_checked.is_within(PROCESS_CHECKS, now) {
            let processes = sources::processes(&self.ingester.homes);
            changed = surroundings::take_processes(&mut self.context, Some(self.store), processes)?;
            self.processes_checked = now;
        }
        let settled = self.orders.settled_change(clock::now());
        let may_have_changed = std::mem::replace(&mut self.orders_recorded, settled) != settled || settled.is_none();
        if may_have_changed && guard::record_orders(self.store, &self.orders)? {
            (self.context.stops, changed) = (self.store.stops()?.into(), true);
        }
        if changed { self.store.make_due(false) } else { Ok(()) }
    }

    /// Returns whether the accounts have changed.
    fn withhold(&mut self) -> Result<bool> {
        let (homes, definitions) = (&self.ingester.homes, &self.context.definitions);
        if self.judged.as_ref().is_some_and(|judged| judged.0 == *homes && Arc::ptr_eq(&judged.1, definitions)) {
            return Ok(false);
        }
        self.judged = Some((homes.clone(), definitions.clone()));
        let Settings { folders, options, .. } = self.settings;
        let judge = |homes: &[Home]| privacy::visibility(self.store, &folders.named, homes, &options.privacy);
        let mut visibility = judge(homes)?;
        // `run` reads its sessions wherever they lie.
        let (sent, others): (Vec<Home>, Vec<Home>) = homes.iter().cloned().partition(self.settings.may_send_from());
        if !others.is_empty() {
            visibility.unfollowed = judge(&sent)?.unfollowed;
        }
        self.context.visibility = visibility.into();
        let has_changed = self.bookkeeper.withhold(self.store, &self.context)?;
        self.registry.state().gauges.counting_since = self.store.counting_since()?.unwrap_or_default();
        Ok(has_changed)
    }

    fn post(&mut self, accounts_changed: bool, now: Time) -> Result<()> {
        // They show only once they are stored, so that a restart cannot lower their counter.
        let evictions = std::mem::take(&mut self.registry.state().gauges.evictions);
        if evictions > 0 {
            self.store.add_evictions(evictions)?;
        }
        let mut state = self.registry.state();
        state.clock = self.context.clock.clone();
        (state.health.last_pass, state.health.unreadable_files) = (Some(now), self.ingester.unreadable.len());
        drop(state);
        self.registry.take_health(self.store, &self.context, self.ingester.take_skipped() || !self.has_posted)?;
        if accounts_changed {
            self.registry.set_accounts(self.store, self.bookkeeper.show(self.store)?)?;
        }
        self.has_posted = true;
        if let Some(publisher) = &mut self.publisher {
            let history = History::new(self.store, self.context.clone());
            publisher.publish(&history, |family| self.bookkeeper.snapshot(family))?;
        }
        Ok(())
    }
}
