//! What Claude Code counted beyond the calls. Tokens are reconciled and then priced, so that other prices than
//! Claude Code's do not show as a remainder.

use std::iter::successors;

use super::{
    Balance, Facts, Remainder, Tree, arrange::Arrangement, conversations::Conversations, endings::next_line,
    pricer::Pricer, stretch::Stretches, tallies::Tallies,
};
use crate::model::{
    fact::Total,
    units::{Key, Money, Time},
};

/// A total, and the time of the line before it.
type Written = (Time, Total);

pub fn add<'f>(
    facts: &'f Facts,
    pricer: &mut Pricer<'_, 'f>,
    stretches: &Stretches<'f>,
    placed: &Arrangement,
    tree: &mut Tree,
) {
    for (session, known) in facts.sessions.iter().enumerate() {
        // A total goes on across resumes, from the same moment.
        let mut written: Vec<&Written> = known.totals.iter().collect();
        written.sort_by_key(|(after, total)| (total.since, *after, Money::from_usd(total.usd)));
        let teammate = placed.agents[pricer.conversations.leads[session]];
        let home = teammate.map_or(session, |teammate| tree.agents[teammate].session);
        let mut earlier_until = Time(i64::MIN);
        for series in written.chunk_by(|one, other| one.1.since == other.1.since) {
            let (after, total) = series[series.len() - 1];
            let (left, mut balance) = reconcile(facts, pricer, stretches, session, series, earlier_until);
            earlier_until = next_line(pricer.conversations, session, *after);
            let time = Some(left.last.max(*after)).filter(|&time| time != Time(0)).unwrap_or(total.since);
            for (model, left) in left.models {
                let cost = pricer.prices.tally(&model, left);
                balance.ours += cost;
                if (left.tokens.total() > 0 || left.web_searches > 0) && tree.window.contains(time) {
                    let (key, priced) = (Key::of(&known.id).and(total.since.0 as u64), pricer.prices.knows(&model));
                    tree.unpriced.extend((!priced).then(|| model.clone()));
                    let tokens = left.tokens;
                    tree.remainders.push(Remainder { key, session: home, time, model, tokens, cost, priced });
                }
            }
            let sum = tree.sessions[home].balance.get_or_insert_default();
            *sum = Balance { theirs: sum.theirs + balance.theirs, ours: sum.ours + balance.ours };
        }
    }
}

/// What is left of a series of totals, and the session's own dollars in the last. An earlier series covers the session
/// up to `earlier_until`.
fn reconcile<'f>(
    facts: &'f Facts,
    pricer: &mut Pricer<'_, 'f>,
    stretches: &Stretches<'f>,
    session: usize,
    series: &[&'f Written],
    earlier_until: Time,
) -> (Tallies, Balance) {
    let (conversations, (after, last)) = (pricer.conversations, series[series.len() - 1]);
    let inherited = inherited(facts, conversations, session, last);
    let originals: Vec<usize> = successors(conversations.forked_from[session], |&fork| conversations.forked_from[fork])
        .take(facts.sessions.len())
        .collect();
    let uninherited = inherited.map_or(last.since, |(after, _)| next_line(conversations, originals[0], *after))
        ..conversations.began[session];
    // Claude Code counts from `since`, unless the clock was set back and no line bears that out.
    let since = if last.since <= *after { last.since } else { Time(0) };
    let ends: Vec<Time> = series.iter().map(|(after, _)| next_line(conversations, session, *after)).collect();

    let mut added: Vec<Tallies> = series.iter().map(|_| Tallies::default()).collect();
    let [mut before, mut copied] = [(); 2].map(|()| Tallies::default());
    for (call, &(heard, written_under)) in stretches.calls.iter().zip(&stretches.records) {
        let tallies = match written_under == session {
            true if since <= call.time => added.get_mut(ends.partition_point(|&end| end <= call.time)),
            true => Some(&mut before).filter(|_| earlier_until <= call.time),
            false => {
                Some(&mut copied).filter(|_| uninherited.contains(&call.time) && originals.contains(&written_under))
            }
        };
        let Some(tallies) = tallies else { continue };
        tallies.add(call.model.clone(), call.counts.tally(heard.usage.web_searches));
        for (advisor, counts) in heard.usage.iterations.iter().flat_map(|iterations| &iterations.advisors) {
            tallies.add(pricer.name(advisor), counts.tally(0));
        }
        (tallies.cost, tallies.last) = (tallies.cost + call.cost, tallies.last.max(call.end));
    }

    let (mut own, mut most_left, mut balance) = (Tallies::default(), Tallies::default(), Balance::default());
    for ((_, total), added) in series.iter().copied().zip(&added) {
        own.merge(added, u64::saturating_add);
        let mut left = tallies_of(total, pricer);
        inherited.iter().for_each(|(_, total)| left.take(&tallies_of(total, pricer)));
        left.take_under_any_name(&own, |name| !name.starts_with("claude-") || !pricer.prices.knows(name));
        let theirs = Money::from_usd(total.usd) - Money::from_usd(inherited.map_or(0.0, |(_, total)| total.usd));
        balance = Balance { theirs, ours: own.cost };
        // Calls before `since` are a dead process's, unless the clock was set back. Those that a fork copied are in
        // the total that it inherited, unless that line is lost. If the total has room for them, they are what fills it.
        for doubtful in [&before, &copied] {
            if left.holds(doubtful) {
                left.take(doubtful);
                balance.ours += doubtful.cost;
            }
        }
        // After a crash a total goes on without the dead process's calls, which must not eat what was left before.
        most_left.merge(&left, u64::max);
    }
    (Tallies { last: own.last, ..most_left }, balance)
}

fn tallies_of<'f>(total: &'f Total, pricer: &mut Pricer<'_, 'f>) -> Tallies {
    let mut tallies = Tallies::default();
    total.models.iter().for_each(|(model, tally)| tallies.add(pricer.name(model), *tally));
    tallies
}

/// A forked session starts from the last total that its original wrote before the fork.
fn inherited<'f>(
    facts: &'f Facts,
    conversations: &Conversations,
    session: usize,
    total: &Total,
) -> Option<&'f Written> {
    let totals =
        facts.sessions[conversations.forked_from[session].filter(|&original| original != session)?].totals.iter();
    let earlier = totals.filter(|(after, other)| other.since == total.since && *after <= conversations.began[session]);
    earlier.max_by_key(|(after, other)| (*after, Money::from_usd(other.usd)))
}
