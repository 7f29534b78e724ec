//! The families as a feed sees them. One whose files are growing stays in memory, so that a pass costs only what has
//! changed.

use std::{collections::BTreeSet, ops::ControlFlow, time::Duration};

use anyhow::Result;

use super::{FamilyState, Feed, Parcel, Part, Unsent};
use crate::{
    base::clock,
    engine::{history::History, ingest::HALF_READ, trees::StoredTree},
    model::{
        tree::{Context, QUIET, Tree, Turn},
        units::{Key, Map, Time},
    },
    store::{Family, FamilyId, Progress, Store},
};

/// A family counts as at work for this long after its last line. It stays in memory, and is sent before the others.
const WARM: Duration = Duration::from_secs(5 * 60);
/// Lines that are older than this when they reach their file are being copied in, and not written by a session.
const LIVE_LAG: Duration = Duration::from_secs(60);

pub struct Families<F: Feed> {
    endpoint: Key,
    warm: Map<FamilyId, Followed<F>>,
}

/// What a look at one family came to.
pub struct Visit {
    /// It holds once the endpoint has taken all that was ready.
    pub progress: Progress,
    /// Those that cannot be sent yet.
    pub open_turns: usize,
}

/// Takes the items of one part, or breaks the visit off.
pub type Take<'a, F> = &'a mut dyn FnMut(&mut dyn ExactSizeIterator<Item = Parcel<F>>) -> ControlFlow<()>;

struct Followed<F: Feed> {
    family: Family,
    tree: StoredTree,
    delivered: F::Delivered,
    last_delivery: i64,
    /// The parts that the feed has not finished with.
    pending: BTreeSet<Part>,
    /// By the turn's key.
    stillness: Map<Key, Stillness>,
}

/// A turn has been like this since then.
struct Stillness {
    state: Key,
    since: Time,
}

impl<F: Feed> Families<F> {
    pub fn new(endpoint: Key) -> Families<F> {
        Families { endpoint, warm: Map::default() }
    }

    pub fn drop_cold(&mut self, now: Time) {
        self.warm.retain(|_, followed| is_at_work(&followed.family, now));
    }

    /// Hands `take` all that is ready. `None` if it broke off.
    pub fn visit(
        &mut self,
        feed: &F,
        history: &History,
        listed: Family,
        since: Time,
        take: Take<F>,
    ) -> Result<Option<Visit>> {
        let (store, context, now) = (history.store, &history.context.for_sending(), history.context.clock.now);
        let progress = Progress { family: listed, since, due: None, valid_for: fingerprint(feed, context) };
        // The revision and the facts must be of the same moment.
        let loaded = store.read(|| {
            // A file's clock is coarse, so it can lie a little before the lines in it.
            let Some(family) = store.family(listed.id)?.filter(|family| family.grew + QUIET >= since.min(now)) else {
                return Ok(None);
            };
            let loaded = self.load(store, family, context)?;
            Ok(Some((loaded, store.setting(HALF_READ)? == Some(true), store.held(family.id)?)))
        })?;
        let Some((mut followed, is_half_read, held)) = loaded else {
            return Ok(Some(Visit { progress, open_turns: 0 }));
        };

        if followed.tree.loader.is_undecided {
            let progress = Progress { due: Some(now), ..progress };
            return Ok(Some(Visit { progress, open_turns: 0 }));
        }

        let snapshot = followed.tree.live.refresh(context);
        let (tree, family) = (&snapshot.tree, followed.family);
        followed.note_changes(tree);
        let is_live = tree.sessions.iter().any(|session| family.grew < session.end + LIVE_LAG);
        let quiet_at = if is_half_read { now + QUIET } else { quiet_at(&family, now) };
        // In a session at work the other files go on growing, so a turn waits only for its own lines.
        let may_pass_others = is_live && !is_half_read && held + QUIET <= now;
        let settled_at = |part| match part {
            Part::Turn(turn) if may_pass_others => {
                quiet_at.min(followed.stillness[&tree.turns[turn].work.key].since + QUIET)
            }
            _ => quiet_at,
        };
        let parts = followed.pending.iter().map(|&part| (part, settled_at(part))).collect();

        // A process can die at any time, which closes its work without a new line.
        let mut due = tree.is_open().then(|| tree.changes_at.unwrap_or(Time::NEVER));
        let (mut pending, mut open_turns, mut looked) = (BTreeSet::new(), 0, Ok(()));
        let state = FamilyState { tree, store, parts, delivered: &followed.delivered, since, now };
        let outcome = feed.unsent(state).try_for_each(|unsent| match unsent {
            // It stays pending until a later visit finds it delivered.
            Unsent::Ready(part, mut parcels) => {
                pending.insert(part);
                take(&mut *parcels)
            }
            Unsent::Later(part, time) => {
                pending.insert(part);
                open_turns += usize::from(part != Part::Rest);
                due = Some(due.map_or(time, |due| due.min(time)));
                ControlFlow::Continue(())
            }
            Unsent::Failed(error) => {
                looked = Err(error);
                ControlFlow::Break(())
            }
        });
        looked?;
        if outcome.is_continue() {
            followed.pending = pending;
        }
        if is_live && is_at_work(&family, now) {
            self.warm.insert(family.id, followed);
        }
        Ok(outcome.is_continue().then_some(Visit { progress: Progress { family, due, ..progress }, open_turns }))
    }

    /// Adds the facts and the receipts that have been stored since the last visit.
    fn load(&mut self, store: &Store, family: Family, context: &Context) -> Result<Followed<F>> {
        let known = self.warm.remove(&family.id).filter(|known| known.family.epoch == family.epoch);
        let mut followed = known.unwrap_or_else(|| Followed::new(family));
        if family.grew < followed.family.grew {
            // The clock was set back.
            followed.stillness.values_mut().for_each(|still| still.since = still.since.min(family.grew));
        }
        let Followed { tree, delivered, last_delivery, .. } = &mut followed;
        tree.load(store, family.id, context)?;
        *last_delivery = store.delivered(self.endpoint, family.id, *last_delivery, delivered)?;
        Ok(Followed { family, ..followed })
    }
}

impl<F: Feed> Followed<F> {
    fn new(family: Family) -> Followed<F> {
        Followed {
            family,
            tree: StoredTree::new(F::DETAIL),
            delivered: F::Delivered::default(),
            last_delivery: 0,
            pending: BTreeSet::new(),
            stillness: Map::default(),
        }
    }

    fn note_changes(&mut self, tree: &Tree) {
        let changes = &tree.changes;
        let turns: BTreeSet<_> = if changes.is_whole || changes.has_removals {
            // The turns may have moved, so their old places mean nothing.
            self.pending = BTreeSet::from([Part::Rest]);
            tree.owners().map(|owner| tree.turn_of(owner)).collect()
        } else {
            changes.works.keys().map(|&owner| tree.turn_of(owner)).collect()
        };
        for index in turns {
            self.pending.insert(Part::Turn(index));
            let (key, state) = (tree.turns[index].work.key, state_of(tree, &tree.turns[index]));
            if self.stillness.get(&key).is_none_or(|known| known.state != state) {
                self.stillness.insert(key, Stillness { state, since: self.family.grew });
            }
        }
    }
}

pub fn is_at_work(family: &Family, now: Time) -> bool {
    now < family.grew + WARM
}

/// When it changes, every family is offered again.
pub fn fingerprint(feed: &impl Feed, context: &Context) -> Key {
    feed.fingerprint(context).and(context.withheld_fingerprint().0)
}

/// It changes with the turn's lines and statuses, and not when the turn closes.
pub fn state_of(tree: &Tree, turn: &Turn) -> Key {
    let works = turn.rounds.iter().map(|&round| &tree.rounds[round].work).chain([&turn.work]);
    works.fold(Key(0), |state, work| {
        [work.end.0 as u64, work.spend.calls, work.spend.tokens.total(), work.status as u64]
            .into_iter()
            .fold(state, Key::and)
    })
}

/// When a family's files will have stood still for long enough.
fn quiet_at(family: &Family, now: Time) -> Time {
    // A slow pass holds an old `now`, so only growth ahead of the real clock shows that the clock was set back.
    let clock_went_back = family.grew > now.max(clock::now()) + QUIET;
    if clock_went_back { now } else { family.grew + QUIET }
}
