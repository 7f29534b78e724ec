//! Decides how much of each turn goes into the trace of a trace parent.
//!
//! Any number of jobs can share that trace, and Tempo drops what lies past 5 MB. So each machine takes only a small part
//! of it, which its jobs share through a file.

use std::{
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    Plan, TraceParent,
    plan::{Trace, id_in_parent},
};
use crate::{
    base::{Lock, Locked, clock, read_json, remove_older, write_json},
    model::units::{Key, Map, Set},
};

/// Turns lie whole in the parent's trace until they take this many bytes: about 100 calls with their tool calls.
const FOR_WHOLE_TURNS: usize = 200_000;
/// After this many, not even their own spans do.
const FOR_ALL_TURNS: usize = 1_000_000;
/// No pipeline runs longer.
const KEPT: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum InParent {
    Whole,
    /// The turn's own span, which links to the rest.
    OwnSpan,
    /// The turn only links to the parent.
    Nothing,
}

#[derive(Default)]
pub struct ParentRoom {
    taken: Mutex<Taken>,
    file: Option<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
struct Taken {
    bytes: usize,
    /// By the id of the turn's span. A turn that is tried again keeps its place.
    turns: Map<u64, InParent>,
}

impl ParentRoom {
    pub fn shared(state_dir: &Path, parent: TraceParent) -> ParentRoom {
        let folder = state_dir.join("trace-parents");
        remove_older(&folder, clock::now() - KEPT);
        ParentRoom { file: Some(folder.join(format!("{:032x}", parent.trace))), ..ParentRoom::default() }
    }

    /// `delivered` can hold spans that an earlier process sent. The rest of their turn follows them.
    pub fn place(&self, plan: &Plan, delivered: &Set<Key>) -> InParent {
        let (taken, root) = (&mut *self.taken.locked(), &plan.nodes[0]);
        // If the file cannot be used, this process counts only its own turns.
        let file = self.file.as_ref().filter(|_| !taken.turns.contains_key(&root.id.0));
        let _alone = file.map(|file| Lock::wait_at_most(&file.with_file_name(""), "room", PATIENCE));
        if let Some(shared) = file.and_then(|file| read_json::<Taken>(file)) {
            taken.bytes = taken.bytes.max(shared.bytes);
            taken.turns.extend(shared.turns);
        }
        if let Some(&place) = taken.turns.get(&root.id.0) {
            return place;
        }
        let whole: usize = plan.nodes.iter().filter(|node| node.trace == Trace::Turn).map(|node| node.size).sum();
        let (place, size) = match delivered.contains(&root.id) {
            _ if delivered.contains(&id_in_parent(root.id)) => (InParent::OwnSpan, 0),
            true if whole <= FOR_WHOLE_TURNS => (InParent::Whole, 0),
            false if taken.bytes + whole <= FOR_WHOLE_TURNS => (InParent::Whole, whole),
            false if taken.bytes + root.size <= FOR_ALL_TURNS => (InParent::OwnSpan, root.size),
            _ => (InParent::Nothing, 0),
        };
        taken.bytes += size;
        taken.turns.insert(root.id.0, place);
        let _ = file.filter(|_| size > 0).map(|file| write_json(file, taken));
        place
    }

    /// Given the id of a turn's span.
    pub fn holds_whole(&self, turn: Key) -> bool {
        self.taken.locked().turns.get(&turn.0) == Some(&InParent::Whole)
    }
}
