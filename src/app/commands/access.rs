//! How a short-lived command gets an up-to-date store, with or without a running `serve`.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use tempfile::TempDir;
use tracing::{info, warn};

use crate::{
    app::{config::Settings, serve::Follower},
    base::{Lock, clock},
    engine::{
        history::{History, quiet_at},
        ingest::{self, Ingester},
        ledger, privacy,
        scanning::ScanRequest,
    },
    export::metrics::Registry,
    guard::{Orders, record_orders},
    model::tree::QUIET,
    sources::Home,
    store::{self, SERVE_LOCK, Store},
};

/// A first read smaller than this is over before a bar could be read.
const WORTH_A_BAR: u64 = 200 << 20;
/// How long a running `serve` gets to take up a request for a scan.
const PATIENCE: Duration = Duration::from_secs(5);
const LONG_PATIENCE: Duration = Duration::from_secs(30);
const OTHER_SERVE: &str = "the `serve` that owns this store";

pub struct Access<'s> {
    pub store: Store,
    pub settings: &'s Settings,
    /// Held while this process is the one that ingests.
    pub ingest_lock: Option<Lock>,
    pub homes: Vec<Home>,
    /// A store that cannot be brought up to date is an error, and not only worth a warning.
    pub insists: bool,
    /// It sends nothing, so a copy of the store will do.
    only_looks: bool,
    _temporary: Option<TempDir>,
}

impl<'s> Access<'s> {
    pub fn open(settings: &'s Settings) -> Result<Access<'s>> {
        Access::of(Store::open(&settings.state_dir)?, settings, None)
    }

    /// A look at a folder that the default store does not follow leaves no trace.
    pub fn to_look(settings: &'s Settings) -> Result<Access<'s>> {
        let knows_all = |store: &Store| {
            store
                .folders()
                .map(|known| settings.folders.named.iter().all(|named| privacy::is_known(&named.path, &known)))
        };
        let is_for_keeps = settings.options.state_dir.is_some()
            || settings.are_own_folders
            || (Store::exists(&settings.state_dir) && knows_all(&Store::open(&settings.state_dir)?)?);
        let access = if is_for_keeps { Access::open(settings)? } else { Access::temporary(settings, None)? };
        Ok(Access { only_looks: true, ..access })
    }

    fn temporary(settings: &'s Settings, original: Option<&Store>) -> Result<Access<'s>> {
        let folder = TempDir::new().context("cannot make a temporary store")?;
        original.map_or(Ok(()), |original| original.copy_to(&Store::file(folder.path())))?;
        Access::of(Store::open(folder.path())?, settings, Some(folder))
    }

    fn of(store: Store, settings: &'s Settings, temporary: Option<TempDir>) -> Result<Access<'s>> {
        Ok(Access {
            store,
            settings,
            ingest_lock: None,
            homes: settings.folders.homes(),
            insists: false,
            only_looks: false,
            _temporary: temporary,
        })
    }

    /// Reads what is new, or has the process that ingests do it.
    pub fn catch_up(&mut self) -> Result<()> {
        let (request, asked) = (ScanRequest::in_folder(self.store.folder()), Instant::now());
        let mut has_asked = false;
        while self.ingest_lock.is_none() {
            self.ingest_lock = Lock::take(self.store.folder(), ingest::LOCK).context("cannot open the store's lock")?;
            if self.ingest_lock.is_some() {
                break;
            }
            if self.is_served_from_elsewhere() {
                ensure!(self.only_looks, "{OTHER_SERVE} follows other folders; stop it, or use another --state-dir");
                // Only the store has the sessions whose transcripts are gone.
                let known = self.store.folders()?;
                let is_known = self.settings.folders.named.iter().any(|named| privacy::is_known(&named.path, &known));
                let original = is_known.then_some(&self.store);
                *self = Access { insists: self.insists, ..Access::temporary(self.settings, original)? };
            } else if !has_asked {
                has_asked = request.make();
            } else if request.is_answered() {
                return Ok(());
            }
            let patience = if self.insists { LONG_PATIENCE } else { PATIENCE };
            if asked.elapsed() > patience && !self.is_being_filled(patience)? {
                ensure!(!self.insists, "the process that fills the store does not answer; see its log, or stop it");
                warn!("the process that fills the store does not answer; the latest lines may be missing");
                return Ok(());
            }
            thread::sleep(Duration::from_millis(5));
        }
        self.ingest()
    }

    /// For a command that can answer from what is stored. A full disk is then only worth a warning.
    pub fn catch_up_or_warn(&mut self) -> Result<()> {
        match self.catch_up() {
            Err(fault) if !self.insists && store::is_disk_full(&fault) => {
                warn!("{}. Until then, the latest lines are missing", store::explain(&fault));
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Work that has just ended closes ten seconds later. A session that goes on meanwhile is not waited for again.
    pub fn wait_for_quiet(&mut self) -> Result<()> {
        let now = clock::now();
        let Some(quiet) = self.store.families(now - QUIET)?.iter().map(|family| quiet_at(family, now)).max() else {
            return Ok(());
        };
        // A line can be stamped a moment after its file's clock says that it was written.
        let pause = quiet.since(now) + Duration::from_millis(50);
        info!("waiting {pause:.0?} for work that has just ended");
        self.ingest_lock = None;
        thread::sleep(pause);
        self.catch_up()
    }

    /// Brings the ledger up to date, unless `serve` keeps it, and returns its figures.
    pub fn book(&self) -> Result<Registry> {
        let registry = self.settings.registry();
        if self.ingest_lock.is_some() {
            Follower::new(&self.store, self.settings, &registry, clock::now())?.catch_up(clock::now())?;
        } else {
            let context = self.history()?.context;
            ensure!(
                ledger::fits(&self.store, &context)?,
                "{OTHER_SERVE} counts other folders or projects; start it with these settings, or use another --state-dir"
            );
            registry.take_health(&self.store, &context, true)?;
            registry.set_accounts(&self.store, self.store.accounts()?)?;
        }
        Ok(registry)
    }

    pub fn history(&self) -> Result<History<'_>> {
        self.settings.setup().history(&self.store, clock::now())
    }

    fn is_served_from_elsewhere(&self) -> bool {
        Lock::is_held(self.store.folder(), SERVE_LOCK) && privacy::is_served_without(self.store.folder(), &self.homes)
    }

    fn ingest(&self) -> Result<()> {
        let style = ProgressStyle::with_template("Reading transcripts {bar:30} {bytes} of {total_bytes}, {eta} left")?;
        let bar = ProgressBar::no_length().with_style(style);
        let mut ingester = Ingester::new(&self.store, self.settings.folders.clone())?;
        let outcome = ingester.read_all(&self.store, clock::now(), &mut |done, total| {
            if total > WORTH_A_BAR {
                bar.set_length(total);
                bar.set_position(done);
            }
            true
        });
        bar.finish_and_clear();
        drop(ingester);
        self.store.release_memory()?;
        crate::base::memory::release();
        let outcome =
            outcome.and_then(|()| record_orders(&self.store, &Orders::at(&self.settings.orders_dir)).map(drop));
        outcome.with_context(|| format!("cannot write to the store in {}", self.store.folder().display()))
    }

    /// A long first read commits every few seconds.
    fn is_being_filled(&self, patience: Duration) -> Result<bool> {
        let written = fs::metadata(self.store.folder().join("store.sqlite-wal")).and_then(|log| log.modified());
        Ok(written.is_ok_and(|written| written.elapsed().is_ok_and(|since| since < patience)))
    }
}
