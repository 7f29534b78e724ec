//! Where a tree went past its budgets. `serve` acts on this, and `report --budgets` looks back on it.

use std::{collections::BTreeSet, time::Duration};

use super::{Action, Amount, Budgets, Limit, Rule};
use crate::model::{
    tree::{Agent, Call, Owner, Tree, Trigger},
    units::{Key, Money, Time},
};

pub const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Breach {
    /// The same however often the tree is built.
    pub key: Key,
    pub rule: Rule,
    pub action: Action,
    /// Its budget has `now = true`.
    pub is_instant: bool,
    pub subject: Subject,
    pub session: usize,
    pub limit: Amount,
    /// The first figure past the limit.
    pub reached: Amount,
    /// Of the call, spawn or round that went past the limit.
    pub time: Time,
    /// When it last went further.
    pub latest: Time,
    /// The rounds that a stop ends, or that a ban on spawns prevents, with all that they started.
    pub rounds: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Round(usize),
    Agent(usize),
    Turn(usize),
    Session,
}

/// Oldest first. The tree must cover all of its time.
pub fn breaches(tree: &Tree, budgets: &Budgets) -> Vec<Breach> {
    let mut search = Search { tree, budgets, found: Vec::new() };
    // A round within another of its own agent has the same limit, and passes it later.
    for (index, round) in tree.rounds.iter().enumerate().filter(|(_, round)| round.outermost) {
        search.dollars(Rule::RoundUsd, Subject::Round(index), tree.turns[round.turn].session, &[Owner::Round(index)]);
    }
    (0..tree.agents.len()).for_each(|agent| search.rounds(agent));
    let mut sessions = vec![(Vec::new(), Vec::new()); tree.sessions.len()];
    for (index, turn) in tree.turns.iter().enumerate() {
        let spawns = spawns(tree, &turn.rounds);
        search.dollars(Rule::TurnUsd, Subject::Turn(index), turn.session, &[Owner::Turn(index)]);
        search.spawns_per_turn(index, &spawns);
        sessions[turn.session].0.push(Owner::Turn(index));
        sessions[turn.session].1.extend(spawns);
    }
    for (session, (turns, rounds)) in sessions.iter().enumerate() {
        search.dollars(Rule::SessionUsd, Subject::Session, session, turns);
        search.spawns_per_minute(session, &spawns(tree, rounds));
    }
    search.found.sort_by_key(|breach| (breach.time, breach.rule, breach.action));
    search.found
}

impl Breach {
    /// The calls that its rounds made afterwards, by their place in the tree.
    pub fn calls_after<'t>(&'t self, tree: &'t Tree) -> impl Iterator<Item = usize> + 't {
        let calls = self.rounds.iter().flat_map(|&round| tree.rounds[round].work.calls.clone());
        calls.filter(|&call| tree.calls[call].time > self.time)
    }
}

impl Subject {
    pub fn agent(self, tree: &Tree) -> Option<&Agent> {
        match self {
            Subject::Round(round) => Some(&tree.agents[tree.rounds[round].agent]),
            Subject::Agent(agent) => Some(&tree.agents[agent]),
            Subject::Turn(_) | Subject::Session => None,
        }
    }
}

struct Search<'a> {
    tree: &'a Tree,
    budgets: &'a Budgets,
    found: Vec<Breach>,
}

/// A [`Breach`]'s figures.
struct Passing {
    reached: Amount,
    time: Time,
    latest: Time,
    rounds: Vec<usize>,
}

impl Search<'_> {
    fn dollars(&mut self, rule: Rule, subject: Subject, session: usize, roots: &[Owner]) {
        let tree = self.tree;
        let total: Money = roots.iter().map(|&root| tree.work(root).tree_cost).sum();
        self.check(rule, subject, session, |limit| {
            (Amount::Usd(total) > limit).then_some(())?;
            let rounds = with_all_started(tree, roots.iter().copied());
            let turns = roots.iter().copied().filter(|root| matches!(root, Owner::Turn(_)));
            let owners = turns.chain(rounds.iter().copied().map(Owner::Round));
            let mut calls: Vec<&Call> = owners.flat_map(|owner| tree.calls_of(tree.work(owner))).collect();
            calls.sort_by_key(|call| (call.time, call.key));
            let mut spent = Money::ZERO;
            let past = calls.iter().find(|call| {
                spent += call.cost;
                Amount::Usd(spent) > limit
            })?;
            let latest = calls.iter().map(|call| call.end).max()?;
            Some(Passing { reached: Amount::Usd(spent), time: past.time, latest, rounds })
        });
    }

    fn rounds(&mut self, index: usize) {
        let (tree, agent) = (self.tree, &self.tree.agents[index]);
        self.check(Rule::RoundsPerAgent, Subject::Agent(index), agent.session, |limit| {
            let (allowed, extra) = past_count(&agent.rounds, limit)?;
            Some(Passing {
                reached: Amount::Count(allowed + 1),
                time: tree.rounds[extra[0]].work.start,
                latest: tree.last_round(agent).work.end,
                rounds: with_all_started(tree, extra.iter().copied().map(Owner::Round)),
            })
        });
    }

    fn spawns_per_turn(&mut self, turn: usize, spawns: &[usize]) {
        let tree = self.tree;
        self.check(Rule::SpawnsPerTurn, Subject::Turn(turn), tree.turns[turn].session, |limit| {
            let (allowed, extra) = past_count(spawns, limit)?;
            Some(Passing::spawns(tree, allowed + 1, extra))
        });
    }

    /// A breach lasts a minute, and the next can begin after it.
    fn spawns_per_minute(&mut self, session: usize, spawns: &[usize]) {
        let tree = self.tree;
        let start = |&round: &usize| tree.rounds[round].work.start;
        for limit in self.budgets.limits(Rule::SpawnsPerMinute, None) {
            let mut next = 0;
            while let Some(time) = spawns.get(next).map(start) {
                let recent = next + 1 - spawns.partition_point(|round| start(round) <= time - MINUTE);
                if Amount::Count(recent) <= limit.amount {
                    next += 1;
                    continue;
                }
                let end = spawns.partition_point(|round| start(round) < time + MINUTE);
                let passing = Passing::spawns(tree, recent, &spawns[next..end]);
                self.add(Rule::SpawnsPerMinute, limit, Subject::Session, session, passing);
                next = end;
            }
        }
    }

    fn check(&mut self, rule: Rule, subject: Subject, session: usize, past: impl Fn(Amount) -> Option<Passing>) {
        for limit in self.budgets.limits(rule, subject.agent(self.tree).map(|agent| &*agent.agent_type)) {
            if let Some(passing) = past(limit.amount) {
                self.add(rule, limit, subject, session, passing);
            }
        }
    }

    fn add(&mut self, rule: Rule, limit: Limit, subject: Subject, session: usize, past: Passing) {
        let tree = self.tree;
        let Limit { action, amount: limit, is_instant } = limit;
        let Passing { reached, time, latest, rounds } = past;
        let of_session = Key::of(&tree.sessions[session].id);
        let key = match subject {
            Subject::Round(round) => tree.rounds[round].work.key,
            Subject::Agent(agent) => Key::of(&tree.agents[agent].id),
            Subject::Turn(turn) => tree.turns[turn].work.key,
            // Breaches lie a minute apart. A burst's files are read in any order, which moves `time` a little.
            Subject::Session if rule == Rule::SpawnsPerMinute => {
                let same = |other: &&Breach| (other.rule, other.action, other.session) == (rule, action, session);
                of_session.and(self.found.iter().filter(same).count() as u64)
            }
            Subject::Session => of_session,
        };
        let key = key.with(rule.name()).with(action.name()).with(limit.to_string());
        self.found.push(Breach {
            key,
            rule,
            action,
            is_instant,
            subject,
            session,
            limit,
            reached,
            time,
            latest,
            rounds,
        });
    }
}

impl Passing {
    /// The first of `extra` went past the limit, and a ban would have prevented the others.
    fn spawns(tree: &Tree, reached: usize, extra: &[usize]) -> Passing {
        let start = |round: usize| tree.rounds[round].work.start;
        Passing {
            reached: Amount::Count(reached),
            time: start(extra[0]),
            latest: start(extra[extra.len() - 1]),
            rounds: with_all_started(tree, extra[1..].iter().copied().map(Owner::Round)),
        }
    }
}

/// How many the limit allows and those past it, if there are any.
fn past_count(all: &[usize], limit: Amount) -> Option<(usize, &[usize])> {
    let Amount::Count(allowed) = limit else { return None };
    all.get(allowed..).filter(|extra| !extra.is_empty()).map(|extra| (allowed, extra))
}

/// Those of `rounds` with which an agent began, oldest first.
fn spawns(tree: &Tree, rounds: &[usize]) -> Vec<usize> {
    let is_spawn =
        |&round: &usize| tree.rounds[round].number == 1 && tree.rounds[round].work.trigger != Trigger::Warmup;
    let mut spawns: Vec<usize> = rounds.iter().copied().filter(is_spawn).collect();
    spawns.sort_by_key(|&round| (tree.rounds[round].work.start, round));
    spawns
}

/// The rounds at and below `roots`, each once, and each before those that it started.
fn with_all_started(tree: &Tree, roots: impl Iterator<Item = Owner>) -> Vec<usize> {
    let mut rounds = BTreeSet::new();
    let mut pending: Vec<Owner> = roots.collect();
    while let Some(owner) = pending.pop() {
        if !matches!(owner, Owner::Round(round) if !rounds.insert(round)) {
            pending.extend(tree.work(owner).started.iter().copied().map(Owner::Round));
        }
    }
    rounds.into_iter().collect()
}
