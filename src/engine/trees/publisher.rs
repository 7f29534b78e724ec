//! The owner's side of [`Trees`]: what readers have asked for, and the answers.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use jiff::tz::TimeZone;

use super::{Freshness, Listed, SessionList, SharedSnapshot, Trees, basis, snapshot::next_version};
use crate::{
    engine::history::History,
    model::{
        fact::session_key,
        tree::Definitions,
        units::{Map, Set, Str},
    },
    store::{Family, FamilyId, Store},
};

/// A session's tree is kept for this long after it was last asked for, and the list for ten times as long.
const KEPT: Duration = Duration::from_secs(30);

pub struct Publisher<'a> {
    trees: &'a Trees,
    /// The family of each session that is asked for, if the store has one.
    wanted: Map<Str, Option<FamilyId>>,
    list: Option<Arc<SessionList>>,
    /// A new list is made over several steps, so that new lines and budgets need not wait for a long history.
    first_unlisted: Option<FamilyId>,
    longest_listing: Duration,
    /// The families that have changed since the list was made or begun.
    changed: Set<FamilyId>,
    /// Those that have changed since the last step.
    booked: Set<FamilyId>,
    /// Those that the list was made with.
    definitions: Arc<Definitions>,
}

impl<'a> Publisher<'a> {
    /// A step spends about `longest_listing` at most on a new list.
    pub fn new(trees: &'a Trees, longest_listing: Duration) -> Publisher<'a> {
        trees.state().list_is_stale = true;
        Publisher {
            trees,
            wanted: Map::default(),
            list: None,
            first_unlisted: None,
            longest_listing,
            changed: Set::default(),
            booked: Set::default(),
            definitions: Arc::default(),
        }
    }

    /// The families whose trees somebody reads.
    pub fn watched(&mut self, store: &Store) -> Result<Set<FamilyId>> {
        let mut state = self.trees.state();
        state.sessions.retain(|_, request| request.asked.elapsed() < KEPT);
        state.list.take_if(|request| request.asked.elapsed() > 10 * KEPT);
        if state.list.is_none() {
            self.list = None;
        }
        let sessions: Vec<Str> = state.sessions.keys().cloned().collect();
        drop(state);
        let with_family = |id: Str| store.family_with(session_key(&id)).map(|family| (id, family.map(|one| one.id)));
        self.wanted = sessions.into_iter().map(with_family).collect::<Result<_>>()?;
        Ok(self.wanted.values().flatten().copied().collect())
    }

    pub fn note_change(&mut self, family: FamilyId) {
        self.changed.extend(self.list.is_some().then_some(family));
        self.booked.insert(family);
    }

    /// Answers the readers. `snapshot` gives the tree of a family that is in memory.
    pub fn publish(&mut self, history: &History, snapshot: impl Fn(FamilyId) -> Option<SharedSnapshot>) -> Result<()> {
        let definitions = &history.context.definitions;
        if !Arc::ptr_eq(&self.definitions, definitions) {
            (self.list, self.definitions) = (None, definitions.clone());
        }
        self.publish_trees_in_memory(history, &snapshot)?;
        let is_list_awaited = self.trees.state().list.as_ref().is_some_and(|request| request.answer.is_none());
        let list = is_list_awaited.then(|| self.current_list(history, &snapshot)).transpose()?.flatten();

        let mut state = self.trees.state();
        for (id, family) in &self.wanted {
            if let Some(request) = state.sessions.get_mut(id) {
                request.answer = Some(family.and_then(&snapshot));
            }
        }
        if let Some((request, list)) = state.list.as_mut().zip(list) {
            request.answer = Some(list);
        }
        state.list_is_stale = self.list.is_none() || !self.changed.is_empty();
        state.freshness = Freshness { as_of: Some(history.context.clock.now), fault: None };
        self.trees.answered.notify_all();
        Ok(())
    }

    fn publish_trees_in_memory(
        &mut self,
        history: &History,
        snapshot: impl Fn(FamilyId) -> Option<SharedSnapshot>,
    ) -> Result<()> {
        self.trees.state().in_memory.retain(|&family, _| snapshot(family).is_some());
        for (id, shared) in std::mem::take(&mut self.booked).into_iter().filter_map(|id| Some((id, snapshot(id)?))) {
            let Some(family) = history.store.family(id)? else { continue };
            self.trees.state().in_memory.insert(id, (basis(&family, &history.context), shared.downgrade()));
        }
        Ok(())
    }

    /// `None` while some families have yet to be summed up.
    fn current_list(
        &mut self,
        history: &History,
        snapshot: impl Fn(FamilyId) -> Option<SharedSnapshot>,
    ) -> Result<Option<Arc<SessionList>>> {
        if self.list.is_none() {
            self.first_unlisted = Some(0);
            self.changed.clear();
        }
        let list = Arc::make_mut(self.list.get_or_insert_default());
        if let Some(first) = self.first_unlisted {
            let mut unlisted = history.store.all_families()?;
            unlisted.retain(|family| family.id >= first);
            // To sum one up would take a second tree of it.
            let is_in_memory = |family: &mut Family| self.trees.read(family, &history.context, |_| ()).is_some();
            self.changed.extend(unlisted.extract_if(.., is_in_memory).map(|family| family.id));
            let put = |family, sessions: Vec<_>| list.put(family, sessions.into_iter().map(Listed::of).collect());
            self.first_unlisted = history.each_summary(&unlisted, self.longest_listing, &TimeZone::system(), put)?;
        }
        if self.first_unlisted.is_some() {
            self.trees.wake_owner();
            return Ok(None);
        }
        let mut cold = Vec::new();
        for family in std::mem::take(&mut self.changed) {
            match snapshot(family) {
                Some(shared) => list.put(family, Listed::all_in(&shared.get().tree)),
                None => cold.push(family),
            }
        }
        history.digest(cold, Listed::all_in, |family, sessions| list.put(family, sessions))?;
        history.store.merged_families()?.into_iter().for_each(|gone| list.remove(gone));
        list.version = next_version();
        Ok(self.list.clone())
    }
}
