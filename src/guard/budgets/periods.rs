//! The budgets over all sessions: `day_usd`, `week_usd` and `month_usd`, in local time.

use std::collections::BTreeMap;

use jiff::{civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};

use super::{
    Amount, Budgets, Rule, SharedBreach, Subject,
    enforcer::RECENT,
    misdating::{Days, Misdating},
};
use crate::{
    engine::history::{Spender, Summary},
    guard::{
        Orders,
        costs::{call_cost, own_cost},
        orders::{CLOCK, Note},
    },
    model::{
        pricing::cost_or_stand_in,
        tree::{BySession, Location, Owner, Session, Tree},
        units::{Key, Map, Money, Period, Str, Time, Window},
    },
    view::sum_by,
};

/// What each session has spent on each day that a current period covers.
pub struct PeriodSpend {
    zone: TimeZone,
    orders: Orders,
    /// The start of the longest period that it was loaded for.
    pub earliest: Time,
    sessions: Map<Str, SessionSpend>,
    /// The day on which each session's tree was last seen, and the session's cost then.
    seen: Map<Str, (Window, Money)>,
    misdating: Misdating,
}

struct SessionSpend {
    location: Location,
    days: Days,
}

/// A session's calls that are dated before the day on which it began, since the clock was set back. A summary has them
/// on those days, so they are noted for the processes that see only that.
#[derive(PartialEq, Serialize, Deserialize)]
struct Backdated {
    first_midnight: Time,
    /// Their cost, by the midnight that begins the day on which they count.
    days: Vec<(Time, Money)>,
}

/// A period's spend, as it is noted for the pane, which sees only one session.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct PeriodFigure {
    pub rule: String,
    pub project: Option<Key>,
    pub subject: Key,
    pub until: Time,
    pub spent: Money,
}

/// One call, or those of an hour, for [`crossings`].
#[derive(Clone)]
pub struct Payment {
    pub time: Time,
    pub cost: Money,
    pub location: Location,
}

/// The call with which all sessions together went past a period's budget.
pub struct Crossing {
    pub breach: SharedBreach,
    pub time: Time,
}

impl PeriodSpend {
    /// The summaries must have been split into days in this same `zone`.
    pub fn new(summaries: &[Summary], earliest: Time, orders: Orders, zone: TimeZone, now: Time) -> PeriodSpend {
        let (sessions, seen, misdating) = Default::default();
        let mut spending = PeriodSpend { earliest, zone, orders, sessions, seen, misdating };
        for session in summaries {
            let sums = sum_by(std::slice::from_ref(session), |_, share| (share.day(), &share.model, share.spender()));
            for ((date, model, _), bill) in sums.into_iter().filter(|((.., spender), _)| *spender != Spender::Remainder)
            {
                spending.add(&session.id, || session.location(), date, cost_or_stand_in(model, &bill.spend));
            }
        }
        for summary @ Summary { id, .. } in summaries.iter().filter(|session| session.end >= earliest) {
            let Some(backdated) = spending.orders.read_note::<Backdated>(id, Note::Backdated) else { continue };
            let first_day = spending.date(backdated.first_midnight);
            if let Some(session) = spending.sessions.get_mut(id) {
                session.days.retain(|&date, _| date >= first_day);
            }
            for (midnight, cost) in backdated.days {
                spending.add(id, || summary.location(), spending.date(midnight), cost);
            }
        }
        spending.correct_dates(summaries.iter().map(|session| &session.id), &[], now);
        spending
    }

    /// Brings the spend of the tree's sessions up to date. It must be shown each change of the tree.
    pub fn update(&mut self, tree: &Tree, now: Time) {
        let today = Period::Day.around(now, &self.zone);
        match self.rises_of_today(tree, today) {
            Some(rises) => (tree.sessions.iter().zip(rises))
                .for_each(|(session, rise)| self.add(&session.id, || session.location(), self.date(now), rise)),
            None => self.add_up(tree, now),
        }
        self.seen.extend(tree.sessions.iter().map(|session| (session.id.clone(), (today, session.cost()))));
    }

    /// What each session has spent since its tree was last seen. `None` unless all of that is plainly today's.
    fn rises_of_today(&self, tree: &Tree, today: Window) -> Option<Vec<Money>> {
        let is_todays = |(&owner, &first_changed)| {
            let work = tree.work(owner);
            let calls = &tree.calls[tree.since_call(work, first_changed).0];
            calls.is_empty() || (today.contains(work.end) && calls.iter().all(|call| today.contains(call.time)))
        };
        let has_only_grown = !tree.changes.is_whole && !tree.changes.has_removals;
        let date = self.date(today.since);
        let is_clock_right = tree.sessions.iter().all(|session| self.misdating.leaves_alone(&session.id, date));
        (has_only_grown && is_clock_right && tree.unpriced.is_empty() && tree.changes.works.iter().all(is_todays))
            .then_some(())?;
        let rise = |session: &Session| {
            let &(day, before) = self.seen.get(&session.id)?;
            (day == today && before <= session.cost()).then(|| session.cost() - before)
        };
        tree.sessions.iter().map(rise).collect()
    }

    /// Replaces what is known of the tree's sessions.
    fn add_up(&mut self, tree: &Tree, now: Time) {
        tree.sessions.iter().for_each(|session| _ = self.sessions.remove(&session.id));
        // Single calls are added up only in work that runs across midnight.
        let mut day = Period::Day.around(now, &self.zone);
        let mut midnight_before = |time: Time| {
            if !day.contains(time) {
                day = Period::Day.around(time, &self.zone);
            }
            day.since
        };
        let first_midnights: BySession<Time> =
            tree.sessions.iter().map(|session| midnight_before(beginning(tree, session).min(now))).collect();
        let (mut sums, mut backdated) = (BTreeMap::new(), BTreeMap::new());
        for owner in tree.owners() {
            let (work, session) = (tree.work(owner), tree.session_of(tree.party(owner)));
            let is_backdated = |time: Time| time < first_midnights[session];
            let start = if is_backdated(work.start) { last_right_time(tree, owner, is_backdated) } else { work.start };
            if work.end.max(start) < self.earliest && !self.misdating.has_begun_in_gap(&tree.sessions[session].id) {
                continue;
            }
            let mut add = |midnight: Time, cost: Money| *sums.entry((session, midnight)).or_default() += cost;
            let midnight = midnight_before(work.end.max(start));
            if start >= midnight && !tree.calls_of(work).any(|call| is_backdated(call.time)) {
                add(midnight, own_cost(tree, work));
                continue;
            }
            // A call that is dated before an earlier one was made while the clock was set back.
            let mut latest = start;
            for call in tree.calls_of(work) {
                latest = latest.max(call.time);
                let (midnight, cost) = (midnight_before(latest), call_cost(call));
                add(midnight, cost);
                if is_backdated(call.time) {
                    let days: &mut BTreeMap<Time, Money> = backdated.entry(session).or_default();
                    *days.entry(midnight).or_default() += cost;
                }
            }
        }
        for (session, days) in backdated {
            let found = Backdated { first_midnight: first_midnights[session], days: days.into_iter().collect() };
            let id = &tree.sessions[session].id;
            if self.orders.read_note(id, Note::Backdated).as_ref() != Some(&found) {
                // They count in this process all the same.
                let _ = self.orders.write_note(id, Note::Backdated, &found);
            }
        }
        for ((session, midnight), cost) in sums {
            self.add(&tree.sessions[session].id, || tree.sessions[session].location(), self.date(midnight), cost);
        }
        let is_new =
            |session: &&Session| session.end >= now - RECENT && self.date(beginning(tree, session)) == self.date(now);
        let new: Vec<&Str> = tree.sessions.iter().filter(is_new).map(|session| &session.id).collect();
        self.correct_dates(tree.sessions.iter().map(|session| &session.id), &new, now);
    }

    /// Each limit with its period's spend, whether that is past it or not.
    pub fn figures(&self, budgets: &Budgets, now: Time) -> impl Iterator<Item = SharedBreach> {
        Rule::PERIODS.into_iter().filter(|&(rule, _)| budgets.has(rule)).flat_map(move |(rule, period)| {
            let period = period.around(now, &self.zone);
            let dates = self.date(period.since)..self.date(period.until);
            budgets.limits(rule, None).map(move |limit| {
                let sessions = self.sessions.values().filter(|session| limit.holds_in(&session.location));
                let spent = sessions.flat_map(|session| session.days.range(dates.clone())).map(|(_, &cost)| cost).sum();
                SharedBreach { rule, limit, subject: Subject::Period(period), reached: Amount::Usd(spent) }
            })
        })
    }

    /// Call it once after these sessions have been added up anew. The `new` ones have begun today.
    fn correct_dates<'s>(&mut self, ids: impl Iterator<Item = &'s Str>, new: &[&Str], now: Time) {
        let (today, first) = (self.date(now), self.date(self.earliest));
        let before = self.orders.read_note(CLOCK, Note::Misdating).unwrap_or_else(|| self.misdating.clone());
        self.misdating.clone_from(&before);
        self.misdating.pass_to(today);
        for id in ids {
            let Some(session) = self.sessions.get_mut(id) else { continue };
            self.misdating.correct(id, &mut session.days, today);
            if session.days.range(first..).next().is_none() {
                self.sessions.remove(id);
            }
        }
        new.iter().for_each(|id| self.misdating.note_beginning(id, today));
        if self.misdating != before {
            // It holds in this process all the same.
            let _ = self.orders.write_note(CLOCK, Note::Misdating, &self.misdating);
        }
    }

    fn add(&mut self, session: &Str, location: impl FnOnce() -> Location, date: Date, cost: Money) {
        let new = || SessionSpend { location: location(), days: Days::new() };
        *self.sessions.entry(session.clone()).or_insert_with(new).days.entry(date).or_default() += cost;
    }

    fn date(&self, time: Time) -> Date {
        self.zone.to_datetime(time.timestamp()).date()
    }
}

impl PeriodFigure {
    pub fn of(figure: &SharedBreach) -> Option<PeriodFigure> {
        let (Subject::Period(period), Amount::Usd(spent)) = (figure.subject, figure.reached) else { return None };
        let rule = figure.rule.name().to_owned();
        Some(PeriodFigure {
            rule,
            project: figure.limit.project.map(|project| project.0),
            subject: figure.subject_key(),
            until: period.until,
            spent,
        })
    }
}

/// The start of its first turn. The session's own `start` is its earliest time, which may be a wrong clock's.
fn beginning(tree: &Tree, session: &Session) -> Time {
    session.turns.first().map_or(session.start, |&turn| tree.turns[turn].work.start)
}

/// The end of the last turn that began before the clock was set back.
fn last_right_time(tree: &Tree, owner: Owner, is_backdated: impl Fn(Time) -> bool) -> Time {
    let own = match owner {
        Owner::Turn(turn) => turn,
        Owner::Round(round) => tree.rounds[round].turn,
    };
    let turns = tree.sessions[tree.turns[own].session].turns.iter().filter(|&&turn| turn <= own);
    let right = turns.map(|&turn| &tree.turns[turn].work).rfind(|work| !is_backdated(work.start));
    right.unwrap_or(tree.work(owner)).end
}

/// The start of the longest of the budgets' periods that hold `time`. `None` if no budget has a period.
pub fn earliest_counted(budgets: &Budgets, time: Time, zone: &TimeZone) -> Option<Time> {
    let periods = Rule::PERIODS.into_iter().filter(|&(rule, _)| budgets.has(rule));
    periods.map(|(_, period)| period.around(time, zone).since).min()
}

/// Where a history of calls, in any order, went past the periods' budgets.
pub fn crossings(mut payments: Vec<Payment>, budgets: &Budgets, zone: &TimeZone) -> Vec<Crossing> {
    payments.sort_by_key(|payment| (payment.time, payment.cost));
    let mut found = Vec::new();
    for (rule, period) in Rule::PERIODS {
        for limit in budgets.limits(rule, None) {
            let (mut current, mut spent) = (None, Money::ZERO);
            for &Payment { time, cost, .. } in payments.iter().filter(|payment| limit.holds_in(&payment.location)) {
                if !current.is_some_and(|current: Window| current.contains(time)) {
                    (current, spent) = (Some(period.around(time, zone)), Money::ZERO);
                }
                let (before, reached) = (Amount::Usd(spent), Amount::Usd(spent + cost));
                spent += cost;
                if (before..reached).contains(&limit.amount) {
                    let subject = Subject::Period(period.around(time, zone));
                    found.push(Crossing { breach: SharedBreach { rule, limit, subject, reached }, time });
                }
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Time {
        text.parse::<jiff::Timestamp>().unwrap().into()
    }

    fn berlin() -> TimeZone {
        TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
    }

    #[test]
    fn periods_follow_the_local_calendar_across_a_change_of_the_clocks() {
        // Half past midnight on the Sunday on which summer time ends.
        let now = at("2026-10-24T22:30:00Z");
        for (period, since, until) in [
            (Period::Day, "2026-10-24T22:00:00Z", "2026-10-25T23:00:00Z"),
            (Period::Week, "2026-10-18T22:00:00Z", "2026-10-25T23:00:00Z"),
            (Period::Month, "2026-09-30T22:00:00Z", "2026-10-31T23:00:00Z"),
        ] {
            assert_eq!(period.around(now, &berlin()), Window { since: at(since), until: at(until) }, "{period:?}");
        }
        let budgets = toml::from_str("week_usd.warn = 1\nmonth_usd.warn = 1").unwrap();
        assert_eq!(earliest_counted(&budgets, at("2026-10-01T12:00:00Z"), &berlin()), Some(at("2026-09-27T22:00:00Z")));
    }

    #[test]
    fn each_day_begins_at_nothing_and_a_limit_is_crossed_once() {
        let times = ["05T21:59", "05T22:00", "05T23:00", "06T10:00", "06T11:00", "05T10:00"];
        let payment = |time| Payment {
            time: at(&format!("2026-10-{time}:00Z")),
            cost: Money::from_usd(1.0),
            location: Location { project: "shop".into(), directory: None },
        };
        let budgets = toml::from_str("day_usd = { stop = 2 }").unwrap();
        let found = crossings(times.map(payment).into(), &budgets, &berlin());
        let found: Vec<_> = found.iter().map(|crossing| (crossing.time, crossing.breach.reached)).collect();
        assert_eq!(found, [(at("2026-10-06T10:00:00Z"), Amount::Usd(Money::from_usd(3.0)))]);
    }
}
