//! Finds where a tree went past its budgets. The enforcer acts on these breaches, and `report --budgets` lists them.

use std::time::Duration;

use itertools::Itertools;

use super::{Action, Amount, Budgets, Limit, ProjectKey, Rule};
use crate::{
    guard::{
        costs::{Costs, call_cost, with_resumed},
        orders::Allowances,
    },
    model::{
        fact::CodingAgent,
        limits::{LimitWindow, UsageLimit},
        tree::{
            Agent, AgentIndex, BySession, Call, CallIndex, IndexRange, Owner, Party, RoundIndex, Session, SessionIndex,
            Status, Tree, TurnIndex, Work,
        },
        units::{Key, Money, Set, Time, Window},
    },
};

pub const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Breach {
    /// Identifies the breach, however often and by whichever process the tree is built.
    pub key: Key,
    /// Equal to `key`, except under a shared budget: there all sessions' breaches have one cause.
    pub cause: Key,
    pub rule: Rule,
    pub action: Action,
    /// Its budget has `now = true`.
    pub is_instant: bool,
    /// Set if its budget holds in only one project.
    pub project: Option<ProjectKey>,
    pub subject: Subject,
    pub session: SessionIndex,
    pub limit: Amount,
    /// The first figure past the limit.
    pub reached: Amount,
    /// The present figure of a budget in dollars.
    pub spent: Option<Money>,
    /// The time of the call, spawn or round that went past the limit.
    pub time: Time,
    /// The time of the latest work that counts towards it.
    pub latest: Time,
    /// The rounds that a stop ends, or that a ban on spawns prevents, with all that they started. Of a
    /// breach that [has tripped](Known::Tripped), those at rest may be left out.
    pub rounds: Vec<RoundIndex>,
    /// The turns that a halt ends.
    pub turns: Vec<TurnIndex>,
}

/// A budget that all sessions share, with its figure.
#[derive(Clone, Copy, Debug)]
pub struct SharedBreach {
    pub rule: Rule,
    pub limit: Limit,
    pub subject: Subject,
    pub reached: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Round(RoundIndex),
    Agent(AgentIndex),
    Turn(TurnIndex),
    Session,
    /// All sessions within a day, a week or a month.
    Period(Window),
    /// A subscription's usage limit, which all sessions of its coding agent share.
    UsageLimit {
        coding_agent: CodingAgent,
        window: LimitWindow,
        resets: Time,
    },
}

/// Oldest first. The tree must not be cut to a time window, since earlier spend counts towards a limit.
pub fn breaches(tree: &Tree, budgets: &Budgets) -> Vec<Breach> {
    breaches_given(tree, budgets, &Allowances::default(), &|_, _, _| Known::Nothing)
}

/// What an earlier check found out about a breach of a budget on spend. Working one out takes a look at each of its
/// calls, which is too much to repeat at each new line of a runaway.
#[derive(Clone, Copy)]
pub enum Known {
    Nothing,
    /// It went past the limit at this time and figure.
    Tripped(Time, Amount),
    /// The caller has no more use for it.
    Settled,
}

/// Takes a breach's key, subject and action.
pub type LookUp<'a> = &'a dyn Fn(Key, Subject, Action) -> Known;

/// The same with the limits that the user has raised, and without the work that is known already.
pub fn breaches_given(tree: &Tree, budgets: &Budgets, allowances: &Allowances, look_up: LookUp) -> Vec<Breach> {
    let costs = &Costs::of(tree);
    let mut search = Search { tree, costs, budgets, allowances, look_up, found: Vec::new() };
    if let Some(lowest) = budgets.lowest(Rule::RoundUsd) {
        // A round that lies within another round of the same agent has the same limit, so the outer one passes it first.
        let rounds = tree.rounds.iter_enumerated();
        let is_past = |round| Amount::Usd(costs.since_start(Owner::Round(round))) > lowest;
        for (index, round) in rounds.filter(|&(index, round)| round.outermost && is_past(index)) {
            let session = tree.turns[round.turn].session;
            let parts = Vec::from_iter(with_resumed(tree, Owner::Round(index)));
            search.dollars(Rule::RoundUsd, Subject::Round(index), session, &parts);
        }
    }
    if let Some(lowest) = budgets.lowest(Rule::RoundsPerAgent) {
        let is_past = |&agent: &AgentIndex| Amount::Count(tree.agents[agent].rounds.len()) > lowest;
        tree.agents.keys().filter(is_past).for_each(|agent| search.rounds(agent));
    }
    let [per_turn, per_minute] = [Rule::SpawnsPerTurn, Rule::SpawnsPerMinute].map(|rule| budgets.has(rule));
    let mut turns_by_session = BySession::from(vec![Vec::new(); tree.sessions.len()]);
    let mut spawns_by_session = BySession::from(vec![Vec::new(); tree.sessions.len()]);
    for (index, turn) in tree.turns.iter_enumerated() {
        let parts = Vec::from_iter(with_resumed(tree, Owner::Turn(index)));
        search.dollars(Rule::TurnUsd, Subject::Turn(index), turn.session, &parts);
        let spawns_of = |&part: &Owner| spawns(tree, &tree.turns[tree.turn_of(part)].rounds);
        if per_turn {
            search.spawns_per_turn(index, &Vec::from_iter(parts.iter().rev().flat_map(spawns_of)));
        }
        turns_by_session[turn.session].push(Owner::Turn(index));
        if per_minute {
            spawns_by_session[turn.session].extend(spawns_of(&Owner::Turn(index)));
        }
    }
    for (session, (turns, spawns)) in tree.sessions.keys().zip(turns_by_session.iter().zip(&mut spawns_by_session)) {
        spawns.sort();
        search.dollars(Rule::SessionUsd, Subject::Session, session, turns);
        search.spawns_per_minute(session, spawns);
    }
    search.found.sort_by_key(|breach| (breach.time, breach.rule, breach.action));
    search.found
}

/// The usage limits that are past `limit_percent`.
pub fn usage_breaches(limits: &[UsageLimit], budgets: &Budgets) -> Vec<SharedBreach> {
    let of_window = |&UsageLimit { coding_agent, window, used, resets, .. }: &UsageLimit| {
        let (rule, subject, reached) =
            (Rule::LimitPercent, Subject::UsageLimit { coding_agent, window, resets }, Amount::share(used));
        let passed = budgets.limits(rule, None).filter(move |limit| reached > limit.amount);
        passed.map(move |limit| SharedBreach { rule, limit, subject, reached })
    };
    limits.iter().flat_map(of_window).collect()
}

/// The breach that a spawn at `time` would have been, had it not been denied.
pub fn denied_spawn(tree: &Tree, session: SessionIndex, rule: Rule, limit: Limit, time: Time) -> Option<Breach> {
    let Amount::Count(allowed) = limit.amount else { return None };
    let turn = tree.turns.rposition(|turn| turn.session == session && turn.work.start <= time)?;
    let (subject, key) = match rule {
        Rule::SpawnsPerTurn => (Subject::Turn(turn), tree.turns[turn].work.key),
        _ => (Subject::Session, Key::of(&tree.sessions[session].id).and(time.0 as u64)),
    };
    let excess = Excess {
        reached: Amount::Count(allowed + 1),
        spent: None,
        time,
        latest: time,
        rounds: Vec::new(),
        turns: vec![turn],
    };
    Some(excess.breach(key, rule, limit, subject, session))
}

/// The limit that holds in place of the config's, after each time that the user has allowed more.
pub fn raised(subject: Key, rule: Rule, mut limit: Limit, allowances: &Allowances) -> Limit {
    while let Some(higher) = allowances.raised_limit(key_of(subject, rule, limit)).map(Amount::Usd)
        && higher > limit.amount
    {
        limit.amount = higher;
    }
    limit
}

/// Work that has long been silent counts too, for as long as a new line could show that it was only slow.
pub fn may_be_busy(work: &Work) -> bool {
    work.busy || (work.status == Status::Abandoned && !work.closed)
}

/// Identifies one span of a usage limit. The reset is rounded, since readings of it differ a little.
pub fn window_key(coding_agent: CodingAgent, window: LimitWindow, resets: Time) -> Key {
    let key = Key::of(window.name()).and((resets.seconds() / 600.0).round() as u64);
    coding_agent.label().map_or(key, |label| key.with(label))
}

impl SharedBreach {
    pub fn cause(&self) -> Key {
        key_of(self.subject_key(), self.rule, self.limit)
    }

    /// One breach for each session that has made a call. Each has its own key, so that its orders can be lifted alone.
    pub fn in_sessions(&self, tree: &Tree, look_up: LookUp) -> Vec<Breach> {
        let in_session = |session: SessionIndex| {
            let key = self.cause().with(&tree.sessions[session].id);
            let turns: Vec<Owner> = tree.owners_of(Party::Main(session)).collect();
            let spent = if let Amount::Usd(spent) = self.reached { Some(spent) } else { None };
            let excess =
                Excess::of_spend(tree, &turns, spent, look_up(key, self.subject, self.limit.action), |calls| {
                    calls.iter().max_by_key(|call| call.end).map(|last| (last.time, self.reached))
                })?;
            Some(Breach { key, ..excess.breach(self.subject_key(), self.rule, self.limit, self.subject, session) })
        };
        tree.sessions.keys().filter(|&session| self.concerns(&tree.sessions[session])).filter_map(in_session).collect()
    }

    fn concerns(&self, session: &Session) -> bool {
        let is_anothers =
            matches!(self.subject, Subject::UsageLimit { coding_agent, .. } if coding_agent != session.coding_agent);
        !is_anothers && self.limit.holds_in(&session.location())
    }

    pub fn subject_key(&self) -> Key {
        match self.subject {
            Subject::UsageLimit { coding_agent, window, resets } => window_key(coding_agent, window, resets),
            period => Key::default().and(period.until().unwrap_or_default().0 as u64),
        }
    }
}

impl Breach {
    /// The indexes of the calls that its rounds made after the breach.
    pub fn calls_after<'t>(&'t self, tree: &'t Tree) -> impl Iterator<Item = CallIndex> + 't {
        self.after(tree, self.rounds.iter().flat_map(|&round| tree.rounds[round].work.calls.each()))
    }

    /// The indexes of the calls that the main conversation made in its turns after the breach.
    pub fn main_calls_after<'t>(&'t self, tree: &'t Tree) -> impl Iterator<Item = CallIndex> + 't {
        self.after(tree, self.turns.iter().flat_map(|&turn| tree.turns[turn].work.calls.each()))
    }

    fn after(&self, tree: &Tree, calls: impl Iterator<Item = CallIndex>) -> impl Iterator<Item = CallIndex> {
        let until = self.subject.until().unwrap_or(Time::NEVER);
        calls.filter(move |&call| self.time < tree.calls[call].time && tree.calls[call].time < until)
    }
}

impl Subject {
    pub fn agent(self, tree: &Tree) -> Option<&Agent> {
        match self {
            Subject::Round(round) => Some(&tree.agents[tree.rounds[round].agent]),
            Subject::Agent(agent) => Some(&tree.agents[agent]),
            _ => None,
        }
    }

    fn key(self, tree: &Tree, session: SessionIndex) -> Key {
        match self {
            Subject::Round(round) => tree.rounds[round].work.key,
            Subject::Agent(agent) => Key::of(&tree.agents[agent].id),
            Subject::Turn(turn) => tree.turns[turn].work.key,
            _ => Key::of(&tree.sessions[session].id),
        }
    }

    /// When a shared budget begins anew.
    pub fn until(self) -> Option<Time> {
        match self {
            Subject::Period(period) => Some(period.until),
            Subject::UsageLimit { resets, .. } => Some(resets),
            _ => None,
        }
    }
}

struct Search<'a> {
    tree: &'a Tree,
    costs: &'a Costs<'a>,
    budgets: &'a Budgets,
    allowances: &'a Allowances,
    look_up: LookUp<'a>,
    found: Vec<Breach>,
}

/// The part of a [`Breach`] that depends on which rule was broken.
struct Excess {
    reached: Amount,
    spent: Option<Money>,
    time: Time,
    latest: Time,
    rounds: Vec<RoundIndex>,
    turns: Vec<TurnIndex>,
}

impl Search<'_> {
    fn dollars(&mut self, rule: Rule, subject: Subject, session: SessionIndex, roots: &[Owner]) {
        let Search { tree, look_up, .. } = *self;
        let total: Money = roots.iter().map(|&root| self.costs.tree_cost(root)).sum();
        self.check(rule, subject, session, |limit| {
            (Amount::Usd(total) > limit.amount).then_some(())?;
            let known = look_up(key_of(subject.key(tree, session), rule, limit), subject, limit.action);
            Excess::of_spend(tree, roots, Some(total), known, |calls| {
                calls.sort_by_key(|call| (call.time, call.key));
                let mut spent = Money::ZERO;
                calls.iter().find_map(|call| {
                    spent += call_cost(call);
                    (Amount::Usd(spent) > limit.amount).then_some((call.time, Amount::Usd(spent)))
                })
            })
        });
    }

    fn rounds(&mut self, index: AgentIndex) {
        let (tree, agent) = (self.tree, &self.tree.agents[index]);
        self.check(Rule::RoundsPerAgent, Subject::Agent(index), agent.session, |limit| {
            let extra = past_count(&agent.rounds, limit.amount)?;
            Some(Excess {
                reached: Amount::Count(agent.rounds.len() - extra.len() + 1),
                spent: None,
                time: tree.rounds[extra[0]].work.start,
                latest: tree.last_round(agent).work.end,
                rounds: with_all_started(tree, extra.iter().copied().map(Owner::Round), |_| true),
                turns: turns_of(tree, extra.iter().copied()),
            })
        });
    }

    fn spawns_per_turn(&mut self, turn: TurnIndex, spawns: &[Spawn]) {
        let tree = self.tree;
        self.check(Rule::SpawnsPerTurn, Subject::Turn(turn), tree.turns[turn].session, |limit| {
            let extra = past_count(spawns, limit.amount)?;
            Some(Excess::spawns(tree, spawns.len() - extra.len() + 1, extra))
        });
    }

    /// A breach lasts a minute, and the next can begin after it.
    fn spawns_per_minute(&mut self, session: SessionIndex, spawns: &[Spawn]) {
        let tree = self.tree;
        for limit in self.budgets.limits_in(&tree.sessions[session].location(), Rule::SpawnsPerMinute, None) {
            let mut next = 0;
            while let Some(&Spawn { time, .. }) = spawns.get(next) {
                let recent = next + 1 - spawns.partition_point(|spawn| spawn.time <= time - MINUTE);
                if Amount::Count(recent) <= limit.amount {
                    next += 1;
                    continue;
                }
                let end = spawns.partition_point(|spawn| spawn.time < time + MINUTE);
                let excess = Excess::spawns(tree, recent, &spawns[next..end]);
                self.add(Rule::SpawnsPerMinute, limit, Subject::Session, session, excess);
                next = end;
            }
        }
    }

    fn check(&mut self, rule: Rule, subject: Subject, session: SessionIndex, past: impl Fn(Limit) -> Option<Excess>) {
        let agent_type = subject.agent(self.tree).map(|agent| &*agent.agent_type);
        for limit in self.budgets.limits_in(&self.tree.sessions[session].location(), rule, agent_type) {
            let limit = raised(subject.key(self.tree, session), rule, limit, self.allowances);
            if let Some(excess) = past(limit) {
                self.add(rule, limit, subject, session, excess);
            }
        }
    }

    fn add(&mut self, rule: Rule, limit: Limit, subject: Subject, session: SessionIndex, past: Excess) {
        let mut key = subject.key(self.tree, session);
        if rule == Rule::SpawnsPerMinute {
            // A session can have several, so they are numbered. Their times would not do as keys: a burst's files are
            // read in any order, which moves `time` a little.
            let same = |other: &&Breach| {
                (other.rule, other.action, other.limit, other.session) == (rule, limit.action, limit.amount, session)
            };
            key = key.and(self.found.iter().filter(same).count() as u64);
        }
        self.found.push(past.breach(key, rule, limit, subject, session));
    }
}

impl Excess {
    fn breach(self, subject_key: Key, rule: Rule, limit: Limit, subject: Subject, session: SessionIndex) -> Breach {
        let (key, Limit { action, amount: limit, is_instant, project }) = (key_of(subject_key, rule, limit), limit);
        let Excess { reached, spent, time, latest, rounds, turns } = self;
        Breach {
            key,
            cause: key,
            rule,
            action,
            is_instant,
            project,
            subject,
            session,
            limit,
            reached,
            spent,
            time,
            latest,
            rounds,
            turns,
        }
    }

    /// `passing` is given all calls at and below `roots`, and finds the time and the figure of the breach.
    fn of_spend(
        tree: &Tree,
        roots: &[Owner],
        spent: Option<Money>,
        known: Known,
        passing: impl FnOnce(&mut [&Call]) -> Option<(Time, Amount)>,
    ) -> Option<Excess> {
        let turns = roots.iter().map(|&root| tree.turn_of(root)).collect();
        let latest = roots.iter().map(|&root| tree.work(root).tree_end).max()?;
        let (rounds, (time, reached)) = match known {
            Known::Settled => return None,
            Known::Tripped(time, reached) => {
                (with_all_started(tree, roots.iter().copied(), may_be_busy), (time, reached))
            }
            Known::Nothing => {
                let rounds = with_all_started(tree, roots.iter().copied(), |_| true);
                let own_turns = roots.iter().copied().filter(|root| matches!(root, Owner::Turn(_)));
                let owners = own_turns.chain(rounds.iter().copied().map(Owner::Round));
                let mut calls: Vec<&Call> = owners.flat_map(|owner| tree.calls_of(tree.work(owner))).collect();
                (rounds, passing(&mut calls)?)
            }
        };
        Some(Excess { reached, spent, time, latest, rounds, turns })
    }

    /// The first of `extra` went past the limit, and a ban would have prevented the others.
    fn spawns(tree: &Tree, reached: usize, extra: &[Spawn]) -> Excess {
        Excess {
            reached: Amount::Count(reached),
            spent: None,
            time: extra[0].time,
            latest: extra[extra.len() - 1].time,
            rounds: with_all_started(tree, extra[1..].iter().map(|spawn| Owner::Round(spawn.round)), |_| true),
            turns: turns_of(tree, extra.iter().map(|spawn| spawn.round)),
        }
    }
}

/// Stored in the ledger and in orders, so how it is derived must not change. That is why it writes the limit itself:
/// how amounts are shown may change.
fn key_of(subject: Key, rule: Rule, limit: Limit) -> Key {
    let amount = match limit.amount {
        Amount::Usd(money) if money.usd() < 1.0 => format!("${:.4}", money.usd()),
        Amount::Usd(money) => format!("${:.2}", money.usd()),
        Amount::Count(count) => count.to_string(),
        Amount::Percent(percent) => format!("{percent}%"),
    };
    let key = subject.with(rule.name()).with(limit.action.name()).with(amount);
    limit.project.map_or(key, |project| key.and(project.0.0))
}

fn turns_of(tree: &Tree, rounds: impl Iterator<Item = RoundIndex>) -> Vec<TurnIndex> {
    rounds.map(|round| tree.rounds[round].turn).sorted_unstable().dedup().collect()
}

/// The rounds beyond the number that `limit` allows. `None` if there are none.
fn past_count<T>(all: &[T], limit: Amount) -> Option<&[T]> {
    let Amount::Count(allowed) = limit else { return None };
    all.get(allowed..).filter(|extra| !extra.is_empty())
}

/// The first round of an agent. Spawns sort oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Spawn {
    time: Time,
    round: RoundIndex,
}

fn spawns(tree: &Tree, rounds: &[RoundIndex]) -> Vec<Spawn> {
    let first_rounds = rounds.iter().copied().filter(|&round| tree.rounds[round].is_spawn());
    first_rounds.map(|round| Spawn { time: tree.rounds[round].work.start, round }).sorted().collect()
}

/// The rounds at and below `roots`, each once, and without the branches that are not `wanted`. A round comes before
/// the rounds that it started.
fn with_all_started(
    tree: &Tree,
    roots: impl Iterator<Item = Owner>,
    wanted: impl Fn(&Work) -> bool,
) -> Vec<RoundIndex> {
    let (mut rounds, mut expanded) = (Vec::new(), Set::default());
    let mut pending: Vec<Owner> = roots.collect();
    while let Some(owner) = pending.pop() {
        let work = tree.work(owner);
        if wanted(work) {
            rounds.extend(if let Owner::Round(round) = owner { Some(round) } else { None });
            // One root can lie below another.
            if !work.started.is_empty() && expanded.insert(owner) {
                pending.extend(work.started.iter().copied().map(Owner::Round));
            }
        }
    }
    rounds.into_iter().sorted_unstable().dedup().collect()
}
