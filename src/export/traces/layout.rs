//! Spreads a turn over linked traces.

use super::plan::{Kind, Node, Plan, Trace, id_in_parent};
use crate::model::{
    tree::{Owner, RoundIndex, ToolCallIndex, Tree},
    units::Map,
};

impl Plan {
    /// Moves the turn's own span, and nothing else, into the parent's trace.
    pub(super) fn join_parent(&mut self) {
        let Node { id, start, end, size, .. } = self.nodes[0];
        self.nodes[0].kind = Kind::Work;
        self.nodes.push(Node {
            kind: Kind::Turn,
            id: id_in_parent(id),
            trace: Trace::Parent,
            parent: None,
            start,
            end,
            size,
        });
    }

    /// Moves the rounds, calls and tool calls into the trace of the calls, so that the turn's own shows who worked. A
    /// back end draws every span as a row, in the order of time, so among the calls most agents would be off the screen.
    pub(super) fn split(&mut self, tree: &Tree) {
        const TURN: usize = 0;
        let (main, calls) = (self.nodes.len(), self.nodes.len() + 1);
        let mut tools: Map<ToolCallIndex, usize> = Map::default();
        let mut rounds: Vec<(usize, RoundIndex)> = Vec::new();
        let before: Vec<Option<usize>> = self.nodes.iter().map(|node| node.parent).collect();
        let mut owners: Map<Owner, usize> = Map::from_iter([(Owner::Turn(self.turn), calls)]);
        for index in 1..main {
            let parent = before[index].unwrap_or(TURN);
            let in_round = matches!(self.nodes[parent].kind, Kind::Round(_));
            let node = &mut self.nodes[index];
            (node.trace, node.parent) = match node.kind {
                Kind::Round(round) => {
                    rounds.push((index, round));
                    owners.insert(Owner::Round(round), index);
                    // The parent is missing if its transcript is.
                    (Trace::Calls, Some(owners.get(&tree.rounds[round].parent).copied().unwrap_or(calls)))
                }
                Kind::Call(owner, _) => (Trace::Calls, Some(owners[&owner])),
                Kind::Tool(owner, tool) => {
                    tools.insert(tool, index);
                    (Trace::Calls, Some(owners[&owner]))
                }
                _ if parent == TURN => (Trace::Turn, Some(main)),
                _ if in_round => (Trace::Turn, before[parent]),
                _ => (Trace::Turn, Some(parent)),
            };
        }
        let Node { id, start, end, size, .. } = self.nodes[TURN];
        self.nodes.extend([
            Node { kind: Kind::Main, id: id.with("main"), trace: Trace::Turn, parent: Some(TURN), start, end, size },
            Node { kind: Kind::Calls, id: id.with("calls"), trace: Trace::Calls, parent: None, start, end, size },
        ]);
        self.stretch();
        for (index, round) in rounds {
            let starter = tree.rounds[round].tool.and_then(|tool| tools.get(&tool).copied());
            if let Some(tool) = starter.filter(|&tool| self.nodes[tool].parent == self.nodes[index].parent) {
                self.nodes[index].parent = Some(tool);
                self.cover(tool, index);
            }
        }
        self.is_split = true;
        self.find_entries(tree);
    }

    /// A link leads to a call and not to its round, since Jaeger folds up the span that a link leads to.
    fn find_entries(&mut self, tree: &Tree) {
        let of_kind = |wants_calls: bool| {
            self.nodes.iter().filter_map(move |node| match node.kind {
                Kind::Call(owner, _) if wants_calls => Some((tree.party(owner), node.id)),
                Kind::Round(round) if !wants_calls => Some((tree.party(Owner::Round(round)), node.id)),
                _ => None,
            })
        };
        for (party, span) in of_kind(true).chain(of_kind(false)) {
            self.entries.entry(party).or_insert(span);
        }
    }
}
