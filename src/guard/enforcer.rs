//! Turns the breaches of work that is going on into log lines and orders.

use std::{collections::BTreeSet, iter::successors, time::Duration};

use tracing::warn;

use super::{
    Action, Ban, Breach, Budgets, Order, Orders, Rule, Scope, Subject,
    breach::{MINUTE, breaches},
    headroom::{can_go_further, headroom},
};
use crate::{
    engine::ledger::{Ruling, Trip},
    model::{
        tree::{Agent, Round, Status, Tree},
        units::{Key, Map, Money, Set, Str, Time},
    },
    view::format::short,
};

/// Work older than this is history, even if its files arrive only now.
const RECENT: Duration = Duration::from_secs(15 * 60);

pub struct Enforcer {
    budgets: Budgets,
    orders: Orders,
    started: Time,
    tripped: Map<Key, Tripped>,
}

struct Tripped {
    noticed: Time,
    /// The targets that have had their stop order (true) or their ban on spawns.
    served: Set<(Str, bool)>,
    has_failed: bool,
}

impl Enforcer {
    /// Only work done since `started` trips a budget, though what it spent before counts too.
    pub fn new(budgets: &Budgets, orders: Orders, started: Time) -> Enforcer {
        Enforcer { budgets: budgets.clone(), orders, started, tripped: Map::default() }
    }

    pub fn enforce(&mut self, tree: &Tree, now: Time) -> Ruling {
        if self.budgets.is_empty() {
            return Ruling::UNLIMITED;
        }
        let breaches = breaches(tree, &self.budgets);
        self.retire_bans(tree, &breaches, now);
        let since = self.started.max(now - RECENT);
        let (current, old): (Vec<_>, Vec<_>) =
            breaches.iter().partition(|breach| breach.latest >= since || self.tripped.contains_key(&breach.key));
        let trips: Vec<Trip> = current.into_iter().map(|breach| self.act(tree, breach, now)).collect();
        let needs_each_line = old.into_iter().any(|breach| can_go_further(tree, breach))
            || trips.iter().any(|trip| self.tripped[&trip.key].has_failed);
        Ruling { trips, headroom: if needs_each_line { Money::ZERO } else { headroom(tree, &self.budgets) } }
    }

    fn act(&mut self, tree: &Tree, breach: &Breach, now: Time) -> Trip {
        let &Breach { key, time, rule, action, limit, reached, .. } = breach;
        let unit = match rule {
            Rule::SpawnsPerMinute | Rule::SpawnsPerTurn => " spawns",
            Rule::RoundsPerAgent => " rounds",
            _ => "",
        };
        let (subject, budget) = (subject(tree, breach), rule.name());
        let reason = format!("{subject} reached {reached}{unit}, past the budget {budget} of {limit}");
        let is_new = !self.tripped.contains_key(&key);
        let new = || Tripped { noticed: now, served: Set::default(), has_failed: false };
        let tripped = self.tripped.entry(key).or_insert_with(new);
        let mut wanted = if action.stops() { wanted(tree, breach, tripped.noticed, now) } else { Vec::new() };
        wanted.retain(|&(_, target, ban)| !tripped.served.contains(&(target.into(), ban == Ban::Work)));

        let mut done = Vec::new();
        for (scope, target, ban) in wanted {
            let order = Order {
                trip: Some(key.to_string()),
                now: breach.is_instant,
                ..Order::new(scope, target, ban, &reason, now)
            };
            match self.orders.place(order) {
                Ok(true) => done.push(deed(scope, target, ban)),
                // Another trip's ban is in its place, and may end sooner.
                Ok(false) if ban != Ban::Work && self.orders.find(target, ban).is_some() => continue,
                Ok(false) => {}
                Err(error) => {
                    if !std::mem::replace(&mut tripped.has_failed, true) {
                        warn!("{reason}, but nothing was stopped: {error:#}; it is tried again with each new line");
                    }
                    continue;
                }
            }
            tripped.served.insert((target.into(), ban == Ban::Work));
        }
        match action {
            _ if !done.is_empty() => warn!("{reason}: {}", done.join(", ")),
            Action::Warn if is_new => warn!("{reason}: this budget only warns"),
            Action::Stop | Action::Halt if is_new && !tripped.has_failed => warn!("{reason}: no new order is needed"),
            _ => {}
        }
        Trip { key, time, rule: rule.name(), action: action.name() }
    }

    /// Ends the bans on spawns whose minute or turn has passed.
    fn retire_bans(&self, tree: &Tree, breaches: &[Breach], now: Time) {
        let mut passed = Vec::new();
        for breach in breaches.iter().filter(|breach| breach.action.stops()) {
            let session = &*tree.sessions[breach.session].id;
            let Subject::Turn(turn) = breach.subject else {
                passed.extend(self.orders.find(session, Ban::SpawnsUntil(now)).filter(|order| !order.holds(now)));
                continue;
            };
            let rounds = || tree.turns[turn].rounds.iter().map(|&round| &tree.rounds[round]);
            let busy: Set<usize> = rounds().filter(|round| round.work.busy).map(|round| round.agent).collect();
            let idle = rounds().filter(|round| !busy.contains(&round.agent)).map(|round| &*tree.agents[round.agent].id);
            let targets = idle.chain([session]).filter(|_| !is_latest(tree, turn));
            let bans = targets.filter_map(|target| self.orders.find(target, Ban::SpawnsThisTurn));
            passed.extend(bans.filter(|order| order.trip == Some(breach.key.to_string())));
        }
        passed.sort_by(|one, other| (&one.target, one.placed).cmp(&(&other.target, other.placed)));
        passed.dedup();
        if let Err(error) = self.orders.retire(&passed, now) {
            warn!("cannot end a ban on spawns: {error:#}");
        }
    }
}

/// The orders that a breach calls for at present.
fn wanted<'t>(tree: &'t Tree, breach: &Breach, noticed: Time, now: Time) -> Vec<(Scope, &'t str, Ban)> {
    let session = &*tree.sessions[breach.session].id;
    let on = |ban| move |agent: &'t Agent| (Scope::Agent, &*agent.id, ban);
    let mut wanted = match (breach.rule, breach.subject) {
        (Rule::SessionUsd, _) => return vec![(Scope::Session, session, Ban::Work)],
        (Rule::SpawnsPerMinute, _) if breach.time + MINUTE > now => {
            vec![(Scope::Session, session, Ban::SpawnsUntil(breach.time + MINUTE))]
        }
        (_, Subject::Turn(turn)) if is_latest(tree, turn) => vec![(Scope::Session, session, Ban::SpawnsThisTurn)],
        // The main conversation has moved on, but this turn's agents have not.
        (Rule::SpawnsPerTurn, Subject::Turn(turn)) => {
            topmost(tree, &tree.turns[turn].rounds, |round| round.work.busy).map(on(Ban::SpawnsThisTurn)).collect()
        }
        _ => Vec::new(),
    };
    let is_about_spawns = matches!(breach.rule, Rule::SpawnsPerMinute | Rule::SpawnsPerTurn);
    let must_stop = |round: &Round| {
        // No hook is asked before a workflow starts an agent, so the nearest thing to a denial is to stop it.
        let evaded = || tree.agents[round.agent].workflow.is_some() && round.work.start > noticed;
        if is_about_spawns { round.work.status == Status::Running && evaded() } else { round.work.busy }
    };
    wanted.extend(topmost(tree, &breach.rounds, must_stop).map(on(Ban::Work)));
    wanted
}

/// The agents of the chosen rounds, without those that an order on an ancestor reaches anyway.
fn topmost<'t>(tree: &'t Tree, rounds: &[usize], chosen: impl Fn(&Round) -> bool) -> impl Iterator<Item = &'t Agent> {
    let rounds = rounds.iter().map(|&round| &tree.rounds[round]);
    let agents: BTreeSet<usize> = rounds.filter(|round| chosen(round)).map(|round| round.agent).collect();
    let ancestors = |agent: usize| successors(tree.agents[agent].parent, |&parent| tree.agents[parent].parent);
    let tops = agents.iter().filter(|&&agent| !ancestors(agent).any(|ancestor| agents.contains(&ancestor)));
    tops.map(|&agent| &tree.agents[agent]).collect::<Vec<_>>().into_iter()
}

fn is_latest(tree: &Tree, turn: usize) -> bool {
    tree.turns[turn + 1..].iter().all(|later| later.session != tree.turns[turn].session)
}

/// It names nothing that a model chose, since the hook hands it to a model.
fn subject(tree: &Tree, breach: &Breach) -> String {
    let session = short(&tree.sessions[breach.session].id);
    match breach.subject {
        Subject::Round(round) => {
            let round = &tree.rounds[round];
            format!("round {} of agent {}", round.number, tree.agents[round.agent].id)
        }
        Subject::Agent(agent) => format!("agent {}", tree.agents[agent].id),
        Subject::Turn(turn) => format!("turn {} of session {session}", tree.turns[turn].number),
        Subject::Session => format!("session {session}"),
    }
}

fn deed(scope: Scope, target: &str, ban: Ban) -> String {
    match (ban, scope) {
        (Ban::Work, Scope::Agent) => format!("stopping agent {target}"),
        (Ban::Work, Scope::Session) => "stopping the session's agents".to_owned(),
        (Ban::SpawnsUntil(_), _) => "denying spawns for a minute".to_owned(),
        (Ban::SpawnsThisTurn, Scope::Agent) => format!("denying the spawns of agent {target}"),
        (Ban::SpawnsThisTurn, Scope::Session) => "denying spawns for the rest of the turn".to_owned(),
        (Ban::Halt | Ban::HaltUntilPrompt, _) => "ending the main conversation's turn".to_owned(),
    }
}
