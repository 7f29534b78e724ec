//! The summaries of closed families, kept in the store for as long as nothing that they depend on changes.

use std::cell::Cell;

use anyhow::Result;
use itertools::Itertools;
use jiff::{Timestamp, tz::TimeZone};

use super::{Grain, History, Subset, Summary};
use crate::{
    engine::ingest::DEFINITIONS_EPOCH,
    model::{
        tree::{Detail, Tree},
        units::{Key, Map, Window},
    },
    store::{Family, FamilyId, Packed, Record},
};

/// Summaries are read and kept in blocks of this many consecutive ids, which bounds the memory of a pass over all of them.
const BLOCK: FamilyId = 256;

/// `families` are in the order of their ids.
pub fn blocks(families: &[Family]) -> impl Iterator<Item = &[Family]> {
    families.chunk_by(|one, other| one.id / BLOCK == other.id / BLOCK)
}

pub struct SummaryCache<'a> {
    /// Without a window.
    history: History<'a>,
    zone: TimeZone,
    grain: Grain,
    /// Of all that a summary depends on, apart from its family's facts.
    basis: Key,
    is_writable: Cell<bool>,
}

impl<'a> SummaryCache<'a> {
    pub fn new(history: &History<'a>, grain: Grain, zone: TimeZone) -> Result<SummaryCache<'a>> {
        let History { store, context, .. } = history;
        let epoch = store.setting::<i64>(DEFINITIONS_EPOCH)?.unwrap_or(0);
        let basis = context.prices.fingerprint().and(Summary::VERSION.into()).and(epoch as u64);
        let basis = basis.and(context.project_names.fingerprint().0);
        let basis = basis.and(context.withheld_fingerprint().0).and(context.is_for_sending.into());
        let basis = basis.with(zone.iana_name().unwrap_or_default());
        let basis = basis.and(zone.to_offset(Timestamp::UNIX_EPOCH).seconds() as u64);
        Ok(SummaryCache { history: history.within(Window::ALL), zone, grain, basis, is_writable: true.into() })
    }

    /// Hands over the sessions of each family, in no particular order. It works out those that are missing, and keeps them.
    pub fn each(&self, families: &[Family], mut take: impl FnMut(FamilyId, Vec<Summary>)) -> Result<()> {
        let mut stale = Map::default();
        for block in blocks(families) {
            stale.extend(block.iter().map(|family| (family.id, self.basis.and(family.revision as u64))));
            let ids = block[0].id..=block[block.len() - 1].id;
            for (family, sessions) in self.history.store.summaries(ids, self.grain, |id| stale.get(&id).copied())? {
                stale.remove(&family);
                take(family, sessions);
            }
        }
        let (zone, grain, mut closed) = (&self.zone, self.grain, Vec::new());
        let sum_up = |family, tree: &Tree| {
            let sessions = Summary::of_family(family, tree, &Subset::default(), grain, zone);
            // A report holds thousands of these, and a copy has no spare room in its lists.
            ((!tree.is_open()).then(|| Packed::of(&sessions)), sessions.to_vec())
        };
        let ids = stale.keys().copied().sorted_unstable().collect();
        self.history.digest_at(Detail::Totals, ids, sum_up, |family, (packed, sessions)| {
            closed.extend(packed.map(|packed| (family, stale[&family], packed)));
            if closed.len() == BLOCK as usize {
                self.keep(&std::mem::take(&mut closed));
            }
            take(family, sessions);
        })?;
        self.keep(&closed);
        Ok(())
    }

    /// A store that cannot be written can still be reported on. It is tried only once, since each try may wait.
    fn keep(&self, records: &[(FamilyId, Key, Packed)]) {
        let store = self.history.store;
        if self.is_writable.get() && !records.is_empty() {
            let write = || {
                records.iter().try_for_each(|(family, key, data)| store.keep_summary(*family, self.grain, *key, data))
            };
            self.is_writable.set(store.write(write).is_ok());
        }
    }
}
