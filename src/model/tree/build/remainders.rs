//! What Claude Code counted beyond the calls. Tokens are reconciled and then priced, so that other prices than
//! Claude Code's do not show as a remainder.

use std::iter::successors;

use super::{Linked, arrange::Arrangement, estimates, pricer::Pricer, stretch::CallOrigin, tallies::Tallies};
use crate::model::{
    fact::{ServiceTier, Total},
    pricing::Terms,
    tree::{Balance, Basis, QUIET, Remainder, SessionIndex, Tree, facts::TotalRecord},
    units::{Key, Money, Str, Time},
};

/// Whose side calls a total's rise holds.
#[derive(Clone, Copy, PartialEq)]
enum Rise {
    Own,
    /// Also all that a missing original had counted before this fork of it.
    WithOriginals,
    /// The same, but an earlier fork counts the original's.
    WithOriginalsAgain,
}

/// Of a series of totals.
struct Reconciled<'t> {
    /// What is left up to each.
    left_by_total: Vec<(&'t TotalRecord, Tallies)>,
    /// The session's own dollars in the last.
    balance: Balance,
    /// The last holds less than the calls that it covers.
    is_short: bool,
}

pub fn add(linked: Linked, pricer: &mut Pricer, placed: &Arrangement, tree: &mut Tree) {
    let Linked { facts, conversations, .. } = linked;
    for (session, known) in facts.sessions.iter_enumerated() {
        // A total goes on across resumes, from the same moment.
        let mut written: Vec<&TotalRecord> = known.totals.iter().collect();
        written.sort_by_key(|TotalRecord { after, total }| (total.since, *after, Money::from_usd(total.usd)));
        let is_teammate = placed.agents.contains_key(&conversations.leads[session]);
        let home = placed.home(linked, tree, session);
        let mut earlier_until = Time::MIN;
        for series in written.chunk_by(|one, other| one.total.since == other.total.since) {
            let Reconciled { left_by_total, mut balance, is_short } =
                reconcile(linked, pricer, tree, session, series, earlier_until);
            tree.sessions[home].has_short_total |= is_short;
            let (mut before, mut time) = (Tallies::default(), Time(0));
            let mut kind = first_rise(linked, session, &series[0].total);
            for (written, left) in left_by_total {
                let rise = (std::mem::replace(&mut kind, Rise::Own), written);
                balance.ours += add_rise(linked, pricer, tree, (session, home), rise, &before, &left);
                (earlier_until, time) =
                    (conversations.next_line(session, written.after), left.last.max(dated(written)));
                before = left;
            }
            if !is_teammate {
                tree.sessions[home].counted_until =
                    Some(earlier_until.min(time + QUIET)).max(tree.sessions[home].counted_until);
            }
            let sum = tree.sessions[home].balance.get_or_insert_default();
            *sum = Balance { theirs: sum.theirs + balance.theirs, ours: sum.ours + balance.ours };
        }
        if !written.is_empty() {
            estimates::add_replaced(linked, tree, session);
        }
    }
}

/// Adds what a total leaves beyond the one before it, and returns its cost. So a resumed session's earlier side calls
/// keep their day and their key.
///
/// What a fork has inherited from a missing original goes under a key and a time that a store with the original knows
/// too: those of the first call in the total, or of the total's start if the fork lacks that call. Such a store has an
/// empty remainder under both, so that no usage record counts it again.
fn add_rise(
    linked: Linked,
    pricer: &mut Pricer,
    tree: &mut Tree,
    (session, home): (SessionIndex, SessionIndex),
    (kind, written): (Rise, &TotalRecord),
    before: &Tallies,
    left: &Tallies,
) -> Money {
    let (time, mut rises) = (dated(written), left.above(before));
    let since = written.total.since;
    let own = Key::of(&linked.facts.sessions[session].id).and(since.0 as u64).and(time.0 as u64);
    // The keys hold the total's own spelling of the model, since the config can change the name.
    let spelled = written.total.models.iter().map(|counted| (&counted.model, pricer.name(&counted.model)));
    let mut parts: Vec<_> = spelled
        .map(|(spelling, model)| {
            (own.with(spelling), spelling.as_str().into(), rises.remove(&model).unwrap_or_default(), model)
        })
        .collect();
    parts.extend(
        rises.into_iter().map(|(model, rise)| (own.with("by name").with(&*model), Str::from(&*model), rise, model)),
    );
    let calls = tree.calls.of(linked.conversations.leads[session]);
    let first = calls.iter().find(|call| call.time >= since).filter(|call| !call.is_at_compaction());
    let beginnings = [first.map(|call| (call.lasting_key, call.time)), Some((Key(since.0 as u64), since))];

    let (unexplained, mut sum) = (left.models.values().map(|left| left.tokens.total()).sum(), Money::ZERO);
    for (own, spelling, rise, model) in parts {
        let empty = |key, time, basis| Remainder::empty(key, home, time, model.clone(), basis);
        let mut inherited =
            beginnings.iter().flatten().map(|&(key, time)| (Remainder::inherited_key(key, &spelling), time));
        if kind != Rise::Own {
            tree.empty_remainders.push(empty(own, time, Basis::MissingOriginal));
        }
        let (key, dated) = match kind {
            Rise::Own => (own, time),
            Rise::WithOriginals => inherited.next().expect("the total has a start"),
            Rise::WithOriginalsAgain => continue,
        };
        let others = inherited.filter(|_| since > Time(0));
        tree.empty_remainders.extend(others.map(|(key, time)| empty(key, time, Basis::Total { unexplained: 0 })));
        let terms = terms(linked, tree, session, &model, time);
        let (cost, priced) = (pricer.prices.tally(&model, rise, terms), pricer.prices.is_priced(&model, terms));
        let remainder =
            Remainder { tokens: rise.tokens, cost, priced, ..empty(key, dated, Basis::Total { unexplained }) };
        sum += cost;
        if rise.tokens.total() == 0 && rise.web_searches == 0 {
            tree.empty_remainders.push(remainder);
        } else if tree.window.contains(dated) {
            tree.unpriced.extend((!priced).then(|| remainder.model.clone()));
            tree.remainders.push(remainder);
        }
    }
    sum
}

/// Of the first total in a series.
fn first_rise(linked @ Linked { facts, conversations, .. }: Linked, session: SessionIndex, total: &Total) -> Rise {
    let holds_originals = |fork: SessionIndex| {
        facts.lacks_original(fork)
            && facts.sessions[fork].copied_until >= Some(total.since)
            && facts.sessions[fork].totals.iter().any(|written| written.total.since == total.since)
            && inherited(linked, fork, total).is_none()
    };
    if total.since == Time(0) || !holds_originals(session) {
        return Rise::Own;
    }
    let forks = facts.sessions.keys().filter(|&fork| holds_originals(fork));
    let earliest = forks.min_by_key(|&fork| (conversations.began[fork], &facts.sessions[fork].id));
    if earliest == Some(session) { Rise::WithOriginals } else { Rise::WithOriginalsAgain }
}

/// It rests on the total's own file alone, and so is the same in every store.
fn dated(TotalRecord { after, total }: &TotalRecord) -> Time {
    if *after == Time(0) { total.since } else { *after }
}

/// An earlier series covers the session up to `earlier_until`.
fn reconcile<'t>(
    linked @ Linked { facts, conversations, stretches, .. }: Linked,
    pricer: &mut Pricer,
    tree: &Tree,
    session: SessionIndex,
    series: &[&'t TotalRecord],
    earlier_until: Time,
) -> Reconciled<'t> {
    let TotalRecord { after, total: last } = series[series.len() - 1];
    let inherited = inherited(linked, session, last);
    let originals: Vec<SessionIndex> =
        successors(conversations.forked_from[session], |&fork| conversations.forked_from[fork])
            .take(facts.sessions.len())
            .collect();
    let uninherited = inherited
        .map_or(last.since, |TotalRecord { after, .. }| conversations.next_line(originals[0], *after))
        ..conversations.began[session];
    // Claude Code counts from `since`, unless the clock was set back and no line bears that out.
    let since = if last.since <= *after { last.since } else { Time(0) };
    let ends: Vec<Time> =
        series.iter().map(|TotalRecord { after, .. }| conversations.next_line(session, *after)).collect();

    let mut added: Vec<Tallies> = series.iter().map(|_| Tallies::default()).collect();
    let [mut before, mut copied] = [(); 2].map(|()| Tallies::default());
    for (call, &CallOrigin { place, session: written_under, tool_searches, .. }) in
        tree.calls.iter().zip(stretches.records.iter())
    {
        let record = place.call(facts);
        let tallies = match written_under == session {
            true if since <= call.time => added.get_mut(ends.partition_point(|&end| end <= call.time)),
            true => Some(&mut before).filter(|_| earlier_until <= call.time),
            false => {
                Some(&mut copied).filter(|_| uninherited.contains(&call.time) && originals.contains(&written_under))
            }
        };
        let Some(tallies) = tallies else { continue };
        tallies.add(call.model.clone(), call.counts.tally(record.usage.web_searches));
        tallies.tool_searches += u64::from(tool_searches);
        for advisor in record.usage.advisors() {
            tallies.add(pricer.name(&advisor.model), advisor.counts.tally(0));
        }
        (tallies.cost, tallies.last) = (tallies.cost + call.cost, tallies.last.max(call.end));
    }

    let (mut own, mut most_left, mut balance) = (Tallies::default(), Tallies::default(), Balance::default());
    let (mut left_by_total, mut is_short) = (Vec::new(), false);
    for (written @ TotalRecord { total, .. }, added) in series.iter().copied().zip(&added) {
        own.merge(added, u64::saturating_add);
        let mut left = tallies_of(total, pricer);
        inherited.iter().for_each(|TotalRecord { total, .. }| left.take(&tallies_of(total, pricer)));
        let may_be_alias = |name: &str| !name.starts_with("claude-") || !pricer.prices.knows(name);
        is_short = left.is_short_of(&own, may_be_alias);
        left.take_under_any_name(&own, may_be_alias);
        let theirs =
            Money::from_usd(total.usd) - Money::from_usd(inherited.map_or(0.0, |TotalRecord { total, .. }| total.usd));
        balance = Balance { theirs, ours: own.cost };
        // Calls before `since` are a dead process's, unless the clock was set back. Those that a fork copied are in
        // the total that it inherited, unless that line is lost. Either kind counts as in the total if all of it fits.
        for doubtful in [&before, &copied] {
            if left.holds(doubtful) {
                left.take(doubtful);
                balance.ours += doubtful.cost;
            }
        }
        // After a crash a total goes on without the dead process's calls, which must not eat what was left before.
        most_left.merge(&left, u64::max);
        // A total is mostly written twice.
        left_by_total.pop_if(|(earlier, _): &mut (&TotalRecord, _)| earlier.after == written.after);
        left_by_total.push((written, Tallies { last: own.last, ..most_left.clone() }));
    }
    Reconciled { left_by_total, balance, is_short }
}

/// Side calls go the same way as the main conversation's last call before them.
fn terms<'a>(linked: Linked, tree: &Tree, session: SessionIndex, model: &'a str, time: Time) -> Terms<'a> {
    let last = tree.calls.of(linked.conversations.leads[session]).iter().rfind(|call| call.time <= time);
    let (endpoint, us_only) = last.map(|call| (call.endpoint, call.us_only)).unwrap_or_default();
    Terms {
        asked: model,
        time,
        coding_agent: linked.facts.sessions[session].coding_agent,
        billing: linked.facts.sessions[session].billing,
        endpoint,
        tier: ServiceTier::Standard,
        us_only,
    }
}

fn tallies_of(total: &Total, pricer: &mut Pricer) -> Tallies {
    let mut tallies = Tallies::default();
    total.models.iter().for_each(|counted| tallies.add(pricer.name(&counted.model), counted.tally));
    tallies
}

/// A forked session starts from the last total that its original wrote before the fork.
fn inherited<'f>(linked: Linked<'f>, session: SessionIndex, total: &Total) -> Option<&'f TotalRecord> {
    let Linked { facts, conversations, .. } = linked;

    let totals =
        facts.sessions[conversations.forked_from[session].filter(|&original| original != session)?].totals.iter();
    let earlier = totals.filter(|TotalRecord { after, total: other }| {
        other.since == total.since && *after <= conversations.began[session]
    });
    earlier.max_by_key(|TotalRecord { after, total: other }| (*after, Money::from_usd(other.usd)))
}
