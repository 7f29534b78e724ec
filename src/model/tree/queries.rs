//! What outputs ask of a tree. A rule that two of them need stands here, once.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use super::{Call, Tool, ToolOutcome, index::*, parts::*};
use crate::model::{
    fact::{CodingAgent, ToolKind, ToolRole},
    units::{Key, Map, Money, Str, Time},
};

impl Tree {
    /// A family is one coding agent's.
    pub fn coding_agent(&self) -> CodingAgent {
        self.sessions.first().map(|session| session.coding_agent).unwrap_or_default()
    }

    pub fn work(&self, owner: Owner) -> &Work {
        match owner {
            Owner::Turn(turn) => &self.turns[turn].work,
            Owner::Round(round) => &self.rounds[round].work,
        }
    }

    pub(super) fn work_mut(&mut self, owner: Owner) -> &mut Work {
        match owner {
            Owner::Turn(turn) => &mut self.turns[turn].work,
            Owner::Round(round) => &mut self.rounds[round].work,
        }
    }

    pub fn has(&self, owner: Owner) -> bool {
        match owner {
            Owner::Turn(turn) => turn < self.turns.next_key(),
            Owner::Round(round) => round < self.rounds.next_key(),
        }
    }

    /// `None` for a turn.
    pub fn round(&self, owner: Owner) -> Option<&Round> {
        if let Owner::Round(round) = owner { Some(&self.rounds[round]) } else { None }
    }

    /// Every turn, then every round.
    pub fn owners(&self) -> impl Iterator<Item = Owner> + use<> {
        self.turns.keys().map(Owner::Turn).chain(self.rounds.keys().map(Owner::Round))
    }

    /// The turn or round with this key.
    pub fn owner_with(&self, key: Key) -> Option<Owner> {
        self.owners().find(|&owner| self.work(owner).key == key)
    }

    pub fn party(&self, owner: Owner) -> Party {
        match owner {
            Owner::Turn(turn) => Party::Main(self.turns[turn].session),
            Owner::Round(round) => Party::Agent(self.rounds[round].agent),
        }
    }

    pub fn turn_of(&self, owner: Owner) -> TurnIndex {
        match owner {
            Owner::Turn(turn) => turn,
            Owner::Round(round) => self.rounds[round].turn,
        }
    }

    /// The session of its turn, if its agent began in an earlier one.
    pub fn later_session_of(&self, owner: Owner) -> Option<&Session> {
        let of_turn = self.turns[self.turn_of(owner)].session;
        self.agent_of(self.party(owner)).filter(|agent| agent.session != of_turn).map(|_| &self.sessions[of_turn])
    }

    pub fn session_of(&self, party: Party) -> SessionIndex {
        match party {
            Party::Main(session) => session,
            Party::Agent(agent) => self.agents[agent].session,
        }
    }

    /// The session in whose turn it worked. An agent can work for several sessions of a family.
    pub fn session_served_by(&self, owner: Owner) -> SessionIndex {
        self.turns[self.turn_of(owner)].session
    }

    pub fn has_originals_of(&self, fork: &Session) -> bool {
        fork.copied_from.iter().all(|original| self.session_with(original).is_some())
    }

    pub fn session_with(&self, id: &str) -> Option<SessionIndex> {
        self.sessions.position(|session| session.id == id)
    }

    /// The rounds that each agent has in a turn, oldest first.
    pub fn rounds_by_agent(&self, turn: TurnIndex) -> Map<AgentIndex, Vec<RoundIndex>> {
        let mut rounds: Map<AgentIndex, Vec<RoundIndex>> = Map::default();
        for &round in &self.turns[turn].rounds {
            rounds.entry(self.rounds[round].agent).or_default().push(round);
        }
        rounds
    }

    pub fn agent_of(&self, party: Party) -> Option<&Agent> {
        if let Party::Agent(agent) = party { Some(&self.agents[agent]) } else { None }
    }

    /// Every main conversation, then every agent.
    pub fn parties(&self) -> impl Iterator<Item = Party> + use<> {
        self.sessions.keys().map(Party::Main).chain(self.agents.keys().map(Party::Agent))
    }

    /// A main conversation's turns, or an agent's rounds. Oldest first.
    pub fn owners_of(&self, party: Party) -> impl DoubleEndedIterator<Item = Owner> + ExactSizeIterator + Clone {
        let count = match party {
            Party::Main(session) => self.sessions[session].turns.len(),
            Party::Agent(agent) => self.agents[agent].rounds.len(),
        };
        (0..count).map(move |position| match party {
            Party::Main(session) => Owner::Turn(self.sessions[session].turns[position]),
            Party::Agent(agent) => Owner::Round(self.agents[agent].rounds[position]),
        })
    }

    /// The agent's id, or `main`.
    pub fn id_of(&self, party: Party) -> &str {
        match party {
            Party::Main(_) => "main",
            Party::Agent(agent) => &self.agents[agent].id,
        }
    }

    /// The agent's id, or the session's.
    pub fn caller(&self, party: Party) -> &Str {
        match party {
            Party::Main(session) => &self.sessions[session].id,
            Party::Agent(agent) => &self.agents[agent].id,
        }
    }

    /// The agent's type, or `(main)`.
    pub fn type_of(&self, party: Party) -> &str {
        match party {
            Party::Main(_) => super::MAIN,
            Party::Agent(agent) => &self.agents[agent].agent_type,
        }
    }

    /// The agent's origin, or `(main)`.
    pub fn origin_of(&self, party: Party) -> &'static str {
        match party {
            Party::Main(_) => super::MAIN,
            Party::Agent(agent) => self.agents[agent].origin.name(),
        }
    }

    pub fn parent_of(&self, agent: &Agent) -> Party {
        agent.parent.map_or(Party::Main(agent.session), Party::Agent)
    }

    pub fn rounds_of<'t>(&'t self, agent: &'t Agent) -> impl DoubleEndedIterator<Item = &'t Round> + Clone {
        agent.rounds.iter().map(|&round| &self.rounds[round])
    }

    pub fn first_round(&self, agent: &Agent) -> &Round {
        &self.rounds[agent.rounds[0]]
    }

    /// An agent has the status of this round.
    pub fn last_round(&self, agent: &Agent) -> &Round {
        &self.rounds[agent.rounds[agent.rounds.len() - 1]]
    }

    /// Whether the agent is known only from what its parent was told.
    pub fn is_absent(&self, agent: &Agent) -> bool {
        self.first_round(agent).reported.is_some()
    }

    /// Its calls within the window.
    pub fn calls_of(&self, work: &Work) -> impl DoubleEndedIterator<Item = &Call> {
        self.calls[work.calls.clone()].iter().filter(|call| self.window.contains(call.time))
    }

    /// Its tool calls within the window.
    pub fn tools_of(&self, work: &Work) -> impl DoubleEndedIterator<Item = &Tool> {
        self.tools[work.tools.clone()].iter().filter(|tool| self.window.contains(tool.start))
    }

    /// All tool calls within the window, each with the turn or round that made it.
    pub fn all_tools(&self) -> impl Iterator<Item = (Owner, &Tool)> {
        self.owners().flat_map(|owner| self.tools_of(self.work(owner)).map(move |tool| (owner, tool)))
    }

    /// The calls of a work from `first` on, and their tool calls.
    pub fn since_call(&self, work: &Work, first: CallIndex) -> (Range<CallIndex>, &[Tool]) {
        let tools = &self.tools[work.tools.clone()];
        let calls = first.clamp(work.calls.start, work.calls.end)..work.calls.end;
        (calls, &tools[tools.partition_point(|tool| tool.call < first)..])
    }

    pub fn tool_counts(&self, agent: &Agent) -> BTreeMap<&str, u64> {
        let mut counts = BTreeMap::new();
        for tool in self.rounds_of(agent).flat_map(|round| self.tools_of(&round.work)) {
            *counts.entry(tool.name.as_str()).or_default() += 1;
        }
        counts
    }

    /// How many of the model's last tool calls were the same tool with the same input. Waiting is no repeat.
    pub fn repeated_tool_calls(&self, work: &Work) -> usize {
        let mut own = self.tools[work.tools.clone()].iter().rev().filter(|tool| tool.role != ToolRole::Nested);
        let Some(last) = own.next().filter(|last| last.role == ToolRole::Step) else { return 0 };
        1 + own.take_while(|tool| (&tool.name, tool.input) == (&last.name, last.input)).count()
    }

    /// Whether it, or anything that it started, worked within the window.
    pub fn in_window(&self, work: &Work) -> bool {
        self.window.overlaps(work.start, work.tree_end)
    }
}

impl Work {
    /// `None` while it runs.
    pub fn ended(&self) -> Option<Time> {
        (self.status != Status::Running).then_some(self.end)
    }

    /// The start of the hour in which it began.
    pub fn hour(&self) -> Time {
        self.start.floor(Duration::from_secs(60 * 60))
    }

    pub fn duration(&self) -> Duration {
        self.end.since(self.start)
    }
}

impl Round {
    /// The key that a round has for as long as its agent's transcript is absent.
    pub fn key_while_absent(agent_id: &str, number: usize) -> Key {
        Key::of(agent_id).with("absent").and(number as u64)
    }

    pub fn is_end_unknown(&self) -> bool {
        self.work.status != Status::Running && self.reported.as_ref().is_some_and(|reported| reported.end_unknown)
    }

    /// Whether its agent began with it.
    pub fn is_spawn(&self) -> bool {
        self.number == 1
    }

    /// Whether another agent's message began it.
    pub fn is_woken_by_agent(&self) -> bool {
        matches!(self.started_by, Party::Agent(_)) && self.work.trigger == Trigger::Message
    }
}

impl Turn {
    /// A turn runs for as long as anything that it set off does.
    pub fn status(&self) -> Status {
        if self.work.busy { Status::Running } else { self.work.status }
    }

    /// When all that it set off had ended. `None` while any of it runs.
    pub fn ended(&self) -> Option<Time> {
        (!self.work.busy).then_some(self.work.tree_end)
    }

    pub fn id(&self) -> String {
        self.work.key.to_string()
    }

    pub fn trace_id(&self) -> u128 {
        self.work.key.trace_id()
    }

    pub fn trace_id_hex(&self) -> String {
        format!("{:032x}", self.trace_id())
    }
}

impl Session {
    /// Its main conversation and its agents, without the remainder.
    pub fn cost(&self) -> Money {
        self.main.cost + self.agents.cost
    }

    /// What Claude Code would call the session's cost.
    pub fn bill(&self) -> Money {
        self.cost() + self.unattributed
    }
}

impl Tool {
    pub fn has_edited(&self) -> bool {
        self.kind == ToolKind::Edit && self.outcome == Some(ToolOutcome::Ok)
    }
}

impl Message {
    /// `None` if the sender's transcript is absent.
    pub fn tool(&self) -> Option<ToolCallIndex> {
        if let MessageRecord::Sent(tool) = self.record { Some(tool) } else { None }
    }
}
