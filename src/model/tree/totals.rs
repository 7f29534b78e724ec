//! Adds up spend and time from calls to rounds, agents, turns and sessions, and decides what has closed.

use super::{Context, Owner, QUIET, Session, Status, Tree, Work, arrange::Arrangement};
use crate::model::units::{Map, Spend, Time};

pub fn add_up(tree: &mut Tree, mut placed: Arrangement, context: &Context) {
    apply_stop_orders(tree, context);
    let now = context.clock.now;
    let mut changes_at = tree.changes_at.unwrap_or(Time::NEVER);
    let mut finish = |work: &mut Work, holds_until: Time, (spend, context_tokens): (Spend, u64)| {
        (work.spend, work.context_tokens) = (spend, context_tokens);
        work.tree_cost += spend.cost;
        work.tree_incomplete |= spend.is_incomplete();
        work.tree_end = work.tree_end.max(work.end);
        work.busy |= work.status == Status::Running;
        work.closed = holds_until + QUIET <= now;
        if !work.closed {
            changes_at = changes_at.min(holds_until + QUIET);
        }
    };

    for index in (0..tree.rounds.len()).rev() {
        let mut own = own_figures(tree, &tree.rounds[index].work);
        own.0.absent_rounds = u64::from(
            tree.rounds[index].reported.is_some()
                && tree.window.overlaps(tree.rounds[index].work.start, tree.rounds[index].work.end),
        );
        let round = &mut tree.rounds[index];
        finish(&mut round.work, placed.round_holds[index], own);
        let Work { tree_cost, tree_incomplete, tree_end, busy, .. } = round.work;
        let parent = match round.parent {
            Owner::Turn(turn) => &mut tree.turns[turn].work,
            Owner::Round(parent) => {
                placed.round_holds[parent] = placed.round_holds[parent].max(placed.round_holds[index]);
                &mut tree.rounds[parent].work
            }
        };
        parent.tree_cost += tree_cost;
        parent.tree_end = parent.tree_end.max(tree_end);
        parent.busy |= busy;
        parent.tree_incomplete |= tree_incomplete;
    }
    for index in 0..tree.turns.len() {
        let own = own_figures(tree, &tree.turns[index].work);
        let turn = &mut tree.turns[index];
        finish(&mut turn.work, placed.turn_holds[index], own);
        let session = &mut tree.sessions[turn.session];
        session.main += turn.work.spend;
        session.busy |= turn.work.busy;
        session.causes.add_all(&turn.work.causes);
        session.incomplete |= leaves_bill_low(session, &turn.work);
        (session.start, session.end) = (session.start.min(turn.work.start), session.end.max(turn.work.tree_end));
    }
    tree.changes_at = Some(changes_at).filter(|&time| time != Time::NEVER);

    mark_outermost(tree);
    for round in &tree.rounds {
        let agent = &mut tree.agents[round.agent];
        agent.spend += round.work.spend;
        let session = &mut tree.sessions[agent.session];
        session.agents += round.work.spend;
        session.causes.add_all(&round.work.causes);
        session.incomplete |= leaves_bill_low(session, &round.work);
        agent.model = round.reported.as_ref().and_then(|reported| reported.model.clone()).or(agent.model.take());
        agent.busy |= round.work.busy;
        agent.tree_incomplete |= round.work.tree_incomplete;
        if round.outermost {
            agent.tree_cost += round.work.tree_cost;
        }
        if let Some(call) = tree.calls[round.work.calls.clone()].iter().rfind(|call| !call.compaction) {
            (agent.model, agent.context_tokens) = (Some(call.model.clone()), round.work.context_tokens);
        }
    }
    for agent in tree.agents.iter().filter(|agent| agent.busy) {
        let session = tree.turns[tree.last_round(agent).turn].session;
        tree.sessions[session].running_agents += 1;
    }
    for remainder in &tree.remainders {
        let session = &mut tree.sessions[remainder.session];
        session.unattributed += remainder.cost;
        session.incomplete |= !remainder.priced;
        (session.start, session.end) = (session.start.min(remainder.time), session.end.max(remainder.time));
    }
}

/// Claude Code's total makes up for calls that are partial or absent, but not for a missing price.
fn leaves_bill_low(session: &Session, work: &Work) -> bool {
    work.spend.unpriced_tokens > 0 || (work.spend.is_incomplete() && session.counted_until < Some(work.start))
}

fn own_figures(tree: &Tree, work: &Work) -> (Spend, u64) {
    let last = tree.calls[work.calls.clone()].iter().rfind(|call| !call.compaction);
    (tree.calls_of(work).map(|call| call.spend()).sum(), last.map_or(0, |call| call.context_tokens.into()))
}

/// When two agents wake each other, each one's rounds lie inside one another, and must be counted once.
fn mark_outermost(tree: &mut Tree) {
    let mut open_rounds = vec![0u32; tree.agents.len()];
    let mut path: Vec<(usize, bool)> =
        tree.turns.iter().flat_map(|turn| &turn.work.started).map(|&round| (round, true)).collect();
    while let Some((index, entering)) = path.pop() {
        let round = &mut tree.rounds[index];
        if entering {
            round.outermost = open_rounds[round.agent] == 0;
            open_rounds[round.agent] += 1;
            path.push((index, false));
            path.extend(round.work.started.iter().map(|&child| (child, true)));
        } else {
            open_rounds[round.agent] -= 1;
        }
    }
}

/// An order reaches its agent's descendants. Claude Code calls a round that obeys it completed.
fn apply_stop_orders(tree: &mut Tree, context: &Context) {
    if context.stops.is_empty() {
        return;
    }
    let mut by_target: Map<&str, Vec<(Time, Time)>> = Map::default();
    for order in context.stops.iter() {
        by_target.entry(&order.target).or_default().push((order.placed, order.lifted));
    }
    let on = |target: &str| by_target.get(target).into_iter().flatten().copied();
    let mut orders: Vec<Vec<(Time, Time)>> = Vec::with_capacity(tree.agents.len());
    for agent in &tree.agents {
        let inherited = agent.parent.map_or_else(Vec::new, |parent| orders[parent].clone());
        orders.push(on(&agent.id).chain(inherited).collect());
    }
    for round in &mut tree.rounds {
        let on_session = on(&tree.sessions[tree.turns[round.turn].session].id);
        let time = round.work.ended().unwrap_or(context.clock.now);
        if orders[round.agent]
            .iter()
            .copied()
            .chain(on_session)
            .any(|(placed, lifted)| (placed..lifted).contains(&time))
        {
            match round.work.status {
                Status::Running => round.stop_requested = true,
                Status::Completed => round.work.status = Status::Stopped,
                _ => {}
            }
        }
    }
}
