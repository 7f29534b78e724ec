//! The trees that are being looked at. One thread owns them and publishes each as a snapshot; other threads ask here.

mod list;
mod live;
mod publisher;
mod snapshot;

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
pub use list::{Listed, SessionList};
use live::WeakSnapshot;
pub use live::{LiveTree, SharedSnapshot, StoredTree};
pub use publisher::Publisher;
pub use snapshot::{Revision, Snapshot, Version};

use super::watch::Wake;
use crate::{
    base::Locked,
    model::{
        tree::{Context, Tree},
        units::{Key, Map, Str, Time},
    },
    store::{Family, FamilyId},
};

/// How long a reader waits for the owner to build what it asked for.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Trees {
    state: Mutex<State>,
    answered: Condvar,
    /// Ends the owner's wait for file events.
    wake: Option<Wake>,
}

#[derive(Default)]
struct State {
    /// By session id. `None` within means that the store holds no such session.
    sessions: Map<Str, Request<Option<SharedSnapshot>>>,
    /// Every tree that the owner has in memory, with its [`basis`].
    in_memory: Map<FamilyId, (Key, WeakSnapshot)>,
    list: Option<Request<Arc<SessionList>>>,
    /// A family has changed since the list was made.
    list_is_stale: bool,
    freshness: Freshness,
}

struct Request<T> {
    /// When a reader last asked. The owner forgets what nobody asks for.
    asked: Instant,
    answer: Option<T>,
}

/// How far the snapshots can be trusted to be current.
#[derive(Clone, Debug, Default)]
pub struct Freshness {
    /// When the owner last ended a pass over the files. `None` during the first.
    pub as_of: Option<Time>,
    /// Why it cannot go on, if it cannot.
    pub fault: Option<String>,
}

impl Trees {
    pub fn waking(wake: Wake) -> Trees {
        Trees { wake: Some(wake), ..Trees::default() }
    }

    /// The tree that holds a session, with full detail. It blocks only if nobody has asked for the session lately.
    /// Drop the snapshot soon: while it is held, the owner must copy the tree to change it.
    pub fn session(&self, id: &str) -> Result<Option<Arc<Snapshot>>> {
        let mut state = self.state();
        let request = state.sessions.entry(id.into()).or_insert_with(Request::new);
        request.asked = Instant::now();
        Ok(self.wait(state, |state| state.sessions.get(id)?.answer.clone())?.map(|shared| shared.get()))
    }

    /// Reads a family's tree, if the owner has it in memory and has built it as `context` would. It can lack the lines
    /// that the owner is just taking.
    pub fn read<T>(&self, family: &Family, context: &Context, read: impl FnOnce(&Tree) -> T) -> Option<T> {
        let (built_on, tree) = self.state().in_memory.get(&family.id)?.clone();
        (built_on == basis(family, context)).then(|| tree.read(read))?
    }

    /// Blocks until a session that has been asked for has another version than `known`, but no longer than `longest`.
    pub fn wait_for_change(&self, id: &str, known: Version, longest: Duration) {
        let version = |state: &State| Some(state.sessions.get(id)?.answer.as_ref()?.as_ref()?.get().version);
        drop(self.answered.wait_timeout_while(self.state(), longest, |state| version(state) == Some(known)));
    }

    /// It blocks while the owner sums up the families that have changed.
    pub fn list(&self) -> Result<Arc<SessionList>> {
        let mut state = self.state();
        state.list.get_or_insert_with(Request::new).asked = Instant::now();
        let is_stuck = state.freshness.fault.is_some();
        if std::mem::take(&mut state.list_is_stale) && !is_stuck {
            state.list = Some(Request::new());
        }
        self.wait(state, |state| state.list.as_ref()?.answer.clone())
    }

    pub fn freshness(&self) -> Freshness {
        self.state().freshness.clone()
    }

    /// The owner says why it cannot go on. Its next whole pass takes that back.
    pub fn report_fault(&self, fault: String) {
        self.state().freshness.fault = Some(fault);
        self.answered.notify_all();
    }

    fn wait<T>(&self, state: MutexGuard<State>, answer: impl Fn(&State) -> Option<T>) -> Result<T> {
        if let Some(ready) = answer(&state) {
            return Ok(ready);
        }
        self.wake_owner();
        let is_open = |state: &mut State| answer(state).is_none() && state.freshness.fault.is_none();
        let (state, _) =
            self.answered.wait_timeout_while(state, PATIENCE, is_open).unwrap_or_else(PoisonError::into_inner);
        answer(&state).ok_or_else(|| {
            anyhow!("{}", state.freshness.fault.as_deref().unwrap_or("the transcripts are still being read"))
        })
    }

    fn wake_owner(&self) {
        self.wake.iter().for_each(Wake::now);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.locked()
    }
}

impl<T> Request<T> {
    fn new() -> Request<T> {
        Request { asked: Instant::now(), answer: None }
    }
}

/// Changes with all that can make a family's tree wrong, apart from new facts and the time.
fn basis(family: &Family, context: &Context) -> Key {
    context.withheld_fingerprint().and(context.definitions.epoch as u64).and(family.epoch as u64)
}
