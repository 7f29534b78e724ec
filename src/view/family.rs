//! A whole tree, or what has changed in it.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use typed_index_collections::TiVec;

use super::{Agent, Message, Session, Turn, Workflow};
use crate::{
    engine::trees::{Revision, Snapshot, Version},
    model::{
        pricing::PriceBasis,
        tree::{AgentIndex, Indexing},
    },
};

/// A session, with the sessions that share history, an agent or a message with it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Family<'t> {
    /// Ask with it next time, to get only what has changed since.
    pub version: Version,
    /// If false, `turns`, `agents`, each agent's `rounds` and `messages` hold only the items that are new or have
    /// changed. Each replaces the item with the same id. The other lists are always whole.
    pub whole: bool,
    pub sessions: Vec<Session<'t>>,
    /// Oldest first.
    pub turns: Vec<Turn<'t>>,
    /// A parent comes before its children.
    pub agents: Vec<Agent<'t>>,
    /// Oldest first.
    pub messages: Vec<Message<'t>>,
    pub workflows: Vec<Workflow<'t>>,
    /// The models that were used and have no price.
    pub unpriced_models: Vec<&'t str>,
    /// Whose prices its costs rest on.
    pub price_basis: PriceBasis,
}

impl<'t> Family<'t> {
    /// What a reader lacks who has the version `known`. Without one, or with one that is of no use, that is all.
    pub fn of(snapshot: &'t Snapshot, known: Option<Version>) -> Family<'t> {
        let tree = &snapshot.tree;
        let known = known.filter(|known| (snapshot.complete_since..=snapshot.version).contains(known));
        let is_new = |revision: &Revision| known.is_none_or(|known| revision.version > known);

        let agents: BTreeSet<AgentIndex> =
            revised(&snapshot.rounds, is_new).map(|round| tree.rounds[round].agent).collect();
        let agents = agents.into_iter().map(|agent| &tree.agents[agent]).map(|agent| {
            let rounds = agent.rounds.iter().filter(|&&round| is_new(&snapshot.rounds[round]));
            Agent::with_rounds(tree, agent, tree.last_round(agent), rounds.map(|&round| &tree.rounds[round]))
        });
        let mut sessions: Vec<_> = tree.sessions.iter().collect();
        sessions.sort_by_key(|session| (session.start, &session.id));
        Family {
            version: snapshot.version,
            whole: known.is_none(),
            sessions: sessions.into_iter().map(|session| Session::of(session, &snapshot.definitions)).collect(),
            turns: revised(&snapshot.turns, is_new).map(|turn| Turn::of(tree, &tree.turns[turn])).collect(),
            agents: agents.collect(),
            messages: revised(&snapshot.messages, is_new).map(|sent| Message::of(tree, &tree.messages[sent])).collect(),
            workflows: tree.workflows.iter().map(Workflow::of).collect(),
            unpriced_models: tree.unpriced.iter().take(100).map(|model| model.as_str()).collect(),
            price_basis: tree.sessions.iter().map(|session| session.price_basis).max().unwrap_or_default(),
        }
    }
}

fn revised<I: Indexing>(list: &TiVec<I, Revision>, is_new: impl Fn(&Revision) -> bool) -> impl Iterator<Item = I> {
    list.iter_enumerated().filter(move |(_, revision)| is_new(revision)).map(|(index, _)| index)
}
