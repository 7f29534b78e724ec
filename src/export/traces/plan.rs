//! Which spans a turn has, under which parents and over which times. It depends on the closed turn alone.

use crate::model::{
    tree::{Owner, Tree},
    units::{Key, Map, Set, Time},
};

/// Tempo refuses a trace of 5 MB, and gRPC servers a request of 4 MiB.
pub const TRACE_BUDGET: usize = 3_500_000;

pub struct Plan {
    pub turn: usize,
    /// A parent comes before its children.
    pub nodes: Vec<Node>,
    /// How many call and tool spans the budget left out of each turn or round.
    pub omitted: Map<Owner, usize>,
    /// The tool calls that started a round and have a span to link to.
    pub linked_tools: Set<usize>,
}

pub struct Node {
    pub kind: Kind,
    pub id: Key,
    pub parent: Option<usize>,
    pub start: Time,
    pub end: Time,
    /// More than its encoded size.
    pub weight: usize,
}

pub enum Kind {
    Turn,
    /// With its rounds in this turn.
    Agent(usize, Vec<usize>),
    Round(usize),
    /// Each with one of its agents.
    Workflow(usize),
    Phase(usize),
    Call(Owner, usize),
    Tool(Owner, usize),
}

pub fn span_id(tree: &Tree, owner: Owner) -> Key {
    tree.work(owner).key.with(if let Owner::Turn(_) = owner { "turn span" } else { "round span" })
}

impl Plan {
    /// `extra` is the size of the attributes that every span has.
    pub fn of(tree: &Tree, turn: usize, with_calls: bool, extra: usize) -> Plan {
        let mut plan = Plan { turn, nodes: Vec::new(), omitted: Map::default(), linked_tools: Set::default() };
        let extra = extra + tree.sessions[tree.turns[turn].session].project.len();
        let owners = plan.add_structure(tree, extra);
        if with_calls {
            plan.add_calls(tree, &owners, extra);
        }
        for index in (0..plan.nodes.len()).rev() {
            let Node { parent, start, end, .. } = plan.nodes[index];
            if let Some(parent) = parent.map(|parent| &mut plan.nodes[parent]) {
                (parent.start, parent.end) = (parent.start.min(start), parent.end.max(end));
            }
        }
        plan
    }

    /// Returns the node of the turn and of each round.
    fn add_structure(&mut self, tree: &Tree, extra: usize) -> Vec<(Owner, usize)> {
        let turn = &tree.turns[self.turn];
        let mut add = |kind, id, parent, work: &crate::model::tree::Work, weight| {
            self.nodes.push(Node { kind, id, parent, start: work.start, end: work.end, weight });
            self.nodes.len() - 1
        };
        let root = Owner::Turn(self.turn);
        let mut owners = vec![(root, add(Kind::Turn, span_id(tree, root), None, &turn.work, 1200 + extra))];
        let mut node_of: Map<Owner, usize> = owners.iter().copied().collect();
        let mut rounds_of: Map<usize, Vec<usize>> = Map::default();
        turn.rounds.iter().for_each(|&round| rounds_of.entry(tree.rounds[round].agent).or_default().push(round));
        let mut groups: Map<Key, usize> = Map::default();
        for &index in &turn.rounds {
            let (round, owner) = (&tree.rounds[index], Owner::Round(index));
            let agent = &tree.agents[round.agent];
            let names = [Some(&agent.agent_type), agent.description.as_ref(), agent.phase.as_ref()];
            let weight = 1400 + extra + 3 * names.into_iter().flatten().map(|name| name.len()).sum::<usize>();
            let mut parent = node_of[&round.parent];
            let mut group = |kind, id: Key, parent| {
                *groups.entry(id).or_insert_with(|| add(kind, id, Some(parent), &round.work, weight))
            };
            if let Some(workflow) = agent.workflow.filter(|_| round.number == 1) {
                let id = turn.work.key.with("workflow").with(&tree.workflows[workflow].run);
                parent = group(Kind::Workflow(round.agent), id, parent);
                parent = agent
                    .phase
                    .as_ref()
                    .map_or(parent, |phase| group(Kind::Phase(round.agent), id.with(phase), parent));
            }
            let rounds = rounds_of.remove(&round.agent).unwrap_or_default();
            parent = group(Kind::Agent(round.agent, rounds), turn.work.key.with("agent").with(&agent.id), parent);
            let node = add(Kind::Round(index), span_id(tree, owner), Some(parent), &round.work, weight);
            node_of.insert(owner, node);
            owners.push((owner, node));
        }
        // Each message is an event on up to two spans.
        for owner in tree.messages.iter().flat_map(|message| [Some(message.sent_in), message.received_in]).flatten() {
            node_of.get(&owner).into_iter().for_each(|&node| self.nodes[node].weight += 300);
        }
        owners
    }

    /// While the budget lasts: first the tool calls that started rounds, then the calls, then the other tool calls.
    fn add_calls(&mut self, tree: &Tree, owners: &[(Owner, usize)], extra: usize) {
        let starters: Set<usize> =
            tree.turns[self.turn].rounds.iter().filter_map(|&round| tree.rounds[round].tool).collect();
        let tools = |linked: bool| {
            let all = owners
                .iter()
                .flat_map(|&(owner, node)| tree.work(owner).tools.clone().map(move |index| (owner, node, index)));
            all.filter(|(.., index)| starters.contains(index) == linked).collect::<Vec<_>>().into_iter().map(
                |(owner, node, index)| {
                    let tool = &tree.tools[index];
                    let weight = 600 + extra + 2 * tool.name.len();
                    (
                        owner,
                        Node {
                            kind: Kind::Tool(owner, index),
                            id: tool.key,
                            parent: Some(node),
                            start: tool.start,
                            end: tool.end,
                            weight,
                        },
                    )
                },
            )
        };
        let calls = owners.iter().flat_map(|&(owner, node)| {
            tree.work(owner).calls.clone().map(move |index| {
                let call = &tree.calls[index];
                let weight = 1100 + extra + 3 * call.model.len();
                (
                    owner,
                    Node {
                        kind: Kind::Call(owner, index),
                        id: call.key,
                        parent: Some(node),
                        start: call.start,
                        end: call.end,
                        weight,
                    },
                )
            })
        });
        let mut weight: usize = self.nodes.iter().map(|node| node.weight).sum();
        for (owner, node) in tools(true).chain(calls).chain(tools(false)) {
            weight += node.weight;
            if weight > TRACE_BUDGET {
                *self.omitted.entry(owner).or_default() += 1;
                continue;
            }
            if let Kind::Tool(_, index) = node.kind
                && starters.contains(&index)
            {
                self.linked_tools.insert(index);
            }
            self.nodes.push(node);
        }
    }
}
