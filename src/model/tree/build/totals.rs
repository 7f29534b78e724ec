//! Adds up cost and time from rounds to the work that started them, to agents and to sessions, and decides what has
//! closed.

use std::collections::BTreeSet;

use typed_index_collections::TiVec;

use super::{Dirty, Linked, arrange::Arrangement, dirty::NO_CALL, estimates::Estimates};
use crate::model::{
    tree::{AgentIndex, Basis, CallIndex, Owner, QUIET, RoundIndex, Status, Tree, TurnIndex},
    units::{Money, Set, Spend, Time},
};

/// Copies of a few of the tree's figures. One turn can start thousands of rounds, and these are quick to add up again.
#[derive(Default)]
pub struct Totals {
    turns: TiVec<TurnIndex, Subtree>,
    rounds: TiVec<RoundIndex, Subtree>,
    estimates: Estimates,
}

/// A turn or round with all that it started.
#[derive(Clone, Copy, Default)]
struct Subtree {
    cost: Money,
    /// Its own.
    start: Time,
    end: Time,
    holds_until: Time,
    busy: bool,
    incomplete: bool,
}

impl Totals {
    /// `endings_change_at` is when a status will next change with time alone.
    pub fn add_up(
        &mut self,
        linked: Linked,
        placed: &Arrangement,
        endings_change_at: Time,
        tree: &mut Tree,
        dirty: &mut Dirty,
    ) {
        self.turns.resize(tree.turns.len(), Subtree::default());
        self.rounds.resize(tree.rounds.len(), Subtree::default());
        // The last first, so that each round comes before the work that started it.
        let mut next = dirty.works.keys().next_back().copied();
        while let Some(owner) = next {
            self.add_subtree(placed, tree, owner);
            if let Owner::Round(round) = owner {
                dirty.mark_work(tree.rounds[round].parent, NO_CALL);
            }
            next = dirty.works.range(..owner).next_back().map(|(&owner, _)| owner);
        }
        let closes_at = self.close(linked.context.clock.now, tree, dirty);
        tree.changes_at = Some(closes_at.min(endings_change_at)).filter(|&time| time != Time::NEVER);

        let rounds =
            dirty.works.range(Owner::Round(RoundIndex::default())..).filter_map(|(&owner, _)| tree.round(owner));
        let shortened = dirty.shortened_agents.iter().copied().filter(|&agent| agent < tree.agents.next_key());
        let agents: BTreeSet<AgentIndex> = rounds.map(|round| round.agent).chain(shortened).collect();
        agents.into_iter().for_each(|agent| add_agent(tree, agent));
        self.estimates.update(linked, tree, dirty);
        self.add_sessions(tree);
        tree.changes.works = std::mem::take(&mut dirty.works);
    }

    fn subtree(&mut self, owner: Owner) -> &mut Subtree {
        match owner {
            Owner::Turn(turn) => &mut self.turns[turn],
            Owner::Round(round) => &mut self.rounds[round],
        }
    }

    fn add_subtree(&mut self, placed: &Arrangement, tree: &mut Tree, owner: Owner) {
        let work = tree.work_mut(owner);
        let mut sum = Subtree {
            cost: work.spend.cost,
            start: work.start,
            end: work.end,
            holds_until: placed.extent(owner).holds_until,
            busy: work.status == Status::Running,
            incomplete: work.spend.is_incomplete(),
        };
        for below in work.started.iter().map(|&round| &self.rounds[round]) {
            (sum.cost, sum.end, sum.holds_until) =
                (sum.cost + below.cost, sum.end.max(below.end), sum.holds_until.max(below.holds_until));
            (sum.busy, sum.incomplete) = (sum.busy | below.busy, sum.incomplete | below.incomplete);
        }
        (work.tree_cost, work.tree_end, work.busy, work.tree_incomplete) =
            (sum.cost, sum.end, sum.busy, sum.incomplete);
        *self.subtree(owner) = sum;
    }

    /// Returns when the next turn or round will close.
    fn close(&mut self, now: Time, tree: &mut Tree, dirty: &mut Dirty) -> Time {
        let (mut next, mut open) = (Time::NEVER, std::mem::take(&mut tree.open));
        open.extend(dirty.works.keys());
        open.retain(|&owner| {
            let closes_at = self.subtree(owner).holds_until + QUIET;
            let is_closed = closes_at <= now;
            if std::mem::replace(&mut tree.work_mut(owner).closed, is_closed) != is_closed {
                // Only now is it certain that a tool call has got no result, or a call no last line.
                dirty.mark_work(owner, CallIndex::MIN);
            }
            next = if is_closed { next } else { next.min(closes_at) };
            !is_closed
        });
        tree.open = open;
        next
    }

    fn add_sessions(&self, tree: &mut Tree) {
        for session in &mut tree.sessions {
            let turns = || session.turns.iter().map(|&turn| &self.turns[turn]);
            session.start = turns().map(|turn| turn.start).fold(Time::NEVER, Time::min);
            session.end = turns().map(|turn| turn.end).fold(Time(0), Time::max);
            (session.busy, session.incomplete) = (turns().any(|turn| turn.busy), session.incomplete_works > 0);
            (session.running_agents, session.unattributed) = (0, Money::ZERO);
        }
        let open = tree.open.iter().filter_map(|&owner| tree.round(owner));
        for agent in open.filter(|round| round.work.busy).map(|round| round.agent).collect::<Set<AgentIndex>>() {
            let session = tree.turns[tree.last_round(&tree.agents[agent]).turn].session;
            tree.sessions[session].running_agents += 1;
        }
        for remainder in &tree.remainders {
            let session = &mut tree.sessions[remainder.session];
            session.unattributed += remainder.cost;
            session.incomplete |= !remainder.priced;
            (session.start, session.end) = (session.start.min(remainder.time), session.end.max(remainder.time));
        }
        // A session with a remainder lasts until its last total, also if that total adds nothing.
        for left in tree
            .empty_remainders
            .iter()
            .filter(|left| matches!(left.basis, Basis::Total { unexplained: 1.. }) && tree.window.contains(left.time))
        {
            let session = &mut tree.sessions[left.session];
            session.end = session.end.max(left.time);
        }
    }
}

fn add_agent(tree: &mut Tree, index: AgentIndex) {
    let agent = &mut tree.agents[index];
    (agent.spend, agent.tree_cost, agent.busy, agent.tree_incomplete) = (Spend::default(), Money::ZERO, false, false);
    let rounds = agent.rounds.iter().map(|&round| &tree.rounds[round]);
    for round in rounds.clone() {
        agent.spend += round.work.spend;
        agent.busy |= round.work.busy;
        agent.tree_incomplete |= round.work.tree_incomplete;
        if round.outermost {
            agent.tree_cost += round.work.tree_cost;
        }
    }
    let calls = rounds.clone().flat_map(|round| &tree.calls[round.work.calls.clone()]);
    let last = calls.rev().find(|call| !call.compaction);
    let told = rounds.clone().next_back().map_or(0, |round| round.work.context_tokens);
    let reported = || rounds.rev().find_map(|round| round.reported.as_ref()?.model.clone());
    agent.model = last.map(|call| call.model.clone()).or_else(reported);
    agent.context_tokens = last.map_or(told, |call| call.context_tokens.into());
}
