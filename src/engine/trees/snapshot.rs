//! One state of a family's tree, with the version in which each of its parts last changed.

use std::{
    hash::{BuildHasher, Hash},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering},
    },
};

use typed_index_collections::TiVec;

use crate::{
    base::clock,
    model::{
        tree::{Definitions, IndexRange, Indexing, Owner, RoundIndex, Tree, TurnIndex, Work},
        units::{Key, Map, Spend},
    },
};

/// Rises with every change to any tree, also across restarts. It fits a JavaScript number.
pub type Version = u64;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub tree: Tree,
    pub definitions: Arc<Definitions>,
    pub version: Version,
    /// A reader that knows only a version before this one needs the whole tree, since parts have been removed.
    pub complete_since: Version,
    /// One for each item of the tree's list of the same name. An agent changes with its rounds.
    pub turns: TiVec<TurnIndex, Revision>,
    pub rounds: TiVec<RoundIndex, Revision>,
    pub messages: TiVec<usize, Revision>,
}

/// When an item last changed, and what it has been like since.
#[derive(Clone, Copy, Debug, Default)]
pub struct Revision {
    pub version: Version,
    id: Key,
    /// A hash of all that can change in it.
    state: u64,
}

pub fn next_version() -> Version {
    static LATEST: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new(clock::now().0.max(0) as u64 * 1000));
    LATEST.fetch_add(1, Ordering::Relaxed)
}

impl Snapshot {
    /// Gives a new version to what the tree's last build or growth has really changed.
    pub(super) fn note_changes(&mut self) {
        let (tree, is_first) = (&self.tree, self.version == 0);
        self.version = next_version();
        let (mut turns, mut rounds) = (Vec::new(), Vec::new());
        for &owner in tree.changes.works.keys() {
            match owner {
                Owner::Turn(index) => turns.push((index, turn(tree, index))),
                Owner::Round(index) => rounds.push((index, round(tree, index))),
            }
        }
        let messages = (tree.changes.first_message..tree.messages.len()).map(|index| (index, message(tree, index)));
        let has_lost = [
            revise(&mut self.turns, tree.turns.len(), turns, self.version),
            revise(&mut self.rounds, tree.rounds.len(), rounds, self.version),
            revise(&mut self.messages, tree.messages.len(), messages.collect(), self.version),
        ];
        if is_first || has_lost.contains(&true) {
            self.complete_since = self.version;
        }
    }
}

/// `changed` holds the items that may be new, changed or moved, each with its index. Returns whether any item is gone.
fn revise<I: Indexing>(
    list: &mut TiVec<I, Revision>,
    length: usize,
    changed: Vec<(I, Revision)>,
    version: Version,
) -> bool {
    let replaced = changed.iter().filter_map(|&(index, _)| list.get(index));
    let mut before: Map<Key, Revision> = replaced.chain(list.iter().skip(length)).map(|&old| (old.id, old)).collect();
    list.resize(length, Revision::default());
    for (index, new) in changed {
        list[index] =
            before.remove(&new.id).filter(|old| old.state == new.state).unwrap_or(Revision { version, ..new });
    }
    !before.is_empty()
}

fn turn(tree: &Tree, index: TurnIndex) -> Revision {
    let turn = &tree.turns[index];
    let place = (&tree.sessions[turn.session].id, turn.number, turn.previous.map(|turn| tree.turns[turn].work.key));
    revision(turn.work.key, (place, &turn.pull_request, work(tree, &turn.work)))
}

fn round(tree: &Tree, index: RoundIndex) -> Revision {
    let (round, agent) = (&tree.rounds[index], &tree.agents[tree.rounds[index].agent]);
    let place = (&agent.id, round.number, tree.turns[round.turn].work.key, round.outermost);
    let start =
        (tree.work(round.parent).key, tree.id_of(round.started_by), round.tool.map(|tool| tree.tools[tool].key));
    let reported = round.reported.as_ref().map(|reported| (reported.tool_calls, &reported.model, reported.end_unknown));
    let identity = round.is_spawn().then(|| {
        let workflow = agent.workflow.map(|workflow| &tree.workflows[workflow].name);
        let place = (&tree.sessions[agent.session].id, agent.depth);
        (place, &agent.agent_type, agent.origin, &agent.name, &agent.description, workflow, &agent.phase)
    });
    revision(round.work.key, (place, start, round.stop_requested, reported, identity, work(tree, &round.work)))
}

fn message(tree: &Tree, index: usize) -> Revision {
    let message = &tree.messages[index];
    let works = [Some(message.sent_in), message.received_in].map(|owner| Some(tree.work(owner?).key));
    revision(message.key, (message.to.map(|to| tree.caller(to)), message.delivered, works))
}

fn work(tree: &Tree, work: &Work) -> u64 {
    let mut outcomes = [0usize; 2];
    let tools = tree.tools[work.tools.clone()].iter();
    tools.filter_map(|tool| tool.outcome).for_each(|outcome| outcomes[outcome as usize] += 1);
    let Spend { calls, tokens, cost, partial_calls, missing_calls, .. } = work.spend;
    let spend = (calls, tokens.total(), cost.0, partial_calls, missing_calls);
    let tree_figures = (work.tree_end, work.tree_cost.0, work.tree_incomplete, work.busy, work.at_turn_limit);
    let times = (&work.stretches, work.start, work.end, tree.calls[work.calls.clone()].last().map(|call| call.end));
    hash((work.trigger, work.status, work.closed, times, spend, tree_figures, work.tools.each().len(), outcomes))
}

fn revision(id: Key, state: impl Hash) -> Revision {
    Revision { version: 0, id, state: hash(state) }
}

fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
