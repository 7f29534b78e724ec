//! What the gauges need of a tree: its single agents and sessions that worked lately.

use std::{collections::BTreeMap, time::Duration};

use super::NONE;
use crate::{
    engine::ledger::Rise,
    model::{
        tree::{MAIN, Owner, Party, Session, Tree, UNKNOWN},
        units::{Map, Money, Name, Str, Time},
    },
};

/// How far the gauges of recent cost and wakes look back.
pub const RECENT: Duration = Duration::from_secs(5 * 60);
/// Misses after a pause are over five minutes apart, so their gauges look back further.
pub const RECENT_MISSES: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Debug, Default)]
pub struct Live {
    pub instances: Vec<Instance>,
    pub sessions: Vec<LiveSession>,
    /// How many messages were delivered.
    pub messages: BTreeMap<Route, u64>,
    /// By the id of the agent, or of the session for a main conversation.
    running: Map<Str, Running>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub session: Str,
    pub from: Str,
    pub to: Str,
}

/// The figures that a new call of a running agent raises.
#[derive(Clone, Debug)]
struct Running {
    session: usize,
    /// The agent's own instance, and then those whose latest round started its work.
    instances: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct RecentCall {
    pub time: Time,
    pub cost: Money,
}

/// An agent, or a main conversation, whose turns then stand for rounds.
#[derive(Clone, Debug)]
pub struct Instance {
    pub id: Str,
    pub session: Str,
    pub parent: Str,
    pub project: Str,
    pub agent_type: Str,
    pub task: Str,
    pub workflow: Str,
    pub phase: Str,
    pub trace_id: u128,
    pub running: bool,
    pub last_active: Time,
    /// When its latest round began, if that is still busy.
    pub round_start: Option<Time>,
    pub cost: Money,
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
    pub id: Str,
    pub project: Str,
    pub title: Option<Str>,
    /// Of its main conversation's latest call.
    pub branch: Option<Name>,
    pub cost: Money,
    pub cost_incomplete: bool,
    pub running_agents: usize,
    pub depth: usize,
    pub costs: Vec<RecentCall>,
    /// Each with its extra cost.
    pub misses: Vec<RecentCall>,
    pub spawns: Vec<Time>,
    pub installed: Vec<(Str, &'static str)>,
}

impl Live {
    /// Leaves out whatever last worked before `since`.
    pub fn of(tree: &Tree, since: Time, now: Time) -> Live {
        let mut live = Live::default();
        if !tree.turns.iter().any(|turn| turn.work.busy || turn.work.tree_end >= since) {
            return live;
        }
        let recent = now - RECENT;
        let mut lost: Map<Party, u64> = Map::default();
        for message in &tree.messages {
            match message.to.filter(|_| message.delivered) {
                Some(to) => {
                    let session = tree.sessions[message.session].id.clone();
                    let route = Route { session, from: id(tree, message.from), to: id(tree, to) };
                    *live.messages.entry(route).or_default() += 1;
                }
                None => *lost.entry(message.from).or_default() += u64::from(!message.delivered),
            }
        }
        live.sessions.extend(tree.sessions.iter().map(|session| LiveSession {
            id: session.id.clone(),
            project: session.project.clone(),
            title: session.title.clone(),
            branch: latest_branch(tree, session),
            cost: session.cost(),
            cost_incomplete: session.main.is_incomplete() || session.agents.is_incomplete(),
            installed:
                session.installed.iter().map(|(agent_type, origin)| (agent_type.clone(), origin.name())).collect(),
            ..LiveSession::default()
        }));

        let mut owners: BTreeMap<Party, Vec<Owner>> = BTreeMap::new();
        tree.owners().for_each(|owner| owners.entry(tree.party(owner)).or_default().push(owner));
        let mut by_latest: Map<Owner, usize> = Map::default();
        for (party, owners) in owners {
            let instance = instance(tree, party, &owners, lost.get(&party).copied().unwrap_or(0), recent);
            let session = &mut live.sessions[tree.session_of(party)];
            let calls_since = |since: Time| {
                let works = owners.iter().map(|&owner| tree.work(owner)).filter(move |work| work.end >= since);
                works.flat_map(move |work| tree.calls_of(work).rev().take_while(move |call| call.end >= since))
            };
            session.costs.extend(calls_since(recent).map(|call| RecentCall { time: call.end, cost: call.cost }));
            let misses = calls_since(now - RECENT_MISSES)
                .filter_map(|call| Some(RecentCall { time: call.end, cost: call.miss.as_ref()?.premium }));
            session.misses.extend(misses);
            if let Party::Agent(agent) = party {
                session.running_agents += usize::from(instance.running);
                session.depth = session.depth.max(tree.agents[agent].depth);
                session.spawns.extend(Some(tree.work(owners[0]).start).filter(|&start| start >= recent));
            }
            if instance.running || instance.last_active >= since {
                by_latest.insert(owners[owners.len() - 1], live.instances.len());
                live.instances.push(instance);
            }
        }
        for &own in by_latest.keys().filter(|&&owner| tree.work(owner).ended().is_none()) {
            let parent =
                |owner: &Owner| if let Owner::Round(round) = *owner { Some(tree.rounds[round].parent) } else { None };
            let lineage = std::iter::successors(Some(own), parent).filter_map(|owner| by_latest.get(&owner).copied());
            let party = tree.party(own);
            live.running.insert(
                tree.caller(party).clone(),
                Running { session: tree.session_of(party), instances: lineage.collect() },
            );
        }
        live
    }

    pub fn raise(&mut self, rise: &Rise) {
        let Some(Running { session, instances }) = self.running.get(&rise.caller) else { return };
        instances.iter().for_each(|&instance| self.instances[instance].round_tree_cost += rise.cost);
        let own = &mut self.instances[instances[0]];
        (own.cost, own.context_tokens) = (own.cost + rise.cost, rise.context_tokens);
        self.sessions[*session].cost += rise.cost;
        self.sessions[*session].costs.push(RecentCall { time: rise.time, cost: rise.cost });
    }
}

fn instance(tree: &Tree, party: Party, owners: &[Owner], lost_messages: u64, recent: Time) -> Instance {
    let works = || owners.iter().map(|&owner| tree.work(owner));
    let latest_owner = owners[owners.len() - 1];
    let (latest, session) = (tree.work(latest_owner), &tree.sessions[tree.session_of(party)]);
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
    let woken_by_agent =
        |owner: &&Owner| matches!(**owner, Owner::Round(round) if tree.rounds[round].is_woken_by_agent());
    Instance {
        id: id(tree, party),
        session: session.id.clone(),
        parent,
        project: session.project.clone(),
        agent_type,
        task,
        workflow,
        phase,
        trace_id: tree.turns[tree.turn_of(latest_owner)].trace_id(),
        running: works().any(|work| work.busy),
        last_active: works().map(|work| work.tree_end).max().unwrap_or_default(),
        round_start: latest.busy.then_some(latest.start),
        cost: works().map(|work| work.spend.cost).sum(),
        cost_incomplete: latest.tree_incomplete || works().any(|work| work.spend.is_incomplete()),
        round_tree_cost: latest.tree_cost,
        rounds: owners.len(),
        context_tokens: works().rev().map(|work| work.context_tokens).find(|&tokens| tokens > 0).unwrap_or(0),
        repeated_tool_calls: tree.repeated_tool_calls(latest),
        lost_messages,
        unpriced_tokens: works().map(|work| work.spend.unpriced_tokens).sum(),
        wakes: owners
            .iter()
            .filter(woken_by_agent)
            .map(|&owner| tree.work(owner).start)
            .filter(|&start| start >= recent)
            .collect(),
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
