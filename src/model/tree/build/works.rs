//! Fills in each turn and round from its stretches, and keeps the sums that they are part of.

use std::{collections::btree_map::Entry, ops::Range};

use super::{
    Dirty, Linked,
    arrange::Arrangement,
    costs::Costs,
    endings::Endings,
    identity,
    stops::Stops,
    stretch::{Rest, Stretch},
};
use crate::model::{
    causes::Causes,
    fact::{Outcome, ToolKind},
    tree::{
        IndexRange, Owner, Reported, RoundIndex, Session, Status, StretchIndex, ToolCallIndex, ToolOutcome, Tree,
        Trigger, Work,
    },
    units::{Name, Time},
};

pub fn fill(
    linked: Linked,
    endings: &Endings,
    placed: &Arrangement,
    costs: &Costs,
    stops: &mut Stops,
    tree: &mut Tree,
    dirty: &mut Dirty,
) {
    for (conversation, from) in dirty.conversations.clone() {
        let owners =
            (from.stretch..linked.stretches.all.end(conversation)).each().filter_map(|stretch| placed.owner(stretch));
        owners.for_each(|owner| dirty.mark_work(owner, from.call));
    }
    stops.update(linked.context, tree, dirty);
    for &owner in dirty.works.keys() {
        leave_sums(tree, owner);
        let extent = placed.extent(owner);
        fill_times(linked, endings, placed, tree, owner);
        let last = tree.calls[tree.work(owner).calls.clone()].iter().rfind(|call| !call.compaction);
        let (context_tokens, sum) =
            (last.map_or(0, |call| call.context_tokens.into()), costs.sum(extent.stretches.clone()));
        let work = tree.work_mut(owner);
        (work.spend, work.causes, work.context_tokens) = (sum.spend, sum.causes, context_tokens);
        let missing_calls = missing_calls(linked, endings, placed, tree, owner);
        tree.work_mut(owner).spend.missing_calls = missing_calls;
        if let Owner::Round(index) = owner {
            fill_reported(tree, index, linked.stretches.all[extent.opener].reported.as_deref());
            stops.apply(tree, index);
            if tree.rounds[index].is_spawn() {
                identity::describe(linked, tree, tree.rounds[index].agent, extent.opener);
            }
        }
        join_sums(tree, owner);
    }
}

/// Takes a turn or round out of its session's sums, before it is changed or removed.
pub fn leave_sums(tree: &mut Tree, owner: Owner) {
    let (session, work, hourly) = sums_of(tree, owner);
    *if let Owner::Turn(_) = owner { &mut session.main } else { &mut session.agents } -= work.spend;
    session.causes.remove_all(&work.causes);
    session.incomplete_works -= usize::from(leaves_bill_low(session, work));
    if let Entry::Occupied(mut hour) = hourly {
        hour.get_mut().remove_all(&work.causes);
        if hour.get().is_empty() {
            hour.remove();
        }
    }
}

fn join_sums(tree: &mut Tree, owner: Owner) {
    let (session, work, hourly) = sums_of(tree, owner);
    *if let Owner::Turn(_) = owner { &mut session.main } else { &mut session.agents } += work.spend;
    session.causes.add_all(&work.causes);
    session.incomplete_works += usize::from(leaves_bill_low(session, work));
    if !work.causes.is_empty() {
        hourly.or_default().add_all(&work.causes);
    }
}

fn sums_of(tree: &mut Tree, owner: Owner) -> (&mut Session, &Work, Entry<'_, Time, Causes>) {
    let session = tree.session_of(tree.party(owner));
    let work = match owner {
        Owner::Turn(turn) => &tree.turns[turn].work,
        Owner::Round(round) => &tree.rounds[round].work,
    };
    (&mut tree.sessions[session], work, tree.hourly_causes.entry(work.hour()))
}

/// Claude Code's total makes up for calls that are partial or absent, but not for a missing price or surcharge, nor for
/// the last call of a process that was killed.
fn leaves_bill_low(session: &Session, work: &Work) -> bool {
    let spend = &work.spend;
    let died_in_a_call = work.status == Status::Abandoned && spend.missing_calls + spend.partial_calls > 0;
    spend.unpriced_tokens > 0
        || spend.underpriced_calls > 0
        || died_in_a_call
        || (spend.is_incomplete() && session.counted_until < Some(work.start))
}

fn fill_times(linked: Linked, endings: &Endings, placed: &Arrangement, tree: &mut Tree, owner: Owner) {
    let (all, extent) = (&linked.stretches.all, placed.extent(owner));
    let (opener, own) = (&all[extent.opener], &all[extent.stretches.clone()]);
    let work = match owner {
        Owner::Turn(turn) => &mut tree.turns[turn].work,
        Owner::Round(round) => &mut tree.rounds[round].work,
    };
    work.opening =
        opener.opening.as_ref().filter(|_| extent.stretches.contains(&extent.opener)).map(|&(_, place)| place);
    (work.start, work.end, work.calls, work.tools) = (opener.start, opener.start, Range::default(), Range::default());
    (work.status, work.ending, work.at_turn_limit) = (Status::Completed, None, false);
    work.stretches.clear();
    work.absent_workflows.clear();
    for (index, stretch) in extent.stretches.each().zip(own).filter(|&(index, stretch)| endings.is_work(stretch, index))
    {
        let ending = &endings.of[index];
        // A stretch without an opening line began with its first call's request.
        let first_call = stretch.opening.is_none().then(|| tree.calls[stretch.calls.clone()].first()).flatten();
        let start = first_call.map_or(stretch.start, |call| call.start.min(stretch.start));
        if work.stretches.is_empty() {
            (work.calls.start, work.tools.start, work.start) =
                (stretch.calls.start, stretch.tools.start, work.start.min(start));
        }
        (work.calls.end, work.tools.end, work.end) = (stretch.calls.end, stretch.tools.end, work.end.max(ending.end));
        work.stretches.push((start, ending.end));
        work.absent_workflows.extend_from_slice(&ending.absent_workflows);
        if stretch.trigger != Trigger::Compaction || work.stretches.len() == 1 {
            (work.status, work.ending, work.at_turn_limit) = (ending.status, stretch.ending, ending.at_turn_limit);
        }
    }
}

/// The calls that were cut off before their first line, that an echo leaves out, or that unnamed agents made.
fn missing_calls(linked: Linked, endings: &Endings, placed: &Arrangement, tree: &Tree, owner: Owner) -> u64 {
    let work = tree.work(owner);
    if !tree.window.overlaps(work.start, work.end) {
        return 0;
    }
    let is_echo = tree.round(owner).is_some_and(|round| round.is_echo);
    let lacks_last_call = |&index: &StretchIndex| {
        let stretch = &linked.stretches.all[index];
        let was_cut_off = matches!(endings.of[index].status, Status::Stopped | Status::Abandoned);
        endings.is_work(stretch, index)
            && (is_echo
                || (was_cut_off && (awaited_model(tree, stretch) || awaited_unknown_agent(linked, tree, stretch))))
    };
    let of_workflows: u64 = work.absent_workflows.iter().map(|run| u64::from(run.agents.unwrap_or(1))).sum();
    of_workflows + placed.extent(owner).stretches.each().filter(lacks_last_call).count() as u64
}

/// Whether it ended while it waited for an agent of which nothing is known.
fn awaited_unknown_agent(linked: Linked, tree: &Tree, stretch: &Stretch) -> bool {
    let is_unanswered =
        |&tool: &ToolCallIndex| tree.tools[tool].kind == ToolKind::Spawn && tree.tools[tool].outcome.is_none();
    stretch.tools.each().filter(is_unanswered).any(|tool| linked.links.started_by(tool).is_empty())
}

/// Whether a request was under way when the stretch ended: it had no reply yet, or all its tools had done their work.
fn awaited_model(tree: &Tree, stretch: &Stretch) -> bool {
    let could_ask =
        stretch.reported.is_none() && !stretch.ended_by_hook && stretch.rest != Rest::Ended(Outcome::Completed);
    let Some(last) = stretch.calls.each().next_back() else { return could_ask };
    let mut tools = tree.tools[stretch.tools.clone()].iter().rev().take_while(|tool| tool.call == last).peekable();
    could_ask && tools.peek().is_some() && tools.all(|tool| tool.outcome == Some(ToolOutcome::Ok))
}

fn fill_reported(tree: &mut Tree, round: RoundIndex, reported: Option<&Reported>) {
    let round = &mut tree.rounds[round];
    round.work.spend.absent_rounds =
        u64::from(reported.is_some() && tree.window.overlaps(round.work.start, round.work.end));
    round.work.context_tokens =
        reported.and_then(|reported| reported.context_tokens).unwrap_or(round.work.context_tokens);
    round.reported = reported.map(|reported| {
        let model = reported.model.as_ref().map(|model| Name::new(tree.prices.name(model)));
        Box::new(Reported { model, ..reported.clone() })
    });
}
