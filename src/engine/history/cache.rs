//! The summaries of closed families, kept in the store for as long as nothing that they depend on changes.

use anyhow::Result;
use jiff::{Timestamp, tz::TimeZone};

use super::{History, Summary};
use crate::{
    engine::ingest::DEFINITIONS_EPOCH,
    model::{
        tree::{Context, Tree},
        units::{Key, Map, Window},
    },
    store::{Family, FamilyId, Packed, Record, Summarized},
};

/// Families are summed up in blocks of this many consecutive ids. That bounds the memory of a pass over all of them,
/// and the work that a change to one of them causes.
const BLOCK: FamilyId = 256;

/// `families` are in the order of their ids.
pub fn blocks(families: &[Family]) -> impl Iterator<Item = &[Family]> {
    families.chunk_by(|one, other| one.id / BLOCK == other.id / BLOCK)
}

pub struct SummaryCache<'a> {
    /// Without a window.
    history: History<'a>,
    pub zone: TimeZone,
    /// Of all that a summary depends on, apart from its family's facts.
    basis: Key,
    is_writable: bool,
}

pub struct BlockSummaries {
    pub families: Map<FamilyId, Vec<Summary>>,
    /// None of them can change without a new fact.
    pub are_closed: bool,
}

impl<'a> SummaryCache<'a> {
    pub fn new(History { store, context }: &History<'a>, zone: TimeZone) -> Result<SummaryCache<'a>> {
        let epoch = store.setting::<i64>(DEFINITIONS_EPOCH)?.unwrap_or(0);
        let basis = context.prices.fingerprint().and(Summary::VERSION.into()).and(epoch as u64);
        let basis = basis.and(context.project_names.fingerprint().0);
        let basis = basis.with(zone.iana_name().unwrap_or_default());
        let basis = basis.and(zone.to_offset(Timestamp::UNIX_EPOCH).seconds() as u64);
        let history = History { store, context: Context { window: Window::ALL, ..context.clone() } };
        Ok(SummaryCache { history, zone, basis, is_writable: true })
    }

    /// Works out those that are missing, and keeps them.
    pub fn summaries(&mut self, block: &[Family]) -> Result<BlockSummaries> {
        let valid: Map<FamilyId, Key> =
            block.iter().map(|family| (family.id, self.basis.and(family.revision as u64))).collect();
        let ids = block[0].id..=block[block.len() - 1].id;
        let mut families = self.history.store.summaries(ids, |family| valid.get(&family).copied())?;
        let stale = block.iter().map(|family| family.id).filter(|family| !families.contains_key(family)).collect();

        let (zone, mut closed, mut are_closed) = (&self.zone, Vec::new(), true);
        let summarize = |tree: &Tree| (Summary::of(tree, zone), tree.is_open());
        self.history.digest(stale, summarize, |family, (mut sessions, is_open)| {
            sessions.iter_mut().for_each(|session| session.family = family);
            closed.extend((!is_open).then(|| (Summarized::Family(family), valid[&family], Packed::of(&sessions))));
            are_closed &= !is_open;
            families.insert(family, sessions);
            Ok(())
        })?;
        self.keep(&closed);
        Ok(BlockSummaries { families, are_closed })
    }

    pub fn condensed(&self, block: &[Family]) -> Result<Option<Vec<Summary>>> {
        self.history.store.summary(Summarized::Block(block[0].id / BLOCK), self.key_of(block))
    }

    pub fn keep_condensed(&mut self, block: &[Family], condensed: &[Summary]) {
        self.keep(&[(Summarized::Block(block[0].id / BLOCK), self.key_of(block), Packed::of_list(condensed))]);
    }

    fn key_of(&self, block: &[Family]) -> Key {
        block.iter().fold(self.basis, |key, family| key.and(family.id as u64).and(family.revision as u64))
    }

    /// A store that cannot be written can still be reported on. It is tried only once, since each try may wait.
    fn keep(&mut self, records: &[(Summarized, Key, Packed)]) {
        let store = self.history.store;
        if self.is_writable && !records.is_empty() {
            let write =
                || records.iter().try_for_each(|(of, valid_for, data)| store.keep_summary(*of, *valid_for, data));
            self.is_writable = store.write(write).is_ok();
        }
    }
}
