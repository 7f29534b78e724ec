//! Tries the budgets on history: where they would have tripped, and what was spent afterwards.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use derive_more::AddAssign;
use jiff::tz::TimeZone;

use super::{
    Action, Amount, Breach, Budgets, ListedLimit, Rule, Subject,
    breach::Known,
    breaches,
    periods::{Crossing, Payment, crossings, earliest_counted},
};
use crate::{
    engine::history::{Grain, History, Spender, Summary},
    guard::costs::call_cost,
    model::{
        pricing::HOUR,
        tree::{Call, CallIndex, Tree},
        units::{Key, Map, Money, Set, Spend, Str, Time, Window},
    },
    store::FamilyId,
};

/// What the budgets would have done. In the sums, a call that came after several trips counts once.
#[derive(Default)]
pub struct Backtest {
    /// Oldest first.
    pub trips: Vec<PastTrip>,
    /// Spent by the agents that a stop or a halt would have ended or prevented.
    pub agents_after: Spend,
    /// Spent by main conversations that a halt would have ended.
    pub main_after_halt: Spend,
    /// Spent by main conversations after a stop, which would have let them go on.
    pub main_after_stop: Spend,
}

pub struct PastTrip {
    pub breach: Breach,
    /// For a budget over all sessions, the first session that worked after it was passed.
    pub session: Str,
    pub project: Str,
    pub turn: Option<usize>,
    pub round: Option<usize>,
    pub agent: Option<PastAgent>,
    pub after: SpentAfter,
}

pub struct PastAgent {
    pub id: Str,
    pub agent_type: Str,
    pub task: Option<Str>,
}

#[derive(Clone, Copy, Debug, Default, AddAssign)]
pub struct SpentAfter {
    pub agents: Spend,
    pub main: Spend,
}

impl Backtest {
    /// The trips of these sessions within the history's window.
    pub fn of(history: &History, sessions: &[Summary], budgets: &Budgets) -> Result<Backtest> {
        let window = history.context.window;
        // What was spent before the window counts towards a limit too.
        let whole = history.within(Window::ALL);
        let mut families: Map<FamilyId, Vec<Summary>> = Map::default();
        whole.each_in_window(Grain::Session, |session| families.entry(session.family).or_default().push(session))?;
        let first = sessions.iter().map(|session| session.start).min();
        let mut crossings = past_crossings(&whole, &families, first, budgets)?;
        crossings.retain(|crossing| window.contains(crossing.time));
        let mut suspects = Summary::families(sessions);
        suspects.retain(|family| {
            families.get(family).is_none_or(|sessions| {
                let is_reached = |crossing: &Crossing| sessions.iter().any(|one| crossing.reaches(one.start, one.end));
                may_pass_own_limit(sessions, budgets) || crossings.iter().any(is_reached)
            })
        });
        let ids: Set<&str> = sessions.iter().map(|session| &*session.id).collect();
        let digest = |tree: &Tree| {
            let mut found = breaches(tree, budgets);
            found.extend(crossings.iter().flat_map(|crossing| crossing.in_sessions(tree)));
            found.retain(|breach| ids.contains(&*tree.sessions[breach.session].id) && window.contains(breach.time));
            Backtest::of_tree(tree, found)
        };
        let (mut all, mut by_cause) = (Backtest::default(), Map::<Key, PastTrip>::default());
        whole.digest(suspects, digest, |_, some| {
            all.agents_after += some.agents_after;
            all.main_after_halt += some.main_after_halt;
            all.main_after_stop += some.main_after_stop;
            for trip in some.trips {
                match by_cause.get_mut(&trip.breach.cause) {
                    Some(first) => first.after += trip.after,
                    None => drop(by_cause.insert(trip.breach.cause, trip)),
                }
            }
        })?;
        all.trips = by_cause.into_values().collect();
        all.trips.sort_by_key(|trip| (trip.breach.time, trip.breach.rule, trip.breach.action, trip.breach.key));
        Ok(all)
    }

    fn of_tree(tree: &Tree, found: Vec<Breach>) -> Backtest {
        let with = |action| found.iter().filter(move |breach| breach.action == action);
        let stops = with(Action::Stop).chain(with(Action::Halt));
        let agents: Set<CallIndex> = stops.flat_map(|breach| breach.calls_after(tree)).collect();
        let [stopped, halted] = [Action::Stop, Action::Halt]
            .map(|action| with(action).flat_map(|breach| breach.main_calls_after(tree)).collect::<Set<CallIndex>>());
        Backtest {
            agents_after: spend(tree, agents),
            main_after_stop: spend(tree, stopped.difference(&halted).copied()),
            main_after_halt: spend(tree, halted),
            trips: found.into_iter().map(|breach| PastTrip::new(tree, breach)).collect(),
        }
    }
}

impl PastTrip {
    fn new(tree: &Tree, breach: Breach) -> PastTrip {
        let (session, agent) = (&tree.sessions[breach.session], breach.subject.agent(tree));
        let (turn, round) = match breach.subject {
            Subject::Round(round) => (Some(tree.rounds[round].turn), Some(tree.rounds[round].number)),
            Subject::Turn(turn) => (Some(turn), None),
            _ => (None, None),
        };
        PastTrip {
            session: session.id.clone(),
            project: session.project.clone(),
            turn: turn.map(|turn| tree.turns[turn].number),
            round,
            agent: agent.map(|agent| PastAgent {
                id: agent.id.clone(),
                agent_type: agent.agent_type.clone(),
                task: agent.description.clone(),
            }),
            after: SpentAfter {
                agents: spend(tree, breach.calls_after(tree)),
                main: spend(tree, breach.main_calls_after(tree)),
            },
            breach: Breach { rounds: Vec::new(), turns: Vec::new(), ..breach },
        }
    }
}

impl Crossing {
    /// Whether a session with these times can have worked between it and the end of its period.
    fn reaches(&self, start: Time, end: Time) -> bool {
        end >= self.time && start < self.breach.subject.until().unwrap_or(Time::NEVER)
    }

    /// One breach for each session that made the crossing call, or a later one within the period.
    fn in_sessions(&self, tree: &Tree) -> Vec<Breach> {
        if !tree.sessions.iter().any(|session| self.reaches(session.start, session.end)) {
            return Vec::new();
        }
        let mut found = self.breach.in_sessions(tree, &|_, _, _| Known::Nothing);
        found.retain_mut(|breach| {
            // The crossing call counts as work here, though not as spend after it.
            breach.time = self.time - Duration::from_millis(1);
            let has_worked = breach.calls_after(tree).chain(breach.main_calls_after(tree)).next().is_some();
            breach.time = self.time;
            has_worked
        });
        found
    }
}

/// Whether a family's totals are past any limit on a part of it. If not, its tree need not be searched.
fn may_pass_own_limit(sessions: &[Summary], budgets: &Budgets) -> bool {
    let total = |figure: fn(&Summary) -> u64| sessions.iter().map(figure).sum::<u64>();
    let has_stand_ins = total(|session| session.spend.unpriced_tokens) > 0;
    budgets.listed().any(|ListedLimit { rule, limit, .. }| {
        let count = |figure| Amount::Count(total(figure) as usize) > limit.amount;
        let cost = |figure| has_stand_ins || Amount::Usd(Money(total(figure))) > limit.amount;
        match rule {
            Rule::RoundUsd => cost(|session| session.spend_of(Spender::Agents).cost.0),
            Rule::TurnUsd | Rule::SessionUsd => cost(|session| session.spend.cost.0),
            Rule::SpawnsPerMinute | Rule::SpawnsPerTurn => count(Summary::agent_count),
            // Every other agent has at least one of the rounds.
            Rule::RoundsPerAgent => {
                count(|session| session.runs.iter().map(|runs| 1 + runs.rounds - runs.agents).sum())
            }
            Rule::DayUsd | Rule::WeekUsd | Rule::MonthUsd | Rule::LimitPercent => false,
        }
    })
}

/// Where the period budgets were passed, from the period of `first` on. Every session counts towards them, also those
/// that the report leaves out.
///
/// The shares tell in which hours that was. Only the families that worked then are taken call by call.
fn past_crossings(
    whole: &History,
    families: &Map<FamilyId, Vec<Summary>>,
    first: Option<Time>,
    budgets: &Budgets,
) -> Result<Vec<Crossing>> {
    let zone = TimeZone::system();
    let Some(earliest) = first.and_then(|first| earliest_counted(budgets, first, &zone)) else { return Ok(Vec::new()) };
    let (mut hourly, mut unsummed) = (Map::default(), Vec::new());
    for (&family, sessions) in families.iter().filter(|(_, all)| all.iter().any(|session| session.end >= earliest)) {
        match hourly_payments(sessions, &zone) {
            Some(payments) => _ = hourly.insert(family, payments),
            None => unsummed.push(family),
        }
    }
    let mut single = single_payments(whole, unsummed)?;
    let rough = crossings(hourly.values().flatten().chain(&single).cloned().collect(), budgets, &zone);
    let rough: BTreeSet<Time> = rough.iter().map(|crossing| crossing.time).collect();
    let has_crossing = |hour: &Payment| rough.range(hour.time..hour.time + HOUR).next().is_some();
    let at_work = hourly.extract_if(|_, hours| hours.iter().any(has_crossing));
    single.extend(single_payments(whole, at_work.map(|(family, _)| family).collect())?);
    Ok(crossings(hourly.into_values().flatten().chain(single).collect(), budgets, &zone))
}

/// One for each share, at the start of its hour. `None` if that is not clear, or if a call has a stand-in price, which
/// is rounded for each call.
fn hourly_payments(sessions: &[Summary], zone: &TimeZone) -> Option<Vec<Payment>> {
    let shares = sessions.iter().flat_map(|session| session.shares.iter().map(move |share| (session, share)));
    let payments = shares.filter(|(_, share)| share.has_calls()).map(|(session, share)| {
        let time = share.start(zone).filter(|_| share.spend.unpriced_tokens == 0)?;
        Some(Payment { time, cost: share.spend.cost, location: session.location() })
    });
    payments.collect()
}

/// One for each call.
fn single_payments(whole: &History, families: Vec<FamilyId>) -> Result<Vec<Payment>> {
    let digest = |tree: &Tree| -> Vec<Payment> {
        let of_work = |owner| {
            let session = &tree.sessions[tree.session_of(tree.party(owner))];
            let payment =
                |call: &Call| Payment { time: call.time, cost: call_cost(call), location: session.location() };
            tree.calls_of(tree.work(owner)).map(payment)
        };
        tree.owners().flat_map(of_work).collect()
    };
    let mut payments = Vec::new();
    whole.digest(families, digest, |_, some| payments.extend(some))?;
    Ok(payments)
}

fn spend(tree: &Tree, calls: impl IntoIterator<Item = CallIndex>) -> Spend {
    calls.into_iter().map(|call| tree.calls[call].spend()).sum()
}
