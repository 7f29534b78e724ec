//! The counters: a ledger that only grows, and counts nothing twice.
//!
//! New facts make their family due, in the same commit. The bookkeeper then compares its tree with what has been
//! booked for it, and commits the difference together with the new totals.

mod accounts;
mod booked;
mod durations;
mod entry;
mod trip;
mod withholding;

use std::{sync::Arc, time::Duration};

pub use accounts::{Account, Accounts, Amounts, Book, Booking, CODING_AGENT, LATE_HISTORY, add_amounts};
use anyhow::Result;
use booked::Booked;
pub use durations::DURATION_BUCKETS;
use entry::Entry;
pub use trip::Trip;
pub use withholding::fits;

use crate::{
    engine::{
        history::quiet_at,
        trees::{SharedSnapshot, StoredTree},
    },
    model::{
        tree::{Context, Detail, Tree},
        units::{Key, Map, Set, Str, Time},
    },
    store::{Family, FamilyId, Store},
};

pub const DEFAULT_MAX_SERIES: usize = 2000;
/// A family stays in memory for this long after its last line, so that the next one is cheap.
const WARM: Duration = Duration::from_secs(5 * 60);
const MOST_WARM: usize = 64;
/// The setting that holds the store id whose counters have been shown.
const SHOWN_ID: &str = "shown_id";
const FAMILIES_PER_COMMIT: usize = 256;

/// Only the holder of the ingest lock may have one. After an error it no longer matches the store: make a new one.
pub struct Bookkeeper {
    accounts: Accounts,
    warm: Map<FamilyId, Warm>,
    /// The families whose trees somebody reads. They stay in memory, with full detail.
    watched: Set<FamilyId>,
}

struct Warm {
    family: Family,
    detail: Detail,
    /// The tree that is booked.
    sent: StoredTree,
    /// The one that is shown on this machine, if the other lacks anything.
    local: Option<StoredTree>,
    booked: Booked,
    has_booked: bool,
}

/// A family that is being booked. Mostly its two trees are the same.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub family: FamilyId,
    /// All that may be shown on this machine.
    pub local: &'a Tree,
    /// The part that may leave it.
    pub sent: &'a Tree,
}

/// Hears of each family that is booked, and returns the budgets that its tree has tripped.
pub type OnChange<'a> = &'a mut dyn FnMut(Change) -> Vec<Trip>;

impl Bookkeeper {
    /// `prices` is their fingerprint: with other prices than last time, every family is looked at again.
    pub fn new(store: &Store, max_series: usize, prices: Key) -> Result<Bookkeeper> {
        if store.setting("booked_prices")? != Some(prices) {
            store.write(|| store.make_due(true).and_then(|()| store.set("booked_prices", prices)))?;
        }
        let mut accounts = Accounts::load(store, max_series)?;
        durations::refine(store, &mut accounts)?;
        Ok(Bookkeeper { accounts, warm: Map::default(), watched: Set::default() })
    }

    /// Call it before the first booking, and whenever the context may withhold something else. Returns whether the
    /// accounts have changed, and with them perhaps the store's id.
    pub fn withhold(&mut self, store: &Store, context: &Context) -> Result<bool> {
        let has_changed = withholding::withhold(store, &mut self.accounts, context)?;
        if has_changed {
            self.warm.clear();
        }
        let were_shown = store.setting(SHOWN_ID)? == Some(store.id()?);
        self.accounts.late_before = store.counting_since()?.filter(|_| were_shown);
        Ok(has_changed)
    }

    /// The accounts, to be shown. Any history that is booked after this goes to accounts of its own.
    pub fn show(&mut self, store: &Store) -> Result<Vec<Account>> {
        if self.accounts.late_before.is_none()
            && let Some(since) = store.counting_since()?
        {
            store.set(SHOWN_ID, store.id()?)?;
            self.accounts.late_before = Some(since);
        }
        Ok(self.accounts.all.clone())
    }

    /// Says whose trees are read from now on. Those that are not in memory with full detail become due.
    pub fn watch(&mut self, store: &Store, families: Set<FamilyId>, context: &Context) -> Result<()> {
        for &family in &families {
            let is_current = |warm: &Warm| {
                let has_definitions =
                    |shared: &SharedSnapshot| Arc::ptr_eq(&shared.get().definitions, &context.definitions);
                warm.detail == Detail::Full && warm.shared().is_some_and(has_definitions)
            };
            if !self.warm.get(&family).is_some_and(is_current) {
                store.make_family_due(family)?;
            }
        }
        for family in self.watched.difference(&families) {
            store.make_family_due(*family)?;
        }
        self.watched = families;
        Ok(())
    }

    /// The tree of a family that is in memory, as it was last booked.
    pub fn snapshot(&self, family: FamilyId) -> Option<SharedSnapshot> {
        self.warm.get(&family)?.shared().cloned()
    }

    /// Books some of the families that are due. Returns whether any account changed, or `None` if none was due.
    pub fn book_some(&mut self, store: &Store, context: &Context, on_change: OnChange) -> Result<Option<bool>> {
        let due = store.families_due(context.clock.now, FAMILIES_PER_COMMIT)?;
        if due.is_empty() {
            return Ok(None);
        }
        store.write(|| {
            due.into_iter().try_for_each(|family| self.book(store, context, family, on_change))?;
            self.accounts.save(store).map(Some)
        })
    }

    fn book(&mut self, store: &Store, context: &Context, family: Family, on_change: OnChange) -> Result<()> {
        let now = context.clock.now;
        let is_watched = self.watched.contains(&family.id);
        let serves = |warm: &Warm| warm.family.epoch == family.epoch && (warm.detail == Detail::Full || !is_watched);
        let mut warm = match self.warm.remove(&family.id).filter(serves) {
            Some(warm) => Warm { family, ..warm },
            None => self.load(store, family, if is_watched { Detail::Full } else { Detail::Figures })?,
        };
        let sent = warm.sent.update(store, family.id, &context.for_sending())?;
        let local = if warm.sent.loader.is_partial || warm.local.is_some() {
            warm.local.get_or_insert_with(|| StoredTree::new(warm.detail)).update(store, family.id, context)?
        } else {
            sent.clone()
        };
        let tree = &local.tree;
        let change = Change { family: family.id, local: tree, sent: &sent.tree };
        let mut trips = on_change(change);
        if !change.sessions_kept_local().is_empty() {
            // A trip does not say whose it is.
            trips.clear();
        }

        let quiet_at = quiet_at(&family, now);
        let mut entry = Entry::new(&mut warm.booked, &mut self.accounts, &sent.tree, now, quiet_at <= now);
        entry.book(&trips);
        if !entry.new.is_empty() {
            // Withheld bookings may hold the same calls, which would count twice if those were ever shown again.
            if !std::mem::replace(&mut warm.has_booked, true) {
                store.delete_withheld_bookings(family.id)?;
            }
            let provenance = withholding::provenance(&warm.sent.loader, &warm.sent.live.facts);
            store.add_bookings(family.id, store.provenance_id(&provenance)?, &entry.new)?;
        }
        store.set_excess(family.id, entry.excess())?;

        // Old history that was only just copied in will not grow, so it need not stay in memory.
        let last_line = tree.sessions.iter().map(|session| session.end).max().unwrap_or_default();
        let cools_at = if tree.is_open() || now < last_line + WARM { family.grew + WARM } else { quiet_at };
        let moments = [tree.changes_at, Some(quiet_at), warm.booked.next_release(now), Some(cools_at)];
        let due = moments.into_iter().flatten().filter(|&moment| moment > now).min();
        store.set_due(family.id, due, tree.is_open())?;
        if cools_at > now || is_watched {
            self.keep_warm(warm);
        } else if quiet_at <= now {
            store.compact(family.id)?;
            store.compact_bookings::<Booking>(family.id)?;
        }
        Ok(())
    }

    fn load(&mut self, store: &Store, family: Family, detail: Detail) -> Result<Warm> {
        let mut booked = Booked::default();
        booked.has_gaps = store.is_forgotten(family.id)?;
        store.bookings(Some(family.id), |booking: Booking| {
            if let Some(account) = self.accounts.all.get(booking.account as usize) {
                booked.remember(&booking, account);
            }
        })?;
        Ok(Warm { family, detail, sent: StoredTree::new(detail), local: None, booked, has_booked: false })
    }

    fn keep_warm(&mut self, warm: Warm) {
        let newest: Time = warm.family.grew;
        // A family that was merged into another is never due again, so only its age can evict it.
        self.warm.retain(|family, other| self.watched.contains(family) || newest < other.family.grew + 2 * WARM);
        if self.warm.len() >= MOST_WARM {
            let unwatched = self.warm.values().filter(|warm| !self.watched.contains(&warm.family.id));
            let oldest = unwatched.map(|warm| (warm.family.grew, warm.family.id)).min();
            oldest.and_then(|(_, family)| self.warm.remove(&family));
        }
        self.warm.insert(warm.family.id, warm);
    }
}

impl Change<'_> {
    pub fn sessions_kept_local(&self) -> Set<Str> {
        let ids = |tree: &Tree| Set::from_iter(tree.sessions.iter().map(|session| session.id.clone()));
        if std::ptr::eq(self.local, self.sent) { Set::default() } else { &ids(self.local) - &ids(self.sent) }
    }
}

impl Warm {
    fn shared(&self) -> Option<&SharedSnapshot> {
        self.local.as_ref().unwrap_or(&self.sent).live.shared()
    }
}
