//! Tries the budgets on history: where they would have tripped, and what was spent afterwards.

use std::time::Duration;

use anyhow::Result;
use derive_more::AddAssign;
use jiff::tz::TimeZone;

use super::{
    Action, Breach, Budgets, Subject,
    breach::Known,
    breaches,
    periods::{Crossing, Payment, crossings, earliest_counted},
};
use crate::{
    engine::history::{History, Summary},
    guard::costs::call_cost,
    model::{
        tree::{Call, CallIndex, Tree},
        units::{Key, Map, Set, Spend, Str, Time, Window},
    },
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
        let mut crossings = past_crossings(&whole, sessions, budgets)?;
        crossings.retain(|crossing| window.contains(crossing.time));
        let ids: Set<&str> = sessions.iter().map(|session| &*session.id).collect();
        let digest = |tree: &Tree| {
            let mut found = breaches(tree, budgets);
            found.extend(crossings.iter().flat_map(|crossing| crossing.in_sessions(tree)));
            found.retain(|breach| ids.contains(&*tree.sessions[breach.session].id) && window.contains(breach.time));
            Backtest::of_tree(tree, found)
        };
        let (mut all, mut by_cause) = (Backtest::default(), Map::<Key, PastTrip>::default());
        whole.digest(Summary::families(sessions), digest, |_, some| {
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
    /// One breach for each session that made the crossing call, or a later one within the period.
    fn in_sessions(&self, tree: &Tree) -> Vec<Breach> {
        let until = self.breach.subject.until().unwrap_or(Time::NEVER);
        if tree.sessions.iter().all(|session| session.end < self.time || session.start >= until) {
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

/// Where the period budgets were passed. Every session counts towards them, also those that the report leaves out.
fn past_crossings(whole: &History, sessions: &[Summary], budgets: &Budgets) -> Result<Vec<Crossing>> {
    let (zone, first) = (TimeZone::system(), sessions.iter().map(|session| session.start).min());
    let Some(earliest) = first.and_then(|first| earliest_counted(budgets, first, &zone)) else { return Ok(Vec::new()) };
    let (mut all, mut payments) = (whole.summaries()?, Vec::new());
    all.retain(|session| session.end >= earliest);
    let digest = |tree: &Tree| -> Vec<Payment> {
        let of_work = |owner| {
            let project = &tree.sessions[tree.session_of(tree.party(owner))].project;
            let payment = |call: &Call| Payment { time: call.time, cost: call_cost(call), project: project.clone() };
            tree.calls_of(tree.work(owner)).map(payment)
        };
        tree.owners().flat_map(of_work).collect()
    };
    whole.digest(Summary::families(&all), digest, |_, some| payments.extend(some))?;
    Ok(crossings(payments, budgets, &zone))
}

fn spend(tree: &Tree, calls: impl IntoIterator<Item = CallIndex>) -> Spend {
    calls.into_iter().map(|call| tree.calls[call].spend()).sum()
}
