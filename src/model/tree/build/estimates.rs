//! Estimates the side calls of a session that has no total yet, from the running total that its coding agent shows.
//!
//! That figure is in dollars at the coding agent's own prices. Where the calls that it covers are in doubt, the estimate
//! errs low. The session's total replaces it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Dirty, Linked, stretch::CallOrigin};
use crate::model::{
    fact::Tally,
    pricing::{Endpoint, Prices, Terms},
    tree::{Basis, Call, ESTIMATED, LEAST_ESTIMATE, QUARTER, Remainder, SessionIndex, Status, Tree},
    units::{Key, Money, Name, Time},
};

#[derive(Default)]
pub struct Estimates {
    /// How many running totals were used, and the time of the latest.
    used: usize,
    latest: Time,
}

/// A moment from which a running total's rise can be set against the calls.
#[derive(Clone, Copy)]
struct Baseline {
    time: Time,
    total: Money,
}

/// What one estimate covers. It follows from the transcripts alone, so a store that never saw the running totals can
/// say that another store's estimate has been replaced.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Period {
    /// When the session's last total before it was written.
    after_total: Time,
    quarter: Time,
    /// In the rest of a quarter in which a process crashed, each call of the next process is a period, by its start.
    call: Option<Time>,
}

impl Period {
    /// Of the call that began at `start`.
    fn of(linked: Linked, session: SessionIndex, start: Time) -> Period {
        let total = linked.facts.sessions[session].totals.iter().rfind(|written| written.after < start);
        Period {
            after_total: total.map_or(Time::MIN, |written| written.after),
            quarter: start.floor(QUARTER),
            call: None,
        }
    }

    fn empty(self, linked: Linked, session: SessionIndex, basis: Basis) -> Remainder {
        let key = self.key(&linked.facts.sessions[session].id);
        Remainder::empty(key, session, self.quarter, Name::new(ESTIMATED.into()), basis)
    }

    fn key(self, session: &str) -> Key {
        let key = Key::of(session).with(ESTIMATED).and(self.after_total.0 as u64).and(self.quarter.0 as u64);
        self.call.map_or(key, |start| key.and(start.0 as u64))
    }
}

/// Adds an empty remainder for each estimate that the session's totals replace.
pub fn add_replaced(linked: Linked, tree: &mut Tree, session: SessionIndex) {
    let (known, basis) = (&linked.facts.sessions[session], Basis::Total { unexplained: 0 });
    let starts = calls_under(linked, tree, session).map(|(call, _)| call.start);
    let (covered, crashed): (Vec<Time>, Vec<Time>) = starts.partition(|&start| is_covered(linked, session, start));
    let crashed: BTreeSet<Period> = crashed.into_iter().map(|start| Period::of(linked, session, start)).collect();
    let replaced = covered.into_iter().map(|start| {
        let period = Period::of(linked, session, start);
        Period { call: crashed.contains(&period).then_some(start), ..period }
    });
    for period in replaced.collect::<BTreeSet<Period>>() {
        let empty = period.empty(linked, session, basis);
        // A fork's total also holds what was estimated for its original.
        let is_copied = Some(period.quarter) <= known.copied_until;
        let missing = known.copied_from.iter().filter(|original| is_copied && !linked.facts.has_session(original));
        tree.empty_remainders.extend(missing.map(|original| Remainder { key: period.key(original), ..empty.clone() }));
        tree.empty_remainders.push(empty);
    }
}

impl Estimates {
    pub fn update(&mut self, linked: Linked, tree: &mut Tree, dirty: &Dirty) {
        for (session, known) in tree.sessions.iter_mut().zip(&linked.facts.sessions) {
            session.running_total = known.running_totals.last_key_value().map(|(&time, &total)| (time, total));
        }
        // A running total can hold calls of running work that have not reached the disk.
        let running = tree.open.iter().map(|&owner| tree.work(owner)).filter(|work| work.status == Status::Running);
        let until = running.filter_map(|work| Some(work.stretches.last()?.0)).min().unwrap_or(Time::NEVER);
        let usable = |session: SessionIndex| linked.facts.sessions[session].running_totals.range(..until);
        let used = tree.sessions.keys().map(|session| usable(session).count()).sum();
        let has_earlier_change = || {
            dirty.works.iter().any(|(&owner, &first)| {
                tree.calls[tree.since_call(tree.work(owner), first).0]
                    .first()
                    .is_some_and(|call| call.start <= self.latest)
            })
        };
        if used == self.used && (used == 0 || !has_earlier_change()) {
            return;
        }
        let latest = tree.sessions.keys().filter_map(|session| Some(*usable(session).next_back()?.0)).max();
        (self.used, self.latest) = (used, latest.unwrap_or_default());

        for list in [&mut tree.remainders, &mut tree.empty_remainders] {
            list.retain(|left| !matches!(left.basis, Basis::RunningTotal(_)));
        }
        for session in tree.sessions.keys() {
            let totals = usable(session).map(|(&time, &total)| (time, total));
            for estimate in estimates(linked, tree, session, totals).into_values() {
                if estimate.cost == Money::ZERO {
                    tree.empty_remainders.push(estimate);
                } else if tree.window.contains(estimate.time) {
                    tree.remainders.push(estimate);
                }
            }
        }
    }
}

/// By how much the running totals rise beyond the calls, at our prices. Each rise is dated by the call before it, since
/// an idle status line can show the same total days later. It also holds the side calls of any periods since the last
/// rise, and those get an empty estimate.
fn estimates(
    linked: Linked,
    tree: &Tree,
    session: SessionIndex,
    running_totals: impl Iterator<Item = (Time, Money)>,
) -> BTreeMap<Period, Remainder> {
    let mut running_totals = running_totals.filter(|&(time, _)| !is_covered(linked, session, time)).peekable();
    let mut estimates = BTreeMap::new();
    if running_totals.peek().is_none() {
        return estimates;
    }
    let Some(costs) = CostsSoFar::of(linked, tree, session) else { return estimates };
    let (mut from, mut last_total, mut found) =
        (Baseline { time: Time::MIN, total: Money::ZERO }, Money::ZERO, Money::ZERO);
    let (mut last_rise, mut last_time, mut crash) = (Time::MIN, Time::MIN, None);
    for (time, total) in running_totals {
        if let Some(written) = last_written(linked, session, time).filter(|written| written.time > from.time) {
            (from, last_total, found) = (written, Money::ZERO, Money::ZERO);
        }
        // A total that falls is a new process's. One that comes before any call shows what the session began with, and
        // so must the first of a fork whose original is missing.
        let is_first_of_fork = from.time == Time::MIN && linked.facts.lacks_original(session);
        // Only without an earlier total does a new process count from a moment of its own.
        if total < last_total && last_written(linked, session, time).is_none() && !linked.facts.lacks_original(session)
        {
            crash = costs.begun_by(last_time).last().map(|&(start, ..)| start.floor(QUARTER));
        }
        let period_of = |start: Time| {
            let period = Period::of(linked, session, start);
            Period { call: (crash == Some(period.quarter)).then_some(start), ..period }
        };
        if total < last_total || costs.begun_by(time).is_empty() || is_first_of_fork {
            (from, found) = (Baseline { time, total }, Money::ZERO);
        }
        (last_total, last_time) = (total, time);
        let (theirs, ours) = costs.between(from.time, time);
        let rise = total - from.total - theirs - found;
        let last_call = costs.begun_by(time).last().map(|&(start, ..)| start).filter(|&start| start > from.time);
        let Some(last_call) = last_call.filter(|_| rise >= LEAST_ESTIMATE) else { continue };
        let (basis, calls) = (Basis::RunningTotal(time), costs.begun_by(time));
        for &(start, ..) in &calls[costs.begun_by(from.time.max(last_rise)).len()..] {
            let period = period_of(start);
            estimates.entry(period).or_insert_with(|| period.empty(linked, session, basis));
        }
        let factor = if theirs > Money::ZERO { ours.usd() / theirs.usd() } else { 1.0 };
        estimates.entry(period_of(last_call)).and_modify(|estimate| {
            (estimate.time, estimate.basis) = (last_call, basis);
            estimate.cost += Money::from_usd(rise.usd() * factor);
        });
        (found, last_rise) = (found + rise, time);
    }
    estimates
}

/// The calls that were written under the session.
fn calls_under<'a>(
    linked: Linked<'a>,
    tree: &'a Tree,
    session: SessionIndex,
) -> impl Iterator<Item = (&'a Call, &'a CallOrigin)> {
    tree.calls.iter().zip(linked.stretches.records.iter()).filter(move |(_, origin)| origin.session == session)
}

pub fn is_covered(Linked { facts, conversations, .. }: Linked, session: SessionIndex, time: Time) -> bool {
    let mut totals = facts.sessions[session].totals.iter();
    totals.any(|written| (written.total.since..conversations.next_line(session, written.after)).contains(&time))
}

/// The total that a resumed or forked session went on from.
fn last_written(Linked { facts, conversations, .. }: Linked, session: SessionIndex, time: Time) -> Option<Baseline> {
    let last_before =
        |session: SessionIndex, time: Time| facts.sessions[session].totals.iter().rfind(|written| written.after < time);
    let inherited = || last_before(conversations.forked_from[session]?, conversations.began[session]);
    let written = last_before(session, time).or_else(inherited)?;
    Some(Baseline { time: written.after, total: Money::from_usd(written.total.usd) })
}

/// By the start of each call of a session, what its calls have cost at the coding agent's prices, and at ours.
struct CostsSoFar(Vec<(Time, Money, Money)>);

impl CostsSoFar {
    /// `None` if the coding agent has had to guess a price.
    fn of(linked: Linked, tree: &Tree, session: SessionIndex) -> Option<CostsSoFar> {
        let listed = tree.prices.without_own();
        let each = calls_under(linked, tree, session).map(|(call, origin)| {
            let searches = origin.place.call(linked.facts).usage.web_searches.saturating_add(origin.tool_searches);
            Some((call.start, as_counted(&listed, call, searches)?, call.cost))
        });
        let mut sums: Vec<_> = each.collect::<Option<_>>()?;
        sums.sort_unstable();
        let mut so_far = (Money::ZERO, Money::ZERO);
        for (_, theirs, ours) in &mut sums {
            so_far = (so_far.0 + *theirs, so_far.1 + *ours);
            (*theirs, *ours) = so_far;
        }
        Some(CostsSoFar(sums))
    }

    fn begun_by(&self, time: Time) -> &[(Time, Money, Money)] {
        &self.0[..self.0.partition_point(|&(start, ..)| start <= time)]
    }

    /// Of the calls that began after `from`, up to and with `to`.
    fn between(&self, from: Time, to: Time) -> (Money, Money) {
        let [before, until] = [from, to].map(|time| self.begun_by(time).last().copied().unwrap_or_default());
        (until.1 - before.1, until.2 - before.2)
    }
}

/// A coding agent knows only today's rates, and no regional surcharge.
fn as_counted(listed: &Prices, call: &Call, searches: u16) -> Option<Money> {
    let terms = Terms { time: Time::NEVER, endpoint: Endpoint::Global, ..call.terms() };
    let own = Some(listed.charge(&call.model, call.counts, terms)).filter(|charge| charge.unpriced_tokens == 0)?;
    let runs = call.extra_runs.iter().map(|run| {
        let tally = Tally { tokens: run.spend.tokens, ..Tally::default() };
        listed.knows(&run.model).then(|| listed.tally(&run.model, tally, Terms { asked: &run.model, ..terms }))
    });
    Some(own.cost + listed.searches(searches.into(), terms) + runs.sum::<Option<Money>>()?)
}
