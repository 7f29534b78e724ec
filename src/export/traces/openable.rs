//! Which trace of a turn the back end can show, for the gauge that alerts and dashboards take their links from.

use std::sync::{Arc, Mutex};

use super::TraceParent;
use crate::{
    base::Locked,
    model::units::{Key, Map},
};

/// Holds the turns whose own trace the back end lacks, by their keys. Each has its latest snapshot's id, or its parent's.
#[derive(Clone, Debug, Default)]
pub struct OpenableTraces(Arc<Mutex<Map<Key, Option<u128>>>>);

impl OpenableTraces {
    /// `own` is the id of the turn's own trace, once the turn has closed.
    pub fn of(&self, turn: Key, own: Option<u128>) -> Option<u128> {
        self.0.locked().get(&turn).copied().unwrap_or(own)
    }

    pub(super) fn note_unsent(&self, turn: Key) {
        self.0.locked().entry(turn).or_default();
    }

    pub(super) fn note_snapshot(&self, turn: Key, trace: u128) {
        self.0.locked().insert(turn, Some(trace));
    }

    /// `parent` is set if the turn has no trace of its own.
    pub(super) fn note_delivered(&self, turn: Key, parent: Option<TraceParent>) {
        let mut turns = self.0.locked();
        turns.remove(&turn);
        turns.extend(parent.map(|parent| (turn, Some(parent.trace))));
    }
}
