//! What the gauges need of a tree: its single agents and sessions that worked lately.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::NONE;
use crate::{
    engine::ledger::CODING_AGENT,
    model::{
        tree::{AgentIndex, BySession, CallIndex, IndexRange, MAIN, Message, Owner, Party, Session, Tree, UNKNOWN},
        units::{Key, Map, Money, Name, Set, Str, Time},
    },
};

/// How far the gauges of recent cost and wakes look back.
pub const RECENT: Duration = Duration::from_secs(5 * 60);
/// Misses after a pause are over five minutes apart, so their gauges look back further.
pub const RECENT_MISSES: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Debug, Default)]
pub struct Live {
    pub instances: Vec<Instance>,
    pub sessions: BySession<LiveSession>,
    /// How many messages were delivered.
    pub messages: BTreeMap<Route, u64>,
    /// The keys of the turns that have not closed.
    pub open_turns: Set<Key>,
    /// Each instance's place in its list, by its id.
    positions: Map<Str, usize>,
    /// One for each of the tree's messages.
    counted: Vec<CountedMessage>,
    /// By the sender's id.
    lost_messages: Map<Str, u64>,
    /// By the instance's id.
    history: Map<Str, History>,
    /// When calls and spawns that are no longer recent were last dropped.
    pruned: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub coding_agent: &'static str,
    pub session: Str,
    pub from: Str,
    pub to: Str,
}

#[derive(Clone, Debug)]
enum CountedMessage {
    Delivered(Route),
    LostBy(Str),
    /// It was delivered to nobody who is known.
    Elsewhere,
}

#[derive(Clone, Debug)]
pub struct RecentCall {
    pub time: Time,
    pub cost: Money,
}

/// The part of an instance's figures from before the counters began.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    pub cost: Money,
    pub rounds: u64,
    pub lost_messages: u64,
}

/// An agent, or a main conversation, whose turns then stand for rounds.
#[derive(Clone, Debug)]
pub struct Instance {
    /// As a label: empty for the default.
    pub coding_agent: &'static str,
    pub id: Str,
    pub session: Str,
    pub parent: Str,
    pub project: Str,
    pub agent_type: Str,
    pub task: Str,
    pub workflow: Str,
    pub phase: Str,
    /// The key of the turn in which it last worked.
    pub turn: Key,
    pub running: bool,
    pub last_active: Time,
    /// When its latest round began, if that is still busy.
    pub round_start: Option<Time>,
    pub cost: Money,
    pub history: History,
    /// `cost` or `round_tree_cost` is known to be too low.
    pub cost_incomplete: bool,
    pub round_tree_cost: Money,
    pub rounds: usize,
    pub context_tokens: u64,
    pub repeated_tool_calls: usize,
    pub lost_messages: u64,
    pub unpriced_tokens: u64,
    pub wakes: Vec<Time>,
}

#[derive(Clone, Debug, Default)]
pub struct LiveSession {
    pub coding_agent: &'static str,
    pub id: Str,
    pub project: Str,
    pub title: Option<Str>,
    /// Of its main conversation's latest call.
    pub branch: Option<Name>,
    pub cost: Money,
    /// The part of it from before the counters began.
    pub history: Money,
    pub cost_incomplete: bool,
    pub lacks_side_calls: bool,
    pub running_agents: usize,
    pub costs: Map<CallIndex, RecentCall>,
    /// Each with its extra cost.
    pub misses: Map<CallIndex, RecentCall>,
    /// Of each of its agents, by the agent's index.
    depths: Map<AgentIndex, usize>,
    /// By the agent's id.
    pub spawns: Map<Str, Time>,
    /// The agent types that it was offered. Where its files do not say, those that it has started.
    pub installed: Set<(Str, &'static str)>,
}

impl Live {
    /// Leaves out whatever last worked before `since`.
    pub fn of(tree: &Tree, since: Time, counting_since: Time, now: Time) -> Live {
        let mut live = Live { pruned: now, ..Live::default() };
        if tree.sessions.iter().any(|session| session.busy || session.end >= since) {
            live.sessions.extend(tree.sessions.iter().map(|session| LiveSession {
                coding_agent: session.coding_agent.label().unwrap_or_default(),
                id: session.id.clone(),
                project: session.project.clone(),
                title: session.title.clone(),
                installed: session.installed.iter().map(|(name, origin)| (name.clone(), origin.name())).collect(),
                ..LiveSession::default()
            }));
            for owner in tree.owners().filter(|&owner| tree.work(owner).start < counting_since) {
                let calls = tree.calls_of(tree.work(owner)).filter(|call| call.time < counting_since);
                let (party, cost) = (tree.party(owner), calls.map(|call| call.cost).sum());
                let history = live.history.entry(id(tree, party)).or_default();
                (history.cost, history.rounds) = (history.cost + cost, history.rounds + 1);
                live.sessions[tree.session_of(party)].history += cost;
            }
            for message in tree.messages.iter().filter(|message| !message.delivered && message.time < counting_since) {
                live.history.entry(id(tree, message.from)).or_default().lost_messages += 1;
            }
            live.take(tree, tree.owners().map(|owner| (owner, CallIndex::MIN)), 0, since, now);
        }
        live
    }

    /// The tree must have grown, without any removal, from the one that was last seen.
    pub fn follow(&mut self, tree: &Tree, since: Time, now: Time) {
        let works = tree.changes.works.iter().map(|(&owner, &call)| (owner, call));
        self.take(tree, works, tree.changes.first_message, since, now);
        if self.pruned + RECENT < now {
            self.pruned = now;
            for session in &mut self.sessions {
                session.costs.retain(|_, call| call.time >= now - RECENT);
                session.misses.retain(|_, call| call.time >= now - RECENT_MISSES);
                session.spawns.retain(|_, start| *start >= now - RECENT);
            }
        }
    }

    /// Each of `works` comes with the first of its calls that is to be looked at.
    fn take(
        &mut self,
        tree: &Tree,
        works: impl Iterator<Item = (Owner, CallIndex)>,
        first_message: usize,
        since: Time,
        now: Time,
    ) {
        let (recent, mut parties) = (now - RECENT, BTreeSet::new());
        for (owner, first_call) in works {
            let (party, work) = (tree.party(owner), tree.work(owner));
            let session = &mut self.sessions[tree.session_of(party)];
            let calls = tree.since_call(work, first_call).0.each().rev().map(|index| (index, &tree.calls[index]));
            for (index, call) in calls.take_while(|(_, call)| call.end >= now - RECENT_MISSES) {
                let at_end = |cost: Money| (index, RecentCall { time: call.end, cost });
                session.costs.extend((call.end >= recent).then(|| at_end(call.cost)));
                session.misses.remove(&index);
                session.misses.extend(call.miss.as_ref().map(|miss| at_end(miss.premium)));
            }
            if let Some(round) = tree.round(owner).filter(|round| round.is_spawn()) {
                let agent = &tree.agents[round.agent];
                session.spawns.extend((work.start >= recent).then(|| (agent.id.clone(), work.start)));
                // A late link can give an agent's index to one of another session.
                self.sessions.iter_mut().for_each(|session| _ = session.depths.remove(&round.agent));
                self.sessions[agent.session].depths.insert(round.agent, agent.depth);
                if agent.identified && tree.sessions[agent.session].installed.is_empty() {
                    self.sessions[agent.session].installed.insert((agent.agent_type.clone(), agent.origin.name()));
                }
            }
            parties.insert(party);
        }
        for counted in self.counted.split_off(first_message) {
            self.count_of(&counted).into_iter().for_each(|count| *count -= 1);
        }
        for message in &tree.messages[first_message..] {
            let counted = CountedMessage::of(tree, message);
            self.count_of(&counted).into_iter().for_each(|count| *count += 1);
            self.counted.push(counted);
            parties.insert(message.from);
        }
        let open_turns = tree.open.iter().take_while(|owner| matches!(owner, Owner::Turn(_)));
        self.open_turns = open_turns.map(|&turn| tree.work(turn).key).collect();
        parties.into_iter().for_each(|party| self.put_instance(tree, party, since, recent));
        for (live, session) in self.sessions.iter_mut().zip(&tree.sessions) {
            (live.cost, live.running_agents) = (session.cost(), session.running_agents as usize);
            live.lacks_side_calls = session.lacks_side_calls;
            live.cost_incomplete = session.main.is_incomplete() || session.agents.is_incomplete();
            live.branch = latest_branch(tree, session);
        }
    }

    fn count_of(&mut self, message: &CountedMessage) -> Option<&mut u64> {
        match message {
            CountedMessage::Delivered(route) => Some(self.messages.entry(route.clone()).or_default()),
            CountedMessage::LostBy(sender) => Some(self.lost_messages.entry(sender.clone()).or_default()),
            CountedMessage::Elsewhere => None,
        }
    }

    fn put_instance(&mut self, tree: &Tree, party: Party, since: Time, recent: Time) {
        if !tree.owners_of(party).rev().map(|owner| tree.work(owner)).any(|work| work.busy || work.tree_end >= since) {
            return;
        }
        let mut instance = instance(tree, party, recent);
        instance.lost_messages = self.lost_messages.get(&instance.id).copied().unwrap_or(0);
        instance.history = self.history.get(&instance.id).copied().unwrap_or_default();
        let position = *self.positions.entry(instance.id.clone()).or_insert(self.instances.len());
        match self.instances.get_mut(position) {
            Some(known) => *known = instance,
            None => self.instances.push(instance),
        }
    }
}

impl Instance {
    pub fn labels(&self) -> [(&str, &str); 2] {
        [("agent_id", &self.id), (CODING_AGENT, self.coding_agent)]
    }
}

impl LiveSession {
    pub fn labels(&self) -> [(&str, &str); 3] {
        [("session_id", &self.id), ("project_name", &self.project), (CODING_AGENT, self.coding_agent)]
    }

    pub fn depth(&self) -> usize {
        self.depths.values().copied().max().unwrap_or(0)
    }
}

impl CountedMessage {
    fn of(tree: &Tree, message: &Message) -> CountedMessage {
        let (session, from) = (tree.sessions[message.session].id.clone(), id(tree, message.from));
        let coding_agent = tree.sessions[message.session].coding_agent.label().unwrap_or_default();
        match message.to {
            _ if !message.delivered => CountedMessage::LostBy(from),
            Some(to) => CountedMessage::Delivered(Route { coding_agent, session, from, to: id(tree, to) }),
            None => CountedMessage::Elsewhere,
        }
    }
}

/// It must have a turn or a round.
fn instance(tree: &Tree, party: Party, recent: Time) -> Instance {
    let works = || tree.owners_of(party).map(|owner| tree.work(owner));
    let latest_owner = tree.owners_of(party).next_back().expect("it has worked");
    let (latest, session) = (tree.work(latest_owner), &tree.sessions[tree.session_of(party)]);
    let (spend, running) = tree.agent_of(party).map_or((session.main, session.busy), |agent| (agent.spend, agent.busy));
    let or_none = |name: Option<&Str>| name.cloned().unwrap_or(NONE.into());
    let (parent, agent_type, task, workflow, phase) = match party {
        Party::Main(_) => (NONE.into(), MAIN.into(), NONE.into(), NONE.into(), NONE.into()),
        Party::Agent(agent) => {
            let agent = &tree.agents[agent];
            let workflow = or_none(agent.workflow.map(|workflow| &tree.workflows[workflow].name));
            let task = agent.description.clone().unwrap_or(UNKNOWN.into());
            (id(tree, tree.parent_of(agent)), agent.agent_type.clone(), task, workflow, or_none(agent.phase.as_ref()))
        }
    };
    let rounds = tree.owners_of(party).rev().map_while(|owner| tree.round(owner));
    let wakes = rounds.take_while(|round| round.work.start >= recent).filter(|round| round.is_woken_by_agent());
    Instance {
        coding_agent: session.coding_agent.label().unwrap_or_default(),
        id: id(tree, party),
        session: session.id.clone(),
        parent,
        project: session.project.clone(),
        agent_type,
        task,
        workflow,
        phase,
        turn: tree.turns[tree.turn_of(latest_owner)].work.key,
        running,
        last_active: works().map(|work| work.tree_end).max().unwrap_or_default(),
        round_start: latest.busy.then_some(latest.start),
        cost: spend.cost,
        cost_incomplete: latest.tree_incomplete || spend.is_incomplete(),
        round_tree_cost: latest.tree_cost,
        rounds: tree.owners_of(party).len(),
        context_tokens: works().rev().map(|work| work.context_tokens).find(|&tokens| tokens > 0).unwrap_or(0),
        repeated_tool_calls: tree.repeated_tool_calls(latest),
        lost_messages: 0,
        history: History::default(),
        unpriced_tokens: spend.unpriced_tokens,
        wakes: wakes.map(|round| round.work.start).collect(),
    }
}

fn latest_branch(tree: &Tree, session: &Session) -> Option<Name> {
    let calls = session.turns.iter().flat_map(|&turn| tree.calls_of(&tree.turns[turn].work));
    calls.rev().find(|call| !call.compaction)?.branch.clone()
}

fn id(tree: &Tree, party: Party) -> Str {
    match party {
        Party::Main(session) => format!("main:{}", tree.sessions[session].id).into(),
        Party::Agent(agent) => tree.agents[agent].id.clone(),
    }
}
