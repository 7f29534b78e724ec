//! Which spans a turn has, under which parents and over which times. It depends on the closed turn alone.

use super::Style;
use crate::model::{
    tree::{
        Agent, AgentIndex, Call, CallIndex, IndexRange, Owner, Party, Round, RoundIndex, Tool, ToolCallIndex, Tree,
        TurnIndex, Work,
    },
    units::{Key, Map, Set, Time},
};

/// Tempo refuses a trace of 5 MB, and gRPC servers a request of 4 MiB.
pub const TRACE_BUDGET: usize = 3_500_000;
// Upper bounds on encoded sizes in bytes, without the names that users choose.
const WORK_SIZE: usize = 2600;
const CALL_SIZE: usize = 1300;
const TOOL_SIZE: usize = 700;
const EVENT_SIZE: usize = 300;
/// In characters.
pub const LONGEST_BRANCH: usize = 200;

pub struct Plan {
    pub turn: TurnIndex,
    /// The root of the turn's trace comes first.
    pub nodes: Vec<Node>,
    /// How many call and tool spans the budget left out of each turn or round.
    pub omitted: Map<Owner, usize>,
    /// The tool calls that started a round and have a span to link to.
    pub linked_tools: Set<ToolCallIndex>,
    /// Its rounds and calls lie in a trace of their own.
    pub is_split: bool,
    /// The span in that trace to which each agent, and the main conversation, links.
    pub entries: Map<Party, Key>,
    /// The size of what every span has.
    common_size: usize,
}

pub struct Node {
    pub kind: Kind,
    pub id: Key,
    pub trace: Trace,
    pub parent: Option<usize>,
    pub start: Time,
    pub end: Time,
    /// An upper bound on its encoded size, in bytes.
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trace {
    Turn,
    Calls,
    /// That of the trace parent.
    Parent,
}

pub enum Kind {
    Turn,
    /// The root of the turn's trace, where the turn's own span lies in the parent's.
    Work,
    /// In a turn that is split, the main conversation.
    Main,
    /// In a turn that is split, the root of the second trace.
    Calls,
    Agent {
        agent: AgentIndex,
        /// Its rounds in this turn.
        rounds: Vec<RoundIndex>,
    },
    Round(RoundIndex),
    Workflow {
        first_agent: AgentIndex,
    },
    Phase {
        first_agent: AgentIndex,
    },
    Call(Owner, CallIndex),
    Tool(Owner, ToolCallIndex),
}

/// A turn or round, and the index of its span's node.
struct OwnerNode {
    owner: Owner,
    node: usize,
}

pub fn span_id(tree: &Tree, owner: Owner) -> Key {
    tree.work(owner).key.with(if let Owner::Turn(_) = owner { "turn span" } else { "round span" })
}

/// Of a turn's span in the parent's trace. The root of its own trace keeps the usual id, which links lead to.
pub fn id_in_parent(usual: Key) -> Key {
    usual.with("in parent")
}

impl Plan {
    /// `label_bytes` is the size of the user's labels, which every span has.
    pub fn of(tree: &Tree, turn: TurnIndex, style: &Style, label_bytes: usize) -> Plan {
        let mut plan = Plan::begun(tree, turn, label_bytes);
        let owners = plan.add_structure(tree);
        if !style.no_call_spans {
            plan.add_calls(tree, &owners);
        }
        plan.stretch();
        plan
    }

    /// It has only the turn's own span.
    pub(super) fn begun(tree: &Tree, turn: TurnIndex, label_bytes: usize) -> Plan {
        let common_size = label_bytes + tree.sessions[tree.turns[turn].session].project.len();
        let (omitted, linked_tools, entries) = Default::default();
        let mut plan = Plan { turn, nodes: Vec::new(), omitted, linked_tools, is_split: false, entries, common_size };
        let (id, size) = (span_id(tree, Owner::Turn(turn)), WORK_SIZE + common_size + 4 * LONGEST_BRANCH);
        plan.add(Kind::Turn, id, None, &tree.turns[turn].work, size);
        plan
    }

    pub fn size(&self) -> usize {
        self.nodes.iter().map(|node| node.size).sum()
    }

    /// `rounds` are those that the agent has in this turn.
    pub(super) fn add_agent(&mut self, tree: &Tree, rounds: Vec<RoundIndex>, parent: usize) -> usize {
        let Round { agent, ref work, .. } = tree.rounds[rounds[0]];
        let id = tree.turns[self.turn].work.key.with("agent").with(&tree.agents[agent].id);
        self.add(Kind::Agent { agent, rounds }, id, Some(parent), work, self.size_with(&tree.agents[agent]))
    }

    pub(super) fn call(&self, tree: &Tree, owner: Owner, index: CallIndex, parent: usize) -> Node {
        let Call { key: id, start, end, ref model, ref miss, .. } = tree.calls[index];
        let size = CALL_SIZE + self.common_size + 4 * model.len() + miss.as_ref().map_or(0, |_| EVENT_SIZE);
        Node { kind: Kind::Call(owner, index), id, trace: Trace::Turn, parent: Some(parent), start, end, size }
    }

    pub(super) fn tool(&self, tree: &Tree, owner: Owner, index: ToolCallIndex, parent: usize) -> Node {
        let Tool { key: id, start, end, ref name, .. } = tree.tools[index];
        let size = TOOL_SIZE + self.common_size + 2 * name.len() + tree.type_of(tree.party(owner)).len();
        Node { kind: Kind::Tool(owner, index), id, trace: Trace::Turn, parent: Some(parent), start, end, size }
    }

    /// Lets each span cover its children, which must come after it.
    pub(super) fn stretch(&mut self) {
        for child in (0..self.nodes.len()).rev() {
            self.nodes[child].parent.into_iter().for_each(|parent| self.cover(parent, child));
        }
    }

    pub(super) fn cover(&mut self, parent: usize, child: usize) {
        let Node { start, end, .. } = self.nodes[child];
        let parent = &mut self.nodes[parent];
        (parent.start, parent.end) = (parent.start.min(start), parent.end.max(end));
    }

    fn add(&mut self, kind: Kind, id: Key, parent: Option<usize>, work: &Work, size: usize) -> usize {
        self.nodes.push(Node { kind, id, trace: Trace::Turn, parent, start: work.start, end: work.end, size });
        self.nodes.len() - 1
    }

    /// Of a span that carries an agent's names.
    fn size_with(&self, agent: &Agent) -> usize {
        let names = [Some(&agent.agent_type), agent.description.as_ref(), agent.phase.as_ref()];
        WORK_SIZE + self.common_size + 3 * names.into_iter().flatten().map(|name| name.len()).sum::<usize>()
    }

    /// Returns the node of the turn and of each round.
    fn add_structure(&mut self, tree: &Tree) -> Vec<OwnerNode> {
        let (turn, root, root_node) = (&tree.turns[self.turn], Owner::Turn(self.turn), 0);
        let mut owners = vec![OwnerNode { owner: root, node: root_node }];
        let mut node_of: Map<Owner, usize> = Map::from_iter([(root, root_node)]);
        let mut rounds_of = tree.rounds_by_agent(self.turn);
        let (mut groups, mut agents) = (Map::<Key, usize>::default(), Map::<AgentIndex, usize>::default());
        let mut absent_rounds = Vec::new();
        for &index in &turn.rounds {
            let (round, owner) = (&tree.rounds[index], Owner::Round(index));
            let agent = &tree.agents[round.agent];
            let size = self.size_with(agent);
            let mut parent = node_of[&round.parent];
            let mut group = |kind, id: Key, parent| {
                *groups.entry(id).or_insert_with(|| self.add(kind, id, Some(parent), &round.work, size))
            };
            if let Some(workflow) = agent.workflow.filter(|_| round.number == 1) {
                let id = turn.work.key.with("workflow").with(&tree.workflows[workflow].run);
                parent = group(Kind::Workflow { first_agent: round.agent }, id, parent);
                parent = agent
                    .phase
                    .as_ref()
                    .map_or(parent, |phase| group(Kind::Phase { first_agent: round.agent }, id.with(phase), parent));
            }
            agents.extend(rounds_of.remove(&round.agent).map(|all| (round.agent, self.add_agent(tree, all, parent))));
            parent = agents[&round.agent];
            // Send no round span for a missing transcript: a sent span cannot be replaced when the file arrives.
            if round.reported.is_some() {
                node_of.insert(owner, parent);
                absent_rounds.push((parent, round.work.end));
                continue;
            }
            let node = self.add(Kind::Round(index), span_id(tree, owner), Some(parent), &round.work, size);
            node_of.insert(owner, node);
            owners.push(OwnerNode { owner, node });
        }
        for (agent_node, end) in absent_rounds {
            self.nodes[agent_node].end = self.nodes[agent_node].end.max(end);
        }
        // Each message is an event on up to two spans.
        for owner in tree.messages.iter().flat_map(|message| [Some(message.sent_in), message.received_in]).flatten() {
            node_of.get(&owner).into_iter().for_each(|&node| self.nodes[node].size += EVENT_SIZE);
        }
        owners
    }

    /// While the budget lasts: first the tool calls that started rounds, then the calls, then the other tool calls.
    fn add_calls(&mut self, tree: &Tree, owners: &[OwnerNode]) {
        let starters: Set<ToolCallIndex> =
            tree.turns[self.turn].rounds.iter().filter_map(|&round| tree.rounds[round].tool).collect();
        let (mut starting_tools, mut calls, mut other_tools) = (Vec::new(), Vec::new(), Vec::new());
        for &OwnerNode { owner, node } in owners {
            let work = tree.work(owner);
            calls.extend(work.calls.each().map(|call| (owner, self.call(tree, owner, call, node))));
            for tool in work.tools.each() {
                let tools = if starters.contains(&tool) { &mut starting_tools } else { &mut other_tools };
                tools.push((owner, self.tool(tree, owner, tool, node)));
            }
        }
        let mut size = self.size();
        for (owner, node) in starting_tools.into_iter().chain(calls).chain(other_tools) {
            size += node.size;
            if size > TRACE_BUDGET {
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
