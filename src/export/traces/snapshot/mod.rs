//! A span cannot be changed, so a turn that is still open is shown by snapshots: small traces of their own.
//!
//! This module says when one is due. It is made from the tree as it is then, so an outage leaves no queue of old ones.

mod spans;

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

pub use spans::{SNAPSHOT_SERVICE, spans};

use super::readable::MAIN;
use crate::{
    base::Locked,
    export::delivery::state_of,
    guard::Lookout,
    model::{
        tree::{QUIET, Tree, TurnIndex},
        units::{Key, Map, Set, Time},
    },
};

const FIRST_AFTER: Duration = Duration::from_secs(60);
/// The pause after a snapshot is a quarter of the turn's age, within these bounds. A day has about 150 snapshots.
const SHORTEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
/// A new sign cuts the pause down to this, but only [`MOST_HURRIED`] times in a turn.
const HURRIED_PAUSE: Duration = Duration::from_secs(5);
const MOST_HURRIED: usize = 30;
/// More would not fit into a snapshot.
const MOST_SIGNS: usize = spans::MOST_AGENTS;

pub struct Snapshots {
    lookout: Lookout,
    /// By the turn's key.
    sent: Mutex<Map<Key, Snapshot>>,
    /// By the session's key, the budgets that a snapshot has shown and that are still passed. They are no news in its
    /// next turn.
    known_trips: Mutex<Map<Key, Set<Key>>>,
}

/// What a snapshot shows of its turn.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub turn: Key,
    pub time: Time,
    session: Key,
    /// The budgets that are passed.
    trips: Set<Key>,
    /// The rules of the runaway signs and the budgets, by the id of the agent that they concern, or `main`.
    signs: BTreeMap<String, Vec<&'static str>>,
    /// Every sign that this snapshot or an earlier one has shown.
    shown: Set<Key>,
    /// How many snapshots a sign has brought forward.
    hurried: usize,
    state: Key,
}

/// A runaway sign, or a budget that is passed.
struct Mark {
    key: Key,
    rule: &'static str,
    /// The agent's id, or `main`.
    party: String,
}

pub enum Due {
    Now(Snapshot),
    /// Unless the turn changes before.
    At(Time),
}

impl Snapshots {
    pub fn new(lookout: Lookout) -> Snapshots {
        Snapshots { lookout, sent: Mutex::default(), known_trips: Mutex::default() }
    }

    /// The turn must be open.
    pub(super) fn due(&self, tree: &Tree, index: TurnIndex, now: Time) -> Due {
        let turn = &tree.turns[index];
        let closes_by = turn.work.tree_end + 2 * QUIET;
        if !turn.work.busy && now < closes_by {
            return Due::At(closes_by);
        }
        // A snapshot that lies ahead was sent before the clock was set back.
        let last = self.sent.locked().get(&turn.work.key).filter(|last| last.time <= now).cloned();
        let on_schedule = last.as_ref().map_or(turn.work.start + FIRST_AFTER, |last| {
            last.time + (last.time.since(turn.work.start) / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
        });
        let last = last.unwrap_or_default();
        let mut next = Snapshot {
            turn: turn.work.key,
            time: now,
            session: Key::of(&tree.sessions[turn.session].id),
            state: state_of(tree, turn),
            shown: last.shown,
            hurried: last.hurried,
            ..Snapshot::default()
        };
        let is_hurried = self.add_signs(tree, index, &mut next) && last.hurried < MOST_HURRIED;
        next.hurried += usize::from(is_hurried);
        match if is_hurried { last.time + HURRIED_PAUSE } else { on_schedule } {
            _ if next.state == last.state && !is_hurried => Due::At(Time::NEVER),
            time if now < time => Due::At(time),
            _ => Due::Now(next),
        }
    }

    pub(super) fn note_sent(&self, snapshot: &Snapshot) {
        self.sent.locked().insert(snapshot.turn, snapshot.clone());
        self.known_trips.locked().entry(snapshot.session).or_default().extend(&snapshot.trips);
    }

    pub(super) fn note_closed(&self, turn: Key) {
        self.sent.locked().remove(&turn);
    }

    /// Returns whether any is new.
    fn add_signs(&self, tree: &Tree, turn: TurnIndex, snapshot: &mut Snapshot) -> bool {
        let (session, now) = (tree.turns[turn].session, snapshot.time);
        // Where more have passed a budget than can be marked, the newest agents are the news.
        let passed = self.lookout.passed_budgets(tree, session, now).into_iter().rev().take(MOST_SIGNS);
        let trips: Vec<Mark> = passed.map(|budget| Mark::new(budget.rule, budget.agent, budget.limit)).collect();
        snapshot.trips = trips.iter().map(|trip| trip.key).collect();
        if let Some(known) = self.known_trips.locked().get_mut(&snapshot.session) {
            known.retain(|trip| snapshot.trips.contains(trip));
            snapshot.shown.extend(known.iter());
        }

        let signs = self.lookout.signs(tree, session, now).into_iter().take(MOST_SIGNS);
        let marks = trips.into_iter().chain(signs.map(|sign| Mark::new(sign.rule, sign.agent, 0.0)));
        let mut is_new = false;
        for Mark { key, rule, party } in marks.filter(|mark| mark.concerns(tree, turn)) {
            is_new |= snapshot.shown.insert(key);
            snapshot.signs.entry(party).or_default().push(rule);
        }
        is_new
    }
}

impl Snapshot {
    pub fn trace_id(&self) -> u128 {
        self.turn.with("snapshot").and(self.time.0 as u64).trace_id()
    }
}

impl Mark {
    /// `limit` is part of the key, since one that the user has raised can be passed again.
    fn new(rule: &'static str, agent: Option<String>, limit: f64) -> Mark {
        let party = agent.unwrap_or_else(|| MAIN.to_owned());
        Mark { key: Key(limit.to_bits()).with(rule).with(&party), rule, party }
    }

    /// A mark on the main conversation belongs to the session's latest turn.
    fn concerns(&self, tree: &Tree, index: TurnIndex) -> bool {
        let turn = &tree.turns[index];
        if self.party == MAIN {
            return tree.sessions[turn.session].turns.last() == Some(&index);
        }
        turn.rounds.iter().rev().any(|&round| tree.agents[tree.rounds[round].agent].id == self.party)
    }
}
