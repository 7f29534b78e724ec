//! One state of a family's tree, with the version in which each of its parts last changed.

use std::{
    hash::{BuildHasher, Hash},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering},
    },
};

use crate::model::{
    tree::{Definitions, Tree, Work},
    units::{Key, Map, Time},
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
    pub changed: Changed,
}

/// For each item of the tree's lists, the version in which it last changed.
#[derive(Clone, Debug, Default)]
pub struct Changed {
    pub turns: Vec<Version>,
    pub agents: Vec<Version>,
    pub rounds: Vec<Version>,
    pub messages: Vec<Version>,
}

/// An item's identity, and a hash of all that can change in it.
struct Fingerprint {
    id: Key,
    state: u64,
}

pub fn next_version() -> Version {
    static LATEST: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new(Time::now().0.max(0) as u64 * 1000));
    LATEST.fetch_add(1, Ordering::Relaxed)
}

impl Snapshot {
    /// What `tree` has in common with the earlier snapshot keeps its version.
    pub fn after(earlier: Option<&Snapshot>, tree: Tree, definitions: Arc<Definitions>) -> Snapshot {
        let version = next_version();
        let mut complete_since = earlier.map_or(version, |earlier| earlier.complete_since);
        let mut versions = |list: fn(&Tree) -> Vec<Fingerprint>, of: fn(&Changed) -> &Vec<Version>| {
            let before =
                earlier.into_iter().flat_map(|earlier| list(&earlier.tree).into_iter().zip(of(&earlier.changed)));
            let mut before: Map<Key, (u64, Version)> = before.map(|(item, &at)| (item.id, (item.state, at))).collect();
            let kept = |item: Fingerprint| before.remove(&item.id).filter(|(state, _)| *state == item.state);
            let versions = list(&tree).into_iter().map(kept).map(|kept| kept.map_or(version, |(_, at)| at)).collect();
            if !before.is_empty() {
                complete_since = version;
            }
            versions
        };
        let changed = Changed {
            turns: versions(turns, |changed| &changed.turns),
            agents: versions(agents, |changed| &changed.agents),
            rounds: versions(rounds, |changed| &changed.rounds),
            messages: versions(messages, |changed| &changed.messages),
        };
        Snapshot { tree, definitions, version, complete_since, changed }
    }
}

fn turns(tree: &Tree) -> Vec<Fingerprint> {
    let each = tree.turns.iter().map(|turn| {
        let place = (&tree.sessions[turn.session].id, turn.number, turn.previous.map(|turn| tree.turns[turn].work.key));
        Fingerprint { id: turn.work.key, state: hash((place, &turn.pull_request, work(tree, &turn.work))) }
    });
    each.collect()
}

fn rounds(tree: &Tree) -> Vec<Fingerprint> {
    let each = tree.rounds.iter().map(|round| {
        let place = (&tree.agents[round.agent].id, round.number, tree.turns[round.turn].work.key);
        let start =
            (tree.work(round.parent).key, tree.id_of(round.started_by), round.tool.map(|tool| tree.tools[tool].key));
        let reported = round.reported.as_ref().map(|reported| reported.tool_calls);
        Fingerprint {
            id: round.work.key,
            state: hash((place, start, round.stop_requested, reported, work(tree, &round.work))),
        }
    });
    each.collect()
}

/// An agent's figures are those of its rounds, so a reader takes a changed round for a changed agent too.
fn agents(tree: &Tree) -> Vec<Fingerprint> {
    let each = tree.agents.iter().map(|agent| {
        let place =
            (&tree.sessions[agent.session].id, tree.id_of(tree.parent_of(agent)), agent.depth, agent.tree_cost.0);
        let workflow = agent.workflow.map(|workflow| &tree.workflows[workflow].name);
        let names = (&agent.agent_type, agent.origin, &agent.name, &agent.description, workflow, &agent.phase);
        Fingerprint { id: Key::of(&agent.id), state: hash((place, names)) }
    });
    each.collect()
}

fn messages(tree: &Tree) -> Vec<Fingerprint> {
    let each = tree.messages.iter().map(|message| {
        let works = [Some(message.sent_in), message.received_in].map(|owner| Some(tree.work(owner?).key));
        let state = hash((message.to.map(|to| tree.caller(to)), message.delivered, works));
        Fingerprint { id: tree.tools[message.tool].key, state }
    });
    each.collect()
}

fn work(tree: &Tree, work: &Work) -> u64 {
    let outcomes = tree.tools[work.tools.clone()].iter().fold(0, |all, tool| hash((all, tool.outcome)));
    let spend = (work.spend.calls, work.spend.tokens.total(), work.spend.cost.0, work.spend.partial_calls);
    let tree_figures = (work.tree_end, work.tree_cost.0, work.tree_incomplete, work.busy, work.at_turn_limit);
    hash((work.trigger, work.status, work.closed, &work.stretches, work.start, work.end, spend, tree_figures, outcomes))
}

fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
