//! Which orders a breach calls for, and which of its orders have run out.

use std::{collections::BTreeSet, iter::successors};

use super::{
    Action, Breach, Rule, Subject,
    breach::{MINUTE, may_be_busy},
};
use crate::{
    guard::{
        Ban, Order, Orders, Scope,
        orders::{Overspend, PassedLimit},
    },
    model::{
        fact::ToolKind,
        tree::{Agent, AgentIndex, Indexing, Round, RoundIndex, Status, Tree, Trigger, TurnIndex},
        units::{Key, Set, Time},
    },
};

/// An order that a breach calls for.
#[derive(Clone, Copy)]
pub struct PlannedOrder<'t> {
    pub scope: Scope,
    pub target: &'t str,
    pub ban: Ban,
}

impl PlannedOrder<'_> {
    pub fn order(&self, breach: &Breach, reason: &str, now: Time) -> Order {
        let overspend =
            |spent| Overspend { cause: breach.cause.to_string(), rule: breach.rule.name().to_owned(), spent };
        Order {
            trip: Some(breach.key.to_string()),
            now: breach.is_instant,
            until: breach.subject.until(),
            overspend: breach.spent.map(overspend),
            ..Order::new(self.scope, self.target, self.ban, reason, now)
        }
    }
}

pub fn passed_limit(tree: &Tree, breach: &Breach, config: Key) -> PassedLimit {
    let session = &tree.sessions[breach.session];
    PassedLimit {
        config,
        rule: breach.rule,
        action: breach.action,
        amount: breach.limit,
        session: session.id.clone(),
        location: session.location(),
        agent_type: breach.subject.agent(tree).map(|agent| agent.agent_type.as_str().into()),
    }
}

/// `noticed` is when spawns were first denied for this breach.
pub fn plan_orders<'t>(tree: &'t Tree, breach: &Breach, noticed: Time, now: Time) -> Vec<PlannedOrder<'t>> {
    let on_session = |ban| PlannedOrder { scope: Scope::Session, target: &tree.sessions[breach.session].id, ban };
    let on_agent = |ban| move |agent: &'t Agent| PlannedOrder { scope: Scope::Agent, target: &agent.id, ban };
    if breach.action == Action::Warn {
        return Vec::new();
    }
    let covers_session = breach.rule == Rule::SessionUsd || breach.subject.until().is_some();
    let mut wanted = match (breach.rule, breach.subject) {
        (_, Subject::UsageLimit { resets, .. }) => vec![on_session(Ban::SpawnsUntil(resets))],
        _ if covers_session => vec![on_session(Ban::Work)],
        (Rule::SpawnsPerMinute, _) if breach.time + MINUTE > now => {
            vec![on_session(Ban::SpawnsUntil(breach.time + MINUTE))]
        }
        (_, Subject::Turn(turn)) if is_latest(tree, turn) => vec![on_session(Ban::SpawnsThisTurn)],
        // The main conversation has moved on, but this turn's agents have not.
        (Rule::SpawnsPerTurn, Subject::Turn(turn)) => topmost(tree, &tree.turns[turn].rounds, |round| round.work.busy)
            .map(on_agent(Ban::SpawnsThisTurn))
            .collect(),
        _ => Vec::new(),
    };
    let is_about_spawns = matches!(breach.rule, Rule::SpawnsPerMinute | Rule::SpawnsPerTurn);
    let must_stop = |round: &Round| {
        // No hook is asked before a workflow or a skill starts an agent, so the nearest thing to a denial is to stop it.
        let is_skill = || round.tool.is_some_and(|tool| tree.tools[tool].kind == ToolKind::Skill);
        let evaded = || round.work.start > noticed && (tree.agents[round.agent].workflow.is_some() || is_skill());
        if is_about_spawns { round.work.status == Status::Running && evaded() } else { may_be_busy(&round.work) }
    };
    if !covers_session {
        wanted.extend(topmost(tree, &breach.rounds, must_stop).map(on_agent(Ban::Work)));
    }
    if breach.action == Action::Halt && covers_session {
        wanted.push(on_session(Ban::Halt));
    } else if breach.action == Action::Halt && is_working_without_new_prompt(tree, breach) {
        wanted.push(on_session(Ban::HaltUntilPrompt));
    }
    wanted
}

/// The standing orders of this breach whose minute or turn has passed.
pub fn outdated(tree: &Tree, breach: &Breach, orders: &Orders, now: Time) -> Vec<Order> {
    let session = &*tree.sessions[breach.session].id;
    let is_own = |order: &Order| order.trip == Some(breach.key.to_string());
    let mut passed = Vec::new();
    if breach.action == Action::Halt && breach.turns.iter().all(|&turn| has_later_prompt(tree, turn)) {
        passed.extend(orders.on(session, Ban::HaltUntilPrompt).into_iter().filter(is_own));
    }
    match breach.subject {
        _ if breach.action == Action::Warn => {}
        Subject::Turn(turn) if is_latest(tree, turn) => {}
        Subject::Turn(turn) => {
            let rounds = || tree.turns[turn].rounds.iter().map(|&round| &tree.rounds[round]);
            let busy: Set<AgentIndex> = rounds().filter(|round| round.work.busy).map(|round| round.agent).collect();
            let idle = rounds().filter(|round| !busy.contains(&round.agent)).map(|round| &*tree.agents[round.agent].id);
            let bans = idle.chain([session]).flat_map(|target| orders.on(target, Ban::SpawnsThisTurn));
            passed.extend(bans.filter(is_own));
        }
        _ => {
            let bans = orders.on(session, Ban::SpawnsUntil(now)).into_iter();
            passed.extend(bans.filter(|order| is_own(order) && !order.holds(now)));
        }
    }
    passed
}

/// Whether one of the breach's turns is still at work, and the user has sent no prompt since it began.
fn is_working_without_new_prompt(tree: &Tree, breach: &Breach) -> bool {
    breach.turns.iter().any(|&turn| may_be_busy(&tree.turns[turn].work) && !has_later_prompt(tree, turn))
}

/// The agents of the chosen rounds, except descendants of others among them: an order covers those too.
fn topmost<'t>(
    tree: &'t Tree,
    rounds: &[RoundIndex],
    chosen: impl Fn(&Round) -> bool,
) -> impl Iterator<Item = &'t Agent> {
    let rounds = rounds.iter().map(|&round| &tree.rounds[round]);
    let agents: BTreeSet<AgentIndex> = rounds.filter(|round| chosen(round)).map(|round| round.agent).collect();
    let ancestors = |agent: AgentIndex| successors(tree.agents[agent].parent, |&parent| tree.agents[parent].parent);
    let tops = agents.iter().filter(|&&agent| !ancestors(agent).any(|ancestor| agents.contains(&ancestor)));
    tops.map(|&agent| &tree.agents[agent]).collect::<Vec<_>>().into_iter()
}

fn is_latest(tree: &Tree, turn: TurnIndex) -> bool {
    tree.turns[turn.following()..].iter().all(|later| later.session != tree.turns[turn].session)
}

fn has_later_prompt(tree: &Tree, turn: TurnIndex) -> bool {
    let session = tree.turns[turn].session;
    tree.turns[turn.following()..].iter().any(|later| later.session == session && later.work.trigger == Trigger::Prompt)
}
