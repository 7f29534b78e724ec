//! Decides how much of each turn goes into the trace of a trace parent.
//!
//! Any number of jobs can share that trace, none knows what the others send, and Tempo drops what lies past 5 MB. So
//! each sender takes only a small part of it.

use std::sync::Mutex;

use super::{
    Plan,
    plan::{Trace, id_in_parent},
};
use crate::{
    base::Locked,
    model::units::{Key, Map, Set},
};

/// Turns lie whole in the parent's trace until they take this many bytes: about 100 calls with their tool calls.
const FOR_WHOLE_TURNS: usize = 200_000;
/// After this many, not even their own spans do.
const FOR_ALL_TURNS: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InParent {
    Whole,
    /// The turn's own span, which links to the rest.
    OwnSpan,
    /// The turn only links to the parent.
    Nothing,
}

#[derive(Default)]
pub struct ParentRoom(Mutex<Taken>);

#[derive(Default)]
struct Taken {
    bytes: usize,
    /// By the id of the turn's span. A turn that is tried again keeps its place.
    turns: Map<Key, InParent>,
}

impl ParentRoom {
    /// `delivered` can hold spans that an earlier process sent. The rest of their turn follows them.
    pub fn place(&self, plan: &Plan, delivered: &Set<Key>) -> InParent {
        let (Taken { bytes, turns }, root) = (&mut *self.0.locked(), &plan.nodes[0]);
        *turns.entry(root.id).or_insert_with(|| {
            let whole: usize = plan.nodes.iter().filter(|node| node.trace == Trace::Turn).map(|node| node.size).sum();
            let (place, size) = match delivered.contains(&root.id) {
                _ if delivered.contains(&id_in_parent(root.id)) => (InParent::OwnSpan, 0),
                true if whole <= FOR_WHOLE_TURNS => (InParent::Whole, 0),
                false if *bytes + whole <= FOR_WHOLE_TURNS => (InParent::Whole, whole),
                false if *bytes + root.size <= FOR_ALL_TURNS => (InParent::OwnSpan, root.size),
                _ => (InParent::Nothing, 0),
            };
            *bytes += size;
            place
        })
    }

    /// Given the id of a turn's span.
    pub fn holds_whole(&self, turn: Key) -> bool {
        self.0.locked().turns.get(&turn) == Some(&InParent::Whole)
    }
}
